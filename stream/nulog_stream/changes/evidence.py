"""The counts that one window is judged on, in the forms that the rules ask for."""

from typing import NamedTuple

import numpy as np

from nulog_stream.changes.history import History, Numbers, Series
from nulog_stream.changes.state import State
from nulog_stream.config.settings import MonitorSettings
from nulog_stream.inputs.levels import LEVELS

ERROR_LEVELS = ("ERROR", "FATAL")


class Finding(NamedTuple):
    template_id: str
    lines: int
    usual: float
    summary: str
    # How many more templates it stands for.
    others: int = 0


def highest_level(found: list[tuple[Series, int]]) -> str | None:
    return max(
        (member.level for member, _ in found if member.level), key=LEVELS.index, default=None
    )


def counted(lines: int) -> str:
    return f"{lines:,} line" + "s" * (lines != 1)


class Evidence:
    """The last window of `span` is the one to judge. A column is a place in `span`."""

    def __init__(
        self, state: State, history: History, span: range, settings: MonitorSettings
    ) -> None:
        self.state, self.span, self.settings = state, span, settings
        self.window = span[-1]
        self.ids, self.rows = list(history.templates), history.templates
        # [template, window]
        self.table = history.by_template(span)
        # The columns in which the stream had lines. The others say nothing of what is usual.
        self.live = np.flatnonzero([window in history.windows for window in span])
        self._history, self._totals = history, history.by_series(span)
        self._services: dict[str | None, Numbers] = {}
        present = (history.series[place] for place in np.flatnonzero(self._totals))
        self.errors = {member.template_id for member in present if member.level in ERROR_LEVELS}

    def counts(self, template_id: str) -> Numbers:
        """[window]"""
        row = self.rows.get(template_id)
        return np.zeros(len(self.span), np.int64) if row is None else self.table[row]

    def series(self, template_id: str) -> list[tuple[Series, int]]:
        return self._history.series_of(template_id, self._totals)

    def level(self, template_id: str) -> str | None:
        return highest_level(self.series(template_id))

    def service(self, template_id: str) -> str | None:
        """The one with most of its lines."""
        return next((member.service for member, _ in self.series(template_id)), None)

    def service_counts(self, service: str | None) -> Numbers:
        """[window]"""
        if service not in self._services:
            self._services[service] = self._history.of_service(self.span, service)
        return self._services[service]

    def duration(self, windows: int) -> str:
        seconds = windows * self.settings.window_seconds
        return f"{seconds} s" if seconds % 60 else f"{seconds // 60} min"
