"""What a text opens with: its header, if it has one, and the kind of line behind that.

It follows from the first characters with their digits and ids blurred. So it is worked out once for
each such start, and a repeat costs one look-up and a few slices.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import pairwise
from operator import itemgetter
from struct import Struct
from typing import Any

import msgspec

from nulog_model.memo import Memo
from nulog_stream.inputs import levels, times
from nulog_stream.inputs.exact_json import dumps
from nulog_stream.inputs.headers.fixed import fixed_header
from nulog_stream.inputs.headers.header import (
    BLURRED_BYTES,
    LONGEST_HEADER,
    Header,
    Part,
    blur_ids,
)
from nulog_stream.inputs.headers.layouts import Layout, Layouts, with_layout
from nulog_stream.inputs.headers.parts import header_by_parts
from nulog_stream.inputs.layers import Claim, Layer
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.stack_traces import Kind, kind_of

# Nearly every header ends well within this many bytes, and before the first quote.
_WINDOW, _SPARE = 208, 40
_NAMES = ("service", "host", "logger", "trace_id")
_REDIS_LEVELS = {".": "debug", "-": "debug", "*": "notice", "#": "warning"}
_WRITER = ("host", "service", "pid", "stream")
_ESCAPED = re.compile(r'["\\\0-\x1f]')
_CLOCK = re.compile(r".{0,64}?0:00:00")
_LONE_CLOCK = re.compile(rf"\W*{times.TIME_PATTERNS['clock']}\W*")
# As `kubectl logs --prefix` and Compose write it.
_NAME_FIRST = re.compile(r"\[([^\]\s]+)\] |([\w.-]+) +\| ")
_UNCLOSED = re.compile(r'\s*(?:\[[^\]]*|\{[^}"]+"?)$')
_PAIRS = re.compile(r"\s*[A-Za-z_@][\w.@/-]*+=")
_REQUEST = re.compile(
    r'(?:\S+ ){0,6}\[0+[-/]\S+(?: [-+]\S+)?\] (?:"|\S+ \S+ -?0+/)'
    r"|(?:\S+ ){0,2}0000-00-00T\S+ (?:\S+ ){1,2}\S+:0+ (?:\S+:0+|-) -?0"
)


class Cut(msgspec.Struct, gc=False):
    """A header, ready to be cut from any line that opens the same way."""

    end: int
    layer: Layer
    # Takes the layer's values from the line's bytes.
    values: Callable[[bytes], tuple[bytes, ...]]
    # Where its parts lie in the line's text, by name.
    parts: dict[str, slice]
    service: slice | None
    is_carrier: bool
    # Of a carrier: takes the parts that tell one writer from another.
    writer: Callable[[str], Any]
    # Under CRI, whether the runtime cut the line here. None under any other header.
    is_partial: bool | None
    # Kafka's own layout puts the logger last.
    may_end_in_logger: bool


class Prefix(msgspec.Struct, gc=False):
    # What the text may be instead, which only the whole of it can show.
    may_be_object: bool
    may_be_request: bool
    # Otherwise: its header, and the kind of line behind that.
    header: Cut | None
    kind: Kind
    # Whether a further layer may follow.
    may_hold_more: bool
    # The window may have cut the header short.
    needs_more: bool
    # Whether the header is nothing but a time of day, before plain text.
    is_lone_clock: bool = False


class Group(msgspec.Struct, eq=False):
    """The services that have these layouts, which is usually none."""

    layouts: tuple[Layout, ...]


# Whether only an unmistakable header counts, which layouts apply, the text's start, and any quote.
_Key = tuple[bool, Group, bytes, bytes]
# One for all model versions, so that a new one starts warm.
_MEMO: Memo[_Key, Prefix] = Memo(96 << 20, lambda key: 260 + len(key[2]))
_group = lru_cache(maxsize=4096)(Group)


class Prefixes:
    def __init__(self, layouts: Layouts, service: str = "") -> None:
        """`service` is that of a line which names none."""
        self._groups: dict[str | None, Group] = {name: _group(own) for name, own in layouts.items()}
        self._other = _group(layouts.get("", ()))
        self._groups[None] = self._groups.get(service, self._other)

    def of(self, lines: list[Line], texts: list[bytes]) -> list[Prefix]:
        known, group_of, other = _MEMO.get, self._groups.get, self._other
        keys = [
            (
                line.plan.opens_event,
                group_of(line.service or line.sent_as, other),
                start.translate(BLURRED_BYTES),
                quote,
            )
            for line, text in zip(lines, texts, strict=True)
            for start, quote, _ in [text[:_WINDOW].partition(b'"')]
        ]
        return [
            prefix if (prefix := known(key)) and not prefix.needs_more else _closer(key, text)
            for key, text in zip(keys, texts, strict=True)
        ]


def _closer(key: _Key, text: bytes) -> Prefix:
    """Ids are dearer to blur than digits, so only lines that have some pay for it."""
    is_message, group, start, quote = key
    if not (prefix := _MEMO.get(key)):
        # An id that the window cuts is known only by what follows.
        longer = start if quote else text[: _WINDOW + _SPARE].translate(BLURRED_BYTES)
        prefix = _recall((is_message, group, blur_ids(longer)[:_WINDOW], quote))
    if not prefix.needs_more:
        return prefix
    key = is_message, group, text[:LONGEST_HEADER].translate(BLURRED_BYTES), b""
    return _MEMO.get(key) or _recall((is_message, group, blur_ids(key[2]), b""))


def _recall(key: _Key) -> Prefix:
    is_message, group, start, quote = key
    return _MEMO.get(key) or _MEMO.recall(
        key, partial(_prefix, is_message, start + quote, group.layouts)
    )


def _prefix(is_message: bool, start: bytes, layouts: tuple[Layout, ...]) -> Prefix:
    text = start.decode(errors="ignore")
    blurred = text.encode("ascii", "replace").decode()
    header = _header(blurred, layouts)
    rest = blurred[header.end :] if header else blurred
    is_cut = len(start) == _WINDOW and len(rest) < _SPARE
    may_be_object = _may_be_object(blurred) and not (header and header.has("time"))
    may_be_request = _REQUEST.match(blurred) is not None
    needs_more = is_cut or _UNCLOSED.match(rest) is not None
    # Behind a program's own level, only an unmistakable header is not its message.
    if not header or (is_message and not _is_certain(header)):
        return Prefix(may_be_object, may_be_request, None, kind_of(blurred), False, needs_more)
    cut = _cut(header, text[: header.end or None])
    kind = "" if header.is_carrier else kind_of(rest)
    may_hold_more = not cut.is_partial and _may_hold_more(header, rest)
    is_lone = not (kind or may_hold_more) and bool(_LONE_CLOCK.fullmatch(blurred, 0, header.end))
    return Prefix(may_be_object, may_be_request, cut, kind, may_hold_more, needs_more, is_lone)


def _header(blurred: str, layouts: tuple[Layout, ...]) -> Header | None:
    if header := fixed_header(blurred):
        return header
    if (name := _NAME_FIRST.match(blurred)) and fixed_header(blurred[name.end() :]):
        return Header((Part("tag", *name.span(name.lastindex or 0)),), name.end())
    header = header_by_parts(blurred)
    is_supervisors = header and _is_header(blurred[header.end :].lstrip())
    return header if is_supervisors else with_layout(header, blurred, layouts)


def _is_header(blurred: str) -> bool:
    """Whether a program's own header stands here, behind a supervisor's."""
    header = _CLOCK.match(blurred) and (fixed_header(blurred) or header_by_parts(blurred))
    return bool(header and _is_certain(header))


def _is_certain(header: Header) -> bool:
    return header.is_carrier or (header.has("time") and (header.has("level") or header.is_closed))


def _may_be_object(blurred: str) -> bool:
    return blurred.lstrip().startswith("{") or _PAIRS.match(blurred) is not None


def _may_hold_more(header: Header, rest: str) -> bool:
    is_supervisors = not header.has("level") and fixed_header(rest) is not None
    is_wrapper = header.is_carrier or is_supervisors or _may_be_object(rest)
    return bool(header.end and (is_wrapper or _CLOCK.match(rest)))


@lru_cache(maxsize=4096)
def _cut(header: Header, text: str) -> Cut:
    keys, claims, level = [], [], None
    for place, (name, start, end) in enumerate(header.parts):
        word = _REDIS_LEVELS[text[start]] if name == "mark" else text[start:end]
        if name in ("time", "time_of_century"):
            value = place if name == "time" else len(header.parts)
            name, is_stated = "time", times.is_stated(word.encode("ascii", "replace").decode())
            claims.append(Claim(name, value, place, is_stated))
        elif name in ("level", "mark") and levels.normalise(word):
            name, level = "level", levels.normalise(word)
        if name in _NAMES or (name == "level" and level):
            claims.append(Claim(name, place, place))
        keys.append(None if name == "priority" else name)
    parts = {name: slice(start, end) for name, start, end in header.parts}
    keys += [None] * header.has("time_of_century")
    writer = [span for name, span in parts.items() if name in _WRITER]
    layer = Layer(
        "carrier" if header.is_carrier else "header",
        tuple(keys),
        tuple(claims),
        level,
        is_unquoted=True,
        is_own=level is not None,
    )
    return Cut(
        header.end,
        layer.shared(),
        _values(header, text),
        parts,
        parts.get("service"),
        header.is_carrier,
        itemgetter(slice(0), *writer),
        text[parts["logtag"]] == "P" if "logtag" in parts else None,
        text.startswith("[0") and not header.has("logger"),
    )


def _values(header: Header, text: str) -> Callable[[bytes], tuple[bytes, ...]]:
    """Most parts can stand between JSON's quotes as they are."""
    spans = [
        slice(len(text[:start].encode()), len(text[:end].encode()))
        for _, start, end in header.parts
    ]
    is_plain = not any(_ESCAPED.search(text, start, end) for _, start, end in header.parts)
    dates = [
        span
        for span, part in zip(spans, header.parts, strict=True)
        if part.name == "time_of_century"
    ]
    gaps = [span.start - before.stop for before, span in pairwise([slice(0), *spans])]
    if is_plain and not dates and min(gaps, default=0) >= 0:
        # Twice as quick as slices.
        sizes = (f"{gap}x{span.stop - span.start}s" for gap, span in zip(gaps, spans, strict=True))
        return Struct("".join(sizes)).unpack_from
    if is_plain and not dates:
        return itemgetter(*spans)
    return lambda line: (
        *[dumps(line[span].decode())[1:-1] for span in spans],
        *[b"20" + line[span] for span in dates],
    )
