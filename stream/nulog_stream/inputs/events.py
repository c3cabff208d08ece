"""Lines to events: the one sequence of steps that files and Kafka values share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import inf

from nulog_stream.inputs.joining import Joiner, Open, finish
from nulog_stream.inputs.layer import RefusedError
from nulog_stream.inputs.pieces import Numbered, Pieces
from nulog_stream.inputs.times import Calendar
from nulog_stream.inputs.traces import trace_template
from nulog_stream.inputs.unwrapping import Line, Unwrapper
from nulog_stream.records import Event, new_event

# Given a line's id, the reason, and the line.
Refuse = Callable[[str, str, str], None]


@dataclass
class Events:
    events: list[Event] = field(default_factory=list)
    # For each event, the text that a sample would hold. Empty where there is nothing to learn.
    sources: list[str] = field(default_factory=list)

    def add(
        self, event_id: str, line: Line, rest: list[str], calendar: Calendar, service: str
    ) -> None:
        event, source = finish(event_id, line, rest, calendar)
        event["service"] = event["service"] or service or None
        self.events.append(event)
        self.sources.append(
            "" if "continues" in event and trace_template(event["message"]) else source
        )

    def add_bare(self, event_id: str, message: str, service: str) -> None:
        self.events.append(new_event(event_id, message, service or None))
        self.sources.append(message)


class EventReader:
    """Reads one file, or one Kafka value. An event's id is `prefix` and its first line's number."""

    def __init__(
        self, unwrapper: Unwrapper, prefix: str, calendar: Calendar, refuse: Refuse
    ) -> None:
        self._unwrapper = unwrapper
        self._prefix = prefix
        self._calendar = calendar
        self._refuse = refuse
        self._pieces = Pieces()
        self._joiner = Joiner()

    def read(self, first: int, lines: Sequence[str], into: Events) -> None:
        """The last events are held back, since the next lines may belong to them."""
        if self._unwrapper.is_bare:
            prefix, service = self._prefix, self._unwrapper.settings.service or None
            events = [
                new_event(f"{prefix}{at}", line, service)
                for at, line in enumerate(lines, first)
                if line.strip()
            ]
            into.events += events
            into.sources += [event["message"] for event in events]
            return
        for number, line in enumerate(lines, first):
            self._join(self._pieces.add(number, line))
        self._finish(self._joiner.stale(first + len(lines)), into)

    def release(self, before: int, into: Events) -> None:
        """Give up waiting for more of the events whose last line came before this one."""
        self._finish(self._joiner.closed(before), into)

    def close(self, into: Events) -> None:
        self._join(self._pieces.flush())
        self._finish(self._joiner.closed(inf), into)

    def _join(self, whole: Iterable[Numbered]) -> None:
        for number, text in whole:
            event_id = f"{self._prefix}{number}"
            try:
                for index, line in enumerate(self._unwrapper.unwrap(text)):
                    self._joiner.add(f"{event_id}/{index}" if index else event_id, number, line)
            except RefusedError as error:
                self._refuse(event_id, str(error), text)

    def _finish(self, closed: Iterable[Open], into: Events) -> None:
        for event in closed:
            into.add(
                event.id, event.line, event.rest, self._calendar, self._unwrapper.settings.service
            )
