"""Write records as JSON. The lines of one plan share a frame, and fill its gaps by column."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

from nulog_stream.inputs.events import Events
from nulog_stream.inputs.exact_json import dumps, dumps_each
from nulog_stream.inputs.layers import Plan, Time
from nulog_stream.inputs.lines import Line, by_time

# The columns. Those of the lines' values come last.
_ID, _LAST_KEYS, _TIMESTAMP, _SERVICE, _MESSAGE, _RECEIVED, _VALUES = range(7)

# JSON with gaps. A number is the column that fills one.
_Open = list[bytes | int]
_Object = dict[str, "_Open | _Object"]


def written(events: Events, parsed: Iterable[bytes]) -> list[bytes]:
    """Each event's record. `parsed` has the keys that the model gave it, as JSON."""
    lines, ids, last_keys = events.lines, dumps_each(events.ids), list(parsed)
    for place, details in events.details.items():
        last_keys[place] = b"%b,%b" % (dumps(details)[1:-1], last_keys[place])
    by_plan, records = defaultdict(list), [b""] * len(lines)
    for place, line in enumerate(lines):
        by_plan[line.plan].append(place)
    for of_plan in by_plan.values():
        for time, places, timestamps in by_time(lines, of_plan):
            columns = [[column[place] for place in places] for column in (ids, last_keys)]
            filled = _filled([lines[place] for place in places], time, [*columns, timestamps])
            for place, record in zip(places, filled, strict=True):
                records[place] = record
    return records


def _filled(lines: list[Line], time: Time | None, given: list[list[bytes]]) -> Iterator[bytes]:
    """Of lines with one plan and time. `given` has the first columns."""
    plan, is_file = lines[0].plan, lines[0].received is None
    columns: list[Sequence[bytes]] = [
        *given,
        dumps_each([line.service for line in lines]),
        [dumps(line.text) for line in lines],
        [] if is_file else dumps_each([line.received for line in lines]),
        *(zip(*[line.values for line in lines], strict=True) if plan.layers else ()),
    ]
    if not (decided := time or plan).rendered:
        decided.rendered = _frame(plan, time, is_file=False), _frame(plan, time, is_file=True)
    pieces = [
        columns[part] if type(part) is int else repeat(part) for part in decided.rendered[is_file]
    ]
    return map(b"".join, zip(*pieces, strict=False))


def _frame(plan: Plan, time: Time | None, *, is_file: bool) -> _Open:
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
    frame: _Open = [b""]
    parts: _Open = [*_as_json(record)[:-1], b",", _LAST_KEYS, b"}"]
    for part in parts:
        if isinstance(part, bytes) and isinstance(before := frame[-1], bytes):
            frame[-1] = before + part
        else:
            frame.append(part)
    return frame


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
