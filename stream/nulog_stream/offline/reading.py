"""Read log files as lines, a chunk at a time, in bounded memory."""

import codecs
import fileinput
import io
import os
import re
import select
import sys
import zlib
from collections.abc import Callable, Iterator
from itertools import islice, repeat
from typing import NamedTuple, cast

import chardet

from nulog_stream.errors import UserError
from nulog_stream.inputs.limits import LINE_TOO_LONG, MAX_LINE_BYTES, is_too_long

STDIN = "-"
_CHUNK_BYTES = 256 << 10
_IDLE_SECONDS = 0.05
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


class Chunk(NamedTuple):
    """Consecutive lines of one file, blank ones too, and the number of the first."""

    name: str
    first: int
    lines: list[str]


def display_name(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def read_chunks(
    path: str,
    refuse: Callable[[str, str], None],
    advance: Callable[[int], None] = lambda _: None,
    name: str | None = None,
) -> Iterator[Chunk]:
    """Yields as soon as a whole line is there, and an empty chunk while stdin is idle.

    A line past the limit is left blank, and its id and the reason go to `refuse`.
    """
    name = name or display_name(path)
    number, unfinished = 1, ""
    for text in _texts(path, advance):
        *lines, unfinished = (unfinished + text).split("\n")
        unfinished = unfinished[: MAX_LINE_BYTES + 1]
        # A line that began in an earlier read is the only one that can be so long.
        if lines and is_too_long(lines[0]):
            refuse(f"{name}:{number}", LINE_TOO_LONG)
            lines[0] = ""
        yield Chunk(name, number, list(map(str.rstrip, lines, repeat("\r"))))
        number += len(lines)


def _telling_part(data: bytes) -> bytes:
    """Up to the fourth stretch that is not ASCII: a bad byte further on must not spoil the rest."""
    for found in islice(re.finditer(rb"[\x80-\xff]+", data), 3, None):
        return data[: found.end()]
    return data


def _texts(path: str, advance: Callable[[int], None]) -> Iterator[str]:
    """The file's text in pieces, with a newline at its end."""
    try:
        opened = sys.stdin.buffer if path == STDIN else fileinput.hook_compressed(path, "rb")
        with cast("io.BufferedReader", opened) as file:
            data = file.read1(_CHUNK_BYTES)
            encoding = chardet.detect(
                _telling_part(data), include_encodings=_ENCODINGS, no_match_encoding="utf-8"
            )
            # What is ASCII so far may go on as UTF-8.
            codec = str(encoding["encoding"] or "ascii").replace("ascii", "utf-8")
            decoder = codecs.getincrementaldecoder(codec)("backslashreplace")
            # Among lines that end in LF, a lone CR only redraws a progress bar.
            start = data.decode(codec, "ignore")
            lines = io.IncrementalNewlineDecoder(decoder, "\r" in start and "\n" not in start)
            while data:
                yield lines.decode(data)
                advance(len(data))
                while path == STDIN and not select.select([file], [], [], _IDLE_SECONDS)[0]:
                    yield ""
                data = file.read1(_CHUNK_BYTES)
            yield lines.decode(b"", final=True) + "\n"
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"cannot read {display_name(path)}: {cause}") from None
