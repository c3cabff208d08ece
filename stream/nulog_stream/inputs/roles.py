"""Make an event of what a line's layers carried. What takes a role leaves the fields."""

from typing import Any

from nulog_stream.inputs import levels
from nulog_stream.inputs.layer import Layer
from nulog_stream.inputs.times import Calendar, read_time
from nulog_stream.inputs.unwrapping import Line
from nulog_stream.records import Event, new_event

_INNER = ("logger", "trace_id")


def event_of(event_id: str, line: Line, calendar: Calendar) -> Event:
    """What runs a program knows its name and host best. The program knows the rest best."""
    event = new_event(event_id, line.message)
    if not line.layers:
        return event
    # By role, the layer that has it. Inner ones come later, and so replace outer ones.
    takers: dict[str, Layer] = {}
    timed = []
    for layer in line.layers:
        for name, (value, _) in layer.roles.items():
            if name == "time":
                timed.append(layer)
            elif (
                levels.normalise(value) if name == "level" else name in _INNER or name not in takers
            ):
                takers[name] = layer
    for name, layer in takers.items():
        value, key = layer.roles[name]
        event[name] = levels.normalise(value) if name == "level" else str(value)
        layer.fields.pop(key, None)
    if timed:
        event["timestamp"] = take_time(timed[::-1], calendar)
    *outer, innermost = line.layers
    fields = innermost.fields
    for layer in reversed(outer):
        fields = _with_outer(fields, layer.fields)
    event["fields"] = fields
    return event


def take_time(inside_out: list[Layer], calendar: Calendar) -> str | None:
    """The innermost time that states its year and zone, else the innermost that we can complete."""
    # Completing a time is the costly part, and most envelopes make it needless.
    for must_be_stated in (True, False) if len(inside_out) > 1 else (False,):
        for layer in inside_out:
            value, key = layer.roles["time"]
            moment = read_time(value, calendar, with_zone=must_be_stated)
            if moment and (moment[1] or not must_be_stated):
                layer.fields.pop(key, None)
                return moment[0]
    return None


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
