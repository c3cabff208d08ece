"""Kafka values to events. Nothing is held back: what one value holds goes out with it."""

import time
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import lru_cache, partial
from itertools import chain
from operator import add, attrgetter
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from nulog_stream.inputs import otlp
from nulog_stream.inputs.events import (
    EventReader,
    Events,
    after_id,
    end_of_head,
    have_text,
    numbered,
    runs,
    with_received,
)
from nulog_stream.inputs.joining import finish
from nulog_stream.inputs.layer import RefusedError
from nulog_stream.inputs.moulds import moulds_of
from nulog_stream.inputs.times import CLOCK_SKEW, Calendar, from_milliseconds
from nulog_stream.inputs.unwrapping import Unwrapper, as_json
from nulog_stream.records import (
    LINE_TOO_LONG,
    MAX_LINE_BYTES,
    MAX_VALUE_BYTES,
    dead_letter,
    is_too_long,
    new_event,
)

_YEAR_9999_MS = 253_370_764_800_000
_DAY_MS = 86_400_000
# A byte that is not UTF-8 becomes four, so no value up to this size makes too long a line.
_SURELY_SHORT = MAX_LINE_BYTES // 4
_Made = TypeVar("_Made")


class Values(Events):
    """A batch's events, the message that each came from and its time, and dead letters.

    Every message gives at least one event or dead letter.
    """

    def __init__(self, unwrapper: Unwrapper) -> None:
        super().__init__()
        self.origins: list[Any] = []
        self.times: list[int] = []
        self.dead: list[bytes] = []
        self._unwrapper = unwrapper

    def read(self, *partitions: Sequence[Any]) -> list[int]:
        """Each partition's messages. Returns how many events there are after each partition."""
        messages, settings = list(chain.from_iterable(partitions)), self._unwrapper.settings
        now = int(time.time() * 1000)
        stamps = map(attrgetter("timestamp"), messages)
        times = [one if one is not None and 0 <= one < _YEAR_9999_MS else now for one in stamps]
        zone, order = settings.timezone, settings.date_order
        calendars = _for_each(lambda one: _calendar(zone, order, one // _DAY_MS), times)
        ids = list(chain.from_iterable(map(_ids, filter(None, partitions))))
        are_quick, add_quickly = self._short_cut(_single_lines(messages), ids, times, calendars)
        edges, done = [], 0
        for count in map(len, partitions):
            for is_quick, start, end in runs(are_quick[done : done + count]):
                run = slice(done + start, done + end)
                if is_quick:
                    add_quickly(run)
                    self.origins += messages[run]
                    self.times += times[run]
                else:
                    for one in zip(messages[run], times[run], calendars[run], strict=True):
                        self._read(*one)
            done += count
            edges.append(len(self.messages))
        return edges

    def _short_cut(
        self, lines: list[str], ids: list[bytes], times: list[int], calendars: list[Calendar]
    ) -> tuple[list[bool], Callable[[slice], None]]:
        """Which lines need not go the long way, and what adds a run of them."""
        settings = self._unwrapper.settings
        if settings.format == "auto" and lines:
            heads = list(map(add, ids, _for_each(end_of_head, times)))
            fallbacks = _for_each(from_milliseconds, times)
            filled = moulds_of(self._unwrapper).fill(lines, heads, fallbacks, calendars)
            return list(map(bool, filled.openings)), partial(self.add_filled, filled)

        def add_bare(run: slice) -> None:
            rests = _for_each(partial(after_id, settings.service), times[run])
            self.add_plain(map(add, ids[run], rests), lines[run], settings.service)

        return have_text(lines) if self._unwrapper.is_bare else [False] * len(lines), add_bare

    def _read(self, message: Any, received: int, calendar: Calendar) -> None:
        prefix = f"{message.topic}/{message.partition}/{message.offset}/"
        buried = len(self.dead)
        try:
            self._read_value(prefix, message.value, received, calendar)
        except RefusedError as error:
            self.dead.append(dead_letter(f"{prefix}0", str(error), message.value))
        if len(self.messages) == len(self.origins) and buried == len(self.dead):
            blank = with_received(new_event(f"{prefix}0", ""), received)
            self.add(blank, "", self._unwrapper.settings.service)
        made = len(self.messages) - len(self.origins)
        self.origins += [message] * made
        self.times += [received] * made

    def _read_value(
        self, prefix: str, value: bytes | None, received: int, calendar: Calendar
    ) -> None:
        if value is None:
            raise RefusedError("the value is null")
        if len(value) > MAX_VALUE_BYTES:
            raise RefusedError(f"the value is past the limit of {MAX_VALUE_BYTES} bytes")
        unwrapper, settings = self._unwrapper, self._unwrapper.settings
        text = _text(value)
        if not text or text.isspace():
            return
        if unwrapper.is_bare and "\n" not in text:
            self._check_length(text)
            self.add(with_received(new_event(f"{prefix}0", text), received), text, settings.service)
            return
        if not unwrapper.is_bare and (records := otlp.from_protobuf(value)):
            lines = [unwrapper.peel(record.inner, [record]) for record in records]
        elif "\n" not in text:
            lines = unwrapper.unwrap(text)
        elif not unwrapper.is_bare and isinstance(data := as_json(text), dict):
            lines = unwrapper.unwrap_object(data)
        else:
            self._read_lines(
                EventReader(unwrapper, prefix, calendar, self._refuse, received), prefix, text
            )
            return
        for line in lines:
            self._check_length(line.message)
        for index, line in enumerate(lines):
            event, source = finish(f"{prefix}{index}", line, [], calendar)
            self.add(with_received(event, received), source, settings.service)

    @staticmethod
    def _check_length(line: str) -> None:
        if is_too_long(line):
            raise RefusedError(LINE_TOO_LONG)

    def _read_lines(self, reader: EventReader, prefix: str, text: str) -> None:
        lines = [line.rstrip("\r") for line in text.split("\n")]
        for index, line in enumerate(lines):
            if is_too_long(line):
                self._refuse(f"{prefix}{index}", LINE_TOO_LONG, line)
                lines[index] = ""
        reader.read(0, lines, self)
        reader.close(self)

    def _refuse(self, event_id: str, reason: str, line: str) -> None:
        self.dead.append(dead_letter(event_id, reason, line.encode()))


def _text(value: bytes) -> str:
    return value.decode("utf-8", "backslashreplace").removeprefix("\ufeff").rstrip("\r\n")


def _single_lines(messages: Sequence[Any]) -> list[str]:
    """Each value's text if it is surely one short line, and else an empty one."""
    return [
        text
        if value
        and len(value) <= _SURELY_SHORT
        and value[0] != otlp.FIRST_BYTE
        and "\n" not in (text := _text(value))
        else ""
        for value in map(attrgetter("value"), messages)
    ]


def _ids(messages: Sequence[Any]) -> list[bytes]:
    place = f"{messages[0].topic}/{messages[0].partition}/"
    return numbered(place, map(attrgetter("offset"), messages), b"/0")


def _for_each(make: Callable[[int], _Made], times: Sequence[int]) -> list[_Made]:
    """Many messages share a millisecond."""
    made = {one: make(one) for one in set(times)}
    return list(map(made.__getitem__, times))


@lru_cache(maxsize=64)
def _calendar(zone: str, order: str, day: int) -> Calendar:
    return Calendar(ZoneInfo(zone), date(1970, 1, 1) + timedelta(day) + CLOCK_SKEW, None, order)
