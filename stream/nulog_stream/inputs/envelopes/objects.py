"""Open an object: a shipper's envelope, or a program's own JSON or logfmt.

Two things are decided once and remembered: which keys are worth trying among a set of keys, and
what the values that name a pod mean. All else goes to `fields` unread.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from nulog_model.memo import Memo
from nulog_stream.config.settings import InputSettings
from nulog_stream.inputs import levels
from nulog_stream.inputs.envelopes import keys, logfmt
from nulog_stream.inputs.envelopes.paths import head_of, possible, put_back, text_at, within
from nulog_stream.inputs.exact_json import Members, dumps
from nulog_stream.inputs.layers import Claim, Layer, known_plan, layer_bytes
from nulog_stream.inputs.lines import Line, by_time

_DOCKER_SPLITS_AT = 16 << 10
# In characters.
_MAY_BE_CUT = _DOCKER_SPLITS_AT // 4
_FORMS_BYTES, _ORIGINS_BYTES = 8 << 20, 32 << 20
_FILEBEAT_OFFSET = re.compile(rb'"offset": ?\d+')
_text = msgspec.json.Decoder(str).decode
# journald writes a message with control characters as an array of bytes.
_message: Callable[[msgspec.Raw], Any] = msgspec.json.Decoder(str | Members | list[int]).decode
_OWN_OBJECT = Layer("envelope", is_own=True)


class Form(msgspec.Struct, eq=False):
    """How to read the objects that have one set of keys, and their message under one of them."""

    # Any, since None is no object's key.
    message: Any
    # Its values are the object's own, an origin's names, and the times that take some finding.
    layer: Layer
    odd_times: list[Callable[[Members], str | None]]
    # Where a trace id or a stack trace may be.
    traces: list[str]
    # Its keys that say who wrote it and how severe it is, and what fetches their values.
    describing: list[str]
    description: Callable[[Members], Any]


class Origin(msgspec.Struct, gc=False):
    """What the describing values say."""

    layer: Layer
    # The service, the host and the logger, which follow the object's own values.
    values: tuple[bytes, ...]
    service: str | None
    # Who wrote it. A program's own event has none, since it is joined to no other.
    source: bytes | None
    # Whether the runtime cut the line here. None if it cuts no lines.
    is_partial: bool | None


class Objects:
    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        self._names = keys.NAMES | {"service": [settings.service_field, *keys.NAMES["service"]]}
        self._forms: Memo[tuple[object, ...], list[Form]] = Memo(_FORMS_BYTES, _forms_bytes)
        self._origins: Memo[tuple[Form, bytes], Origin] = Memo(_ORIGINS_BYTES, _origin_bytes)

    def open(self, lines: list[Line]) -> tuple[list[Line], list[Line]]:
        """Give each line what its object says. Returns those left with an object, and with text."""
        objects: list[Any] = [line.members for line in lines]
        known = self._forms.get
        choices = [known(names) or self._new_forms(names) for names in map(tuple, objects)]
        if self._settings.message_fields:
            choices = list(map(self._with_named_form, lines, objects, choices))
        holders: dict[Line, Members] = {}
        forms = _take_messages(lines, objects, choices, holders)
        self._read(lines, objects, forms)
        # The keys beside a nested message speak of it too, and stay where they are.
        beside = [self._form_beside(tuple(holder)) for holder in holders.values()]
        self._read([*holders], [*holders.values()], beside)
        with_object, with_text = [], []
        for line, members, form in zip(lines, objects, forms, strict=True):
            if line.members is not None:
                with_object.append(line)
            elif not form.message:
                _make_message(line, members)
            elif not line.is_partial:
                with_text.append(line)
        return with_object, with_text

    def _read(self, lines: list[Line], objects: list[Members], forms: list[Form]) -> None:
        known = self._origins.get
        for line, members, form in zip(lines, objects, forms, strict=True):
            key = form, dumps(form.description(members))
            origin = known(key) or self._origins.recall(key, partial(self._origin, form, members))
            plan = line.plan
            if source := origin.source:
                line.source = (line.source, source) if plan.is_enveloped else source
            line.plan = known_plan((plan, origin.layer)) or plan.then(origin.layer)
            line.service = line.service or origin.service
            line.values += (*members.values(), *origin.values)
            if origin.is_partial is not None and line.members is None:
                line.stream, line.piece, line.is_partial = line.source, line.text, origin.is_partial
                if len(line.text) >= _MAY_BE_CUT and form.message == "log":
                    line.is_partial |= _is_cut(line.text)
            if form.odd_times:
                line.values += tuple(dumps(find(members)) for find in form.odd_times)
            if form.traces:
                _take_traces(line, members, form)

    def _new_forms(self, names: tuple[str, ...]) -> list[Form]:
        """One for each key that may hold the message, and last one for no message at all."""
        paths = [*possible([self._settings.message_field, *keys.MESSAGE], names), None]
        return self._forms.recall(names, lambda: [self._form(names, path) for path in paths])

    def _with_named_form(self, line: Line, members: Members, forms: list[Form]) -> list[Form]:
        own = (text_at(members, path) for path in possible(self._names["service"], members))
        service = (
            line.service or line.sent_as or self._settings.service or next(filter(None, own), "")
        )
        if not (path := self._settings.message_fields.get(service)):
            return forms
        named = self._forms.recall((None, path, *members), lambda: [self._form([*members], path)])
        return named + forms

    def _form_beside(self, names: tuple[str, ...]) -> Form:
        key = None, None, *names
        (form,) = self._forms.recall(key, lambda: [self._form(names, None, has_fields=False)])
        return form

    def _form(self, names: Sequence[str], message: str | None, *, has_fields: bool = True) -> Form:
        others = dict.fromkeys(names)
        if message:
            others.pop(head_of(message, others), None)
        times = possible([self._settings.time_field, *keys.TIME], others)
        level_paths = possible(keys.LEVEL, others)
        is_carriers = message == "log" or not keys.CARRIERS.isdisjoint([message, *others])
        has_level = any(path in others for path in level_paths) or "@t" in others
        if is_own := has_level and not is_carriers:
            paths = [*level_paths, *(path for each in self._names.values() for path in each)]
            wanted = {keys.CATEGORY, *keys.PARTIAL, *(head_of(path, others) for path in paths)}
        else:
            wanted = others.keys() - keys.PER_LINE - {head_of(path, others) for path in times}
        describing = [key for key in others if key in wanted]
        fields = [name if has_fields and name != message else None for name in names]
        claims, odd_times = _time_claims(names, times)
        layer = Layer("envelope", tuple(fields), claims, is_own=is_own)
        traces = possible(keys.TRACE_ID + keys.STACK_TRACE, others)
        return Form(message, layer, odd_times, traces, describing, _description(describing))

    def _origin(self, form: Form, members: Members) -> Origin:
        described = {key: members[key] for key in form.describing}
        places = {key: place for place, key in enumerate(members)}
        claims, names = [], dict.fromkeys(self._names, "")
        for value, (role, paths) in enumerate(self._names.items(), len(members)):
            if role == "service" and not keys.BESIDE_CATEGORY.isdisjoint(members):
                paths = [*paths, keys.CATEGORY]
            for path in possible(paths, described):
                if name := text_at(described, path):
                    claims.append(Claim(role, value, places.get(path)))
                    names[role] = name
                    described.pop(path, None)
                    break
        level, path = _level(described, members)
        if level:
            claims.append(Claim("level", 0, places.get(path) if path else None))
        fields = form.layer.keys + (None,) * (len(names) + len(form.odd_times))
        layer = replace(form.layer, keys=fields, claims=(*form.layer.claims, *claims), level=level)
        flags = [text_at(described, key) for key in keys.PARTIAL if key in described]
        writer = {key: members[key] for key in form.describing if key not in (path, *keys.PARTIAL)}
        return Origin(
            layer.shared(),
            tuple(map(dumps, names.values())),
            names["service"] or None,
            None if layer.is_own else _FILEBEAT_OFFSET.sub(b"", dumps(writer)),
            "P" in flags if form.message and (flags or form.message == "log") else None,
        )


def _forms_bytes(names: tuple[object, ...]) -> int:
    return 1600 + 120 * len(names) + sum(len(str(name)) for name in names)


def _origin_bytes(key: tuple[Form, bytes]) -> int:
    form, description = key
    return 2 * layer_bytes(form.layer) + 3 * len(description)


def _description(describing: list[str]) -> Callable[[Members], Any]:
    """Filebeat's `log` describes the file, apart from each line's offset in it."""
    values = itemgetter(*describing) if describing else lambda _: None
    if "log" in describing:
        return lambda members: msgspec.Raw(_FILEBEAT_OFFSET.sub(b"", dumps(values(members))))
    return values


def _time_claims(
    names: Sequence[str], paths: list[str]
) -> tuple[tuple[Claim, ...], list[Callable[[Members], str | None]]]:
    """And what finds each time that is not simply one key's value."""
    first_odd = len(names) + len(keys.NAMES)
    if paths == ["time", "date"]:
        return (Claim("time", first_odd),), [_date_and_time]
    claims: list[Claim] = []
    odd: list[Callable[[Members], str | None]] = []
    for path in paths:
        value = field = names.index(path) if path in names else None
        if value is None or path in keys.TIME_AS_TEXT:
            value = first_odd + len(odd)
            odd.append(partial(_time_at, path))
        claims.append(Claim("time", value, field))
    return tuple(claims), odd


