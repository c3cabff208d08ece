"""A line's way from text to event. Files and Kafka partitions both go through here.

1. A value that holds many events is split into them (`envelopes/batches.py`, `envelopes/otlp.py`).
2. Envelopes and headers are peeled off, until the message is left (`unwrapping.py`).
3. The line joins its source's last event, or opens one (`joining.py`).
4. An event that can get no more lines becomes the first half of a record (`events.py`).
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from math import inf

from msgspec.structs import replace

from nulog_stream.errors import RefusedError
from nulog_stream.inputs import exact_json
from nulog_stream.inputs.documents import Numbered, lines_of
from nulog_stream.inputs.envelopes import batches, otlp
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.exact_json import Members
from nulog_stream.inputs.joining import LONGEST_HOLD_MS, Joiner, Written
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.times import Calendar
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.records import LINE_TOO_LONG, is_too_long

# An estimate of what a held line costs besides its text.
_LINE_BYTES = 512
_HOLD_MANY = frozenset([*batches.LISTS, *otlp.REQUEST_KEYS])


class EventReader:
    """Reads one file or one partition. An event's id is `prefix` and its first line's place."""

    def __init__(
        self,
        unwrapper: Unwrapper,
        prefix: str,
        calendar: Calendar,
        written: Written | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.calendar = calendar
        self.position = 0
        self._unwrapper = unwrapper
        self._prefix = prefix
        self._clock = clock
        self._wait_ms = unwrapper.settings.join_wait_ms
        self.joiner = Joiner(self._unwrap_pieces, self._wait_ms, written)
        # How much had been read at each of the latest releases, and when.
        self._arrivals: deque[tuple[float, int]] = deque()

    def read(self, line: Line, text: str, id_stem: str = "") -> None:
        """`line` says where the text came from. If that holds many events, the ids of the second
        and later ones end in `id_stem` and their number. A refused line comes out with its reason.
        """
        line.position = self.position
        self.position += len(text) + _LINE_BYTES
        try:
            if self._unwrapper.is_bare:
                line.text = _checked(text)
                self.joiner.add_closed(line)
            elif text[:1] == "{" and (members := exact_json.load_object(text)) is not None:
                if _HOLD_MANY.isdisjoint(members):
                    self._add(line, members)
                else:
                    events = otlp.from_json(members) or batches.events_in(members) or [members]
                    self._add_each(line, events, id_stem)
            elif text[:1] == '"' and (quoted := exact_json.load_string(text)) is not None:
                self._add(line, quoted)
            else:
                self._add(line, text)
        except RefusedError as error:
            self.refuse(line, str(error), text if id_stem else "")

    def read_file_lines(self, lines: Iterable[Numbered]) -> None:
        for number, text in lines:
            if not self._unwrapper.is_bare or text.strip():
                self.read(Line(number), text)

    def read_value(self, value: Line, text: str) -> None:
        """A Kafka value's text, which may have many lines. It gives at least one event."""
        if "\n" not in text:
            self.read(value, text.rstrip("\r") if text.strip() else "")
            return
        lines = lines_of(text, may_be_json=not self._unwrapper.is_bare)
        for count, (number, part) in enumerate(lines):
            if not self._unwrapper.is_bare or part.strip() or not count:
                # The index leaves room for the events that a line may hold.
                line = replace(value, index=count << 24, id_end=f"/{number}", fields={})
                self.read(line, part, line.id_end if len(lines) > 1 else "")

    def read_protobuf(self, line: Line, value: bytes) -> bool:
        """False if the value is no OTLP request."""
        line.position = self.position
        try:
            records = otlp.from_protobuf(value)
        except RefusedError as error:
            self.refuse(line, str(error))
            return True
        self.position += len(value) + _LINE_BYTES * len(records)
        self._add_each(line, records, "")
        return bool(records)

    def refuse(self, line: Line, reason: str, text: str = "") -> None:
        """`text` is the refused part, if that is not the whole value."""
        line.refusal, line.text, line.position = reason, text, line.position or self.position
        self.joiner.add_closed(line)

    def release(self, into: Events, *, is_live: bool = False) -> None:
        """Let out the events that are over. `is_live`: all that there is so far has been read."""
        now = self._clock()
        if not self._arrivals or self._arrivals[-1][1] < self.position:
            self._arrivals.append((now, self.position))
        idle, old = (self._read_by(now - ms / 1000) for ms in (self._wait_ms, LONGEST_HOLD_MS))
        while len(self._arrivals) > 1 and self._arrivals[1][1] <= old:
            self._arrivals.popleft()
        waited = (idle, old) if is_live else ()
        into.add(self._prefix, self.joiner.release(self.position, *waited), self._service)

    def close(self, into: Events) -> None:
        into.add(self._prefix, self.joiner.release(inf), self._service)

    @property
    def _service(self) -> str:
        return self._unwrapper.settings.service

    def _add(self, line: Line, inner: str | Members) -> None:
        self._unwrapper.unwrap(line, inner, self.calendar)
        _checked(line.text)
        self.joiner.add(line)

    def _add_each(self, value: Line, events: Sequence[Members | otlp.Record], id_stem: str) -> None:
        for number, event in enumerate(events):
            id_end = f"{id_stem}/{number}" if number else value.id_end
            line = replace(value, index=value.index + number, id_end=id_end, fields={})
            try:
                if isinstance(event, otlp.Record):
                    self._add(line, otlp.open_record(line, event, self.calendar))
                else:
                    self._add(line, event)
            except RefusedError as error:
                self.refuse(line, str(error), line.text)

    def _unwrap_pieces(self, first: Line) -> None:
        first.is_partial = False
        try:
            self._unwrapper.unwrap(first, first.piece, self.calendar)
        except RefusedError as error:
            first.refusal, first.text, first.is_whole = str(error), first.piece, True

    def _read_by(self, moment: float) -> int:
        return max((position for at, position in self._arrivals if at <= moment), default=0)


def _checked(message: str) -> str:
    if is_too_long(message):
        raise RefusedError(LINE_TOO_LONG)
    return message
