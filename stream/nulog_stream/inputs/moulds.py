"""A short cut for a shipper's envelopes, which repeat but for the line in them and its time.

The first lines of a kind go the long way, with marks in place of what varies. What comes out is a
mould: a record's JSON with holes, which later lines only fill. It never changes a record.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple

from nulog_model.grammars import LOGFMT_LINE
from nulog_stream.inputs import exact_json, otlp
from nulog_stream.inputs.headers import specific_header
from nulog_stream.inputs.joining import TRACE_FIELDS
from nulog_stream.inputs.layer import Layer
from nulog_stream.inputs.roles import event_of, take_time
from nulog_stream.inputs.structured import SCALARS
from nulog_stream.inputs.times import Calendar, from_milliseconds
from nulog_stream.inputs.traces import TRACE_LINE
from nulog_stream.inputs.unwrapping import FINAL, Line, Unwrapper

_MOST_KEPT = 10_000
_LARGEST_ENVELOPE = 4096
_MARK = "\ue000"
_HOLE = re.compile(rf'"{_MARK}(\d+)"'.encode())
# What may be a further layer, or part of a trace.
_is_odd = re.compile(rf'$|[\s{{"\0]|{LOGFMT_LINE.pattern}\Z|{TRACE_LINE.pattern}').match


class _Mould(NamedTuple):
    form: bytes
    # From a line's values, those that fill the holes.
    pick: Callable[[Sequence[Any]], Sequence[Any]]
    # A name, or the place of the value that is one.
    service: str | int | None
    level: str | None


@dataclass
class _Envelope:
    layer: Layer
    time_key: str | None
    moulds: dict[tuple[Any, ...], _Mould] = field(default_factory=dict)


# The record's opening, its message, the sample's text, its service and its level.
Filled = tuple[bytes, str, str, str | None, str | None]


class Moulds:
    def __init__(self, unwrapper: Unwrapper) -> None:
        self._unwrapper = unwrapper
        # None for one seen only once, as all are that hold a counter. False for one that is unfit.
        self._envelopes: dict[tuple[Any, ...], Any] = {}
        self._kept = 0

    def fill(self, text: str, event_id: str, received: int, calendar: Calendar) -> Filled | None:
        """None if the line must go the long way."""
        if type(data := exact_json.shallow(text)) is not dict:
            return None
        if not (varying := self._unwrapper.structured.varying(keys := tuple(data))):
            return None
        inner, *times = map(data.pop, varying)
        if type(inner) is not str or "" in times or not SCALARS.issuperset(map(type, times)):
            return None
        if not (envelope := self._envelopes.get(key := (keys, exact_json.dumps(data)))):
            self._meet(key, text, varying)
            return None
        inner = inner.rstrip("\r\n")
        if "\n" in inner or "\r" in inner or "\x1b" in inner or _is_odd(inner):
            return None
        header, source = specific_header(inner), inner
        if header is None:
            header = self._unwrapper.own_header(inner) or Layer(inner, {})
        elif header.is_last or header.continues or "\n" in header.inner:
            return None
        elif header.is_header:
            source = f"{FINAL}{header.inner}"
        elif self._unwrapper.are_plain([source := str(header.inner)]) != [True]:
            return None
        if (message := str(header.inner)) is not inner and _is_odd(message):
            return None

        timed = [header] * ("time" in header.roles)
        outer_times = dict(zip(varying[1:], times, strict=True))
        if time_key := envelope.time_key:
            timed.append(Layer("", outer_times, {"time": (outer_times[time_key], time_key)}))
        timestamp = take_time(timed, calendar) or from_milliseconds(received)
        kind = header.roles.get("level"), len(outer_times), *header.fields
        mould = envelope.moulds.get(kind) or self._make(
            envelope, kind, outer_times, header, calendar
        )
        values: tuple[Any, ...] = (
            event_id,
            received,
            timestamp,
            message,
            *outer_times.values(),
            *header.fields.values(),
        )
        opening = mould.form % tuple(map(exact_json.dumps, mould.pick(values)))
        service = values[mould.service] if isinstance(mould.service, int) else mould.service
        return opening, message, source, service, mould.level

    def _meet(self, key: tuple[Any, ...], text: str, varying: Sequence[str]) -> None:
        if self._kept > _MOST_KEPT:
            self._envelopes, self._kept = {}, 0
        if key not in self._envelopes:
            if len(key[1]) <= _LARGEST_ENVELOPE:
                self._envelopes[key] = None
                self._kept += 1
        elif self._envelopes[key] is None:
            data = exact_json.shallow(text)
            layer = self._unwrapper.structured.layer(data, [])
            _, time_key = layer.roles.pop("time", (None, varying[0]))
            fits = (
                varying[0] not in layer.fields
                and time_key in varying
                and not any(taken in varying for _, taken in layer.roles.values())
                and not (layer.is_whole_event or otlp.is_request(data))
                and TRACE_FIELDS.isdisjoint(data)
                and _MARK.encode() not in key[1]
            )
            self._envelopes[key] = fits and _Envelope(
                layer, time_key if time_key != varying[0] else None
            )

    def _make(
        self,
        envelope: _Envelope,
        kind: tuple[Any, ...],
        times: dict[str, Any],
        header: Layer,
        calendar: Calendar,
    ) -> _Mould:
        marks = (f"{_MARK}{at}" for at in range(4 + len(times) + len(header.fields)))
        event_id, received, timestamp, message = (next(marks) for _ in range(4))
        outer = envelope.layer.fields | dict(zip(times, marks, strict=False))
        if envelope.time_key not in times:
            outer.pop(envelope.time_key, None)
        inner = dict(zip(header.fields, marks, strict=True))
        roles = {
            name: (value if name == "level" else inner[key], key)
            for name, (value, key) in header.roles.items()
            if name != "time"
        }
        layers = [Layer("", outer, envelope.layer.roles), Layer("", inner, roles)]
        event = event_of(event_id, Line(message, layers, ""), calendar)
        service = event["service"] or self._unwrapper.settings.service or None
        event |= {"received": received, "timestamp": timestamp, "service": service}
        text = exact_json.dumps(event)[:-1].replace(b"%", b"%%")
        pick = itemgetter(*map(int, _HOLE.findall(text)))
        named = int(service[1:]) if service and service.startswith(_MARK) else service
        envelope.moulds[kind] = mould = _Mould(_HOLE.sub(b"%b", text), pick, named, event["level"])
        self._kept += 1
        return mould
