"""Name a template's parameters.

A name may never change for a template id, on any replica or in any version. So names are read
from the template's text alone, never from the values that happened to be seen.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from nulog_model.text.wildcard import WILDCARD

_CONTEXT = 64
_UNNAMED = "value"
_KEY = re.compile(r"""([^\W\d][\w.-]*)["']?\s?(?:=>?|:|->)\s?["'(\[{<]?$""")
_WORDS_BEFORE = re.compile(r"""(?:([^\W\d][\w.-]*) )?([^\W\d][\w.-]*) ?["'(\[{<#]{0,2}$""")
_WORD_AFTER = re.compile(r"""["')\]}>]? ?([^\W\d]\w*|%)(?![\w=]| =)""")
_PIECE_BORDER = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|\W+")
_UNIT = re.compile(
    r"[kmgt]i?b|[mnuµ]?s|(?:milli|micro|nano)?sec(?:ond)?s?|millis|min(?:ute)?s?|hours?|days?"
    r"|bytes?|bits?|[kmg]?hz|percent"
)
_PLURAL = re.compile(r"[a-z]{2,}[^su]s")
# What the text implies of a value's type, where it gives no noun.
_IMPLIED = {
    "from": "source",
    "to": "target",
    "into": "target",
    "by": "actor",
    "took": "duration",
    "after": "duration",
    "at": "position",
    "since": "time",
    "until": "time",
}
_HINTED = {"in": "location", "on": "location", "for": "name", "as": "name", "of": "total"}
_SUBJECT_VERBS = frozenset("is was has had does did will cannot not".split())
_WIDE_KEY = re.compile(r"([^\W\d][\w.-]*)[\uff1a\uff1d]\s?\W?$")
_ASSIGNED = re.compile(r"""["']? ?=(?![=>])""")
_REQUEST = re.compile(r'(?: -)* "?(?:GET|POST|PUT|DELETE|HEAD|PATCH|OPTIONS) ')
_WORD = re.compile(r"[^\W\d]\w+")
_FILLER_WORD = re.compile(
    "|a|an|and|are|as|be|been|but|for|has|have|in|is|it|no|not|of|on|or|than|that|the|this|via|was"
    "|were|with"
)


def parameter_names(template: str, given: Sequence[str | None] = ()) -> tuple[str, ...]:
    """One name for each `<*>`, unique within the template. A name that is `given` stays."""
    if WILDCARD not in template:
        return ()
    if any(given):
        usual = zip(given, parameter_names(template), strict=True)
        others = iter(_numbered([own for name, own in usual if not name], set(filter(None, given))))
        return tuple(name or next(others) for name in given)
    # Its patterns take numpy and long to compile, and a reader of records seldom names anything.
    from nulog_model.text import access_logs

    if known := access_logs.names_of(template):
        return known
    pieces = template.split(WILDCARD)
    contexts = [(before[-_CONTEXT:], after[:_CONTEXT]) for before, after in pairwise(pieces)]
    stems: list[str | None] = []
    for before, after in contexts:
        continues = stems and not any(map(str.isalnum, before))
        # No rule reads further than this, and short texts repeat.
        near = " ".join(before.rsplit(" ", 3)[-3:]), " ".join(after.split(" ", 3)[:3])
        stems.append(_name(*near) or (stems[-1] if continues else None))
    names = _numbered([stem or _UNNAMED for stem in stems], set())
    if all(stems):
        return tuple(names)
    # Weaker hints come second, so that they take no name from a slot that has one.
    unnamed = [index for index, stem in enumerate(stems) if not stem]
    hinted = [_hinted(*contexts[index], is_first=not index) for index in unnamed]
    taken = {name for name, stem in zip(names, stems, strict=True) if stem}
    for index, name in zip(unnamed, _numbered(hinted, taken), strict=True):
        names[index] = name
    return tuple(names)


def _numbered(stems: Sequence[str], taken: set[str]) -> list[str]:
    """A stem that is taken gets a number."""
    names = []
    uses: dict[str, int] = {}
    for stem in stems:
        name = stem
        while name in taken:
            uses[stem] = uses.get(stem, 1) + 1
            name = f"{stem}_{uses[stem]}"
        taken.add(name)
        names.append(name)
    return names


@lru_cache(maxsize=1 << 14)
def _hinted(before: str, after: str, *, is_first: bool) -> str:
    """A name for a slot that no key, unit or noun before it names."""
    opens_line = is_first and not any(map(str.isalnum, before))
    if key := _WIDE_KEY.search(before):
        return _snake_case(key[1])
    if _ASSIGNED.match(after):
        return "flag" if before.endswith("--") else "name"
    if before.rstrip(" \"'").endswith("="):
        return _UNNAMED
    if _REQUEST.match(after):
        return "client"
    found = _WORD_AFTER.match(after)
    # A word in capitals is a keyword or a state.
    following = found[1].lower() if found and not found[1].isupper() else ""
    if following in _SUBJECT_VERBS:
        return "name"
    if found and not _FILLER_WORD.fullmatch(following) and following not in _IMPLIED:
        return "name" if opens_line and following.endswith(("ed", "ly")) else _snake_case(found[1])
    if opens_line and after.startswith((":", "]", ")")):
        return "source"
    words = _WORD.findall(before)
    if words and words[-1].lower() in _HINTED:
        return _HINTED[words[-1].lower()]
    nouns = [word for word in words if not _FILLER_WORD.fullmatch(word.lower())]
    return _snake_case(nouns[-1]) if nouns else _UNNAMED


@lru_cache(maxsize=1 << 14)
def _name(before: str, after: str) -> str | None:
    if key := _KEY.search(before):
        return _snake_case(key[1])
    found = _WORD_AFTER.match(after)
    following = found[1].lower().replace("%", "percent") if found else ""
    if _UNIT.fullmatch(following):
        return following
    found = _WORDS_BEFORE.search(before)
    earlier, last = (_snake_case(word or "") for word in found.groups()) if found else ("", "")
    is_noun = not _FILLER_WORD.fullmatch(last) and last not in _IMPLIED
    counts_things = _PLURAL.fullmatch(following) and not _FILLER_WORD.fullmatch(following)
    if counts_things and (not is_noun or last.endswith(("ed", "ing"))):
        return following
    if is_noun:
        return last
    if last in _IMPLIED:
        return _IMPLIED[last]
    return None if _FILLER_WORD.fullmatch(earlier) else earlier


def _snake_case(word: str) -> str:
    return _PIECE_BORDER.sub("_", word).strip("_").lower() or word
