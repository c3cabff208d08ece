"""Load JSON so that every value comes out as it went in."""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Any

import orjson

from nulog_stream.inputs.layer import RefusedError

MAX_DEPTH = 200
# orjson would round such a number to a float, without a word.
_LONG_NUMBER = re.compile(rb"[:,\[]\s*+-?(?:[\d.]{17}|[\d.]++[eE]-\d{3})")
_NEWLINE = orjson.Fragment(b"\n")
_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F]\w\w)|.)")


def loads(text: str) -> Any:
    """None for text that is not JSON. Raises `RefusedError` past `MAX_DEPTH`."""
    value = reload(text)
    if _may_be_too_deep(text):
        _check_depth(value)
    return value


def reload(text: str | bytes) -> Any:
    """The same with no limit of ours, for what we wrote ourselves."""
    encoded = text.encode() if isinstance(text, str) else text
    try:
        value = orjson.loads(encoded)
        # Most writers are as terse as orjson, and then this shows quickly that nothing was lost.
        if orjson.dumps(value) == encoded or not _LONG_NUMBER.search(encoded):
            return value
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        pass
    return _tolerant(encoded.decode())


def load_each(texts: Sequence[str]) -> list[Any]:
    """None also for a text that may be past the limit."""
    return [None if _may_be_too_deep(text) else reload(text) for text in texts]


def _may_be_too_deep(text: str) -> bool:
    return len(text) > 2 * MAX_DEPTH and text.count("{") + text.count("[") > MAX_DEPTH


def _as_written(number: Decimal) -> orjson.Fragment:
    return orjson.Fragment(str(number))


dumps = partial(orjson.dumps, default=_as_written)


def dump_each(values: Sequence[Any]) -> list[bytes]:
    """In one call, which is several times faster: terse JSON holds no newline."""
    spaced = [_NEWLINE] * (2 * len(values) - 1)
    spaced[::2] = values
    return dumps(spaced)[1:-1].split(b",\n,") if values else []


def _tolerant(text: str) -> Any:
    """Also takes what loggers write and JSON forbids: NaN, raw tabs, half a surrogate pair."""
    if "\\u" in text:
        text = _ESCAPE.sub(lambda found: "\\" * bool(found[1]) + found[0], text)
    try:
        return _DECODER.decode(text)
    except (ValueError, ArithmeticError):
        return None
    except RecursionError:
        raise _too_deep() from None


def _integer(text: str) -> int | Decimal:
    return int(text) if len(text) <= 20 and -(2**63) <= int(text) < 2**64 else Decimal(text)


def _float(text: str) -> float | Decimal:
    return float(text) if repr(float(text)) == text else Decimal(text)


_DECODER = json.JSONDecoder(
    strict=False, parse_int=_integer, parse_float=_float, parse_constant=str
)


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [
            c for item in containers for c in (item.values() if isinstance(item, dict) else item)
        ]
    raise _too_deep()


def _too_deep() -> RefusedError:
    return RefusedError(f"its JSON nests deeper than {MAX_DEPTH} levels")
