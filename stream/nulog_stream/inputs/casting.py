"""Cast a mould: send a mask's probes the long way, in an envelope whose values are marks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, date
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from nulog_stream.inputs.envelopes import Kind
from nulog_stream.inputs.joining import continues, stands_alone
from nulog_stream.inputs.layer import Layer, RefusedError, has_full_header
from nulog_stream.inputs.masks import Probes, Stencil
from nulog_stream.inputs.pieces import is_piece
from nulog_stream.inputs.roles import event_of
from nulog_stream.inputs.times import Calendar, is_stated
from nulog_stream.inputs.unwrapping import FINAL, Line, Unwrapper
from nulog_stream.records import Event

_MARK = "\ue000"
_HOLE = re.compile(rf'"{_MARK}(\d+)"'.encode())
# A line's values are its head, its timestamp and its message, and then its envelope's cells.
_TIMESTAMP, _MESSAGE, _FIRST_CELL = 1, 2, 3
# Taking out a colour joins numbers, and JSON reads their digits: a mask shows neither.
_UNFIT = re.compile(rf'[\x1b\r\0{_MARK}]|^\s*"')
_OBJECT_BYTES = 900
_NO_TIMES = Calendar(UTC, date.min)
_NOTHING, _NONE = Stencil(b""), slice(0)


class Mould(NamedTuple):
    # The record's opening, with a `%b` for each of the line's values that `pick` takes.
    form: Stencil
    # The same for a line whose own time cannot be read. Empty if that leaves a choice of times.
    untimed_form: Stencil
    pick: Callable[[Sequence[bytes]], Any]
    # The line's own time and service, if the record takes them.
    time: Stencil
    service: Stencil
    message: slice
    source_mark: str
    source: slice
    level: str | None
    stands_alone: bool
    # Whether a shipper, a runtime or syslog says who wrote the line.
    is_carried: bool

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        stencils = self.form, self.untimed_form, self.time, self.service
        return _OBJECT_BYTES + sum(len(text) + len(holes) for text, holes in stencils)


DECLINED = Mould(
    _NOTHING, _NOTHING, itemgetter(_NONE), _NOTHING, _NOTHING, _NONE, "", _NONE, None, False, False
)


def header_key(unwrapper: Unwrapper, kind: bytes, mask: bytes, text: str) -> bytes:
    """The same for masks that can share a mould, since they differ only in their messages."""
    if unwrapper.is_plain(text) and not has_full_header(text) and not _UNFIT.search(text):
        return b"plain"
    # An access log's fields are all over its message.
    line = None if '] "' in text else _peeled(unwrapper, kind, text)
    if not line or not text.endswith(line.message) or any(one.is_last for one in line.layers):
        return b"whole %b" % mask
    own = [(one.is_header, *one.fields, *map(len, one.fields.values())) for one in line.layers]
    source = line.source.startswith(FINAL), len(line.source) - len(line.message)
    traits = orjson.dumps([own[bool(kind) :], source, stands_alone(line), is_piece(text)])
    return b"%b %b" % (traits, mask[: len(mask) - len(line.message.encode())])


def _peeled(unwrapper: Unwrapper, kind: bytes, text: str) -> Line | None:
    """None if `finish` would add to the event, or a digit could change that."""
    if _UNFIT.search(text):
        return None
    try:
        line = unwrapper.peel(text, _envelope(kind))
    except RefusedError:
        return None
    if line.message.lstrip()[:1] in ("", "{") or continues(line):
        return None
    return None if any(one.is_object or "part" in one.fields for one in line.layers) else line


def _envelope(kind: bytes) -> list[Layer]:
    """The layer of any object of this kind, if there is one."""
    if not kind:
        return []
    described = Kind(*orjson.loads(kind))
    marks = dict(zip(described.cells, map(_mark, count(_FIRST_CELL)), strict=False))
    roles = {
        role: (described.level if role == "level" else marks.get(("role", role)), key)
        for role, key in described.roles.items()
        if key is not False
    }
    return [Layer("", {key: marks["key", key] for key in described.keys}, roles)]


def cast(unwrapper: Unwrapper, kind: bytes, mask: bytes) -> Mould:
    probes, service = Probes(mask), unwrapper.settings.service
    texts = probes.lines
    lines = [line for text in texts if (line := _peeled(unwrapper, kind, text))]
    if len(lines) < len(texts) or _MARK in kind.decode() + service:
        return DECLINED
    line = lines[0]
    message = _place([one.message for one in lines], texts)
    source = _place([one.source.removeprefix(FINAL) for one in lines], texts)
    if not (message and source and _has_one_level(lines)):
        return DECLINED

    timed = _timed_layers(line, Kind(*orjson.loads(kind)) if kind else None)
    events = [_event(one, timed[:1], service) for one in lines]
    form, holes = _form(probes, events)
    time = untimed_form = _NOTHING
    # An envelope's time comes with its cells.
    if timed and not (kind and timed[0] == 0):
        time = probes.stencil([one.layers[timed[0]].roles["time"][0].encode() for one in lines])
        untimed, its_holes = _form(probes, [_event(one, [], service) for one in lines])
        untimed_form = untimed if its_holes == holes and len(timed) == 1 else _NOTHING
    services = ("" if _MARK in (name := event["service"] or "") else name for event in events)
    return Mould(
        form,
        untimed_form,
        itemgetter(0, *holes),
        time,
        probes.stencil(list(map(str.encode, services))),
        message,
        FINAL * line.source.startswith(FINAL),
        source,
        events[0]["level"],
        stands_alone(line) and not is_piece(texts[0]),
        not all(layer.is_header for layer in line.layers),
    )


def _mark(value: int) -> str:
    return f"{_MARK}{value}"


def _place(parts: Sequence[str], texts: Sequence[str]) -> slice | None:
    """Where each text holds its part, if that is one place. An end is left open if it can be."""
    start = texts[0].rfind(parts[0])
    end = start + len(parts[0])
    place = slice(start, end if end < len(texts[0]) else None)
    return place if [text[place] for text in texts] == parts else None


def _has_one_level(lines: Sequence[Line]) -> bool:
    return len({tuple(layer.roles.get("level") for layer in one.layers) for one in lines}) == 1


def _timed_layers(line: Line, envelope: Kind | None) -> list[int]:
    """The layers whose times `take_time` would try, in its order, which their forms decide."""
    stated = {
        at: envelope.is_stated if envelope and at == 0 else is_stated(layer.roles["time"][0])
        for at, layer in enumerate(line.layers)
        if "time" in layer.roles
    }
    usable = (at for at in stated if stated[at] is not None)
    return sorted(usable, key=lambda at: (stated[at], at), reverse=True)


def _event(line: Line, times_taken: Sequence[int], service: str) -> Event:
    layers = [replace(one, fields=dict(one.fields), roles=dict(one.roles)) for one in line.layers]
    for at, layer in enumerate(layers):
        _, key = layer.roles.pop("time", (None, None))
        if at in times_taken:
            layer.fields.pop(key, None)
    event = event_of("", Line(_mark(_MESSAGE), layers, ""), _NO_TIMES)
    del event["id"]
    return event | {"timestamp": _mark(_TIMESTAMP), "service": event["service"] or service or None}


def _form(probes: Probes, events: Sequence[Event]) -> tuple[Stencil, list[int]]:
    """Also which value goes in each hole."""
    texts = [orjson.dumps(event)[1:-1].replace(b"%", b"%%") for event in events]
    forms = [b"%b," + _HOLE.sub(b"%b", text) for text in texts]
    return probes.stencil(forms), list(map(int, _HOLE.findall(texts[0])))
