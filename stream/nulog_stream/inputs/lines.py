"""A line on its way in: what its layers have said so far, and the text that is left."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import msgspec
from msgspec.structs import replace

from nulog_stream.errors import RefusedError
from nulog_stream.inputs import exact_json
from nulog_stream.inputs.levels import Level
from nulog_stream.inputs.limits import MAX_COPIED_BYTES
from nulog_stream.inputs.stack_traces import Kind
from nulog_stream.inputs.times import ANY_CALENDAR, Calendar, Moment
from nulog_stream.kafka.messages import Received

_MAX_GROWTH = 200


class Field(msgspec.Struct, frozen=True, gc=False):
    """One of a record's `fields`. JSON values stay `msgspec.Raw`, so they go out as they came."""

    key: str
    value: object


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

    # Its text before the last layer was tidied. A piece of a longer line keeps every space.
    untidied: str = ""
    members: exact_json.Members | None = None
    is_logfmt: bool = False
    kind: Kind = Kind.PLAIN
    fields: dict[str, Any] = {}
    timestamp: str | None = None
    level: Level | None = None
    service: str | None = None
    host: str | None = None
    logger: str | None = None
    trace_id: str | None = None
    # Where the time and the level came from. They go to `fields` if an inner layer has its own.
    time_field: Field | None = None
    level_field: Field | None = None
    time_is_stated: bool = False
    # The text from its last header on, in which a retrain may find more of that header.
    headed_text: str | None = None

    # What the joiner needs to know.
    is_enveloped: bool = False
    has_header: bool = False
    # Whether the header has a level, which a supervisor's or a carrier's lacks.
    has_own_header: bool = False
    header_time: str | None = None
    # When a shipper or a carrier saw it.
    seen: str | None = None
    # The source without its syslog tag, if it has one. Lines with no tag may follow it.
    untagged_source: object = None
    is_tagged: bool = False
    # Its carrier says that it is more of the line before.
    is_numbered: bool = False
    # A program's own JSON or a request line, which no other line is part of.
    is_whole: bool = False
    # A trace that came in a field.
    trace: str | None = None
    # Under a runtime that splits long lines: its stream, this piece, and whether more will come.
    stream: object = None
    piece: str = ""
    is_partial: bool = False
    # The joiner's own: how much had been read before it, and the lines that it has taken.
    position: int = 0
    tail: Any = None
    # Why it is no record but a dead letter.
    refusal: str | None = None

    def part(self, index: int, id_end: str, text: str = "") -> "Line":
        """One of the lines or events that this one holds."""
        extra = min(self.extra_bytes, MAX_COPIED_BYTES) if index else self.extra_bytes
        return replace(
            self, index=index, id_end=id_end, text=text, extra_bytes=extra, members=None, fields={}
        )

    def events(self) -> Iterator["Line"]:
        """An empty line for each of its events, as many as are taken."""
        stem = self.id_end if self.is_part else ""
        for number in count():
            event = self.part(self.index + number, f"{stem}/{number}" if number else self.id_end)
            event.is_part = True
            yield event

    def keep(self, key: str, value: object) -> None:
        """Add a field. On a clash the outer layer's value moves under `envelope`."""
        fields = self.fields
        while key in fields:
            fields[key], value = value, fields[key]
            members = exact_json.members_of(fields["envelope"]) if "envelope" in fields else {}
            fields["envelope"] = {"value": fields["envelope"]} if members is None else members
            fields = fields["envelope"]
        fields[key] = value

    def keep_all(self, fields: dict[str, Any]) -> None:
        """The line may go on using `fields` itself."""
        if not self.fields:
            self.fields = fields
            return
        for key in fields.keys() & self.fields.keys():
            self.keep(key, fields.pop(key))
        self.fields |= fields

    def set_time(self, moment: Moment, field: Field | None) -> None:
        if self.time_field:
            self.keep(self.time_field.key, self.time_field.value)
        self.timestamp, self.time_is_stated = moment.timestamp, moment.is_stated
        self.time_field = field

    def set_level(self, level: Level, field: Field | None) -> None:
        if self.level_field:
            self.keep(self.level_field.key, self.level_field.value)
        self.level, self.level_field = level, field

    def set_name(self, role: str, value: str) -> bool:
        """What runs a program knows its service and host best, and the program knows the rest.

        False if the line keeps the name that it has.
        """
        if (outer := getattr(self, role)) is not None:
            if role in ("service", "host"):
                return False
            self.keep(role, outer)
        setattr(self, role, value)
        return True


def check_growth(copied_bytes: int, own_bytes: int) -> None:
    """Of a value whose events each get a copy of what they share."""
    if copied_bytes > _MAX_GROWTH * own_bytes:
        raise RefusedError(f"its shared attributes would make it over {_MAX_GROWTH} times as large")
