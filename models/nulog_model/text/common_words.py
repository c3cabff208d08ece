"""Words that so many programs use that they name nobody and hide nothing.

`common_words.txt` holds the 3,000 commonest words of the pre-training data. Bundles depend on it,
so a change needs a new `TOKENIZER_VERSION`.
"""

import re
from functools import cache
from importlib.resources import files
from string import punctuation

_ENDING = re.compile(r"(?:e?s|e?d|ing|ly|ers?|a?t?ions?|al|ments?|ity)$")


@cache
def common_words() -> frozenset[str]:
    """Each in lower case, with a capital and in capitals; and the marks."""
    words = (files(__package__) / "common_words.txt").read_text().split()
    cased = (form for word in words for form in (word, word.title(), word.upper()))
    return frozenset([*cased, *punctuation, "::"])


def is_ordinary(word: str) -> bool:
    """A common word, with any ending."""
    stem = _ENDING.sub("", word := word.lower())
    forms = word, stem, stem[:-1] * (stem[-1:] == stem[-2:-1])
    endings = ("", "e", "ed", "ate", "s") if stem != word else ("", "d", "ed")
    return any(form + ending in common_words() for form in forms if form for ending in endings)
