"""Kafka values to events. Nothing is held back: what one value holds goes out with it."""

import time
from collections.abc import Iterable
from datetime import date, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from nulog_stream.inputs import otlp
from nulog_stream.inputs.events import EventReader, Events
from nulog_stream.inputs.layer import RefusedError
from nulog_stream.inputs.times import CLOCK_SKEW, Calendar, from_epoch
from nulog_stream.inputs.unwrapping import Unwrapper, as_json
from nulog_stream.records import LINE_TOO_LONG, MAX_VALUE_BYTES, dead_letter, is_too_long

_YEAR_9999_MS = 253_370_764_800_000
_DAY_MS = 86_400_000


class Values(Events):
    """A batch's events, the message that each came from, and dead letters.

    Every message gives at least one event or dead letter.
    """

    def __init__(self, messages: Iterable[Any], unwrapper: Unwrapper) -> None:
        super().__init__()
        self.origins: list[Any] = []
        self.dead: list[bytes] = []
        self._unwrapper = unwrapper
        for message in messages:
            self._read(message)

    def _read(self, message: Any) -> None:
        prefix = f"{message.topic}/{message.partition}/{message.offset}/"
        received = message.timestamp
        if received is None or not 0 <= received < _YEAR_9999_MS:
            received = int(time.time() * 1000)
        settings, first = self._unwrapper.settings, len(self.events)
        calendar = _calendar(settings.timezone, settings.date_order, received // _DAY_MS)
        buried = len(self.dead)
        try:
            self._read_value(prefix, message.value, calendar)
        except RefusedError as error:
            self.dead.append(dead_letter(f"{prefix}0", str(error), message.value))
        if (first, buried) == (len(self.events), len(self.dead)):
            self.add_bare(f"{prefix}0", "", settings.service)
        for event in self.events[first:]:
            event["received"] = received
            event["timestamp"] = event["timestamp"] or _timestamp(received)
            self.origins.append(message)

    def _read_value(self, prefix: str, value: bytes | None, calendar: Calendar) -> None:
        if value is None:
            raise RefusedError("the value is null")
        if len(value) > MAX_VALUE_BYTES:
            raise RefusedError(f"the value is past the limit of {MAX_VALUE_BYTES} bytes")
        unwrapper = self._unwrapper
        text = value.decode(errors="backslashreplace").removeprefix("\ufeff").rstrip("\r\n")
        service = unwrapper.settings.service
        if not text.strip():
            return
        if unwrapper.is_bare and "\n" not in text:
            self._check_length(text)
            self.add_bare(f"{prefix}0", text, service)
            return
        if not unwrapper.is_bare and (records := otlp.from_protobuf(value)):
            lines = [unwrapper.peel(record.inner, [record]) for record in records]
        elif "\n" in text and (unwrapper.is_bare or not isinstance(as_json(text), dict)):
            self._read_lines(prefix, text, calendar)
            return
        else:
            lines = unwrapper.unwrap(text)
        for line in lines:
            self._check_length(line.message)
        for index, line in enumerate(lines):
            self.add(f"{prefix}{index}", line, [], calendar, service)

    @staticmethod
    def _check_length(line: str) -> None:
        if is_too_long(line):
            raise RefusedError(LINE_TOO_LONG)

    def _read_lines(self, prefix: str, text: str, calendar: Calendar) -> None:
        lines = [line.rstrip("\r") for line in text.split("\n")]
        for index, line in enumerate(lines):
            if is_too_long(line):
                self._refuse(f"{prefix}{index}", LINE_TOO_LONG, line)
                lines[index] = ""
        reader = EventReader(self._unwrapper, prefix, calendar, self._refuse)
        reader.read(0, lines, self)
        reader.close(self)

    def _refuse(self, event_id: str, reason: str, line: str) -> None:
        self.dead.append(dead_letter(event_id, reason, line.encode()))


@lru_cache(maxsize=64)
def _calendar(zone: str, order: str, day: int) -> Calendar:
    return Calendar(ZoneInfo(zone), date(1970, 1, 1) + timedelta(day) + CLOCK_SKEW, None, order)


@lru_cache(maxsize=1024)
def _timestamp(milliseconds: int) -> str:
    return from_epoch(milliseconds // 1000, f"{milliseconds % 1000:03}")
