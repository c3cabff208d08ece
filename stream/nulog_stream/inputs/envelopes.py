"""Open a batch of JSON objects by columns: those with the same keys are read together."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import orjson

from nulog_stream.inputs import exact_json, levels, otlp
from nulog_stream.inputs.joining import TRACE_FIELDS
from nulog_stream.inputs.pieces import DOCKER_SPLITS_AT
from nulog_stream.inputs.structured import RoleColumns, Structured
from nulog_stream.inputs.times import Calendar, read_times

# With these, a record depends on what a value holds, and not only on where it goes.
_READ_INTO = frozenset(["envelope", *TRACE_FIELDS, *otlp.REQUEST_KEYS])
# The roles whose values a record copies.
_COPIED = ("service", "host", "logger", "trace_id")
# Fewer are quicker one by one.
_FEWEST_ROWS = 3


class Kind(NamedTuple):
    """All that decides where an object's values go in its record."""

    # Those besides the message's.
    keys: Sequence[str]
    # By role: its key, None if it is nested, or False if this object lacks it.
    roles: dict[str, Any]
    level: str | None
    # Whether its time states a year and a zone. None if it has none that can be read.
    is_stated: bool | None

    @property
    def cells(self) -> list[tuple[str, str]]:
        """What each of an object's cells holds."""
        roles = (("role", role) for role in self.roles if role in _COPIED)
        return [*(("key", key) for key in self.keys), *roles]


class Opened(NamedTuple):
    """A value for each line. One that is no object is its own inner text."""

    # Empty for an object that cannot be read in this way.
    inners: list[str]
    # A `Kind` as JSON, or nothing; and its cells as JSON.
    kinds: list[bytes]
    cells: list[tuple[bytes, ...]]
    timestamps: list[str | None]
    services: list[str | None]


def open_envelopes(
    texts: Sequence[str], structured: Structured, calendars: Sequence[Calendar]
) -> Opened:
    count = len(texts)
    opened = Opened(list(texts), [b""] * count, [()] * count, [None] * count, [None] * count)
    places = [at for at, text in enumerate(texts) if "{" in text and text[0] == "{"]
    for at in places:
        opened.inners[at] = ""
    places = [at for at in places if len(texts[at]) <= DOCKER_SPLITS_AT]
    groups: dict[tuple[str, ...], dict[int, Any]] = defaultdict(dict)
    for at, data in zip(places, exact_json.load_each([texts[at] for at in places]), strict=True):
        if data:
            groups[tuple(data)][at] = data.values()
    for keys, rows in groups.items():
        if len(rows) < _FEWEST_ROWS or not _READ_INTO.isdisjoint(keys):
            continue
        columns = dict(zip(keys, zip(*rows.values(), strict=True), strict=True))
        if found := structured.by_columns(columns):
            group = _read(columns, *found, list(map(calendars.__getitem__, rows)))
            if len(rows) == count:
                return group
            pairs: Iterable[tuple[Any, Any]] = zip(opened, group, strict=True)
            for column, values in pairs:
                deque(map(column.__setitem__, rows, values), maxlen=0)
    return opened


def _read(
    columns: Mapping[str, Sequence[Any]],
    message_key: str,
    messages: Sequence[str],
    roles: dict[str, RoleColumns],
    calendars: Sequence[Calendar],
) -> Opened:
    keys = [key for key in columns if key != message_key]
    absent: list[Any] = [None] * len(messages)
    moments = read_times(roles["time"][0], calendars) if "time" in roles else absent
    grades = map(levels.normalise, roles["level"][0]) if "level" in roles else absent
    stated = [moment and moment[1] for moment in moments]
    traits = list(zip(grades, stated, *(taken for _, taken in roles.values()), strict=True))

    def kind_of(level: str | None, is_stated: bool | None, *role_keys: Any) -> bytes:
        kind = Kind(keys, dict(zip(roles, role_keys, strict=True)), level, is_stated)
        return orjson.dumps(tuple(kind))

    kinds = {trait: kind_of(*trait) for trait in set(traits)}
    copied = {role: _as_texts(values) for role, (values, _) in roles.items() if role in _COPIED}
    cells = map(exact_json.dump_each, [*map(columns.__getitem__, keys), *copied.values()])
    return Opened(
        [text if "\n" not in text else "" for text in map(str.rstrip, messages, repeat("\r\n"))],
        list(map(kinds.__getitem__, traits)),
        list(zip(*cells, strict=True)) or [()] * len(messages),
        [moment and moment[0] for moment in moments],
        copied.get("service", absent),
    )


def _as_texts(values: Sequence[Any]) -> list[Any]:
    if set(map(type, values)) == {str}:
        return list(values)
    return [None if value is None else str(value) for value in values]
