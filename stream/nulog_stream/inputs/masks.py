"""Mask the characters of a line that no pattern for headers can tell apart: digits, and hex ids.

A mask has its line's length, so lines of one mask have the same header in the same place. For that,
no pattern may end inside a hex id, and one that reads a digit's value needs a rule in
`_telling_digits`. A property test holds them to it.
"""

from collections import deque
from collections.abc import Sequence
from itertools import compress, count
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nulog_model.shape import Offsets, ranges, runs_of

# UTF-8 never holds these bytes.
_DIGIT, _HEX_LETTER, _ANY_HEX = 0xFF, 0xFE, 0xFD
_MASK_DIGITS = bytes.maketrans(b"0123456789", bytes([_DIGIT]) * 10)
_IS_HEX = bytes(byte in b"0123456789abcdef" for byte in range(256))
_IS_TIME_MARK = np.isin(np.arange(256), list(b".,:"))
_OPENS_CODE = np.isin(np.arange(256), list(b"<>#"))
_SHORTEST_ID = 8
_UUID_GROUPS = (8, 4, 4, 4, 12)
# Probes count in 3 to 8, of which none is ever a telling digit, or in a to f.
_BASE, _ZERO_AS_DIGIT, _ZERO_AS_LETTER = 6, ord("3"), ord("a")
_HOLE_BYTES = 8

_Bytes = NDArray[np.uint8]


class Stencil(NamedTuple):
    """A text with holes, and for each hole the place in a line of the character that fills it."""

    text: bytes
    holes: bytes = b""


class Masked:
    """A batch of lines that hold no newline, and their masks."""

    def __init__(self, lines: Sequence[str]) -> None:
        # Two newlines at each end, since the rules look that far.
        encoded = "\n".join(["\n", *lines, "\n"]).encode()
        self._text = text = np.frombuffer(encoded, np.uint8)
        masked = np.frombuffer(encoded.translate(_MASK_DIGITS), np.uint8).copy()
        is_digit = masked == _DIGIT
        telling = _telling_digits(text, *runs_of(is_digit))
        masked[telling] = text[telling]
        is_hex = np.frombuffer(encoded.translate(_IS_HEX), np.bool_)
        starts, ends = _hex_ids(text, is_digit, *runs_of(is_hex))
        # Patterns ask whether a word begins with a digit.
        first = np.where(is_digit[starts], _DIGIT, _HEX_LETTER)
        masked[starts] = np.where(text[starts - 1] == ord("x"), _ANY_HEX, first)
        within = ranges(starts + 1, ends)
        masked[within[is_hex[within]]] = _ANY_HEX
        self.masks: list[bytes] = masked.tobytes().split(b"\n")[2:-2]
        self._line_starts = _starts(self.masks) + 2

    def fill(self, stencils: Sequence[Stencil]) -> list[bytes]:
        """Each line's stencil, filled from that line."""
        texts = list(map(itemgetter(0), stencils))
        holes = list(map(itemgetter(1), stencils))
        if not (lines := list(compress(count(), holes))):
            return texts
        holed = list(compress(texts, holes))
        filled = np.frombuffer(bytearray(b"\n").join(holed), np.uint8)
        into, source = np.frombuffer(b"".join(holes), np.int32).reshape(-1, 2).T
        counts = np.fromiter(map(len, filter(None, holes)), np.intp) // _HOLE_BYTES
        source = source + self._line_starts.take(lines).repeat(counts)
        filled[into + _starts(holed).repeat(counts)] = self._text.take(source)
        deque(map(texts.__setitem__, lines, filled.tobytes().split(b"\n")), maxlen=0)
        return texts


