"""Join the lines of one event: a message and the trace, dump or SQL after it."""

import re
from collections import deque
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from nulog_model.grammars import holds_sql
from nulog_stream.inputs import traces
from nulog_stream.inputs.roles import event_of
from nulog_stream.inputs.times import Calendar
from nulog_stream.inputs.unwrapping import Line
from nulog_stream.records import Event

# Past this an event is closed, and its further lines make one that continues it.
MAX_DETAIL = 256 << 10
# How many lines of other sources may come between two lines of an event.
PATIENCE = 200
# Filebeat's `log` holds the line's offset.
_DIFFER_BY_LINE = {"time", "log", "offset", "level", "part"}
_STARTS_WITH_TIME = re.compile(r".{0,24}\d:\d\d:\d\d")
TRACE_FIELDS = {"stack_trace", "stacktrace", "exc_info", "exception", "exception.stacktrace"}


@dataclass(slots=True)
class Open:
    """An event that may yet get more lines."""

    id: str
    line: Line
    source: object
    last_line: int
    rest: list[str] = field(default_factory=list)
    size: int = 0
    # Between "Traceback" and the line that names the exception.
    in_traceback: bool = False
    in_dump: bool = False

    def take(self, message: str, number: int) -> None:
        self.rest.append(message)
        self.size += len(message) + 1
        self.last_line = number
        self.in_dump |= message.startswith("goroutine ")
        self.in_traceback = message.startswith(traces.PYTHON_START) or (
            self.in_traceback and message[:1].isspace()
        )

    @property
    def is_unfinished(self) -> bool:
        return self.in_traceback or bool(self.rest) or _announces_more(self.line)

    def would_take(self, number: int, line: Line) -> bool:
        if number - self.last_line > PATIENCE or self.size >= MAX_DETAIL:
            return False
        message, header = line.message, line.header
        if any(layer.continues for layer in line.layers):
            return True
        in_goroutine = self.in_dump and message.endswith(")") and " " not in message
        is_part = self.in_traceback or in_goroutine or traces.is_trace_line(message)
        is_part = is_part or _is_indented(line, leniently=bool(self.rest or self.line.header))
        if header:
            # A logger that repeats its header on each line of a trace also repeats the time.
            own = self.line.header
            is_trace = is_part and (bool(self.rest) or traces.is_trace_line(message))
            return (
                is_trace and own is not None and own.roles.get("time") == header.roles.get("time")
            )
        if line.layers and line.layers[-1].is_whole_event:
            return False
        if is_part or traces.is_exception_line(message):
            return True
        # Where each event has a header, a line without one is more of a dump that has begun.
        has_begun = bool(self.rest and self.line.header) or _announces_more(self.line)
        return has_begun and not _STARTS_WITH_TIME.match(message)


class Ready(NamedTuple):
    """Consecutive lines that are each a finished event."""

    columns: Any
    lines: slice


class Joiner:
    """Lines go in by `add`. Events come out in the order of their first lines."""

    def __init__(self) -> None:
        self._queue: deque[Open | Ready] = deque()
        self._open: dict[object, Open] = {}
        self._last: Open | None = None
        # By source, the last line of each open event that is unfinished. The newest comes last.
        self._unfinished: dict[object, int] = {}

    def add(self, event_id: str, number: int, line: Line) -> None:
        source = _source(line)
        # A line with no header of its own follows whatever was written last.
        event = self._open.get(source) if line.layers else self._last
        if event and event.would_take(number, line):
            event.take(line.message, number)
        elif line.layers or line.message.strip():
            event = self._open[source] = Open(event_id, line, source, number)
            event.in_traceback = line.message.startswith(traces.PYTHON_START)
            self._queue.append(event)
        self._last = event
        if event and event.last_line == number:
            self._unfinished.pop(event.source, None)
            if event.is_unfinished:
                self._unfinished[event.source] = number

    def is_waiting(self, number: int) -> bool:
        """Whether some event could take even a line that `stands_alone`."""
        return number - next(reversed(self._unfinished.values()), -inf) <= PATIENCE

    def add_ready(self, events: Ready) -> None:
        """No later line may belong to one of them."""
        self._queue.append(events)

    def closed(self, before: float) -> list[Open | Ready]:
        """The events that can get no more lines, and those whose last line came before `before`."""
        done = []
        while self._queue:
            if isinstance(event := self._queue[0], Ready):
                done.append(self._queue.popleft())
                continue
            is_open = self._open.get(event.source) is event
            if is_open and event.last_line >= before and event.size < MAX_DETAIL:
                break
            if is_open:
                del self._open[event.source]
                self._unfinished.pop(event.source, None)
            if self._last is event:
                self._last = None
            done.append(self._queue.popleft())
        return done

    def stale(self, number: int) -> list[Open | Ready]:
        return self.closed(number - PATIENCE)


def stands_alone(line: Line) -> bool:
    """Whether it can neither join another such line, nor be joined by one."""
    is_part = _is_of_trace(line.message)
    return not (is_part or _is_indented(line, leniently=True) or _announces_more(line))


def _announces_more(line: Line) -> bool:
    return line.header is not None and line.message.rstrip()[-1:] in ":"


def _source(line: Line) -> object:
    """Who wrote the line. A joined line's own fields are dropped, so they must be the same."""
    return tuple(
        (key, str(value))
        for layer in line.layers
        if not layer.is_header
        for key, value in layer.fields.items()
        if key not in _DIFFER_BY_LINE and (value, key) != layer.roles.get("time")
    )


def finish(event_id: str, line: Line, rest: list[str], calendar: Calendar) -> tuple[Event, str]:
    """The event, and the text of it that a sample would hold."""
    message, source = line.message, line.source
    if "\n" in message:
        message, *own = (part.rstrip("\r") for part in message.lstrip("\r\n").split("\n"))
        source, rest = source[: source.rfind(line.message)] + message, own + rest
    if rest and holds_sql("\n".join([message, *rest[:8]]), within=len(message) + 8):
        statement = next((at for at, part in enumerate(rest) if _is_of_trace(part)), len(rest))
        more = "".join(f"\n{part}" for part in rest[:statement]).rstrip()
        message, source, rest = message + more, source + more, rest[statement:]
    line.message = message
    event = event_of(event_id, line, calendar)
    if rest and (detail := "\n".join(rest).lstrip("\n").rstrip()):
        event["detail"] = detail
    fields = event["fields"]
    if not rest and not TRACE_FIELDS.isdisjoint(fields):
        rest = str(fields[min(fields.keys() & TRACE_FIELDS)]).split("\n")
    if rest and (exception := traces.exception_of([message, *rest])):
        event["exception"] = exception
    # A whole traceback with no message before it is an event of its own.
    if continues(line) and not (rest and message.startswith(traces.PYTHON_START)):
        event["continues"] = True
    return event, source


def _is_of_trace(line: str) -> bool:
    return traces.is_trace_line(line) or traces.is_exception_line(line)


def _is_indented(line: Line, *, leniently: bool = False) -> bool:
    """Programs that write to syslog often begin a message with a space or two."""
    message = line.message
    if leniently or not line.layers:
        return not message[:1].strip()
    return message.startswith(("\t", "    ")) or not message.strip()


def continues(line: Line) -> bool:
    message = line.message
    is_part = (message[:1].isspace() and _is_indented(line)) or traces.is_trace_line(message)
    for layer in line.layers:
        is_part = is_part or layer.continues
    return (
        is_part and bool(message.strip()) and not (line.layers and line.layers[-1].is_whole_event)
    )
