"""Peel a line's layers, from the outside in, until the message is left."""

import re
from collections.abc import Iterable, Sequence
from itertools import compress

from nulog_stream.config.line_format import LineFormat
from nulog_stream.config.settings import InputSettings
from nulog_stream.errors import RefusedError
from nulog_stream.inputs import exact_json, levels
from nulog_stream.inputs.envelopes import logfmt
from nulog_stream.inputs.envelopes.objects import Objects
from nulog_stream.inputs.headers import layouts as learning
from nulog_stream.inputs.headers.header import composed
from nulog_stream.inputs.headers.layouts import Layouts
from nulog_stream.inputs.headers.prefixes import HeaderSlices, Prefix, Prefixes
from nulog_stream.inputs.headers.requests import read_request
from nulog_stream.inputs.lines import Field, Line
from nulog_stream.inputs.samples import FINAL, SampledLine
from nulog_stream.inputs.stack_traces import Kind, kind_of
from nulog_stream.inputs.times import read_time

_LAYERS = range(8)
_LOGGER_LAST = re.compile(r"[a-z]+(?:\.[\w$]+)+")
# Syslog daemons write a tab as #011 and a newline as #012, or as \t and \n.
_OCTAL = re.compile(r"(?<! )#(01[12])(?!\d)")


class Unwrapper:
    """Depends only on the settings and on a model version's layouts."""

    def __init__(self, settings: InputSettings, layouts: Layouts | None = None) -> None:
        self.settings = settings
        self.layouts = layouts or {}
        self.is_bare = settings.format == "message"
        self._objects = Objects(settings)
        self._prefixes = Prefixes(self.layouts, settings.service)
        self._format = LineFormat(settings.format) if "<" in settings.format else None

    def unwrap(self, lines: list[Line]) -> None:
        """Leaves each message in `text`. A piece of a longer line keeps its further layers."""
        for _ in _LAYERS:
            if not lines:
                return
            texts = [line for line in lines if line.members is None]
            opened = self._objects.open([line for line in lines if line.members is not None])
            texts += [line for line in opened if line.members is None and not line.is_partial]
            lines = [line for line in opened if line.members is not None]
            lines += compress(texts, map(self._peel, texts, self._prefixes.of(texts)))
        for line in lines:
            if line.members is not None:
                line.text, line.members = exact_json.dumps(line.members).decode(), None

    def messages_of(self, sample: Sequence[SampledLine]) -> list[str]:
        """The messages that sampled lines have under these layouts."""
        lines = [
            Line(0, sampled.removeprefix(FINAL), service=sampled.service or None)
            for sampled in sample
        ]
        if self.settings.format == "auto":
            self.unwrap(
                list(compress(lines, (not sampled.startswith(FINAL) for sampled in sample)))
            )
        return [line.text.lstrip() if line.has_header else line.text for line in lines]

    def learn_layouts(self, sample: Iterable[SampledLine]) -> "Unwrapper":
        if self.settings.format != "auto":
            return self
        by_service: dict[str, list[str]] = {}
        for sampled in sample:
            if not sampled.startswith(FINAL):
                by_service.setdefault(sampled.service, []).append(sampled)
        return Unwrapper(self.settings, learning.learn(self.layouts, by_service))

    def _peel(self, line: Line, prefix: Prefix) -> bool:
        """Take one layer off a text. True if there may be another."""
        text, header = line.text, prefix.header
        if prefix.may_be_object and self._load(line):
            return not line.refusal
        is_formatted = self._format and not (header and header.is_partial is not None)
        if is_formatted and self._read_format(line, text):
            return False
        if prefix.may_be_request and read_request(line):
            return False
        # Behind a program's own level, only an unmistakable header is not its message.
        is_message = line.is_whole or line.has_own_header
        if not header or (is_message and not header.is_certain):
            line.kind = prefix.kind
            if not is_message and not line.has_header:
                line.headed_text = text
            return False
        _read_header(line, header, text)
        if header.is_carrier:
            line.text = _carried(line, header, text, text[header.end :])
            return not line.is_partial
        line.text = message = text[header.end :]
        line.headed_text, line.kind, line.has_header = text, header.kind, True
        if header.may_end_in_logger and message.endswith(")"):
            line.text = _without_logger(line, message)
        return header.may_hold_more

    def _load(self, line: Line) -> bool:
        """False if the text is neither JSON nor logfmt."""
        text = line.text.lstrip()
        line.is_logfmt = not text.startswith("{")
        if line.is_logfmt and self._format:
            return False
        load = logfmt.load if line.is_logfmt else exact_json.load_object
        try:
            # Its values stay as they are, unless it can be read only with plain spaces.
            if (members := load(text)) is None and not text.isascii():
                members = load(composed(text))
            line.members = members
        except RefusedError as error:
            line.refusal = str(error)
        return line.members is not None or line.refusal is not None

    def _read_format(self, line: Line, text: str) -> bool:
        """False if the line does not have the header that the user spelled out."""
        assert self._format is not None
        if (fields := self._format.fields(text)) is None:
            return False
        line.text = fields.pop("Content", "")
        line.kind, line.has_header, line.has_own_header = kind_of(line.text), True, True
        line.header_time = " ".join(fields.get(name, "") for name in self._format.time_fields)
        moment = read_time(line.header_time, line.calendar)
        if moment and moment.is_stated >= line.time_is_stated:
            line.set_time(moment, None)
        for name, role in self._format.roles.items():
            if role == "level" and (level := levels.normalise(fields.get(name, ""))):
                line.set_level(level, Field(name, fields.pop(name)))
            elif role != "level" and name in fields and line.set_name(role, fields[name]):
                del fields[name]
        line.keep_all(fields)
        return True


def _read_header(line: Line, header: HeaderSlices, text: str) -> None:
    if header.time:
        line.header_time = time = text[header.time]
        # The innermost time that states its year and zone, else the innermost that we can complete.
        is_better = header.time_is_stated or not line.time_is_stated
        if is_better and (moment := read_time(header.century + time, line.calendar)):
            line.set_time(moment, Field("time", time))
        else:
            line.keep("time", time)
    if header.level:
        line.set_level(header.level, header.level_field)
        line.has_own_header = True
    for role, span in header.names:
        if not line.set_name(role, text[span]):
            line.keep(role, text[span])
    for name, span in header.fields:
        line.keep(name, text[span])


def _carried(line: Line, header: HeaderSlices, text: str, inner: str) -> str:
    """What CRI or syslog wraps. They say who wrote it, and whether it belongs to another line."""
    line.seen = line.seen or line.timestamp
    line.untagged_source = line.source
    line.source = line.source, *[text[span] for span in header.writer]
    if header.is_partial is not None:
        line.stream, line.is_partial = line.source, header.is_partial
        line.piece = line.untidied[header.end :].rstrip("\r\n")
        return inner
    line.is_tagged = True
    if header.priority:
        facility, severity = divmod(int(text[header.priority]), 8)
        line.keep("facility", str(facility))
        line.set_level(levels.SYSLOG[severity], Field("level", str(severity)))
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
