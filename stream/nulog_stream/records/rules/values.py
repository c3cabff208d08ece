"""Find a value of a record by its name: one of its own keys, else a parameter, else a field."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import attrgetter

from nulog_model.templates.template import Template
from nulog_model.text.wildcard import WILDCARD
from nulog_stream.inputs.envelopes.paths import within
from nulog_stream.inputs.exact_json import load_value, members_of
from nulog_stream.records.quantities import Quantity, quantity, unit_after
from nulog_stream.records.record import ExceptionInfo, RawRecord, raw_record

# These are the same for all lines of a template, service and level.
SHARED_KEYS = ("service", "level", "template", "template_id")
_KEYS = (*SHARED_KEYS, "message", "host", "logger", "trace_id", "detail", "novelty", "anomaly")
_OF_EXCEPTION = {f"exception.{key}": key for key in ExceptionInfo.__annotations__}
_PARAMS, _FIELDS = "params.", "fields."
_LONGEST_NUMBER = 64

# Its text, and the unit that its place gives it, as `<*> ms` and `duration_ms` do.
Value = tuple[str, str]


class Row:
    """A record's JSON, which is read only once a value is asked of it."""

    __slots__ = ("_record", "json")

    def __init__(self, json: bytes, record: RawRecord | None = None) -> None:
        self.json, self._record = json, record

    @property
    def record(self) -> RawRecord:
        if self._record is None:
            self._record = raw_record(self.json)
        return self._record


class Rows(dict[int, Row]):
    """Those of a batch by their place, each made when it is first asked for."""

    def __init__(self, records: Sequence[bytes]) -> None:
        self.records = records

    def __missing__(self, place: int) -> Row:
        row = self[place] = Row(self.records[place])
        return row


Reader = Callable[[Row], Value | None]


def is_own_key(name: str) -> bool:
    return name in _KEYS or name in _OF_EXCEPTION


def parameter_name(name: str) -> str | None:
    """The parameter that a name may mean."""
    return None if is_own_key(name) or name.startswith(_FIELDS) else name.removeprefix(_PARAMS)


def reader(name: str, template: Template) -> Reader:
    """For the lines of one template."""
    if is_own_key(name):
        return _key_reader(name)
    if (parameter := parameter_name(name)) in template.param_names:
        return _slot_reader(template, template.param_names.index(parameter))
    return _nothing if name.startswith(_PARAMS) else _field_reader(name.removeprefix(_FIELDS))


def needle(name: str, template: Template) -> bytes:
    """What the JSON of a line must hold if it has the value. Most lines lack most fields."""
    if is_own_key(name) or parameter_name(name) in template.param_names:
        return b""
    # JSON may escape other signs.
    return re.split(r"[^A-Za-z0-9_-]", name)[-1].encode() + b'"'


def measure(text: str, unit: str) -> Quantity | None:
    """A value as a number. Its own unit wins over that of its place."""
    return _measure(text, unit) if len(text) <= _LONGEST_NUMBER else None


@lru_cache(maxsize=1 << 14)
def _measure(text: str, unit: str) -> Quantity | None:
    return quantity(text + unit) or quantity(text)


def _nothing(_: Row) -> None:
    return None


def _key_reader(name: str) -> Reader:
    of_record, inner = attrgetter(name.partition(".")[0]), _OF_EXCEPTION.get(name)

    def read(row: Row) -> Value | None:
        value = of_record(row.record)
        return None if value is None else (str(value[inner] if inner else value), "")

    return read


def _slot_reader(template: Template, slot: int) -> Reader:
    unit = unit_after(template.text, slot) if slot < template.text.count(WILDCARD) else ""

    def read(row: Row) -> Value | None:
        params = row.record.params
        return (params[slot], unit) if slot < len(params) else None

    return read


@lru_cache(maxsize=1024)
def _field_reader(path: str) -> Reader:
    unit = unit_after(f"{path}={WILDCARD}", 0)

    def read(row: Row) -> Value | None:
        holder, key = within(members_of(row.record.fields) or {}, path)
        if not holder or (text := str(holder[key], "utf-8")) == "null":
            return None
        return (load_value(text) if text[0] == '"' else text), unit

    return read