def _time_at(path: str, members: Members) -> str | None:
    text = text_at(members, path)
    return None if path in keys.TIME_AS_TEXT and ":" not in (text or "") else text


def _date_and_time(members: Members) -> str:
    """Firewalls and proxies write the date, the time of day and the zone under three keys."""
    date, time, zone = (text_at(members, key) or "" for key in ("date", "time", "tz"))
    return f"{date} {time} {zone}".strip() if time[2:3] == ":" else time


def _take_messages(
    lines: list[Line],
    objects: list[Members],
    choices: list[list[Form]],
    holders: dict[Line, Members],
) -> list[Form]:
    """Each line's form. `holders` gets the objects in which messages were nested."""
    taken = []
    for line, members, forms in zip(lines, objects, choices, strict=True):
        line.members = line.headed_text = None
        for form in forms:
            try:
                line.text = _text(members[form.message])
                break
            except (KeyError, msgspec.ValidationError):
                if form.message and _take_other_message(line, members, form.message, holders):
                    break
        taken.append(form)
    return taken


def _take_other_message(
    line: Line, members: Members, path: str, holders: dict[Line, Members]
) -> bool:
    """One that is nested, or is no text."""
    holder, key = within(members, path)
    try:
        inner = _message(holder[key])
    except (KeyError, msgspec.ValidationError):
        return False
    if type(inner) is str:
        line.text = inner
    elif type(inner) is dict and key not in keys.ONLY_AS_TEXT:
        line.members = inner
    elif key == "MESSAGE" and type(inner) is list and all(0 <= byte < 256 for byte in inner):
        line.text = bytes(inner).decode(errors="backslashreplace")
    else:
        return False
    if holder is not members:
        del holder[key]
        holders[line] = holder
        put_back(members, path.removesuffix(f".{key}"), holder)
    return True


