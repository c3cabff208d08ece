"""What a text opens with: its header, if it has one, and the kind of line behind that.

It follows from the first characters with their digits and ids blurred. So it is worked out once for
each such start, and a repeat costs one look-up and a few slices.
"""

import re
from functools import lru_cache

import msgspec

from nulog_model.memo import Memo
from nulog_stream.inputs import levels, times
from nulog_stream.inputs.headers.fixed import fixed_header
from nulog_stream.inputs.headers.header import (
    LONGEST_HEADER,
    Header,
    Part,
    blur_digits,
    blur_ids,
    composed,
)
from nulog_stream.inputs.headers.layouts import Layout, Layouts, with_layout
from nulog_stream.inputs.headers.parts import header_by_parts
from nulog_stream.inputs.lines import Field, Line
from nulog_stream.inputs.stack_traces import Kind, kind_of

# Nearly every header ends well within this many characters, and before the first quote.
_WINDOW, _SPARE = 208, 40
_MEMO_BYTES = 48 << 20
_NAMES = ("service", "host", "logger", "trace_id")
_REDIS_LEVELS = {".": "debug", "-": "debug", "*": "notice", "#": "warning"}
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
# What follows may be JSON or logfmt, whose values stay as they are.
_BEFORE_VALUES = re.compile(r'[^"{=]*')
_CLOCK = re.compile(r".{0,64}?0:00:00")
# As `kubectl logs --prefix` and Compose write it.
_NAME_FIRST = re.compile(r"\[([^\]\s]+)\] |([\w.-]+) +\| ")
_UNCLOSED = re.compile(r'\s*(?:\[[^\]]*|\{[^}"]+"?)$')
_PAIRS = re.compile(r"\s*[A-Za-z_@][\w.@/-]*+=")
_REQUEST = re.compile(
    r'(?:\S+ ){0,6}\[0+[-/]\S+(?: [-+]\S+)?\] (?:"|\S+ \S+ -?0+/)'
    r"|(?:\S+ ){0,2}0000-00-00T\S+ (?:\S+ ){1,2}\S+:0+ (?:\S+:0+|-) -?0"
)


class HeaderSlices(msgspec.Struct, gc=False):
    """A header, ready to be cut from any line that opens the same way."""

    end: int
    is_carrier: bool
    fields: list[tuple[str, slice]] = []
    # The parts that name a service, a host, a logger or a trace.
    names: list[tuple[str, slice]] = []
    # Of a carrier: the parts that tell one writer from another.
    writer: list[slice] = []
    time: slice | None = None
    century: str = ""
    time_is_stated: bool = False
    level: levels.Level | None = None
    level_field: Field | None = None
    # Syslog's priority, and the number of this line among those of its event.
    priority: slice | None = None
    part: slice | None = None
    # Under CRI, whether the runtime cut the line here. None under any other header.
    is_partial: bool | None = None
    # With a time and a level, or as a carrier, it is a header wherever it stands.
    is_certain: bool = False
    # Kafka's own layout puts the logger last.
    may_end_in_logger: bool = False
    # What comes after it: the kind of line, and whether that may be a further layer.
    kind: Kind = Kind.PLAIN
    may_hold_more: bool = False


class Prefix(msgspec.Struct, gc=False):
    header: HeaderSlices | None
    # Of the whole text, for when its header is not taken.
    kind: Kind
    may_be_request: bool
    may_be_object: bool
    # The window may have cut the header short.
    needs_more: bool


