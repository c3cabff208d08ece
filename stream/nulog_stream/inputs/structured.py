"""Objects: a shipper's envelope, or a program's own JSON or logfmt."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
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
SCALARS = frozenset([str, int, float, Decimal])
_ESCAPED = re.compile(r"\\(.)")
_UNESCAPED = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "\\": "\\"}


# A path's key if the object holds it at the top. Else its first key, and the rest of it.
_Place = tuple[str | None, str, str]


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
        self.varying = lru_cache(maxsize=512)(self._varying)

    def layer(self, data: dict[str, Any], outside: list[Layer], text: str | None = None) -> Layer:
        """`text` is the line, if `data` is its logfmt."""
        paths, places_by_role = self._plan(tuple(data))
        roles: dict[str, Role] = {}
        for role, places in places_by_role:
            for key, head, tail in places:
                value = data[key] if key else _get(data[head], tail)
                if value != "" and type(value) in SCALARS:
                    roles[role] = value, key
                    break
        if self._by_service:
            named_outside = (one.roles["service"][0] for one in outside if "service" in one.roles)
            service = str(next(named_outside, self._service) or roles.get("service", [""])[0])
            paths = [named, *paths] if (named := self._by_service.get(service)) else paths
        for path in paths:
            inner = _get(data, path)
            # Filebeat's `log` describes the file, and an `event` object is metadata too.
            if isinstance(inner, str) or (isinstance(inner, dict) and path not in ("log", "event")):
                return Layer(inner, _without(data, path), roles)
        skipped = _SHIPPERS_KEYS.union(key for _, key in roles.values() if key)
        if text is None:
            own = {key: data[key] for key in sorted(data) if key not in skipped}
            text = exact_json.dumps(own or data).decode()
        else:
            text = (
                " ".join(p[0] for p in LOGFMT_PAIR.finditer(text) if p["key"] not in skipped)
                or text
            )
        return Layer(text, dict(data), roles, is_last=True)

    def _varying(self, keys: tuple[str, ...]) -> list[str]:
        """The message's likeliest key, then those that may hold a time. Or none at all."""
        message = [path for path in self._message if path and path in keys][:1]
        times = [path for path in dict.fromkeys(self._paths["time"]) if path and path in keys]
        return message and [*message, *(key for key in times if key not in message)]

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
