"""Split a shape into words and delimiters, losing nothing."""

import re
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import NamedTuple

from nulog_model.text.credentials import Span, find_credentials, merged
from nulog_model.text.grammars import by_grammar
from nulog_model.text.shape import NUMBER, shape_bytes, shape_text
from nulog_model.text.structure import NOT_IN_URL, marked_values

# Stored in every bundle. A change to folding, splitting or features needs a new number.
# 2 adds proxies' request lines, the values of `structure.py`, `1,204` and all combining marks.
TOKENIZER_VERSION = 2
MAX_TOKENS = 512
# Ends a word that a grammar made constant. Like `NUMBER`, it can occur in no log text.
FIXED = "\udcfe"

# Scripts written without spaces: kana, ideographs, Hangul. They never join a neighbouring value.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# `\w` lacks the combining marks. These blocks hold those of every script, less their punctuation.
_COMBINING = (
    r"\u0300-\u0588\u0591-\u060b\u0610-\u061a\u0620-\u06d3\u06d6-\u0963\u0966-\u135f\u1700-\u1dff"
    r"\u200c\u200d\u20d0-\u20ff\u2cef-\u2dff\ua66f-\uabed\ufb1e\ufe00-\ufe0f\ufe20-\ufe2f"
)


def _token_pattern(combining: str, before: str = "", after: str = "") -> re.Pattern[str]:
    """It matches a token with the white space before it."""
    letter = rf"(?:[^\W{_UNSPACED}]|[{NUMBER}{combining}])"
    return re.compile(
        rf"""\s*+(?:
            [A-Za-z]++(?![^\s,=)\]]) | <\*> | <{NUMBER}(?:>|(?=\s))
          | [A-Za-z][A-Za-z0-9+]{{1,15}}://(?:[.,;:?!]*+[^{NOT_IN_URL}.,;:?!{_UNSPACED}]++)*+
          | [{_UNSPACED}]++
          | (?:(?<![\w{NUMBER})\]<>])(?:[-+](?={NUMBER})|[A-Za-z]:\\++|[.~]{{0,2}}[/\\]{{1,4}}\.?))?
            {before}{letter}++
            (?:(?:[-~%]{{1,3}}|[.$]|[@+](?!{NUMBER})|[/\\]{{1,2}}[.@~]{{0,2}}
                 |'(?=[a-z]{{1,2}}\b(?!'))|(?<={NUMBER})::?(?={NUMBER})
                 |\?(?=\w++=)[^{NOT_IN_URL},]*(?=\w|{NUMBER}))
               {letter}++)*+
            {after}(?:/(?![>\w]))?
          | \.++ | ::
          | \S
        )""",
        re.VERBOSE,
    )


# Numbers with commas between them are one, unless they are among the cells of a row.
_THOUSANDS = rf"(?<!,)(?:{NUMBER},(?={NUMBER}))++(?!{NUMBER}\S{{0,64}},\S)"
_IPV6 = rf"(?<![:\w])(?:[a-f\d{NUMBER}]{{1,4}}+::?){{2,7}}+(?=[a-f\d{NUMBER}]{{1,4}}+(?!\w))"
_POINTER = r"(?<![^\s(])\*(?=[a-z]\w*+\.)"
# Programs scale a size's unit with its amount, so it is part of the value.
_SIZE_UNIT = rf"(?<={NUMBER})\s(?:[kKMGTP]i?)?B(?:/s)?(?![\w/=-])"
_TOKENS = {
    1: _token_pattern(r"\u0300-\u036f\u0900-\u0963"),
    2: _token_pattern(_COMBINING, f"(?:{_THOUSANDS}|{_POINTER}|{_IPV6})?", f"(?:{_SIZE_UNIT})?"),
}
_PLAIN_VALUE = re.compile(
    rf"{NUMBER}|://|^<\*>$|^(?:[.~]{{0,2}}/|[A-Za-z]:\\|\\\\)[\w./\\]|\w@[\w-]+\.\w"
    r"|[a-z0-9]\.(?:com|net|org|edu|gov|local|internal)(?:\.[a-z]{2})?$"
)
_FIXED_STRETCH = re.compile(rf"({NUMBER}|<\*>)|(?=\S)(?:[^<{NUMBER}]|<(?!\*>))++")
_WORD = re.compile(rf"[\w{NUMBER}{FIXED}]|<\*>")
_OTHER_SPACE = re.compile(r"[^\S ]")
_NOT_HIDDEN = re.compile(rb"\0+")
# A token's start, end and word.
_Stretch = tuple[int, int, str]


