"""Kafka values to events. Nothing is held back: what one value holds goes out with it."""

import time
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import lru_cache, partial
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

    def read(self, messages: Sequence[Any]) -> None:
        """The messages of one partition."""
        if not messages:
            return
        now = int(time.time() * 1000)
        stamps = map(attrgetter("timestamp"), messages)
        times = [one if one is not None and 0 <= one < _YEAR_9999_MS else now for one in stamps]
        texts = [
            value.decode("utf-8", "backslashreplace").removeprefix("\ufeff").rstrip("\r\n")
            if value and len(value) <= _SURELY_SHORT and value[0] != otlp.FIRST_BYTE
            else ""
            for value in map(attrgetter("value"), messages)
        ]
        single = [text if "\n" not in text else "" for text in texts]
        place = f"{messages[0].topic}/{messages[0].partition}/"
        offsets = map(attrgetter("offset"), messages)
        ids = numbered(place, offsets, b"/0")
        settings = self._unwrapper.settings
        days = {
            one: _calendar(settings.timezone, settings.date_order, one // _DAY_MS)
            for one in set(times)
        }
        filled, quick = None, [False] * len(messages)
        if settings.format == "auto":
            heads = list(map(add, ids, _for_each(end_of_head, times)))
            calendars = list(map(days.__getitem__, times))
            fallbacks = _for_each(from_milliseconds, times)
            filled = moulds_of(self._unwrapper).fill(single, heads, fallbacks, calendars)
            quick = list(map(bool, filled.openings))
        elif self._unwrapper.is_bare:
            quick = have_text(single)
        for is_quick, start, end in runs(quick):
            run = slice(start, end)
            if not is_quick:
                for message, received in zip(messages[run], times[run], strict=True):
                    self._read(f"{place}{message.offset}/", message, received, days[received])
                continue
            if filled:
                self.add_filled(filled, run)
            else:
                rests = _for_each(partial(after_id, settings.service), times[run])
                self.add_plain(map(add, ids[run], rests), texts[run], settings.service)
            self.origins += messages[run]
            self.times += times[run]

    def _read(self, prefix: str, message: Any, received: int, calendar: Calendar) -> None:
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
        text = value.decode("utf-8", "backslashreplace").removeprefix("\ufeff").rstrip("\r\n")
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


def _for_each(make: Callable[[int], _Made], times: Sequence[int]) -> list[_Made]:
    """Many messages share a millisecond."""
    made = {one: make(one) for one in set(times)}
    return list(map(made.__getitem__, times))


@lru_cache(maxsize=64)
def _calendar(zone: str, order: str, day: int) -> Calendar:
    return Calendar(ZoneInfo(zone), date(1970, 1, 1) + timedelta(day) + CLOCK_SKEW, None, order)
