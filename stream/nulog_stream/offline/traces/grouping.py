"""Group records into traces by a key."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import datetime
from itertools import chain
from math import inf
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from nulog_stream.errors import UserError
from nulog_stream.inputs.times import DATE_ORDERS, Calendar, read_time
from nulog_stream.records.messages import RecordDict

# The traces that a record belongs to.
TraceKey = Callable[[RecordDict], Iterable[str]]


class Step(NamedTuple):
    # In seconds, and in records since the first file's start.
    time: float | None
    number: int
    record_id: str
    template: str


class Traces(NamedTuple):
    steps: dict[str, list[Step]]
    # Where the files begin and end.
    start: Step
    end: Step

    @property
    def timed(self) -> bool:
        return all(step.time for steps in self.steps.values() for step in steps)


def key_by_name(name: str) -> TraceKey:
    """A key of the record, a field (dots nest), or a parameter."""

    def keys(record: RecordDict) -> list[str]:
        params = dict(zip(record["param_names"], record["params"], strict=True))
        found = (_look_up(record["fields"], name), record.get(name), params.get(name))
        return [str(key) for key in found if isinstance(key, str | int) and key != ""][:1]

    return keys


def key_by_pattern(pattern: str) -> TraceKey:
    """Every match in the message: the first group if there is one."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise UserError(f"--pattern is not a regular expression: {error}") from None
    group = min(compiled.groups, 1)
    return lambda record: filter(None, (m[group] for m in compiled.finditer(record["message"])))


def _look_up(fields: Any, name: str) -> Any:
    if not isinstance(fields, dict):
        return None
    outer, dot, inner = name.partition(".")
    return fields.get(name, _look_up(fields.get(outer), inner) if dot else None)


def group(batches: Iterable[list[RecordDict]], key: TraceKey, calendar: Calendar) -> Traces:
    """Steps keep the order of their file. A trace that spans files is put in order of time."""
    traces: dict[str, list[Step]] = defaultdict(list)
    # Where each time that was not read belongs.
    unread: dict[str, list[tuple[str, int]]] = defaultdict(list)
    earliest, latest, number = inf, -inf, 0
    for number, record in enumerate(chain.from_iterable(batches)):
        names = dict.fromkeys(key(record))
        if time := record["timestamp"] and _seconds(record["timestamp"]):
            earliest, latest = min(earliest, time), max(latest, time)
        elif isinstance(text := record["fields"].get("time"), str):
            unread[text] += [(name, len(traces[name])) for name in names]
        for name in names:
            traces[name].append(Step(time, number, record["id"], record["template"]))
    known = [earliest, latest] if earliest <= latest else []
    for text, time in _closest_reading(unread, known, calendar).items():
        earliest, latest = min(earliest, time), max(latest, time)
        for name, index in unread[text]:
            traces[name][index] = traces[name][index]._replace(time=time)
    for steps in traces.values():
        files = {step.record_id.rpartition(":")[0] for step in steps}
        if len(files) > 1 and all(step.time for step in steps):
            steps.sort(key=attrgetter("time"))
    return Traces(traces, Step(earliest, 0, "", ""), Step(latest, number, "", ""))


def _closest_reading(
    texts: Collection[str], known: list[float], calendar: Calendar
) -> dict[str, float]:
    """Dates such as 081109, in the order that keeps them nearest to each other and to `known`.

    A record never has a guessed time. Here only the gaps count, and a wrong order widens them.
    """
    readings = []
    for order in [calendar.order] if calendar.order else DATE_ORDERS:
        ordered = replace(calendar, order=order)
        moments = [read_time(text, ordered) for text in texts]
        read = {
            text: _seconds(moment.timestamp)
            for text, moment in zip(texts, moments, strict=True)
            if moment
        }
        times = [*read.values(), *known] or [0]
        readings.append((-len(read), max(times) - min(times), read))
    return min(readings, key=itemgetter(0, 1))[2]


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()
