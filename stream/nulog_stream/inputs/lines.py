"""A line on its way in: what its layers have said so far, and the text that is left."""

from collections.abc import Iterator, Sequence
from itertools import compress, count
from operator import not_
from typing import Any

import msgspec
from msgspec.structs import replace

from nulog_stream.errors import RefusedError
from nulog_stream.inputs.exact_json import Members
from nulog_stream.inputs.layers import NO_LAYERS, Layer, Plan, Time
from nulog_stream.inputs.limits import MAX_COPIED_BYTES
from nulog_stream.inputs.stack_traces import Kind
from nulog_stream.inputs.times import ANY_CALENDAR, Calendar, from_milliseconds, timestamp_of
from nulog_stream.kafka.messages import Received

# Starts a sampled line that is a bare message, in which no layout may find a header.
FINAL = "\0"
_MAX_GROWTH = 200


class Line(msgspec.Struct, eq=False, gc=False):
    """Layers fill it from the outside in. The first line of an event stands for that event."""

    # Its line in a file, or its offset on Kafka.
    number: int
    # What is left of it, at last the message. While that is an object, `members` has it loaded.
    text: str
    calendar: Calendar = ANY_CALENDAR
    # What follows `number` in the record's id.
    id_end: str = ""
    # On Kafka: the message, and its time in milliseconds.
    message: Received | None = None
    received: int | None = None
    # Who wrote it. Only lines of one source are joined.
    source: object = None
    # If its value has several lines or events, a number that puts them in order.
    index: int = 0
    is_part: bool = False
    # What it holds besides its text: a key, headers, or copies of shared attributes.
    extra_bytes: int = 0

    # Of an OTLP record: the `ResourceLogs`, `ScopeLogs` and `LogRecord` that it came as.
    origin: tuple[Any, Any, Any] | None = None

    members: Members | None = None
    # The values that its layers carried, as JSON, and what they are.
    values: tuple[Any, ...] = ()
    plan: Plan = NO_LAYERS
    kind: Kind = ""
    service: str | None = None
    # What its sender gave, in case it names none.
    sent_as: str | None = None
    # The text from its last header on, in which a retrain may find more of that header.
    headed_text: str | None = None
    # A trace that came in a field.
    trace: str | None = None

    # Under a syslog tag: the source without it. Lines with no tag may follow.
    is_tagged: bool = False
    untagged_source: object = None
    # Its carrier says that it is more of the line before.
    is_numbered: bool = False
    # Under a runtime that splits long lines: its stream, this piece, and whether more will come.
    stream: object = None
    piece: str = ""
    is_partial: bool = False
    # The joiner's own: how much had been read before it, and the lines that it has taken.
    position: int = 0
    tail: Any = None
    # Why it is no record but a dead letter.
    refusal: str | None = None

    # With `Struct`'s own, the interpreter cannot specialise a store: it takes five times as long.
    __setattr__, __delattr__ = object.__setattr__, object.__delattr__

    @property
    def place(self) -> tuple[int, int]:
        return self.number, self.index

    def add(self, layer: Layer, *values: object) -> None:
        self.plan = self.plan.then(layer)
        self.values += values

    def first_time(self, places: list[int]) -> bytes | None:
        """The timestamp of the first of these values that is a time."""
        for place in places:
            if timestamp := timestamp_of(self.values[place], self.calendar, False):
                return timestamp
        return None

    def part(self, index: int, id_end: str, text: str = "") -> "Line":
        """One of the lines or events that this one holds."""
        extra = min(self.extra_bytes, MAX_COPIED_BYTES) if index else self.extra_bytes
        return replace(self, index=index, id_end=id_end, text=text, extra_bytes=extra, members=None)

    def events(self) -> Iterator["Line"]:
        """An empty line for each of its events, as many as are taken."""
        stem = self.id_end if self.is_part else ""
        for number in count():
            event = self.part(self.index + number, f"{stem}/{number}" if number else self.id_end)
            event.is_part = True
            yield event


def by_time(
    lines: Sequence[Line], places: list[int]
) -> Iterator[tuple[Time | None, list[int], list[bytes]]]:
    """Sort the lines at these places, which share a plan, by the time that counts for each.

    Each time comes with its lines' places, and their timestamps as JSON.
    """
    for time in lines[places[0]].plan.times:
        value, must_be_stated, unless = time.value, time.must_be_stated, time.unless
        found = [
            None
            if unless and line.first_time(unless)
            else timestamp_of(line.values[value], line.calendar, must_be_stated)
            for line in map(lines.__getitem__, places)
        ]
        if timestamps := list(filter(None, found)):
            yield time, list(compress(places, found)), timestamps
        if len(timestamps) == len(places):
            return
        places = list(compress(places, map(not_, found)))
    receipts = [lines[place].received for place in places]
    yield None, places, [b"null" if ms is None else from_milliseconds(ms) for ms in receipts]


def check_growth(copied_bytes: int, own_bytes: int) -> None:
    """Of a value whose events each get a copy of what they share."""
    if copied_bytes > _MAX_GROWTH * own_bytes:
        raise RefusedError(f"its shared attributes would make it over {_MAX_GROWTH} times as large")
