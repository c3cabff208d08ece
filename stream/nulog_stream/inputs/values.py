"""Kafka values to events."""

import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from nulog_stream.records import MAX_LINE_BYTES, Event, dead_letter, new_event

_YEAR_10000_MS = 253_402_300_800_000


def read_values(messages: Iterable[Any]) -> tuple[list[Event], list[Any], list[bytes]]:
    """Events, the message that each came from, and dead letters. No message gives nothing."""
    events: list[Event] = []
    origins: list[Any] = []
    dead: list[bytes] = []
    for message in messages:
        place = f"{message.topic}/{message.partition}/{message.offset}"
        value = message.value
        if value is None or len(value) > MAX_LINE_BYTES:
            reason = "the value is null" if value is None else TOO_LARGE
            dead.append(dead_letter(f"{place}/0", reason, value))
            continue
        received = message.timestamp
        if received is None or not 0 <= received < _YEAR_10000_MS:
            received = int(time.time() * 1000)
        timestamp = _rfc3339(received)
        lines = value.decode(errors="backslashreplace").removeprefix("\ufeff").split("\n")
        numbered = [(index, line) for index, line in enumerate(lines) if line.strip()]
        for index, line in numbered or [(0, "")]:
            event = new_event(f"{place}/{index}", line.rstrip("\r"), timestamp)
            event["received"] = received
            events.append(event)
            origins.append(message)
    return events, origins, dead


TOO_LARGE = f"the value is past the limit of {MAX_LINE_BYTES} bytes"


@lru_cache(maxsize=1024)
def _rfc3339(milliseconds: int) -> str:
    seconds, fraction = divmod(milliseconds, 1000)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{fraction:03}Z", time.gmtime(seconds))
