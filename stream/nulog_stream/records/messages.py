"""What all our topics share, and dead letters. The schemas are in `schemas/`."""

import base64
from typing import Any

import orjson

# A record, or a row of a report on records, as Python objects.
RecordDict = dict[str, Any]

TOPIC_FORMAT = 1
_DEAD_VALUE_BYTES = 64 << 10


def dead_letter(event_id: str, reason: str, value: bytes | None) -> bytes:
    """Cut so that it always fits in a Kafka message."""
    size = len(value or b"")
    return orjson.dumps(
        {
            "format": TOPIC_FORMAT,
            "id": event_id,
            "reason": reason,
            "size": size,
            "truncated": size > _DEAD_VALUE_BYTES,
            "value": None
            if value is None
            else base64.b64encode(value[:_DEAD_VALUE_BYTES]).decode(),
        }
    )
