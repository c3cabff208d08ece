"""Lines to events: the one sequence of steps that files and Kafka values share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import inf
from operator import add
from typing import Any

import orjson

from nulog_model.template import Template
from nulog_stream.inputs import exact_json
from nulog_stream.inputs.joining import Joiner, Open, Plain, finish
from nulog_stream.inputs.layer import RefusedError
from nulog_stream.inputs.pieces import Numbered, Pieces
from nulog_stream.inputs.times import Calendar, from_milliseconds
from nulog_stream.inputs.traces import trace_template
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.records import Event, escaped

# Given a line's id, the reason, and the line.
Refuse = Callable[[str, str, str], None]


@dataclass
class Events:
    """A batch of events as columns, so that most lines need no Python of their own."""

    # Each record's JSON as far as the input fills it, not yet closed.
    openings: list[bytes] = field(default_factory=list)
    # What the model reads, and the text that a sample would hold.
    messages: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    services: list[str | None] = field(default_factory=list)
    levels: list[Any] = field(default_factory=list)
    # The lines of stack traces, by place. Rules parse them, and the model sees them as empty.
    trace_lines: dict[int, tuple[Template, list[str]]] = field(default_factory=dict)

    def add(self, event: Event, source: str, service: str) -> None:
        """`service` is for an event that names none."""
        event["service"] = event["service"] or service or None
        message = event["message"]
        if "continues" in event and (ruled := trace_template(message)):
            self.trace_lines[len(self.messages)] = ruled
            message = source = ""
        opening = exact_json.dumps(event)[:-1]
        self.add_filled(opening, message, source, event["service"], event["level"])

    def add_filled(
        self, opening: bytes, message: str, source: str, service: str | None, level: str | None
    ) -> None:
        self.openings.append(opening)
        self.messages.append(message)
        self.sources.append(source)
        self.services.append(service)
        self.levels.append(level)

    def add_plain(self, heads: Iterable[bytes], messages: Sequence[str], service: str) -> None:
        """Lines that are only a message. A head is its record's JSON up to the message's text."""
        texts = escaped("\n".join([*messages, ""]).encode()).replace(b"\n", b'"\n').split(b"\n")
        self.openings += map(add, heads, texts)
        self.messages += messages
        self.sources += messages
        self.services += [service or None] * len(messages)
        self.levels += [None] * len(messages)


def runs(flags: Sequence[bool]) -> Iterator[tuple[bool, int, int]]:
    """Each stretch of equal flags: the flag, its start and its end."""
    start = 0
    for flag, run in [(True, flags)] if flags and all(flags) else groupby(flags):
        yield flag, start, (start := start + len(list(run)))


class EventReader:
    """Reads one file, or one Kafka value. An event's id is `prefix` and its first line's number."""

    def __init__(
        self,
        unwrapper: Unwrapper,
        prefix: str,
        calendar: Calendar,
        refuse: Refuse,
        received: int | None = None,
    ) -> None:
        self._unwrapper = unwrapper
        self._prefix = prefix
        self._calendar = calendar
        self._refuse = refuse
        self._received = received
        self._pieces = Pieces()
        self._joiner = Joiner()

    def read(self, first: int, lines: Sequence[str], into: Events) -> None:
        """The last events are held back, since the next lines may belong to them."""
        for is_plain, start, end in runs(self._unwrapper.are_plain(lines)):
            if not self._unwrapper.is_bare:
                self._join_run(first + start, lines[start:end], is_plain)
            elif is_plain:
                self._finish([Plain(first + start, lines[start:end])], into)
        self._finish(self._joiner.stale(first + len(lines)), into)

    def release(self, before: int, into: Events) -> None:
        """Give up waiting for more of the events whose last line came before this one."""
        self._finish(self._joiner.closed(before), into)

    def close(self, into: Events) -> None:
        self._join(self._pieces.flush())
        self._finish(self._joiner.closed(inf), into)

    def _join_run(self, first: int, lines: Sequence[str], are_plain: bool) -> None:
        """Plain lines go in together, from the first that continues nothing."""
        for number, line in enumerate(lines, first):
            if are_plain and not (
                self._pieces.in_document or self._joiner.would_join(number, line)
            ):
                self._joiner.add_plain(self._prefix, number, lines[number - first :])
                return
            self._join(self._pieces.add(number, line))

    def _join(self, whole: Iterable[Numbered]) -> None:
        for number, text in whole:
            event_id = f"{self._prefix}{number}"
            try:
                for index, line in enumerate(self._unwrapper.unwrap(text)):
                    self._joiner.add(f"{event_id}/{index}" if index else event_id, number, line)
            except RefusedError as error:
                self._refuse(event_id, str(error), text)

    def _finish(self, closed: Iterable[Open | Plain], into: Events) -> None:
        service = self._unwrapper.settings.service
        for one in closed:
            if isinstance(one, Plain):
                numbers = range(one.first, one.first + len(one.lines))
                heads = numbered(self._prefix, numbers, after_id(service, self._received))
                into.add_plain(heads, one.lines, service)
            else:
                event, source = finish(one.id, one.line, one.rest, self._calendar)
                into.add(with_received(event, self._received), source, service)


def with_received(event: Event, received: int | None) -> Event:
    if received is not None:
        event["received"] = received
        event["timestamp"] = event["timestamp"] or from_milliseconds(received)
    return event


def numbered(prefix: str, numbers: Iterable[int], rest: bytes) -> list[bytes]:
    """For each number: a record's JSON up to that number in its id, and then `rest`."""
    start = b'{"id":%b' % orjson.dumps(prefix)[:-1]
    listed = orjson.dumps(list(numbers))[1:-1]
    return (start + listed.replace(b",", b"%b\n%b" % (rest, start)) + rest).split(b"\n")


def after_id(service: str, received: int | None) -> bytes:
    """A plain line's JSON, from the quote that ends its id to the one that opens its message."""
    times = b'"timestamp":null'
    if received is not None:
        times = b'"received":%d,"timestamp":"%b"' % (received, from_milliseconds(received).encode())
    named = orjson.dumps(service or None)
    return b'",%b,"level":null,"service":%b,"fields":{},"message":"' % (times, named)
