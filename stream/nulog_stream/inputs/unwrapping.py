"""Peel a line's layers until the message is left, and make an event of what they carried."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from nulog_stream.inputs import exact_json, levels, otlp
from nulog_stream.inputs.headers import general_header, specific_header
from nulog_stream.inputs.layer import Layer
from nulog_stream.inputs.layouts import Layout, Layouts
from nulog_stream.inputs.line_format import LineFormat
from nulog_stream.inputs.structured import Structured, logfmt
from nulog_stream.inputs.times import Calendar, read_time
from nulog_stream.records import Event, new_event
from nulog_stream.settings import InputSettings

_MOST_LAYERS = 8
# Starts a sampled line that is a bare message, in which no layout may find a header.
_FINAL = "\0"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


@dataclass(slots=True)
class Line:
    """A message and its layers, outermost first."""

    message: str
    layers: list[Layer]
    # The message with the header that a learned layout could split otherwise. Samples hold this.
    source: str

    @property
    def header(self) -> Layer | None:
        return next((layer for layer in reversed(self.layers) if layer.is_header), None)


class Unwrapper:
    """Depends only on the settings and on a model version's layouts."""

    def __init__(self, settings: InputSettings, layouts: Iterable[Layout] = ()) -> None:
        self.settings = settings
        self.is_bare = settings.format == "message"
        self._layouts = Layouts(layouts)
        self._structured = Structured(settings)
        self._format = LineFormat(settings.format) if "<" in settings.format else None

    def unwrap(self, text: str) -> list[Line]:
        """One line, or one for each record of an OTLP request. Raises `RefusedError`."""
        data = as_json(text)
        if isinstance(data, dict) and (records := otlp.from_json(data)):
            return [self.peel(record.inner, [record]) for record in records]
        return [self.peel(data if isinstance(data, dict) else text, [])]

    def peel(self, inner: str | dict[str, Any], layers: list[Layer]) -> Line:
        # The text in which we looked for a header of the program's own, if that was the last layer.
        source = None
        while True:
            if isinstance(inner, dict):
                layer: Layer | None = self._structured.layer(inner, self._service(layers))
            else:
                inner = (_COLOUR.sub("", inner) if "\x1b" in inner else inner).rstrip("\r\n")
                if layer := self._outer_layer(inner, layers):
                    source = None
                elif not layers or layers[-1].may_hold_header(inner):
                    layer, source = self._own_header(inner), inner
            if layer:
                layers.append(layer)
                inner = layer.inner
            if not layer or layer.is_last or len(layers) == _MOST_LAYERS:
                message = inner if isinstance(inner, str) else exact_json.dumps(inner).decode()
                if self._format:
                    return Line(message, layers, message)
                is_final = source is None or source.startswith(_FINAL)
                return Line(message, layers, _FINAL + message if is_final else str(source))

    def learn_layouts(self, sources: Iterable[str]) -> "Unwrapper":
        if self.settings.format != "auto":
            return self
        return Unwrapper(
            self.settings,
            self._layouts.learn(s for s in sources if not s.startswith(_FINAL)).layouts,
        )

    @property
    def layouts(self) -> tuple[Layout, ...]:
        return self._layouts.layouts

    def message_of(self, source: str) -> str:
        """The message that a sampled line has under these layouts."""
        if self.settings.format != "auto":
            return source
        if source.startswith(_FINAL):
            return source[1:]
        layer = self._own_header(source)
        return str(layer.inner) if layer else source

    def _outer_layer(self, text: str, layers: list[Layer]) -> Layer | None:
        data = as_json(text)
        if isinstance(data, dict):
            return self._structured.layer(data, self._service(layers))
        if isinstance(data, str) and not layers:
            return Layer(data, {})
        layer = specific_header(text) if not layers or layers[-1].may_hold_header(text) else None
        # A format that fits beats every standard header but the container runtime's.
        if layer and ("logtag" in layer.fields or not (self._format and self._format.header(text))):
            return layer
        if not self._format and (pairs := logfmt(text)):
            return self._structured.layer(pairs, self._service(layers), text)
        return None

    def _own_header(self, text: str) -> Layer | None:
        if self._format:
            return self._format.header(text)
        return self._layouts.header(text) or general_header(text)

    def _service(self, layers: list[Layer]) -> str:
        named = (layer.roles["service"].value for layer in layers if "service" in layer.roles)
        return str(next(named, self.settings.service))


def as_json(text: str) -> Any:
    stripped = text.strip()
    return exact_json.loads(stripped) if stripped[:1] + stripped[-1:] in ("{}", '""') else None


def event_of(event_id: str, line: Line, calendar: Calendar) -> Event:
    event = new_event(event_id, line.message)
    if not line.layers:
        return event
    inside_out = line.layers[::-1]
    _take_time(event, inside_out, calendar)
    for layer in inside_out:
        if (role := layer.roles.get("level")) and (level := levels.normalise(role.value)):
            event["level"] = level
            layer.fields.pop(role.key or "", None)
            break
    # What runs a program knows its name and host best. The program knows its logger and trace.
    for names, layers in ((("service", "host"), line.layers), (("logger", "trace_id"), inside_out)):
        for layer in layers:
            for name in names:
                if (role := layer.roles.get(name)) and not event.get(name):
                    event[name] = str(role.value)
                    layer.fields.pop(role.key or "", None)
    event["fields"] = _merged(inside_out)
    return event


def _take_time(event: Event, inside_out: list[Layer], calendar: Calendar) -> None:
    """The innermost time that states its year and zone, else the innermost that we can complete."""
    best = None
    for layer in inside_out:
        if (role := layer.roles.get("time")) and (moment := read_time(role.value, calendar)):
            if best is None or moment.stated:
                best = layer, role, moment
            if moment.stated:
                break
    if best:
        layer, role, moment = best
        event["timestamp"] = moment.text
        layer.fields.pop(role.key or "", None)


def _merged(inside_out: list[Layer]) -> dict[str, Any]:
    merged = inside_out[0].fields
    for layer in inside_out[1:]:
        merged = _with_outer(merged, layer.fields)
    return merged


def _with_outer(inner: dict[str, Any], outer: dict[str, Any]) -> dict[str, Any]:
    """On a clash the outer value moves under `envelope`, and on a clash there, under its own."""
    merged = inner | {key: value for key, value in outer.items() if key not in inner}
    if clashes := {key: value for key, value in outer.items() if key in inner}:
        held = merged.get("envelope", {})
        merged["envelope"] = _with_outer(
            held if isinstance(held, dict) else {"value": held}, clashes
        )
    return merged
