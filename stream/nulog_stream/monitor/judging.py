"""Judge one whole window against the history before it."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from nulog_stream.inputs.levels import LEVELS
from nulog_stream.monitor import rules
from nulog_stream.monitor.catalog import Catalog
from nulog_stream.monitor.history import History, Numbers, Series
from nulog_stream.monitor.lineage import Lineage
from nulog_stream.monitor.state import Known, State
from nulog_stream.records import TOPIC_FORMAT
from nulog_stream.settings import MonitorSettings

HISTORY_WINDOWS = 120
# Of each kind, in one window.
MOST_ALERTS = 5
# Looking for a template's other names reads every template, so few findings get that far.
_MOST_EXAMINED = 20
_FLOOD_LINES = 3
ERROR_LEVELS = ("ERROR", "FATAL")

Alert = dict[str, Any]


class Finding(NamedTuple):
    template_id: str
    lines: int
    usual: float
    summary: str


def highest_level(found: list[tuple[Series, int]]) -> str | None:
    return max((one.level for one, _ in found if one.level), key=LEVELS.index, default=None)


class Judgement:
    """Of the window at the state's frontier. It notes in the state what it has reported."""

    def __init__(
        self, state: State, history: History, catalog: Catalog, settings: MonitorSettings
    ) -> None:
        self._state, self._history, self._settings = state, history, settings
        self._lineage = Lineage(state, catalog)
        self._window = state.frontier
        self._span = range(max(state.whole_from, self._window - HISTORY_WINDOWS), self._window + 1)
        self._ids = list(history.templates)

    def alerts(self) -> list[Alert]:
        # A window in which the whole stream was empty says nothing of what is usual.
        live = [at for at, window in enumerate(self._span[:-1]) if window in self._history.windows]
        if len(live) < self._settings.learning_windows:
            return []
        self._table = self._history.by_template(self._span)
        self._totals = self._history.by_series(self._span)
        self._past = np.array([at for at in live if at < len(self._span) - 1 - rules.ONSET_WINDOWS])
        return [
            *self._report("new", self._new(), self._had_another_name),
            *self._report("spike", list(self._spikes()), self._took_over_lines),
            *self._report("silent", list(self._silences()), self._has_another_name),
        ]

    def _new(self) -> list[Finding]:
        found = []
        for template_id, known in self._state.templates.items():
            if known.first == self._window and known.draft:
                row = self._history.templates.get(template_id)
                lines = 0 if row is None else int(self._table[row].sum())
                found.append(Finding(template_id, lines, 0, f"First seen, with {_counted(lines)}"))
        flooding = self._window - self._state.flooded <= self._settings.learning_windows
        if len(found) > MOST_ALERTS:
            self._state.flooded = self._window
        return [one for one in found if not flooding or one.lines >= _FLOOD_LINES]

    def _spikes(self) -> Iterator[Finding]:
        counts = self._table[:, -1]
        for row in rules.may_spike(counts, self._table[:, self._past], self._settings):
            known, lines = self._state.templates.get(self._ids[row]), int(counts[row])
            if known is None or known.muted_to >= self._window:
                continue
            past = self._table[row, self._lifetime(known)]
            if rules.is_spike(lines, past, self._settings):
                known.muted_to = self._window + self._settings.learning_windows
                usual = float(past.mean())
                summary = f"{_counted(lines)} in {self._seconds(1)}, usually {usual:,.1f}"
                yield Finding(self._ids[row], lines, usual, summary)

    def _silences(self) -> Iterator[Finding]:
        quiet = ~self._table[:, -rules.LEAST_QUIET_WINDOWS :].any(axis=1)
        seen = np.count_nonzero(self._table, axis=1) >= rules.LEAST_SIGHTINGS
        for row in np.flatnonzero(quiet & seen):
            template_id = self._ids[row]
            if (known := self._state.templates.get(template_id)) is None:
                continue
            sightings = np.flatnonzero(self._table[row])
            past = self._table[row, sightings[0] : sightings[-1] + 1]
            windows = self._window - max(self._span[sightings[-1]], known.last_late)
            patience = rules.patience(past, self._settings)
            if patience is None or windows < patience:
                known.silent = False
            elif not known.silent:
                known.silent = True
                # An error that stops is good news.
                is_error = self._level(template_id) in ERROR_LEVELS
                if not is_error and not self._lineage.may_be_renamed(template_id):
                    usual = float(past.mean())
                    summary = (
                        f"No line for {self._seconds(windows)}, "
                        f"usually {usual:,.1f} in {self._seconds(1)}"
                    )
                    yield Finding(template_id, 0, usual, summary)
        for row in np.flatnonzero(~quiet & seen):
            if known := self._state.templates.get(self._ids[row]):
                known.silent = False

    def _lifetime(self, known: Known) -> Numbers:
        """The columns of the past since the template was first heard."""
        return self._past[self._past >= (known.first or 0) - self._span.start]

    def _had_another_name(self, finding: Finding) -> bool:
        return any(self._lineage.former_names(finding.template_id))

    def _took_over_lines(self, finding: Finding) -> bool:
        """Whether it is no spike beside the templates that a retrain merged into it."""
        known, rows = self._state.templates[finding.template_id], self._history.templates
        former = self._lineage.former_names(finding.template_id, retired=False)
        family = [rows[one] for one in (finding.template_id, *former) if one in rows]
        past = self._table[family].sum(axis=0)[self._lifetime(known)]
        return not rules.is_spike(finding.lines, past, self._settings)

    def _has_another_name(self, finding: Finding) -> bool:
        return any(self._lineage.later_names(finding.template_id))

    def _report(
        self, kind: str, found: list[Finding], is_renaming: Callable[[Finding], bool]
    ) -> list[Alert]:
        found.sort(key=self._urgency)
        examined = found[:_MOST_EXAMINED]
        chosen = list(islice((one for one in examined if not is_renaming(one)), MOST_ALERTS))
        others = len(found) - found.index(chosen[-1]) - 1 if len(chosen) == MOST_ALERTS else 0
        return [self._alert(kind, finding, others) for finding in chosen]

    def _urgency(self, finding: Finding) -> tuple[int, float, str]:
        level = LEVELS.index(self._level(finding.template_id) or "INFO")
        return -level, -max(finding.lines, finding.usual), finding.template_id

    def _alert(self, kind: str, finding: Finding, others: int) -> Alert:
        start = self._window * self._settings.window_seconds
        series = self._history.series_of(finding.template_id, self._totals)
        return {
            "format": TOPIC_FORMAT,
            "id": f"{kind}/{finding.template_id}/{start}",
            "kind": kind,
            "timestamp": datetime.fromtimestamp(start, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "window_seconds": self._settings.window_seconds,
            "template_id": finding.template_id,
            "template": self._lineage.text(finding.template_id),
            "level": highest_level(series),
            "services": list(dict.fromkeys(one.service for one, _ in series if one.service))[:10],
            "count": finding.lines,
            "usual": round(finding.usual, 2),
            "others": others,
            "summary": finding.summary,
        }

    def _level(self, template_id: str) -> str | None:
        return highest_level(self._history.series_of(template_id, self._totals))

    def _seconds(self, windows: int) -> str:
        seconds = windows * self._settings.window_seconds
        return f"{seconds} s" if seconds % 60 else f"{seconds // 60} min"


def _counted(lines: int) -> str:
    return f"{lines:,} line" + "s" * (lines != 1)