def _take_traces(line: Line, members: Members, form: Form) -> None:
    has_id = False
    for path in form.traces:
        if not (text := text_at(members, path)):
            continue
        if path in keys.STACK_TRACE:
            line.trace = text
        elif not has_id:
            back = [*members].index(path) - len(line.plan.layers[-1].keys) if path in members else 0
            line.add(_trace_id(back), dumps(text))
            has_id = True


@lru_cache(maxsize=256)
def _trace_id(field: int) -> Layer:
    """Its field is in the layer before."""
    return Layer("addition", (None,), (Claim("trace_id", 0, field),))


def _make_message(line: Line, members: Members) -> None:
    """With no message key, an object's own keys are the line's text."""
    ((time, _, _),) = by_time([line], [0])
    left = {key for key, place in line.plan.fields(time) if line.values[place] is members.get(key)}
    own = left - keys.SHIPPERS or members.keys()
    if line.text.lstrip().startswith("{"):
        text = dumps({key: members[key] for key in sorted(own)})
        line.text = msgspec.json.format(text, indent=-1).decode()
    else:
        line.text = logfmt.only(line.text, own)
    line.add(_OWN_OBJECT)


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


def _is_cut(text: str) -> bool:
    """Docker ends every line with a newline, except a piece of a long one."""
    return text[-1] != "\n" and _DOCKER_SPLITS_AT <= len(text.encode()) <= _DOCKER_SPLITS_AT + 8
