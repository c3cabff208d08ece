"""Fold the numbers out of a batch of lines. What is left of a line is its shape.

A shape is all that the decision reads, so lines of one shape share one verdict. This is the hot
path: it works on the whole batch at once, as bytes.
"""

from array import array
from collections.abc import Sequence
from itertools import accumulate, chain

import numpy as np
from numpy.typing import NDArray

# UTF-8 never holds these bytes, so no log text can pass for them.
BETWEEN_VALUES = b"\xfe"
_NUMBER_BYTE = 0xFF
NUMBER = bytes([_NUMBER_BYTE]).decode(errors="surrogateescape")

_NEWLINE = ord("\n")
_SPAN_BYTES = 8
# Shorter runs of hex characters are as often names: `ec2`, `facade`, the end of `sha256`.
_SHORTEST_HEX_FROM_LETTER = 4
_SHORTEST_HEX_WITHOUT_DIGIT = 8
_SHORTEST_TRAILING_NUMBER = 4

Offsets = NDArray[np.intp]


class Folded:
    """A batch of lines, their shapes, and the way back from a shape to its line's text."""

    def __init__(self, lines: Sequence[str]) -> None:
        encoded = _between_newlines(lines)
        if np.count_nonzero(np.frombuffer(encoded, np.uint8) == _NEWLINE) > len(lines) + 1:
            encoded = _between_newlines([line.replace("\n", " ") for line in lines])
        self._text = np.frombuffer(encoded, np.uint8)
        starts, ends = _numbers(self._text)
        is_dropped = np.zeros(len(encoded), np.bool_)
        is_dropped[ranges(starts + 1, ends)] = True
        marked = self._text.copy()
        marked[starts] = _NUMBER_BYTE
        folded = marked[~is_dropped]
        # Where in the shapes each gap lies, and how many bytes were dropped before each.
        gap_starts, gap_ends = runs_of(is_dropped)
        self._dropped = np.append(0, (gap_ends - gap_starts).cumsum())
        self._gaps = gap_starts - self._dropped[:-1]
        self._line_starts = np.flatnonzero(folded == _NEWLINE)[:-1] + 1
        self.shapes: list[bytes] = folded[1:-1].tobytes().split(b"\n") if lines else []

    def cut(self, spans: Sequence[bytes]) -> list[list[str]]:
        """Each line's text under its spans, which come from `pack_spans`."""
        values = self.gather(spans).replace(BETWEEN_VALUES, b"\n").decode().split("\n")
        edges = [0, *accumulate(len(packed) // _SPAN_BYTES for packed in spans)]
        return list(map(values.__getitem__, map(slice, edges, edges[1:])))

    def gather(self, spans: Sequence[bytes]) -> bytes:
        """The same as one text: `BETWEEN_VALUES` within a line, and a newline after its last."""
        counts = np.fromiter(map(len, spans), np.intp, len(spans)) // _SPAN_BYTES
        bounds = np.frombuffer(b"".join(spans), np.int32)
        if not len(bounds):
            return b""
        in_shapes = bounds + self._line_starts.repeat(2 * counts)
        bounds_in_text = in_shapes + self._dropped.take(self._gaps.searchsorted(in_shapes, "right"))
        starts, ends = bounds_in_text[::2], bounds_in_text[1::2] + 1
        # One byte more than each value is taken, and turned into the separator.
        gathered = self._text.take(ranges(starts, ends))
        separators = (ends - starts).cumsum() - 1
        gathered[separators] = ord(BETWEEN_VALUES)
        gathered[separators[counts.cumsum() - 1]] = _NEWLINE
        return gathered.tobytes()


def shape_text(shape: bytes) -> str:
    """A shape as text, with `NUMBER` for each folded number."""
    return shape.decode(errors="surrogateescape")


def shape_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def pack_spans(spans: Sequence[tuple[int, int]]) -> bytes:
    """Byte ranges of one shape, in the form that `Folded.cut` joins quickly."""
    return array("i", chain.from_iterable(spans)).tobytes()


def _between_newlines(lines: Sequence[str]) -> bytes:
    return "\n".join(["", *lines, ""]).encode(errors="backslashreplace")


def _numbers(text: NDArray[np.uint8]) -> tuple[Offsets, Offsets]:
    """Where numbers start and end. An atom is a run of ASCII letters and digits."""
    # Bytes wrap around below zero, so one comparison tests a range.
    is_digit, letters = text - ord("0") < 10, (text | 0x20) - ord("a")
    is_outside = ~is_digit & (letters >= 26)
    digit_starts, digit_ends = runs_of(is_digit)
    # Only an atom of nothing but hex characters can be a number as a whole, `0x` aside.
    starts, ends = runs_of(is_digit | (letters < 6))
    only_hex = np.flatnonzero(is_outside.take(starts - 1) & is_outside.take(ends))
    starts, ends = starts.take(only_hex), ends.take(only_hex)
    lengths = ends - starts
    whole = is_digit.take(starts) | (lengths >= _SHORTEST_HEX_WITHOUT_DIGIT)
    doubtful = np.flatnonzero(~whole & (lengths >= _SHORTEST_HEX_FROM_LETTER))
    digits_before = np.searchsorted(digit_starts, starts[doubtful])
    whole[doubtful] = np.searchsorted(digit_starts, ends[doubtful]) > digits_before

    # The groups of a UUID or a hardware address may lack a digit: `4a-bead-91`, `5e:ff:60`.
    after = text[ends[:-1]]
    linked = (starts[1:] == ends[:-1] + 1) & ((after == ord("-")) | (after == ord(":")))
    triples = linked[:-1] & linked[1:] & (after[:-1] == after[1:])
    triples &= whole[:-2] | whole[1:-1] | whole[2:]
    middles = np.flatnonzero(triples) + 1
    for group in (middles - 1, middles, middles + 1):
        whole[group[lengths[group] == lengths[middles]]] = True

    # In a mixed atom, only an amount (`300ms`) or a long serial number (`job88412`) is folded.
    opens, closes = is_outside.take(digit_starts - 1), is_outside.take(digit_ends)
    is_serial = closes & (digit_ends - digit_starts >= _SHORTEST_TRAILING_NUMBER)
    prefixed = opens & (text.take(digit_starts) == ord("0"))
    prefixed &= text.take(digit_starts + 1) | 0x20 == ord("x")
    atom_ends = runs_of(~is_outside)[1] if prefixed.any() else digit_ends
    hex_starts = digit_starts[prefixed]
    # Where these overlap, their union is the number.
    partial = (opens | is_serial) & ~(opens & closes)
    return (
        np.concatenate([starts[whole], hex_starts, digit_starts[partial]]),
        np.concatenate(
            [ends[whole], atom_ends[np.searchsorted(atom_ends, hex_starts)], digit_ends[partial]]
        ),
    )


def runs_of(flags: NDArray[np.bool_]) -> tuple[Offsets, Offsets]:
    """The runs of True. The first and last flag must be False."""
    edges = np.flatnonzero(flags[1:] != flags[:-1]) + 1
    return edges[::2], edges[1::2]


def ranges(starts: Offsets, ends: Offsets) -> Offsets:
    """`arange(start, end)` for every pair, end to end."""
    lengths = ends - starts
    offsets: Offsets = (ends - lengths.cumsum()).repeat(lengths)
    offsets += np.arange(len(offsets))
    return offsets
