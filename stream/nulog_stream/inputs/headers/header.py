"""Where a header's parts lie in a line, and the blurred text in which they are looked for.

To blur a text is to write each digit as 0, and each hex id as a run of `f`.
"""

import re
import unicodedata
from typing import NamedTuple

LONGEST_HEADER = 1024
# In UTF-8: each digit as 0, and the characters past ASCII as one for each length.
BLURRED_BYTES = bytes.maketrans(
    b"123456789" + bytes(range(0x80, 0x100)),
    b"0" * 9 + b"\x80" * 64 + b"\xc3" * 32 + b"\xe1" * 16 + b"\xf1" * 16,
)
# In capitals it has to be longer, since glog glues E or F to a date.
_ID = re.compile(
    rb"[0a-fA-F]{8}(?:(?:-[0a-fA-F]{4}){3}-[0a-fA-F]{12}|[0A-F]{4,}+(?![a-f])|(?<![A-F]0{7})[0a-f]*+)"
)
_NO_BREAK_SPACE = re.compile("[\u00a0\u2007\u202f]")
_HEX_TO_F = bytes.maketrans(b"0abcdeABCDEF", b"f" * 12)


class Part(NamedTuple):
    """`name` is a key of the record, such as `level`, or else of its `fields`."""

    name: str
    start: int
    end: int


class Header(NamedTuple):
    parts: tuple[Part, ...]
    # Where the text after it begins, with any indentation of its own.
    end: int
    # A carrier, such as syslog, wraps every line. A program writes its header once for an event.
    is_carrier: bool = False
    # Whether its last part shows that the message comes next, so that there is nothing to learn.
    is_closed: bool = False

    def has(self, name: str) -> bool:
        return any(part.name == name for part in self.parts)


def composed(text: str) -> str:
    """One spelling of what looks the same: accents joined to their letters, and plain spaces."""
    return text if text.isascii() else _NO_BREAK_SPACE.sub(" ", unicodedata.normalize("NFC", text))


def blur_digits(text: str) -> bytes:
    return text.encode("ascii", "replace").translate(BLURRED_BYTES)


def blur_ids(blurred: bytes) -> bytes:
    """In a text whose digits are 0, make each hex id a run of `f`."""
    # The pattern is slow to search with, so it is tried only where eight hex digits stand.
    runs, done, pieces = blurred.translate(_HEX_TO_F), 0, list[bytes]()
    while (start := runs.find(b"ffffffff", done)) >= 0:
        found = _ID.match(blurred, start)
        end = found.end() if found else start + 1
        pieces += (
            blurred[done:start],
            (runs if found and not found[0].isdigit() else blurred)[start:end],
        )
        done = end
    return b"".join(pieces) + blurred[done:]


def blur(text: str) -> str:
    """All that a header's reader sees of a text. Each character keeps its place."""
    return blur_ids(blur_digits(text)).decode()
