"""Open an object: a shipper's envelope, or a program's own JSON or logfmt.

Two things are decided once and remembered: which keys are worth trying among a set of keys, and
what the values that name a pod mean. All else goes to `fields` unread.
"""

import re
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any

import msgspec

from nulog_stream.inputs import levels
from nulog_stream.inputs.envelopes import keys, logfmt
from nulog_stream.inputs.envelopes.paths import head_of, opened, possible, text_at
from nulog_stream.inputs.exact_json import Members, dumps
from nulog_stream.inputs.lines import Field, Line
from nulog_stream.inputs.memo import Memo
from nulog_stream.inputs.times import Calendar, read_time
from nulog_stream.settings import InputSettings

_DOCKER_SPLITS_AT = 16 << 10
_FORMS_BYTES, _ORIGINS_BYTES = 4 << 20, 16 << 20
_FILEBEAT_OFFSET = re.compile(rb'"offset": ?\d+')
# journald writes a message with control characters as an array of bytes.
_message: Callable[[msgspec.Raw], Any] = msgspec.json.Decoder(str | Members | list[int]).decode


class Form(msgspec.Struct, eq=False):
    """How to read the objects that have one set of keys, and their message under one of them."""

    message: str
    times: list[str]
    trace_ids: list[str]
    stack_traces: list[str]
    # Its keys that say who wrote it and how severe it is, and what fetches their values.
    describing: list[str]
    description: Callable[[Members], Any]
    # A program's own event, unlike a shipper's envelope around one line of many.
    is_whole: bool
    is_dockers: bool
    has_offset: bool
    has_date_apart: bool


class Origin(msgspec.Struct, gc=False):
    """What the describing values say. A key is given where the value then leaves the fields."""

    source: bytes
    names: list[tuple[str, str, str | None]]
    level: levels.Level | None
    level_field: Field | None
    # Whether the runtime cut the line here. None if the object does not say.
    is_partial: bool | None


