"""Counts by window and series, as arrays of bounded size."""

from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nulog_stream.changes.messages import OTHER

MAX_SERIES = 40_000

Numbers = NDArray[np.int64]


class Series(NamedTuple):
    template_id: str
    service: str | None
    level: str | None


_REST = Series(OTHER, None, None)


class History:
    """When it is full, the smallest series are added to `OTHER`, so that every sum still holds."""

    def __init__(self, capacity: int = MAX_SERIES) -> None:
        self._capacity = capacity
        self.windows: dict[int, NDArray[np.uint32]] = {}
        # The windows that the next checkpoint has to write.
        self.changed: set[int] = set()
        self._index([_REST])

    def add(self, window: int, series: Series, count: int) -> None:
        if (place := self._places.get(series)) is None:
            if len(self.series) == self._capacity:
                self._make_room()
            place = self._append(series)
        if window not in self.windows:
            self.windows[window] = np.zeros(self._capacity, np.uint32)
        self.windows[window][place] += count
        self.changed.add(window)

    def drop_before(self, first: int) -> None:
        for window in [window for window in self.windows if window < first]:
            del self.windows[window]
            self.changed.discard(window)

    def rows(self, window: int) -> list[tuple[str, str | None, str | None, int]]:
        counts = self.windows[window]
        return [(*self.series[place], int(counts[place])) for place in np.flatnonzero(counts)]

    def by_series(self, windows: Iterable[int]) -> Numbers:
        """[series]: each one's lines in these windows."""
        totals = np.zeros(len(self.series), np.int64)
        for window in windows:
            if window in self.windows:
                totals += self.windows[window][: len(totals)]
        return totals

    def by_template(self, windows: range, chosen: NDArray[np.bool_] | None = None) -> Numbers:
        """[template, window], in the order of `templates`. `chosen` marks the series to count."""
        owners = np.array(self._owners)
        table = np.zeros((len(windows), len(self.templates)), np.int64)
        for index, window in enumerate(windows):
            if window in self.windows:
                counts = self.windows[window][: len(owners)]
                weights = counts if chosen is None else counts * chosen
                table[index] = np.bincount(owners, weights, len(self.templates))
        return table.T

    def of_service(self, windows: range, service: str | None) -> Numbers:
        """[window]: the service's lines."""
        places = np.array(self._by_service.get(service, ()), np.intp)
        counts = (
            self.windows[index][places].sum() if index in self.windows else 0 for index in windows
        )
        return np.fromiter(counts, np.int64)

    def series_of(self, template_id: str, totals: Numbers) -> list[tuple[Series, int]]:
        """The template's series that have lines in `totals`, largest first."""
        places = self._members.get(template_id, ())
        found = [(self.series[place], int(totals[place])) for place in places if totals[place]]
        return sorted(found, key=itemgetter(1), reverse=True)

    def _append(self, series: Series) -> int:
        place = self._places[series] = len(self.series)
        self.series.append(series)
        self._owners.append(self.templates.setdefault(series.template_id, len(self.templates)))
        self._members.setdefault(series.template_id, []).append(place)
        self._by_service.setdefault(series.service, []).append(place)
        return place

    def _index(self, kept: list[Series]) -> None:
        self.series: list[Series] = []
        # Each template's row in `by_template`.
        self.templates: dict[str, int] = {}
        self._places: dict[Series, int] = {}
        self._owners: list[int] = []
        self._members: dict[str, list[int]] = {}
        self._by_service: dict[str | None, list[int]] = {}
        for series in kept:
            self._append(series)

    def _make_room(self) -> None:
        totals = self.by_series(self.windows)
        # Of equals, the oldest go first. Place 0 is `_REST`.
        smallest = np.argsort(totals[1:], kind="stable")[: self._capacity // 4] + 1
        keep = totals > 0
        keep[smallest], keep[0] = False, True
        for window, counts in self.windows.items():
            moved, kept = counts[~keep].sum(), counts[keep]
            counts[:], counts[: len(kept)] = 0, kept
            if moved:
                counts[0] += moved
                self.changed.add(window)
        self._index([self.series[place] for place in np.flatnonzero(keep)])
