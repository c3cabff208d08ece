"""Make an event of what a line's layers carried. What takes a role leaves the fields."""

from typing import Any

from nulog_stream.inputs import levels
from nulog_stream.inputs.times import Calendar, read_time
from nulog_stream.inputs.unwrapping import Line
from nulog_stream.records import Event, new_event


def event_of(event_id: str, line: Line, calendar: Calendar) -> Event:
    """What runs a program knows its name and host best. The program knows the rest best.

    The time is the innermost with a year and zone, else the innermost that we can complete.
    """
    event = new_event(event_id, line.message)
    if not line.layers:
        return event
    for layer in line.layers:
        for name in ("service", "host"):
            if name in layer.roles and not event.get(name):
                value, key = layer.roles[name]
                event[name] = str(value)
                layer.fields.pop(key, None)
    inside_out = line.layers[::-1]
    timed, is_stated = None, False
    for layer in inside_out:
        for name, (value, key) in layer.roles.items():
            if name == "time":
                moment = None if is_stated else read_time(value, calendar)
                if moment and (moment[1] or not timed):
                    (event["timestamp"], is_stated), timed = moment, (layer.fields, key)
            elif name == "level":
                if not event["level"] and (level := levels.normalise(value)):
                    event["level"] = level
                    layer.fields.pop(key, None)
            elif name in ("logger", "trace_id") and name not in event:
                event[name] = str(value)
                layer.fields.pop(key, None)
    if timed:
        timed[0].pop(timed[1], None)
    fields = inside_out[0].fields
    for layer in inside_out[1:]:
        fields = _with_outer(fields, layer.fields)
    event["fields"] = fields
    return event


def _with_outer(inner: dict[Any, Any], outer: dict[Any, Any]) -> dict[Any, Any]:
    """On a clash the outer value moves under `envelope`, and on a clash there, under its own."""
    merged = inner | outer
    if len(merged) < len(inner) + len(outer):
        merged |= inner
        clashes = {key: outer[key] for key in inner if key in outer}
        if "envelope" in merged:
            held = merged["envelope"]
            clashes = _with_outer(held if isinstance(held, dict) else {"value": held}, clashes)
        merged["envelope"] = clashes
    return merged
