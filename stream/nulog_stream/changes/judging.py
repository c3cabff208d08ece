"""Judge one whole window against the history before it.

To add a kind of alert, write a `Finder`, list it in `_FINDERS`, and add its name to
`schemas/alert.json` and its style to `monitor/page/style.css`.
"""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Protocol

from nulog_stream.changes.catalog import PublishedCatalog
from nulog_stream.changes.evidence import Evidence, Finding, highest_level
from nulog_stream.changes.history import History
from nulog_stream.changes.lineage import Lineage
from nulog_stream.changes.newcomers import Newcomers
from nulog_stream.changes.silences import Silences
from nulog_stream.changes.spikes import Spikes
from nulog_stream.changes.state import State
from nulog_stream.config.settings import MonitorSettings
from nulog_stream.inputs.levels import LEVELS
from nulog_stream.records.messages import TOPIC_FORMAT

HISTORY_WINDOWS = 120
# Of each kind, in one window.
MOST_ALERTS = 5
# Looking for a template's other names reads every template, so few findings get that far.
_MOST_EXAMINED = 20

Alert = dict[str, Any]


class Finder(Protocol):
    def find(self) -> Iterable[Finding]: ...

    def is_renaming(self, finding: Finding) -> bool:
        """Whether a retrain explains it. Asked only of the most urgent findings."""


# In this order, so that a template reported as new is not also a spike.
_FINDERS: dict[str, Callable[[Evidence, Lineage], Finder]] = {
    "new": Newcomers,
    "spike": Spikes,
    "silent": Silences,
}


class Judgement:
    """Of the window at the state's frontier. It notes in the state what it has reported."""

    def __init__(
        self, state: State, history: History, catalog: PublishedCatalog, settings: MonitorSettings
    ) -> None:
        self._state, self._history, self._settings = state, history, settings
        self._lineage = Lineage(state, catalog)
        self._window = state.frontier
        self._span = range(max(state.whole_from, self._window - HISTORY_WINDOWS), self._window + 1)

    def alerts(self) -> list[Alert]:
        learned = sum(window in self._history.windows for window in self._span[:-1])
        if learned < self._settings.learning_windows:
            return []
        evidence = self._evidence = Evidence(self._state, self._history, self._span, self._settings)
        return [
            alert
            for kind, finder in _FINDERS.items()
            for alert in self._report(kind, finder(evidence, self._lineage))
        ]

    def _report(self, kind: str, finder: Finder) -> list[Alert]:
        found = sorted(finder.find(), key=self._urgency)
        genuine = (finding for finding in found[:_MOST_EXAMINED] if not finder.is_renaming(finding))
        chosen = list(islice(genuine, MOST_ALERTS))
        left_out = found[found.index(chosen[-1]) + 1 :] if len(chosen) == MOST_ALERTS else []
        others = sum(1 + finding.others for finding in left_out)
        return [self._alert(kind, finding, others) for finding in chosen]

    def _urgency(self, finding: Finding) -> tuple[int, float, str]:
        level = LEVELS.index(self._evidence.level(finding.template_id) or "INFO")
        return -level, -max(finding.lines, finding.usual), finding.template_id

    def _alert(self, kind: str, finding: Finding, others: int) -> Alert:
        start = self._window * self._settings.window_seconds
        series = self._evidence.series(finding.template_id)
        return {
            "format": TOPIC_FORMAT,
            "id": f"{kind}/{finding.template_id}/{start}",
            "kind": kind,
            "timestamp": datetime.fromtimestamp(start, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "window_seconds": self._settings.window_seconds,
            "template_id": finding.template_id,
            "template": self._lineage.text(finding.template_id),
            "level": highest_level(series),
            "services": list(
                dict.fromkeys(member.service for member, _ in series if member.service)
            )[:10],
            "count": finding.lines,
            "usual": round(finding.usual, 2),
            "others": others + finding.others,
            "summary": finding.summary,
        }
