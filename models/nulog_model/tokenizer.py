"""Split a shape into words and delimiters, losing nothing."""

import re
from typing import NamedTuple

from nulog_model.shape import NUMBER, shape_bytes

# Stored in every bundle. A change to folding, splitting or features needs a new number.
TOKENIZER_VERSION = 1
WILDCARD = "<*>"
MAX_TOKENS = 512

# Scripts written without spaces: kana, ideographs, Hangul. They never join a neighbouring value.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[{NUMBER}\u0300-\u036f\u0900-\u0963])"
_TOKEN = re.compile(
    rf"""(\s*+)(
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
    )""",
    re.VERBOSE,
)
_PLAIN_VALUE = re.compile(
    rf"{NUMBER}|://|^<\*>$|^(?:[.~]{{0,2}}/|[A-Za-z]:\\|\\\\)[\w./\\]|\w@[\w-]+\.\w"
    r"|[a-z0-9]\.(?:com|net|org|edu|gov|local|internal)(?:\.[a-z]{2})?$"
)
_WORD = re.compile(rf"[\w{NUMBER}]|<\*>")


class Token(NamedTuple):
    """`space` is the white space before `text`."""

    space: str
    text: str


def tokenize(shape: str) -> list[Token]:
    """Tokens that join to `shape.rstrip()`. Past `MAX_TOKENS`, the tail is the last token."""
    shape = shape.rstrip()
    tokens: list[Token] = []
    for match in _TOKEN.finditer(shape):
        if len(tokens) == MAX_TOKENS:
            tokens.append(Token(match[1], shape[match.start(2) :]))
            break
        tokens.append(Token(match[1], match[2]))
    return tokens


def byte_spans(tokens: list[Token]) -> list[tuple[int, int]]:
    """Where each token's text lies in the bytes of its shape."""
    spans, end = [], 0
    for space, text in tokens:
        start = end + len(shape_bytes(space))
        end = start + len(shape_bytes(text))
        spans.append((start, end))
    return spans


def is_plain_value(text: str) -> bool:
    """Whether a token is a parameter whatever a model says: a number, path, host or URL."""
    return _PLAIN_VALUE.search(text) is not None


def is_word(text: str) -> bool:
    """Whether a token is more than punctuation."""
    return _WORD.search(text) is not None


def words_of(tokens: list[Token]) -> list[str]:
    """What the decision reads: each token's text, after one space if it had any.

    The tail past the token limit reads as a number, which makes it one parameter.
    """
    words = [" " + text if space else text for space, text in tokens]
    if len(words) > MAX_TOKENS:
        words[-1] = " " + NUMBER if tokens[-1].space else NUMBER
    if words:
        words[0] = " " + words[0].lstrip()
    return words
