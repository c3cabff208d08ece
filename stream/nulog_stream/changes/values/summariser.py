"""Summarise the values of a sample of lines. It takes them all while that costs little."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from nulog_model.text.wildcard import WILDCARD
from nulog_stream.changes.history import Cell
from nulog_stream.changes.messages import Summarised
from nulog_stream.changes.significance import Floats
from nulog_stream.changes.values.buckets import IGNORED, SQUARES, BucketKey, Slot
from nulog_stream.records.quantities import unit_after

MOST_PARAMETERS = 32
# How many lines may be read: so many a second, and a share of all. What is not used is saved up.
_LINES_A_SECOND, _SHARE, _SAVED_LINES = 250, 1 / 128, 3000
# With no clock to earn more by, it starts with so many.
_LINES_OF_A_FILE = 30_000
_MOST_SOURCES = 20_000
_NAME = 80
_EXAMPLE_CHARACTERS = 32 << 20
# The fields of an access log, in text or in JSON.
_WATCHED_FIELD = re.compile(
    r"(?:\w*[_.])?(?:status(?:_?code)?|method|path|route|bytes(?:_sent)?|(?:request|response)_?time"
    r"|(?:duration|latency|elapsed)(?:_?[mnu]?s|_?seconds|_?millis)?)",
    re.IGNORECASE,
)

# A template's id, and a service.
_Source = tuple[str, str | None]
RecordAt = Callable[[int], Mapping[str, Any]]


class Summariser:
    def __init__(
        self, clock: Callable[[], float] | None = None, examples: dict[Cell, str] | None = None
    ) -> None:
        """With no clock, the same lines give the same summaries.

        `examples` gets the first message of each bucket, as it is, up to `_EXAMPLE_CHARACTERS`.
        """
        self.examples, self._examples_room = examples, _EXAMPLE_CHARACTERS
        self._clock, self._topped_up_at = clock, clock() if clock else 0
        self._allowance: float = _SAVED_LINES if clock else _LINES_OF_A_FILE
        self._random = np.random.default_rng(0)
        self._slots: dict[_Source, dict[str, Slot]] = {}
        # Those that had nothing to summarise, since the last `take`.
        self._idle: set[_Source] = set()
        self._held: dict[tuple[int, _Source], dict[str, dict[BucketKey, float]]] = {}

    @property
    def oldest_window(self) -> int | None:
        """Of those that `take` would give."""
        return min((window for window, _ in self._held), default=None)

    def add(
        self,
        counts: Mapping[_Source, int],
        sources: Sequence[_Source],
        window_at: Callable[[int], int],
        record_at: RecordAt,
    ) -> None:
        """`sources` has each line's. Only those that are in `counts` are sampled."""
        chances = defaultdict(float, self._chances(counts))
        by_line = np.fromiter(map(chances.__getitem__, sources), np.float64, len(sources))
        chosen = np.flatnonzero(self._random.random(len(sources)) < by_line).tolist()
        self._allowance -= len(chosen)
        for index in chosen:
            source = sources[index]
            self._read(window_at(index), source, record_at(index), 1 / chances[source])

    def take(self) -> list[Summarised]:
        summaries: list[Summarised] = []
        for (window, source), held in self._held.items():
            for name, buckets in held.items():
                if self._slots[source][name].is_ignored:
                    buckets = {(IGNORED, ""): 1}
                summaries.append((window, *source, name, [(*key, n) for key, n in buckets.items()]))
        self._held, self._idle = {}, set()
        if len(self._slots) >= _MOST_SOURCES:
            self._slots.clear()
        return summaries

    def _chances(self, counts: Mapping[_Source, int]) -> Iterator[tuple[_Source, float]]:
        """Every source gets the same number of lines, so the rare ones are read whole."""
        if self._clock:
            earned = max((now := self._clock()) - self._topped_up_at, 0) * _LINES_A_SECOND
            self._allowance, self._topped_up_at = min(self._allowance + earned, _SAVED_LINES), now
        has_room = len(self._slots) < _MOST_SOURCES
        busy = [key for key in counts if key not in self._idle and (has_room or key in self._slots)]
        sizes = np.array([counts[source] for source in busy], np.float64)
        share = _SHARE * sum(counts.values())
        each = _fair_share(sizes, max(self._allowance, 0) + share)
        self._allowance += share
        return zip(busy, np.minimum(each / sizes, 1).tolist(), strict=True)

    def _read(self, window: int, source: _Source, record: Mapping[str, Any], weight: float) -> None:
        slots = self._slots.setdefault(source, {})
        held = self._held.setdefault((window, source), {})
        message, is_idle = record["message"], True
        for index, (name, value) in enumerate(islice(_values(record), MOST_PARAMETERS)):
            if (slot := slots.get(name)) is None:
                if len(slots) >= MOST_PARAMETERS:
                    continue
                slot = slots[name] = Slot(name, _unit(record, index, name))
            if slot.is_ignored:
                continue
            is_idle = False
            if (buckets := held.get(name)) is None:
                buckets = held[name] = defaultdict(float)
            if (bucket := slot.bucket(value, message)) not in buckets:
                self._keep_example(Cell(*source, name, *bucket), message)
            buckets[bucket] += weight
            if weight > 1:
                buckets[SQUARES, ""] += weight * (weight - 1)
        if is_idle:
            self._idle.add(source)

    def _keep_example(self, cell: Cell, message: str) -> None:
        if self.examples is not None and cell not in self.examples and self._examples_room > 0:
            self.examples[cell] = message
            self._examples_room -= len(message)


def _fair_share(sizes: Floats, allowed: float) -> float:
    """The most that each may have, so that together they have no more than is allowed."""
    ordered = np.sort(sizes)
    left = (allowed - np.cumsum(ordered) + ordered) / np.arange(len(ordered), 0, -1)
    return float(left.max(initial=0))


def _values(record: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    names: Sequence[str] = record["param_names"]
    for name, value in zip(names, record["params"], strict=True):
        yield name[:_NAME], value
    fields = record["fields"]
    for key in _watched(tuple(fields)):
        if key not in names and not isinstance(value := fields[key], dict | list | None):
            yield key, str(value)


@lru_cache(maxsize=1 << 10)
def _watched(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if len(key) <= _NAME and _WATCHED_FIELD.fullmatch(key)]


def _unit(record: Mapping[str, Any], index: int, name: str) -> str:
    if index < len(record["params"]):
        return unit_after(record["template"], index)
    return unit_after(f"{name}={WILDCARD}", 0)