class Prefixes:
    def __init__(self, layouts: Layouts, service: str = "") -> None:
        """`service` is that of a line which names none."""
        # Services with the same layouts, which is usually none, share their entries.
        self._layouts = list({(), *layouts.values()})
        numbers = {own: number for number, own in enumerate(self._layouts)}
        self._other_group = numbers[layouts.get("", ())]
        self._groups: dict[str | None, int] = {name: numbers[own] for name, own in layouts.items()}
        self._groups[None] = self._groups.get(service, self._other_group)
        self._memo: Memo[tuple[int, bytes], Prefix] = Memo(_MEMO_BYTES, _entry_bytes)

    def of(self, lines: list[Line]) -> list[Prefix]:
        """The texts are tidied first, and lose their colours."""
        prefixes = []
        known, group_of, other_group = self._memo.get, self._groups.get, self._other_group
        for line in lines:
            line.untidied = text = line.text
            if "\x1b" in text:
                text = _COLOUR.sub("", text)
            if not text.isascii():
                text = _BEFORE_VALUES.sub(lambda found: composed(found[0]), text, 1)
            line.text = text = text.rstrip()
            group = group_of(line.service, other_group)
            blurred = blur_digits(text[: text.find('"', 0, _WINDOW) + 1 or _WINDOW])
            prefix = known((group, blurred)) or self._with_ids_blurred(group, blurred)
            if prefix.needs_more:
                prefix = self._with_ids_blurred(group, blur_digits(text[:LONGEST_HEADER]))
            prefixes.append(prefix)
        return prefixes

    def _with_ids_blurred(self, group: int, blurred: bytes) -> Prefix:
        """Ids are dearer to blur than digits, so only lines that have some pay for it."""
        blurred = blur_ids(blurred)
        return self._memo.recall(
            (group, blurred), lambda: _prefix(blurred.decode(), self._layouts[group])
        )


def _entry_bytes(key: tuple[int, bytes]) -> int:
    _, blurred = key
    return 400 + len(blurred)


def _prefix(blurred: str, layouts: tuple[Layout, ...]) -> Prefix:
    header = fixed_header(blurred)
    if not header and (name := _NAME_FIRST.match(blurred)) and fixed_header(blurred[name.end() :]):
        header = Header((Part("tag", *name.span(name.lastindex or 0)),), name.end())
    if not header:
        header = header_by_parts(blurred)
        if not (header and _is_header(blurred[header.end :].lstrip())):
            header = with_layout(header, blurred, layouts)
    rest = blurred[header.end :] if header else blurred
    is_cut = len(blurred) == _WINDOW and len(rest) < _SPARE
    return Prefix(
        header and _slices(header, blurred[: header.end or _WINDOW], *_behind(header, rest)),
        kind_of(blurred),
        _REQUEST.match(blurred) is not None,
        _may_be_object(blurred) and not (header and header.has("time")),
        is_cut or (_UNCLOSED.match(rest) is not None),
    )


def _is_header(blurred: str) -> bool:
    """Whether a program's own header stands here, behind a supervisor's."""
    header = _CLOCK.match(blurred) and (fixed_header(blurred) or header_by_parts(blurred))
    return bool(header and _is_certain(header))


def _is_certain(header: Header) -> bool:
    return header.is_carrier or (header.has("time") and (header.has("level") or header.is_closed))


def _may_be_object(blurred: str) -> bool:
    return blurred.lstrip().startswith("{") or _PAIRS.match(blurred) is not None


def _behind(header: Header, rest: str) -> tuple[Kind, bool]:
    is_supervisors = not header.has("level") and fixed_header(rest) is not None
    may_hold_more = header.is_carrier or is_supervisors or _may_be_object(rest)
    return kind_of(rest), bool(header.end and (may_hold_more or _CLOCK.match(rest)))


@lru_cache(maxsize=4096)
def _slices(header: Header, blurred: str, kind: Kind, may_hold_more: bool) -> HeaderSlices:
    made = HeaderSlices(header.end, header.is_carrier, kind=kind, may_hold_more=may_hold_more)
    for name, start, end in header.parts:
        text, span = blurred[start:end], slice(start, end)
        word = _REDIS_LEVELS[text] if name == "mark" else text
        if name in ("time", "time_of_century"):
            made.time, made.century = span, "" if name == "time" else "20"
            made.time_is_stated = times.is_stated(text)
        elif name in ("level", "mark") and (level := levels.normalise(word)):
            made.level, made.level_field = level, Field("level", word)
        elif name == "priority":
            made.priority = span
        else:
            (made.names if name in _NAMES else made.fields).append((name, span))
        if name == "part":
            made.part = span
        elif name == "logtag":
            made.is_partial = text == "P"
        elif name in ("host", "service", "pid", "stream"):
            made.writer.append(span)
    made.is_certain = _is_certain(header)
    made.may_end_in_logger = blurred.startswith("[0") and not header.has("logger")
    return made
