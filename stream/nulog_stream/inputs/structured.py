"""Objects: a shipper's envelope, or a program's own JSON or logfmt."""

import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from nulog_model.grammars import LOGFMT_LINE, LOGFMT_PAIR
from nulog_stream.inputs import exact_json
from nulog_stream.inputs.layer import Layer, Role
from nulog_stream.settings import InputSettings

# Where each thing is found, best first. A dot is a nested object, or part of a key.
_MESSAGE = "record.message message msg log MESSAGE Message short_message @m @mt event payload body"
_PATHS = {
    "time": "record.log_time timestamp @timestamp time ts t t.$date @t asctime datetime date"
    " Timestamp __REALTIME_TIMESTAMP",
    "level": "record.error_severity level severity log.level levelname lvl loglevel log_level"
    " severity_text Level LogLevel @l PRIORITY s",
    "service": "service.name kubernetes.container_name kubernetes.container.name k8s.container.name"
    " kubernetes.labels.app kubernetes.labels.app.kubernetes.io/name container_name container.name"
    " service service_name app SYSLOG_IDENTIFIER",
    "host": "host.name host hostname kubernetes.host kubernetes.node.name _HOSTNAME",
    "logger": "logger logger_name log.logger Category SourceContext",
    "trace_id": "trace_id traceId trace.id traceID",
}
# Fluent Bit merges a program's keys with its own, which say nothing about the event.
_SHIPPERS_KEYS = frozenset("kubernetes docker stream logtag _p @version".split())
# As objects: Filebeat's `log` describes the file, and an `event` is metadata too.
_METADATA = ("log", "event")
_SCALARS = frozenset([str, int, float, Decimal])
_ESCAPED = re.compile(r"\\(.)")
_UNESCAPED = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "\\": "\\"}


# A path's key if the object holds it at the top. Else its first key, and the rest of it.
_Place = tuple[str | None, str, str]


# For each of many objects: a role's value or None, and its key as in `Role`, or False.
RoleColumns = tuple[Sequence[Any], Sequence[Any]]


class _Plan(NamedTuple):
    """The places worth trying in an object with certain keys."""

    message: list[str]
    roles: list[tuple[str, list[_Place]]]


class Structured:
    def __init__(self, settings: InputSettings) -> None:
        self._service = settings.service
        self._by_service = settings.message_fields
        self._message = [settings.message_field, *_MESSAGE.split()]
        named = {"time": settings.time_field, "service": settings.service_field}
        self._paths = {
            role: [named.get(role, ""), *paths.split()] for role, paths in _PATHS.items()
        }
        self._plan = lru_cache(maxsize=512)(self._make_plan)

    def layer(self, data: dict[str, Any], outside: list[Layer], text: str | None = None) -> Layer:
        """`text` is the line, if `data` is its logfmt."""
        paths, places_by_role = self._plan(tuple(data))
        roles: dict[str, Role] = {}
        for role, places in places_by_role:
            for key, head, tail in places:
                value = data[key] if key else _get(data[head], tail)
                if value != "" and type(value) in _SCALARS:
                    roles[role] = value, key
                    break
        if self._by_service:
            named_outside = (one.roles["service"][0] for one in outside if "service" in one.roles)
            service = str(next(named_outside, self._service) or roles.get("service", [""])[0])
            paths = [named, *paths] if (named := self._by_service.get(service)) else paths
        for path in paths:
            inner = _get(data, path)
            if isinstance(inner, str) or (isinstance(inner, dict) and path not in _METADATA):
                return Layer(inner, _without(data, path), roles, is_object=True)
        skipped = _SHIPPERS_KEYS.union(key for _, key in roles.values() if key)
        if text is None:
            own = {key: data[key] for key in sorted(data) if key not in skipped}
            text = exact_json.dumps(own or data).decode()
        else:
            text = (
                " ".join(p[0] for p in LOGFMT_PAIR.finditer(text) if p["key"] not in skipped)
                or text
            )
        return Layer(text, dict(data), roles, is_last=True, is_object=True)

    def by_columns(
        self, columns: Mapping[str, Sequence[Any]]
    ) -> tuple[str, list[str], dict[str, RoleColumns]] | None:
        """What `layer` finds in objects with the same keys: the message's key and texts, and roles.

        A message is left empty unless it is text at the top of its object.
        """
        paths, places_by_role = self._plan(tuple(columns))
        found = ((role, _role_columns(columns, places)) for role, places in places_by_role)
        roles = {role: held for role, held in found if held}
        for path in paths:
            head, _, tail = path.partition(".")
            values = columns.get(path) or _get_each(columns[head], tail)
            types = set(map(type, values))
            if str in types or (dict in types and path not in _METADATA):
                break
        else:
            return None
        messages = [value if type(value) is str else "" for value in values]
        if self._by_service:
            services = roles["service"][0] if "service" in roles else [None] * len(messages)
            for at, service in enumerate(services):
                if str(self._service or ("" if service is None else service)) in self._by_service:
                    messages[at] = ""
        return (path, messages, roles) if path in columns else None

    def _make_plan(self, keys: tuple[str, ...]) -> _Plan:
        def possible(paths: Iterable[str]) -> list[str]:
            return [
                path for path in paths if path and (path in keys or path.partition(".")[0] in keys)
            ]

        roles = [
            (role, [(path if path in keys else None, *path.partition(".")[::2]) for path in found])
            for role, paths in self._paths.items()
            if (found := possible(paths))
        ]
        return _Plan(possible(self._message), roles)


def logfmt(text: str) -> dict[str, Any] | None:
    """The pairs of a line that is nothing but pairs. A repeated key gives a list."""
    if not LOGFMT_LINE.fullmatch(text):
        return None
    pairs = [
        (pair["key"], pair["bare"] or _unquoted(pair["quoted"]))
        for pair in LOGFMT_PAIR.finditer(text)
    ]
    values: dict[str, list[str]] = {}
    for key, value in pairs:
        values.setdefault(key, []).append(value)
    return {key: held[0] if len(held) == 1 else held for key, held in values.items()}


def _role_columns(columns: Mapping[str, Sequence[Any]], places: list[_Place]) -> RoleColumns | None:
    found: list[Any] = []
    for key, head, tail in places:
        values = columns[key] if key else _get_each(columns[head], tail)
        types = set(map(type, values))
        if values and not found and types <= _SCALARS and "" not in values:
            return values, [key] * len(values)
        if types & _SCALARS:
            found = [
                held or (value != "" and type(value) in _SCALARS and (value, key))
                for held, value in zip(found or repeat(None), values, strict=False)
            ]
    if not found:
        return None
    return [held[0] if held else None for held in found], [held and held[1] for held in found]


def _get_each(objects: Sequence[Any], path: str) -> list[Any]:
    """Empty if none is an object."""
    if dict not in (types := set(map(type, objects))):
        return []
    is_flat = "." not in path and types == {dict}
    return list(map(dict.get if is_flat else _get, objects, repeat(path)))


def _unquoted(text: str | None) -> str:
    return _ESCAPED.sub(lambda found: _UNESCAPED.get(found[1], found[0]), text or "")


def _get(data: Any, path: str) -> Any:
    while isinstance(data, dict):
        if path in data:
            return data[path]
        head, dot, path = path.partition(".")
        data = data.get(head) if dot else None
    return None


def _without(data: dict[str, Any], path: str) -> dict[str, Any]:
    rest = dict(data)
    if path in rest:
        del rest[path]
    else:
        head, _, tail = path.partition(".")
        rest[head] = _without(rest[head], tail)
    return rest
