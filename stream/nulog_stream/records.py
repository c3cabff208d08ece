"""The messages that we publish: records and dead letters. Their schemas are in `schemas/`."""

import base64
import re
from typing import Any

import numpy as np
import orjson

# A record, as Python objects.
Event = dict[str, Any]

TOPIC_FORMAT = 1
MAX_VALUE_BYTES = 16 << 20
MAX_LINE_BYTES = 1 << 20
LINE_TOO_LONG = f"the line is past the limit of {MAX_LINE_BYTES} bytes"
_DEAD_VALUE_BYTES = 64 << 10
_CONTROL = re.compile(rb"[\x00-\x09\x0b-\x1f]")


def is_too_long(line: str) -> bool:
    return len(line) > MAX_LINE_BYTES // 4 and len(line.encode()) > MAX_LINE_BYTES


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


def escaped(lines: bytes) -> bytes:
    """Lines of text, each made fit to stand between JSON's quotes. The newlines stay."""
    lines = lines.replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    codes = np.frombuffer(lines, np.uint8)
    if ((codes < ord(" ")) & (codes != ord("\n"))).any():
        lines = _CONTROL.sub(lambda found: b"\\u%04x" % ord(found[0]), lines)
    return lines
