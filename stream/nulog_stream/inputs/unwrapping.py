"""Peel a line's layers until the message is left."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nulog_stream.inputs import exact_json, otlp
from nulog_stream.inputs.headers import general_header, specific_header
from nulog_stream.inputs.layer import Layer
from nulog_stream.inputs.layouts import Layout, Layouts
from nulog_stream.inputs.line_format import LineFormat
from nulog_stream.inputs.plain import plain_test
from nulog_stream.inputs.structured import Structured, logfmt
from nulog_stream.settings import InputSettings

_MOST_LAYERS = 8
# Starts a sampled line that is a bare message, in which no layout may find a header.
FINAL = "\0"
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
        self.structured = Structured(settings)
        self._format = LineFormat(settings.format) if "<" in settings.format else None

    @cached_property
    def is_plain(self) -> Callable[[str], bool]:
        return plain_test(self._layouts)

    def unwrap(self, text: str) -> list[Line]:
        """One line, or one for each record of an OTLP request. Raises `RefusedError`."""
        data = as_json(text)
        return self.unwrap_object(data) if isinstance(data, dict) else [self.peel(text, [])]

    def unwrap_object(self, data: dict[str, Any]) -> list[Line]:
        if records := otlp.from_json(data):
            return [self.peel(record.inner, [record]) for record in records]
        return [self.peel(data, [])]

    def peel(self, inner: str | dict[str, Any], layers: list[Layer]) -> Line:
        # The text in which we looked for a header of the program's own, if that was the last layer.
        source = None
        while True:
            if isinstance(inner, dict):
                layer: Layer | None = self.structured.layer(inner, layers)
            else:
                inner = (_COLOUR.sub("", inner) if "\x1b" in inner else inner).rstrip("\r\n")
                may_hold_header = not layers or layers[-1].may_hold_header(inner)
                if layer := self._outer_layer(inner, layers, may_hold_header):
                    source = None
                elif may_hold_header:
                    layer, source = self.own_header(inner), inner
            if layer:
                layers.append(layer)
                inner = layer.inner
            if not layer or layer.is_last or len(layers) == _MOST_LAYERS:
                message = inner if isinstance(inner, str) else exact_json.dumps(inner).decode()
                if self._format:
                    return Line(message, layers, message)
                is_final = source is None or source.startswith(FINAL)
                return Line(message, layers, FINAL + message if is_final else str(source))

    def learn_layouts(self, sources: Iterable[str]) -> "Unwrapper":
        if self.settings.format != "auto":
            return self
        return Unwrapper(
            self.settings,
            self._layouts.learn(s for s in sources if not s.startswith(FINAL)).layouts,
        )

    @property
    def layouts(self) -> tuple[Layout, ...]:
        return self._layouts.layouts

    def message_of(self, source: str) -> str:
        """The message that a sampled line has under these layouts."""
        if self.settings.format != "auto":
            return source
        if source.startswith(FINAL):
            return source[1:]
        layer = self.own_header(source)
        return str(layer.inner) if layer else source

    def _outer_layer(self, text: str, layers: list[Layer], may_hold_header: bool) -> Layer | None:
        if (data := as_json(text)) is not None:
            if isinstance(data, dict):
                return self.structured.layer(data, layers)
            if not layers:
                return Layer(data, {})
        layer = specific_header(text) if may_hold_header else None
        # A format that fits beats every standard header but the container runtime's.
        if layer and ("logtag" in layer.fields or not (self._format and self._format.header(text))):
            return layer
        if not self._format and "=" in text and (pairs := logfmt(text)):
            return self.structured.layer(pairs, layers, text)
        return None

    def own_header(self, text: str) -> Layer | None:
        if self._format:
            return self._format.header(text)
        return self._layouts.header(text) or general_header(text)


def as_json(text: str) -> Any:
    text = text.strip()
    return exact_json.loads(text) if text and text[0] + text[-1] in ("{}", '""') else None
