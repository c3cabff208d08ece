"""Write records as JSON. What the lines of one plan share is written once, as fixed pieces."""

from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, NamedTuple

from nulog_stream.inputs.events import Events
from nulog_stream.inputs.exact_json import dumps, dumps_each
from nulog_stream.inputs.layers import Plan, Time
from nulog_stream.inputs.times import from_milliseconds

# The places of what fills the gaps. The line's values come last.
_ID, _SERVICE, _MESSAGE, _RECEIVED, _LAST_KEYS, _TIMESTAMP, _VALUES = range(7)

# JSON with gaps. A number is the place of what fills one.
_Open = list[bytes | int]
_Object = dict[str, "_Open | _Object"]


class _Frame(NamedTuple):
    # Every second piece is a gap.
    pieces: list[bytes]
    fillings: Callable[[Any], Any]


def written(events: Events, parsed: Iterable[bytes]) -> list[bytes]:
    """Each event's record. `parsed` has the keys that the model gave it, as JSON."""
    lines, records, last_keys = events.lines, [], list(parsed)
    for index, details in events.details.items():
        last_keys[index] = b"%b,%b" % (dumps(details)[1:-1], last_keys[index])
    ids, services = dumps_each(events.ids), dumps_each([line.service for line in lines])
    receipts = dumps_each([line.received for line in lines])
    for line, event_id, service, receipt, last in zip(
        lines, ids, services, receipts, last_keys, strict=True
    ):
        time, timestamp = line.time() if line.values else (None, None)
        decided, received = time or line.plan, line.received
        if not decided.rendered:
            decided.rendered = [_frame(line.plan, time, is_file) for is_file in (False, True)]
        pieces, fillings = decided.rendered[received is None]
        timestamp = timestamp or (b"null" if received is None else from_milliseconds(received))
        own = event_id, service, dumps(line.text), receipt, last, timestamp
        pieces = pieces.copy()
        pieces[1::2] = fillings(own + line.values)
        records.append(b"".join(pieces))
    return records


def _frame(plan: Plan, time: Time | None, is_file: bool) -> _Frame:
    quotes = [b'"' * layer.is_unquoted for layer in plan.layers for _ in layer.keys]
    values: list[_Open] = [[quote, place, quote] for place, quote in enumerate(quotes, _VALUES)]
    fields: _Object = {}
    for key, place in plan.fields(time):
        _keep(fields, key, values[place])
    record: _Object = {
        "id": [_ID],
        "timestamp": [_TIMESTAMP],
        "level": [dumps(plan.level)],
        "service": [_SERVICE],
        "fields": fields,
        "message": [_MESSAGE],
    }
    if not is_file:
        record["received"] = [_RECEIVED]
    for role in ("host", "logger", "trace_id"):
        if claim := plan.winners.get(role):
            record[role] = values[claim.value]
    pieces, places = [b""], []
    for part in [*_as_json(record)[:-1], b",", _LAST_KEYS, b"}"]:
        if isinstance(part, int):
            pieces += b"", b""
            places.append(part)
        else:
            pieces[-1] += part
    return _Frame(pieces, itemgetter(*places))


def _keep(fields: _Object, key: str, value: "_Open | _Object") -> None:
    """On a clash the outer layer's value moves under `envelope`."""
    while key in fields:
        fields[key], value = value, fields[key]
        outer = fields.get("envelope", {})
        fields["envelope"] = outer = outer if isinstance(outer, dict) else {"value": outer}
        fields = outer
    fields[key] = value


def _as_json(keys: _Object) -> _Open:
    parts: _Open = []
    for key, value in keys.items():
        parts += b",", dumps(key), b":", *(_as_json(value) if isinstance(value, dict) else value)
    return [b"{", *parts[1:], b"}"]
