"""Cut text into lines, with pretty-printed JSON as one."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile

import msgspec
from msgspec.structs import replace

from nulog_stream.inputs.limits import MAX_VALUE_BYTES
from nulog_stream.inputs.lines import Line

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


def lines_of(value: Line, *, is_bare: bool) -> list[Line]:
    """A Kafka value's lines from its first that is not blank, or else one empty line."""
    text = value.text.rstrip("\r\n")
    is_json = not is_bare and "\n" in text and text.lstrip().startswith("{")
    text = (is_json and _on_one_line(text)) or text
    if "\n" not in text:
        value.text = text if text.strip() else ""
        return [value]
    parts, documents = [part.rstrip("\r") for part in text.split("\n")], Documents()
    if is_bare:
        lines = [(number, part) for number, part in enumerate(parts) if part.strip()]
    else:
        lines = [*documents.whole(parts, 0), *documents.flush()]
    lines = list(dropwhile(_is_blank, lines)) or [(0, "")]
    value.is_part = len(lines) > 1
    # The index leaves room for the events that a line may hold.
    return [
        replace(value, text=part, index=count << 24, id_end=f"/{number}", fields={})
        for count, (number, part) in enumerate(lines)
    ]


def _is_blank(line: Numbered) -> bool:
    _, text = line
    return not text.strip()


def _on_one_line(text: str) -> str | None:
    try:
        return msgspec.json.format(text, indent=-1)
    except (ValueError, RecursionError):
        return None
