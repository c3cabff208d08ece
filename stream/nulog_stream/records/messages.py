"""What all our topics share, and dead letters. The schemas are in `schemas/`."""

import base64
from typing import Any

import orjson

# A record, or a row of a report on records, as Python objects.
RecordDict = dict[str, Any]

TOPIC_FORMAT = 1
DEAD_VALUE_BYTES = 64 << 10


def dead_letter(event_id: str, reason: str, value: bytes | None, size: int) -> bytes:
    """Cut so that it always fits in a Kafka message."""
    return orjson.dumps(_letter(event_id, reason, value, size))


def whole_dead_letter(
    event_id: str, reason: str, value: bytes, holds: str = "input"
) -> list[bytes]:
    """In as many parts as it takes."""
    starts = range(0, len(value) or 1, DEAD_VALUE_BYTES)
    return [
        orjson.dumps(
            _letter(event_id, reason, value[start : start + DEAD_VALUE_BYTES], len(value))
            | {"part": number, "parts": len(starts), "holds": holds}
        )
        for number, start in enumerate(starts, 1)
    ]


def _letter(event_id: str, reason: str, value: bytes | None, size: int) -> dict[str, object]:
    return {
        "format": TOPIC_FORMAT,
        "id": event_id,
        "reason": reason,
        "size": size,
        "truncated": size > DEAD_VALUE_BYTES,
        "value": None if value is None else base64.b64encode(value[:DEAD_VALUE_BYTES]).decode(),
    }