class Probes:
    """A few lines of one mask. Read across them, each masked place spells a code of its own.

    So what is made of the lines shows where each of its characters came from.
    """

    def __init__(self, mask: bytes) -> None:
        masked = np.frombuffer(mask, np.uint8)
        self._places = places = np.flatnonzero(masked >= _ANY_HEX)
        length = next(n for n in count(1) if _BASE**n - _BASE >= len(places))
        self._powers = _BASE ** np.arange(length)
        # A code of one symbol repeated would look like text that never changes.
        self._codes = np.flatnonzero(np.arange(_BASE**length) % self._powers.sum())[: len(places)]
        is_digit = (masked[places] == _DIGIT) | ((masked[places] == _ANY_HEX) & (places % 2 == 0))
        zeros = np.where(is_digit, _ZERO_AS_DIGIT, _ZERO_AS_LETTER)
        lines = np.tile(masked, (length, 1))
        lines[:, places] = zeros + self._codes // self._powers[:, None] % _BASE
        self.lines = [line.tobytes().decode() for line in lines]

    def stencil(self, made: Sequence[bytes]) -> Stencil:
        """From what was made of each line, by moving its text and no more."""
        if len(set(made)) == 1:
            return Stencil(made[0])
        across = np.frombuffer(b"".join(made), np.uint8).reshape(len(made), -1)
        holes = np.flatnonzero((across != across[0]).any(0))
        spelled = across[:, holes]
        zeros = np.where(spelled < _ZERO_AS_LETTER, _ZERO_AS_DIGIT, _ZERO_AS_LETTER)
        sources = self._places[self._codes.searchsorted(self._powers @ (spelled - zeros))]
        return Stencil(made[0], np.column_stack([holes, sources]).astype(np.int32).tobytes())


def _starts(texts: Sequence[bytes]) -> Offsets:
    """Where each begins once they are joined by newlines."""
    lengths = np.fromiter(map(len, texts), np.intp, len(texts)) + 1
    starts: Offsets = lengths.cumsum() - lengths
    return starts


def _telling_digits(text: _Bytes, starts: Offsets, ends: Offsets) -> Offsets:
    """The digits whose value some pattern reads, given where numbers start and end."""
    lengths = ends - starts
    before, first, second = (text.take(starts + step) for step in (-1, 0, 1))
    century = first.astype(np.intp) * 10 + second - 11 * ord("0")
    is_year = ((lengths == 4) | (lengths == 8)) & ((century == 19) | (century == 20))
    is_epoch = ((lengths == 10) | (lengths == 13)) & (first == ord("1"))
    is_signed = (before == ord("+")) | (before == ord("-"))
    is_zone = is_signed & ((lengths == 2) | (lengths == 4)) & (first <= ord("1"))
    # Syslog's priority, its version and its escapes: `<13>1`, `#012`.
    is_code = _OPENS_CODE.take(before) & (lengths <= 3)
    opens_hex = (text.take(ends) == ord("x")) & (text.take(ends - 1) == ord("0"))
    return np.concatenate(
        [
            starts[is_year | is_epoch | is_zone],
            starts[is_year] + 1,
            ranges(starts[is_code], ends[is_code]),
            ends[opens_hex] - 1,
        ]
    )


def _hex_ids(
    text: _Bytes, is_digit: NDArray[np.bool_], starts: Offsets, ends: Offsets
) -> tuple[Offsets, Offsets]:
    """Of the runs of hex characters, those that can be neither a word nor part of a time."""
    lengths = ends - starts
    long = np.flatnonzero(lengths >= _SHORTEST_ID)
    digits_so_far = is_digit.take(ranges(starts[long], ends[long])).cumsum()
    digits = np.diff(digits_so_far[lengths[long].cumsum() - 1], prepend=0)
    mixed = long[(digits >= 2) & (digits < lengths[long])]

    uuids = long[(lengths[long] == _UUID_GROUPS[0]) & (long + len(_UUID_GROUPS) <= len(starts))]
    for group, length in enumerate(_UUID_GROUPS[1:], 1):
        dash = ends[uuids + group - 1]
        follows = (text[dash] == ord("-")) & (starts[uuids + group] == dash + 1)
        uuids = uuids[follows & (lengths[uuids + group] == length)]

    after_x = np.flatnonzero(text.take(starts - 1) == ord("x"))
    single = np.concatenate([mixed, after_x[text[starts[after_x] - 2] == ord("0")]])
    starts = np.concatenate([starts[single], starts[uuids]])
    ends = np.concatenate([ends[single], ends[uuids + len(_UUID_GROUPS) - 1]])
    touches = _IS_TIME_MARK[text[starts - 1]] & is_digit[starts - 2]
    touches |= _IS_TIME_MARK[text[ends]] & is_digit[ends + 1]
    touches |= text[starts - 1] == ord("#")
    return starts[~touches], ends[~touches]
