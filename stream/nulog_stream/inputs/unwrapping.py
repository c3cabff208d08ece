"""Peel a line's layers, from the outside in, until the message is left."""

import re
from collections.abc import Iterable
from datetime import UTC, date

from nulog_stream.inputs import exact_json, levels
from nulog_stream.inputs.envelopes import logfmt
from nulog_stream.inputs.envelopes.objects import Objects
from nulog_stream.inputs.exact_json import Members
from nulog_stream.inputs.headers import layouts as learning
from nulog_stream.inputs.headers.layouts import Layouts
from nulog_stream.inputs.headers.line_format import LineFormat
from nulog_stream.inputs.headers.openings import HeaderSlices, Openings
from nulog_stream.inputs.headers.requests import read_request
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.samples import FINAL, SampledLine
from nulog_stream.inputs.times import Calendar, read_time
from nulog_stream.inputs.traces import Kind, kind_of
from nulog_stream.settings import InputSettings

_LAYERS = range(8)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_LOGGER_LAST = re.compile(r"[a-z]+(?:\.[\w$]+)+")
# Syslog daemons write a tab as #011 and a newline as #012, or as \t and \n.
_OCTAL = re.compile(r"(?<! )#(01[12])(?!\d)")
_ANY_CALENDAR = Calendar(UTC, date.max)


class Unwrapper:
    """Depends only on the settings and on a model version's layouts."""

    def __init__(self, settings: InputSettings, layouts: Layouts | None = None) -> None:
        self.settings = settings
        self.layouts = layouts or {}
        self.is_bare = settings.format == "message"
        self._objects = Objects(settings)
        self._openings = Openings(self.layouts)
        self._format = LineFormat(settings.format) if "<" in settings.format else None

    def unwrap(self, line: Line, inner: str | Members, calendar: Calendar) -> None:
        """Leaves the message in `line.text`. It stops at a piece of a longer line.

        Raises `RefusedError`.
        """
        pairs = None
        for _ in _LAYERS:
            if not isinstance(inner, str):
                line.headed_text = None
                if (wrapped := self._objects.open(line, inner, calendar, pairs)) is None:
                    return
                inner, pairs = wrapped, None
                if not isinstance(inner, str):
                    continue
            if line.is_partial:
                break
            text = inner = (_COLOUR.sub("", inner) if "\x1b" in inner else inner).rstrip("\r\n")
            opening = self._openings.of(text, line.service or self.settings.service)
            header = opening.header
            if opening.may_be_object and not (header and header.time):
                pairs = None if text.lstrip().startswith("{") else text.lstrip()
                if (members := self._members(text, pairs)) is not None:
                    inner = members
                    continue
            is_runtimes = header is not None and header.is_partial is not None
            if self._format and not is_runtimes and self._read_format(line, text, calendar):
                return
            if opening.may_be_request and read_request(line, text, calendar):
                line.headed_text = None
                break
            # Behind a program's own level, only an unmistakable header is not its message.
            is_message = line.is_whole or line.has_own_header
            if not header or (is_message and not header.is_certain):
                line.kind = opening.kind
                if not is_message and not line.has_header:
                    line.headed_text = text
                break
            _read_header(line, header, text, calendar)
            inner = text[header.end :]
            if header.is_carrier:
                inner = _carried(line, header, text, inner)
                continue
            line.headed_text, line.kind = text, header.kind
            if header.may_end_in_logger and inner.endswith(")"):
                inner = _without_logger(line, inner)
            if not header.may_hold_more:
                break
        line.text = inner if isinstance(inner, str) else exact_json.dumps(inner).decode()

    def message_of(self, sampled: SampledLine) -> str:
        """The message that a sampled line has under these layouts."""
        if sampled.startswith(FINAL) or self.settings.format != "auto":
            return sampled.removeprefix(FINAL)
        line = Line(0, service=sampled.service or None)
        self.unwrap(line, str(sampled), _ANY_CALENDAR)
        return line.text.lstrip() if line.has_header else line.text

    def learn_layouts(self, sample: Iterable[SampledLine]) -> "Unwrapper":
        if self.settings.format != "auto":
            return self
        by_service: dict[str, list[str]] = {}
        for sampled in sample:
            if not sampled.startswith(FINAL):
                by_service.setdefault(sampled.service, []).append(sampled)
        return Unwrapper(self.settings, learning.learn(self.layouts, by_service))

    def _members(self, text: str, pairs: str | None) -> Members | None:
        if pairs is None:
            return exact_json.load_object(text)
        return None if self._format else logfmt.load(pairs)

    def _read_format(self, line: Line, text: str, calendar: Calendar) -> bool:
        """False if the line does not have the header that the user spelled out."""
        assert self._format is not None
        if (fields := self._format.fields(text)) is None:
            return False
        line.text = fields.pop("Content", "")
        line.kind, line.has_header, line.has_own_header = kind_of(line.text), True, True
        line.header_time = " ".join(fields.get(name, "") for name in self._format.time_fields)
        if (moment := read_time(line.header_time, calendar)) and moment[1] >= line.time_is_stated:
            line.set_time(*moment, None)
        for name, role in self._format.roles.items():
            if role == "level" and (level := levels.normalise(fields.get(name, ""))):
                line.set_level(level, (name, fields.pop(name)))
            elif role != "level" and name in fields and line.set_name(role, fields[name]):
                del fields[name]
        line.keep_all(fields)
        return True


def _read_header(line: Line, header: HeaderSlices, text: str, calendar: Calendar) -> None:
    if header.time:
        time = text[header.time]
        # The innermost time that states its year and zone, else the innermost that we can complete.
        is_better = header.time_is_stated or not line.time_is_stated
        if is_better and (moment := read_time(header.century + time, calendar)):
            line.set_time(*moment, ("time", time))
        else:
            line.keep("time", time)
        line.header_time = time
    if header.level:
        line.set_level(header.level, header.level_field)
        line.has_own_header = True
    for role, span in header.names:
        if not line.set_name(role, text[span]):
            line.keep(role, text[span])
    for name, span in header.fields:
        line.keep(name, text[span])
    line.has_header |= not header.is_carrier


def _carried(line: Line, header: HeaderSlices, text: str, inner: str) -> str:
    """What CRI or syslog wraps. They say who wrote it, and whether it belongs to another line."""
    line.seen = line.seen or line.timestamp
    line.untagged_source = line.source
    line.source = line.source, *[text[span] for span in header.writer]
    if header.is_partial is not None:
        line.stream, line.piece, line.is_partial = line.source, inner, header.is_partial
        return inner
    line.is_tagged = True
    if header.priority:
        facility, severity = divmod(int(text[header.priority]), 8)
        line.keep("facility", str(facility))
        line.set_level(levels.SYSLOG[severity], ("level", str(severity)))
    line.is_numbered = header.part is not None and text[header.part] != "1"
    if "#01" in inner:
        inner = _OCTAL.sub(lambda found: chr(int(found[1], 8)), inner)
    if "\\n" in inner:
        # In C:\new it is no line end, so only a trace shows that it is one.
        lines = inner.replace("\\t", "\t").split("\\n")
        inner = "\n".join(lines) if Kind.FRAME in map(kind_of, lines[1:]) else inner
    return inner.removeprefix("\ufeff")


def _without_logger(line: Line, message: str) -> str:
    before, _, last = message.rpartition(" (")
    if before and _LOGGER_LAST.fullmatch(last, 0, len(last) - 1):
        line.set_name("logger", last[:-1])
        return before
    return message
