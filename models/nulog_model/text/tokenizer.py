"""Split a shape into words and delimiters, losing nothing."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from nulog_model.text.credentials import Span, find_credentials, merged
from nulog_model.text.grammars import Ruled, by_grammar
from nulog_model.text.shape import NUMBER, shape_bytes, shape_text

# Stored in every bundle. A change to folding, splitting or features needs a new number.
# 2 knows the request lines of proxies, where 1 knows only the common and combined formats.
TOKENIZER_VERSION = 2
WILDCARD = "<*>"
MAX_TOKENS = 512
# Ends a word that a grammar made constant. Like `NUMBER`, it can occur in no log text.
FIXED = "\udcfe"

# Scripts written without spaces: kana, ideographs, Hangul. They never join a neighbouring value.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[{NUMBER}\u0300-\u036f\u0900-\u0963])"
_TOKEN = re.compile(
    rf"""
        <\*> | <{NUMBER}(?:>|(?=\s))
      | [A-Za-z][A-Za-z0-9+]{{1,15}}://(?:[.,;:?!]*+[^\s"'<>()\[\]{{}}|.,;:?!{_UNSPACED}]++)*+
      | [{_UNSPACED}]++
      | (?:(?<![\w{NUMBER})\]<>])(?:[-+](?={NUMBER})|[A-Za-z]:\\++|[.~]{{0,2}}[/\\]{{1,4}}\.?))?
        {_LETTER}++
        (?:(?:[-~%]{{1,3}}|[.$]|[@+](?!{NUMBER})|[/\\]{{1,2}}[.@~]{{0,2}}|'(?=[a-z]{{1,2}}\b(?!'))
             |(?<={NUMBER})::?(?={NUMBER})|\?(?=\w++=)[^\s"'<>()\[\]{{}}|,]*(?=\w|{NUMBER}))
           {_LETTER}++)*+
        (?:/(?![>\w]))?
      | \.++ | ::
      | \S
    """,
    re.VERBOSE,
)
_PLAIN_VALUE = re.compile(
    rf"{NUMBER}|://|^<\*>$|^(?:[.~]{{0,2}}/|[A-Za-z]:\\|\\\\)[\w./\\]|\w@[\w-]+\.\w"
    r"|[a-z0-9]\.(?:com|net|org|edu|gov|local|internal)(?:\.[a-z]{2})?$"
)
_FIXED_STRETCH = re.compile(rf"({NUMBER}|<\*>)|(?=\S)(?:[^<{NUMBER}]|<(?!\*>))++")
_WORD = re.compile(rf"[\w{NUMBER}{FIXED}]|<\*>")
_NOT_HIDDEN = re.compile(rb"\0+")
# A token's start, end and word.
_Stretch = tuple[int, int, str]


class Token(NamedTuple):
    """`space` is the white space before `text`. `word` is what the decision reads for it."""

    space: str
    text: str
    word: str


def tokenize(shape: str, version: int = TOKENIZER_VERSION, *, grammars: bool = True) -> list[Token]:
    """Tokens that join to `shape.rstrip()`.

    Past `MAX_TOKENS` the tail is the last token. It reads as a number, so it is one parameter.
    """
    shape = shape.rstrip()
    ruled = by_grammar(shape, version) if grammars else None
    stretches = list(islice(_stretches(shape, ruled), MAX_TOKENS + 1))
    if len(stretches) > MAX_TOKENS:
        start, _, _ = stretches.pop()
        stretches.append((start, len(shape), NUMBER))
    # In every version: no stored template is worth a leak.
    if grammars and (secrets := find_credentials(shape)):
        stretches = sorted(_around(secrets, stretches, shape))
    tokens, done = [], 0
    for start, end, word in stretches:
        tokens.append(Token(shape[done:start], shape[start:end], word))
        done = end
    return tokens


def _around(secrets: list[Span], stretches: list[_Stretch], shape: str) -> Iterator[_Stretch]:
    """Each secret reads as one number, together with any value, such as a URL, that it is in."""
    hidden = bytearray(len(shape) + 1)

    def hide(spans: list[Span]) -> None:
        for start, end in spans:
            hidden[start:end] = b"\1" * (end - start)

    hide(secrets)
    values = [(start, end) for start, end, word in stretches if is_plain_value(word)]
    hide(secrets := merged(secrets + [span for span in values if 1 in hidden[slice(*span)]]))
    yield from ((start, end, NUMBER) for start, end in secrets)
    for start, end, word in stretches:
        if 1 not in hidden[start : max(end, start + 1)]:
            yield start, end, word
            continue
        for piece in _NOT_HIDDEN.finditer(hidden, start, end):
            if text := (whole := shape[slice(*piece.span())]).strip():
                first = piece.start() + whole.index(text)
                yield (
                    first,
                    first + len(text),
                    " ".join(text.split()) + FIXED * word.endswith(FIXED),
                )


def _stretches(shape: str, ruled: Ruled | None) -> Iterator[_Stretch]:
    ruled = ruled or Ruled(len(shape), len(shape), iter(()))
    for found in _TOKEN.finditer(shape, 0, ruled.start):
        yield *found.span(), found[0]
    done = ruled.start
    for start, end in chain(ruled.values, [(ruled.end, -1)]):
        # Even where a grammar expects a name, a number or a wildcard cannot be constant.
        for found in _FIXED_STRETCH.finditer(shape, done, start):
            text = found[0].rstrip()
            word = NUMBER if found[1] else " ".join(text.split()) + FIXED
            yield found.start(), found.start() + len(text), word
        if end >= 0:
            yield start, end, NUMBER
            done = end
    for found in _TOKEN.finditer(shape, ruled.end):
        yield *found.span(), found[0]


def byte_spans(tokens: list[Token]) -> list[tuple[int, int]]:
    """Where each token's text lies in the bytes of its shape."""
    spans, end = [], 0
    for space, text, _ in tokens:
        start = end + len(shape_bytes(space))
        end = start + len(shape_bytes(text))
        spans.append((start, end))
    return spans


def is_plain_value(word: str) -> bool:
    """Whether a token is a parameter whatever a model says: a number, path, host or URL."""
    text = word.lstrip(" ")
    # Most words are letters or one mark, and need no search.
    may_be = NUMBER in text or (len(text) > 1 and not text.isalpha())
    return may_be and _PLAIN_VALUE.search(text) is not None and not text.endswith(FIXED)


def is_word(text: str) -> bool:
    """Whether a token is more than punctuation."""
    return _WORD.search(text) is not None


def words_of(tokens: list[Token]) -> list[str]:
    """What the decision reads: each token's word, after one space if it had any or is the first."""
    return [
        " " + word if space or not index else word for index, (space, _, word) in enumerate(tokens)
    ]


def words_of_shape(shape: bytes) -> list[str]:
    return words_of(tokenize(shape_text(shape)))
