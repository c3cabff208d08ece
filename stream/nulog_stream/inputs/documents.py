"""Put pretty-printed JSON, which takes many lines of a file, on one."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile

import msgspec

from nulog_stream.records import MAX_VALUE_BYTES

# A line's number and text.
Numbered = tuple[int, str]


class Documents:
    """`whole` gives the lines that are whole. `flush` gives what is left, as it is."""

    def __init__(self) -> None:
        self._lines: list[Numbered] = []
        self._size = 0

    def whole(self, lines: Sequence[str], first: int) -> Iterable[Numbered]:
        if not self._lines and "{" not in lines:
            return enumerate(lines, first)
        return [done for numbered in enumerate(lines, first) for done in self._add(numbered)]

    def flush(self) -> list[Numbered]:
        lines, self._lines, self._size = self._lines, [], 0
        return lines

    def _add(self, numbered: Numbered) -> list[Numbered]:
        _, line = numbered
        if not self._lines and line != "{":
            return [numbered]
        self._lines.append(numbered)
        self._size += len(line) + 1
        goes_on = len(self._lines) == 1 or line[:1] in ' \t"'
        if goes_on and self._size <= MAX_VALUE_BYTES:
            return []
        lines = self.flush()
        document = _on_one_line("\n".join(text for _, text in lines))
        return [(lines[0][0], document)] if document else lines


def lines_of(text: str, *, may_be_json: bool) -> list[Numbered]:
    """The lines of a text from its first that is not blank, or else one empty line."""
    if may_be_json and text.lstrip().startswith("{") and (document := _on_one_line(text)):
        return [(0, document)]
    parts = [part.rstrip("\r") for part in text.rstrip("\r\n").split("\n")]
    documents = Documents()
    lines = [*documents.whole(parts, 0), *documents.flush()] if may_be_json else enumerate(parts)
    return list(dropwhile(lambda numbered: not numbered[1].strip(), lines)) or [(0, "")]


def _on_one_line(text: str) -> str | None:
    try:
        return msgspec.json.format(text, indent=-1)
    except (ValueError, RecursionError):
        return None