class Objects:
    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        self._names = keys.NAMES | {"service": [settings.service_field, *keys.NAMES["service"]]}
        self._forms: Memo[tuple[str, ...], list[Form]] = Memo(_FORMS_BYTES)
        self._origins: Memo[tuple[Form, bytes], Origin] = Memo(_ORIGINS_BYTES)

    def open(
        self, line: Line, members: Members, calendar: Calendar, pairs: str | None = None
    ) -> str | Members | None:
        """Give the line what the object says, and return what it wraps.

        With no message key it wraps nothing, and its own keys are the line's text. `pairs` is the
        text of an object that was logfmt.
        """
        names = tuple(members)
        forms = self._forms.get(names) or self._new_forms(names)
        if self._settings.message_fields:
            forms = [*self._named_form(line, members), *forms]
        for form in forms:
            holder, key = members, form.message
            if key not in members:
                if not (place := opened(members, key)):
                    continue
                holder, key = place
            try:
                inner: str | Members | None = _message(holder[key])
            except (msgspec.ValidationError, TypeError):
                continue
            if not isinstance(inner, str) and (inner := _other_message(key, inner)) is None:
                continue
            del holder[key]
            origin = self._read(line, form, members, calendar)
            if holder is not members:
                self._read_nested(line, holder, calendar)
            line.keep_all(members)
            if isinstance(inner, str) and (origin.is_partial is not None or form.is_dockers):
                line.stream, line.piece = line.source, inner
                line.is_partial = origin.is_partial or (form.is_dockers and _is_cut(inner))
            return inner
        self._read_as_message(line, forms[-1], members, calendar, pairs)
        return None

    def _read(self, line: Line, form: Form, members: Members, calendar: Calendar) -> Origin:
        """What the line takes leaves `members`."""
        description = dumps(form.description(members))
        if form.has_offset:
            description = _FILEBEAT_OFFSET.sub(b"", description)
        origin = self._origins.get((form, description)) or self._origins.put(
            (form, description), self._origin(form, members), 3 * len(description)
        )
        line.source = (line.source, origin.source) if line.is_enveloped else origin.source
        line.is_enveloped = True
        line.is_whole |= form.is_whole and not line.has_header
        for role, value, key in origin.names:
            if line.set_name(role, value) and key:
                del members[key]
        if origin.level:
            line.set_level(origin.level, origin.level_field)
            if origin.level_field:
                del members[origin.level_field[0]]
        for path in form.times:
            text = _date_and_time(members) if form.has_date_apart else text_at(members, path)
            if text and (moment := read_time(text, calendar)):
                if path in keys.TIME_AS_TEXT and ":" not in text:
                    continue
                line.seen = line.seen or moment[0]
                if moment[1] or not line.time_is_stated:
                    is_own = path in members and not form.has_date_apart
                    line.set_time(*moment, (path, members.pop(path)) if is_own else None)
                break
        for path in form.trace_ids:
            if text := text_at(members, path):
                line.set_name("trace_id", text)
                members.pop(path, None)
                break
        for path in form.stack_traces:
            line.trace = text_at(members, path) or line.trace
        return origin

    def _read_nested(self, line: Line, holder: Members, calendar: Calendar) -> None:
        """The keys beside a nested message speak of it too, and stay where they are."""
        names = tuple(holder)
        before = line.time_field, line.level_field
        self._read(
            line, (self._forms.get(names) or self._new_forms(names))[-1], {**holder}, calendar
        )
        if line.time_field is not before[0]:
            line.time_field = None
        if line.level_field is not before[1]:
            line.level_field = None

    def _read_as_message(
        self, line: Line, form: Form, members: Members, calendar: Calendar, pairs: str | None
    ) -> None:
        whole = {**members}
        self._read(line, form, members, calendar)
        own = members.keys() - keys.SHIPPERS or whole.keys()
        if pairs is None:
            text = dumps({key: whole[key] for key in sorted(own)})
            line.text = msgspec.json.format(text, indent=-1).decode()
        else:
            line.text = logfmt.only(pairs, own)
        line.keep_all(members)
        line.is_whole |= not line.has_header

    def _new_forms(self, names: tuple[str, ...]) -> list[Form]:
        """One for each key that may hold the message, and last one for no message at all."""
        paths = possible([self._settings.message_field, *keys.MESSAGE], names)
        forms = [self._form(names, path) for path in [*paths, ""]]
        return self._forms.put(names, forms, 1000 + 100 * len(names) + sum(map(len, names)))

    def _named_form(self, line: Line, members: Members) -> list[Form]:
        own = (text_at(members, path) for path in possible(self._names["service"], members))
        service = line.service or self._settings.service or next(filter(None, own), "")
        if not (path := self._settings.message_fields.get(service)):
            return []
        key = ("", path, *members)
        return self._forms.get(key) or self._forms.put(key, [self._form(members, path)], 2000)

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
            possible(keys.TRACE_ID, others),
            possible(keys.STACK_TRACE, others),
            describing,
            itemgetter(*describing) if describing else lambda _: None,
            is_whole,
            is_dockers=message == "log",
            has_offset="log" in describing,
            has_date_apart=times[:2] == ["time", "date"] and len(times) == 2,
        )

    def _origin(self, form: Form, members: Members) -> Origin:
        described = {key: members[key] for key in form.describing}
        names = []
        for role, paths in self._names.items():
            if role == "service" and not keys.BESIDE_CATEGORY.isdisjoint(members):
                paths = [*paths, keys.CATEGORY]
            for path in possible(paths, described):
                if value := text_at(described, path):
                    names.append((role, value, path if path in described else None))
                    described.pop(path, None)
                    break
        level, path = _level(described, members)
        level_field = (path, described[path].copy()) if path in described else None
        flags = [text_at(described, key) for key in keys.PARTIAL if key in described]
        source = {key: members[key] for key in form.describing if key not in (path, *keys.PARTIAL)}
        is_partial = "P" in flags if flags else None
        return Origin(
            _FILEBEAT_OFFSET.sub(b"", dumps(source)), names, level, level_field, is_partial
        )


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


def _other_message(key: str, inner: Members | list[int] | None) -> str | Members | None:
    if isinstance(inner, dict):
        return None if key in keys.ONLY_AS_TEXT else inner
    if inner is None or key != "MESSAGE" or not all(0 <= number < 256 for number in inner):
        return None
    return bytes(inner).decode(errors="backslashreplace")


def _is_cut(text: str) -> bool:
    """Docker ends every line with a newline, except a piece of a long one."""
    return len(text) >= _DOCKER_SPLITS_AT // 4 and (
        text[-1] != "\n" and _DOCKER_SPLITS_AT <= len(text.encode()) <= _DOCKER_SPLITS_AT + 8
    )


def _date_and_time(members: Members) -> str:
    """Firewalls and proxies write the date, the time of day and the zone under three keys."""
    date, time = text_at(members, "date") or "", text_at(members, "time") or ""
    zone = text_at(members, "tz") or ""
    return f"{date} {time} {zone}".strip() if time[2:3] == ":" else time