class Tokens(NamedTuple):
    """`pieces` join to the shape: each is a token, with the white space before it.

    `words` are what the decision reads. Each has one space if its piece has any, or is the first.
    """

    pieces: list[str]
    words: list[str]


def tokenize(shape: str, version: int = TOKENIZER_VERSION) -> Tokens:
    """Past `MAX_TOKENS` the tail is the last token. It reads as a number: one parameter."""
    shape = shape.rstrip()
    pieces: list[str] = []
    settled: dict[int, str] = {}
    done = 0
    for start, end, word in _settled(shape, version):
        if len(pieces) > MAX_TOKENS:
            break
        space = done + len(shape[done:start].rstrip())
        pieces += _TOKENS[version].findall(shape, done, min(space + 1, start))
        settled[len(pieces)] = " " * (start > space) + word
        pieces.append(shape[space:end])
        done = end
    pieces += _TOKENS[version].findall(shape, done)
    words = pieces.copy() if _is_plainly_spaced(shape) else list(map(_spaced_word, pieces))
    for index, word in settled.items():
        words[index] = word
    if len(pieces) > MAX_TOKENS:
        pieces[MAX_TOKENS:] = ["".join(pieces[MAX_TOKENS:])]
        words[MAX_TOKENS:] = [" " * words[MAX_TOKENS].startswith(" ") + NUMBER]
    tokens = Tokens(pieces, words)
    # In every version: no stored template is worth a leak.
    if secrets := find_credentials(shape):
        tokens = _without(secrets, tokens, shape)
    if tokens.words:
        tokens.words[0] = " " + tokens.words[0].lstrip(" ")
    return tokens


def _is_plainly_spaced(shape: str) -> bool:
    return "  " not in shape and not _OTHER_SPACE.search(shape)


def _spaced_word(piece: str) -> str:
    return " " * piece[:1].isspace() + " ".join(piece.split())


def _settled(shape: str, version: int) -> Iterator[_Stretch]:
    """The stretches that a grammar or the punctuation makes a value or a constant, in order."""

    def marked(start: int, end: int) -> list[_Stretch]:
        spans = marked_values(shape, start, end) if version > 1 else ()
        return [(*span, NUMBER) for span in spans]

    if (ruled := by_grammar(shape, version)) is None:
        yield from marked(0, len(shape))
        return
    yield from (stretch for stretch in marked(0, ruled.start) if stretch[1] < ruled.start)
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
    yield from marked(ruled.end + 1, len(shape))


def _without(secrets: list[Span], tokens: Tokens, shape: str) -> Tokens:
    stretches = [
        (end - len(piece.lstrip()), end, word.lstrip(" "))
        for piece, word, end in zip(*tokens, accumulate(map(len, tokens.pieces)), strict=True)
    ]
    pieces, words, done = [], [], 0
    for start, end, word in sorted(_around(secrets, stretches, shape)):
        pieces.append(shape[done:end])
        words.append(" " * (start > done) + word)
        done = end
    return Tokens(pieces, words)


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


def byte_ends(tokens: Tokens) -> list[int]:
    """Where each piece ends in the bytes of its shape, after a 0 for the first one's start."""
    is_ascii = len(shape_bytes(shape := "".join(tokens.pieces))) == len(shape)
    pieces = tokens.pieces if is_ascii else map(shape_bytes, tokens.pieces)
    return list(accumulate(map(len, pieces), initial=0))


def is_plain_value(word: str) -> bool:
    """Whether a token is a parameter whatever a model says: a number, path, host or URL."""
    text = word.lstrip(" ")
    # Most words are letters or one mark, and need no search.
    may_be = NUMBER in text or (len(text) > 1 and not text.isalpha())
    return may_be and _PLAIN_VALUE.search(text) is not None and not text.endswith(FIXED)


def is_word(text: str) -> bool:
    """Whether a token is more than punctuation."""
    return text[-1:].isalnum() or _WORD.search(text) is not None


def words_of_shape(shape: bytes, version: int = TOKENIZER_VERSION) -> list[str]:
    return tokenize(shape_text(shape), version).words
