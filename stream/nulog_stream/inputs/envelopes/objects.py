"""Open an object: a shipper's envelope, or a program's own JSON or logfmt.

Two things are decided once and remembered: which keys are worth trying among a set of keys, and
what the values that name a pod mean. All else goes to `fields` unread.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial
from operator import itemgetter
from typing import Any

import msgspec

from nulog_model.memo import Memo
from nulog_stream.config.settings import InputSettings
from nulog_stream.inputs import levels
from nulog_stream.inputs.envelopes import keys, logfmt
from nulog_stream.inputs.envelopes.paths import head_of, opened, possible, text_at
from nulog_stream.inputs.exact_json import Members, dumps
from nulog_stream.inputs.lines import Field, Line
from nulog_stream.inputs.times import read_time

_DOCKER_SPLITS_AT = 16 << 10
_FORMS_BYTES, _ORIGINS_BYTES = 8 << 20, 32 << 20
_FILEBEAT_OFFSET = re.compile(rb'"offset": ?\d+')
# journald writes a message with control characters as an array of bytes.
_message: Callable[[msgspec.Raw], Any] = msgspec.json.Decoder(str | Members | list[int]).decode


class Form(msgspec.Struct, eq=False):
    """How to read the objects that have one set of keys, and their message under one of them."""

    message: str
    times: list[str]
    # Where a trace id or a stack trace may be.
    traces: list[str]
    # Its keys that say who wrote it and how severe it is, and what fetches their values.
    describing: list[str]
    description: Callable[[Members], Any]
    # A program's own event, unlike a shipper's envelope around one line of many.
    is_whole: bool
    is_dockers: bool
    has_offset: bool
    has_date_apart: bool


class Name(msgspec.Struct, gc=False):
    text: str
    # Its key leaves the fields, unless it is a nested one.
    path: str


class Origin(msgspec.Struct, gc=False):
    """What the describing values say."""

    source: bytes
    level: levels.Level | None
    level_field: Field | None
    # Whether the runtime cut the line here. None if the object does not say.
    is_partial: bool | None
    service: Name | None
    host: Name | None
    logger: Name | None


class Opened(msgspec.Struct, gc=False):
    line: Line
    form: Form
    members: Members
    # The object that held the message: `members`, or one within it.
    holder: Members


class Objects:
    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        self._names = keys.NAMES | {"service": [settings.service_field, *keys.NAMES["service"]]}
        self._forms: Memo[tuple[str, ...], list[Form]] = Memo(_FORMS_BYTES, _forms_bytes)
        self._origins: Memo[tuple[Form, bytes], Origin] = Memo(_ORIGINS_BYTES, _origin_bytes)

    def open(self, lines: list[Line]) -> list[Line]:
        """Give each line what its object says. Returns those that are left with what it wraps."""
        objects = list(map(self._take_message, lines))
        wrappers = [current for current in objects if current.form.message]
        without_message = [
            (current, {**current.members}) for current in objects if not current.form.message
        ]
        self._read(objects)
        self._read_nested(
            [current for current in wrappers if current.holder is not current.members]
        )
        for current, whole in without_message:
            _make_message(current, whole)
        for current in objects:
            current.line.keep_all(current.members)
        return [current.line for current in wrappers]

    def _take_message(self, line: Line) -> Opened:
        members, line.members, line.headed_text = line.members or {}, None, None
        forms = self._forms.get(tuple(members)) or self._new_forms(tuple(members))
        if self._settings.message_fields:
            forms = [*self._named_form(line, members), *forms]
        for form in forms:
            holder, key = members, form.message
            if key not in members:
                if not (place := opened(members, key)):
                    continue
                holder, key = place
            try:
                inner = _message(holder[key])
            except (msgspec.ValidationError, TypeError):
                continue
            if type(inner) is str:
                line.text = inner
            elif not _take_other_message(line, key, inner):
                continue
            del holder[key]
            return Opened(line, form, members, holder)
        return Opened(line, forms[-1], members, members)

    def _read(self, objects: list[Opened]) -> None:
        """What a line takes leaves its object."""
        for current, origin in zip(objects, self._origins_of(objects), strict=True):
            _take_origin(current, origin)
        for current in objects:
            _take_time(current)
        for current in objects:
            if current.form.traces:
                _take_traces(current)

    def _read_nested(self, objects: list[Opened]) -> None:
        """The keys beside a nested message speak of it too, and stay where they are."""
        nested = []
        for current in objects:
            forms = self._forms.get(names := tuple(current.holder)) or self._new_forms(names)
            nested.append(Opened(current.line, forms[-1], {**current.holder}, current.holder))
        before = [
            (current.line, current.line.time_field, current.line.level_field) for current in objects
        ]
        self._read(nested)
        for line, time_field, level_field in before:
            line.time_field = time_field if line.time_field is time_field else None
            line.level_field = level_field if line.level_field is level_field else None

    def _origins_of(self, objects: list[Opened]) -> list[Origin]:
        origins = []
        for current in objects:
            form = current.form
            description = dumps(form.description(current.members))
            if form.has_offset:
                description = _FILEBEAT_OFFSET.sub(b"", description)
            origins.append(
                self._origins.get(key := (form, description))
                or self._origins.recall(key, partial(self._origin, form, current.members))
            )
        return origins

    def _new_forms(self, names: tuple[str, ...]) -> list[Form]:
        """One for each key that may hold the message, and last one for no message at all."""
        paths = [*possible([self._settings.message_field, *keys.MESSAGE], names), ""]
        return self._forms.recall(names, lambda: [self._form(names, path) for path in paths])

    def _named_form(self, line: Line, members: Members) -> list[Form]:
        own = (text_at(members, path) for path in possible(self._names["service"], members))
        service = line.service or self._settings.service or next(filter(None, own), "")
        if not (path := self._settings.message_fields.get(service)):
            return []
        return self._forms.recall(("", path, *members), lambda: [self._form(members, path)])

    def _form(self, names: Iterable[str], message: str) -> Form:
        others = dict.fromkeys(names)
        others.pop(head_of(message, others), None)
        times = possible([self._settings.time_field, *keys.TIME], others)
        level_paths = possible(keys.LEVEL, others)
        is_carriers = message == "log" or not keys.CARRIERS.isdisjoint([message, *others])
        has_level = any(path in others for path in level_paths) or "@t" in others
        if is_whole := has_level and not is_carriers:
            paths = [*level_paths, *(path for each in self._names.values() for path in each)]
            wanted = {keys.CATEGORY, *keys.PARTIAL, *(head_of(path, others) for path in paths)}
        else:
            wanted = others.keys() - keys.PER_LINE - {head_of(path, others) for path in times}
        describing = [key for key in others if key in wanted]
        return Form(
            message,
            times,
            possible(keys.TRACE_ID + keys.STACK_TRACE, others),
            describing,
            itemgetter(*describing) if describing else lambda _: None,
            is_whole,
            is_dockers=message == "log",
            has_offset="log" in describing,
            has_date_apart=times[:2] == ["time", "date"] and len(times) == 2,
        )

    def _origin(self, form: Form, members: Members) -> Origin:
        described = {key: members[key] for key in form.describing}
        names: dict[str, Name | None] = dict.fromkeys(self._names)
        for role, paths in self._names.items():
            if role == "service" and not keys.BESIDE_CATEGORY.isdisjoint(members):
                paths = [*paths, keys.CATEGORY]
            for path in possible(paths, described):
                if value := text_at(described, path):
                    names[role] = Name(value, path)
                    described.pop(path, None)
                    break
        level, path = _level(described, members)
        level_field = Field(path, described[path].copy()) if path in described else None
        flags = [text_at(described, key) for key in keys.PARTIAL if key in described]
        source = {key: members[key] for key in form.describing if key not in (path, *keys.PARTIAL)}
        is_partial = "P" in flags if flags else None
        writer = _FILEBEAT_OFFSET.sub(b"", dumps(source))
        return Origin(writer, level, level_field, is_partial, **names)


def _forms_bytes(names: tuple[str, ...]) -> int:
    return 1200 + 100 * len(names) + sum(map(len, names))


def _origin_bytes(key: tuple[Form, bytes]) -> int:
    _, description = key
    return 400 + 3 * len(description)


def _take_origin(current: Opened, origin: Origin) -> None:
    line, form, members = current.line, current.form, current.members
    if form.is_whole:
        line.is_whole |= not line.has_header
    else:
        line.source = (line.source, origin.source) if line.is_enveloped else origin.source
    line.is_enveloped = True
    # What runs a program knows its service and host best.
    if (name := origin.service) and not line.service:
        line.service = name.text
        members.pop(name.path, None)
    if (name := origin.host) and not line.host:
        line.host = name.text
        members.pop(name.path, None)
    if name := origin.logger:
        line.set_name("logger", name.text)
        members.pop(name.path, None)
    if origin.level:
        line.set_level(origin.level, origin.level_field)
        if origin.level_field:
            del members[origin.level_field.key]
    if (origin.is_partial is not None or form.is_dockers) and form.message and line.members is None:
        line.stream = line.source
        line.piece = text = line.text
        line.is_partial = origin.is_partial or (
            form.is_dockers and len(text) >= _DOCKER_SPLITS_AT // 4 and _is_cut(text)
        )


def _take_time(current: Opened) -> None:
    line, form, members = current.line, current.form, current.members
    for path in form.times:
        text = _date_and_time(members) if form.has_date_apart else text_at(members, path)
        if not text or (path in keys.TIME_AS_TEXT and ":" not in text):
            continue
        if moment := read_time(text, line.calendar):
            line.seen = line.seen or moment.timestamp
            if moment.is_stated or not line.time_is_stated:
                is_own = path in members and not form.has_date_apart
                line.set_time(moment, Field(path, members.pop(path)) if is_own else None)
            return


def _take_traces(current: Opened) -> None:
    has_id = False
    for path in current.form.traces:
        if not (text := text_at(current.members, path)):
            continue
        if path in keys.STACK_TRACE:
            current.line.trace = text
        elif not has_id:
            has_id = current.line.set_name("trace_id", text)
            current.members.pop(path, None)


def _make_message(current: Opened, whole: Members) -> None:
    """With no message key, an object's own keys are the line's text."""
    line, own = current.line, current.members.keys() - keys.SHIPPERS or whole.keys()
    if line.is_logfmt:
        line.text = logfmt.only(line.text, own)
    else:
        text = dumps({key: whole[key] for key in sorted(own)})
        line.text = msgspec.json.format(text, indent=-1).decode()
    line.is_whole |= not line.has_header


def _level(described: Members, members: Members) -> tuple[levels.Level | None, str]:
    """The level, and the path that gave it."""
    for path in possible(keys.LEVEL, described):
        # GELF, which has a `version` and a `host`, numbers its levels as syslog does.
        is_syslog = "facility" in members or {"version", "host"} <= members.keys()
        scale = (keys.LEVEL[path] or {}) | (levels.SYSLOG if is_syslog and path == "level" else {})
        if level := levels.normalise(text_at(described, path) or "", scale):
            return level, path
    # Serilog leaves out its usual level.
    return ("INFO" if "@t" in members and "@l" not in members else None), ""


def _take_other_message(line: Line, key: str, inner: Members | list[int]) -> bool:
    if isinstance(inner, dict):
        if key not in keys.ONLY_AS_TEXT:
            line.members, line.is_logfmt = inner, False
        return line.members is not None
    if is_bytes := key == "MESSAGE" and all(0 <= number < 256 for number in inner):
        line.text = bytes(inner).decode(errors="backslashreplace")
    return is_bytes


def _is_cut(text: str) -> bool:
    """Docker ends every line with a newline, except a piece of a long one."""
    return text[-1] != "\n" and _DOCKER_SPLITS_AT <= len(text.encode()) <= _DOCKER_SPLITS_AT + 8


def _date_and_time(members: Members) -> str:
    """Firewalls and proxies write the date, the time of day and the zone under three keys."""
    date, time = text_at(members, "date") or "", text_at(members, "time") or ""
    zone = text_at(members, "tz") or ""
    return f"{date} {time} {zone}".strip() if time[2:3] == ":" else time
