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
from nulog_stream.inputs.joining import PATIENCE, Joiner, Open, Ready, finish
from nulog_stream.inputs.layer import RefusedError
from nulog_stream.inputs.moulds import Filled, moulds_of
from nulog_stream.inputs.pieces import Numbered, Pieces
from nulog_stream.inputs.times import Calendar, from_milliseconds
from nulog_stream.inputs.traces import trace_template
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.records import Event, escaped

# Given a line's id, the reason, and the line.
Refuse = Callable[[str, str, str], None]
# A batch has a cost of its own, which fewer lines do not win back.
_FEWEST_FOR_MOULDS = 16
_MOST_AT_ONCE = 4000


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
        self.openings.append(exact_json.dumps(event)[:-1])
        self.messages.append(message)
        self.sources.append(source)
        self.services.append(event["service"])
        self.levels.append(event["level"])

    def add_filled(self, filled: Filled, lines: slice) -> None:
        self.openings += filled.openings[lines]
        self.messages += filled.messages[lines]
        self.sources += filled.sources[lines]
        self.services += filled.services[lines]
        self.levels += filled.levels[lines]

    def add_plain(self, heads: Iterable[bytes], messages: Sequence[str], service: str) -> None:
        """Lines that are only a message. A head is its record's JSON up to the message's text."""
        texts = escaped("\n".join([*messages, ""]).encode()).replace(b"\n", b'"\n').split(b"\n")
        self.openings += map(add, heads, texts)
        self.messages += messages
        self.sources += messages
        self.services += [service or None] * len(messages)
        self.levels += [None] * len(messages)


def have_text(lines: Sequence[str]) -> list[bool]:
    return list(map(bool, map(str.strip, lines)))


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
        for at in range(0, len(lines), _MOST_AT_ONCE):
            number, some = first + at, lines[at : at + _MOST_AT_ONCE]
            if self._unwrapper.is_bare:
                self._read_bare(number, some, into)
            elif self._unwrapper.settings.format == "auto" and len(some) >= _FEWEST_FOR_MOULDS:
                self._read_with_moulds(number, some)
            else:
                self._join_each(number, some)
            self._finish(self._joiner.stale(number + len(some)), into)

    def release(self, before: int, into: Events) -> None:
        """Give up waiting for more of the events whose last line came before this one."""
        self._finish(self._joiner.closed(before), into)

    def close(self, into: Events) -> None:
        self._join(self._pieces.flush())
        self._finish(self._joiner.closed(inf), into)

    def _read_bare(self, first: int, lines: Sequence[str], into: Events) -> None:
        service = self._unwrapper.settings.service
        for has_text, start, end in runs(have_text(lines)):
            if has_text:
                numbers = range(first + start, first + end)
                heads = numbered(self._prefix, numbers, after_id(service, self._received))
                into.add_plain(heads, lines[start:end], service)

    def _read_with_moulds(self, first: int, lines: Sequence[str]) -> None:
        """Lines that an event may take, or that later lines may join, still go the long way."""
        count, received = len(lines), self._received
        heads = numbered(self._prefix, range(first, first + count), end_of_head(received))
        fallback = None if received is None else from_milliseconds(received)
        moulds = moulds_of(self._unwrapper)
        filled = moulds.fill(lines, heads, [fallback] * count, [self._calendar] * count)
        apart = list(map(all, zip(filled.openings, filled.stand_alone, strict=True)))
        for are_apart, start, end in runs(apart):
            # With one source only the last line can get more. With many, any recent one can.
            last = end - (PATIENCE if any(filled.are_carried[start:end]) else 1)
            while are_apart and start < last:
                if self._pieces.is_waiting or self._joiner.is_waiting(first + start):
                    self._join(self._pieces.add(first + start, lines[start]))
                    start += 1
                else:
                    self._joiner.add_ready(Ready(filled, slice(start, last)))
                    start = last
            self._join_each(first + start, lines[start:end])

    def _join_each(self, first: int, lines: Sequence[str]) -> None:
        for number, line in enumerate(lines, first):
            self._join(self._pieces.add(number, line))

    def _join(self, whole: Iterable[Numbered]) -> None:
        for number, text in whole:
            event_id = f"{self._prefix}{number}"
            try:
                for index, line in enumerate(self._unwrapper.unwrap(text)):
                    self._joiner.add(f"{event_id}/{index}" if index else event_id, number, line)
            except RefusedError as error:
                self._refuse(event_id, str(error), text)

    def _finish(self, closed: Iterable[Open | Ready], into: Events) -> None:
        service = self._unwrapper.settings.service
        for one in closed:
            if isinstance(one, Ready):
                into.add_filled(*one)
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


def end_of_head(received: int | None) -> bytes:
    """A record's JSON, from the quote that ends its id to before its timestamp."""
    return b'"' if received is None else b'","received":%d' % received


def after_id(service: str, received: int | None) -> bytes:
    """A plain line's JSON, from the quote that ends its id to the one that opens its message."""
    timestamp = None if received is None else from_milliseconds(received)
    values = end_of_head(received), orjson.dumps(timestamp), orjson.dumps(service or None)
    return b'%b,"timestamp":%b,"level":null,"service":%b,"fields":{},"message":"' % values
