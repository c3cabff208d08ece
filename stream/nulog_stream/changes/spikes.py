"""Which templates have far more lines than their history explains.

A template's history before its first line is zero, so a rare catalogued one spikes as soon as it
floods. One first seen while the monitor learned needs a history of its own. One that was just
reported as new needs `spike_factor` times the lines of that alert.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from nulog_stream.changes import rules
from nulog_stream.changes.evidence import Evidence, Finding, counted
from nulog_stream.changes.history import Numbers
from nulog_stream.changes.lineage import Lineage
from nulog_stream.changes.state import Known

# A day and a bit, at the default window, so that a nightly job is remembered.
_JOB_MEMORY_WINDOWS = 1500


class Spikes:
    def __init__(self, evidence: Evidence, lineage: Lineage) -> None:
        self._evidence, self._lineage, self._settings = evidence, lineage, evidence.settings
        self._past = evidence.live[evidence.live < len(evidence.span) - 1 - rules.ONSET_WINDOWS]

    def find(self) -> Iterator[Finding]:
        evidence, window = self._evidence, self._evidence.window
        table = evidence.table
        for row in rules.may_spike(table[:, -1], table[:, self._past], self._settings):
            template_id, lines = evidence.ids[row], int(table[row, -1])
            if (known := evidence.state.templates.get(template_id)) is None:
                continue
            recurs = self._note_burst(template_id, known, table[row])
            if known.muted_to >= window or self._was_announced(known, lines):
                continue
            # Any earlier spike is still missing from the history that a ramp is held against.
            ramps = known.muted_to < window - rules.RAMP_WINDOWS
            if (usual := self._exceeded(template_id, table[row], ramps=ramps)) is None:
                continue
            known.muted_to = window + self._settings.learning_windows
            if not recurs and not self._began_as_others_ended(template_id, known, lines):
                summary = f"{counted(lines)} in {evidence.duration(1)}, usually {usual:,.1f}"
                yield Finding(template_id, lines, usual, summary)

    def is_renaming(self, finding: Finding) -> bool:
        """Whether it is no spike beside the templates that a retrain merged into it."""
        former = self._lineage.former_names(finding.template_id, retired=False)
        family = np.sum([self._evidence.counts(name) for name in (finding.template_id, *former)], 0)
        return self._exceeded(finding.template_id, family, ramps=True) is None

    def _exceeded(self, template_id: str, counts: Numbers, *, ramps: bool) -> float | None:
        """The usual count, if the last of `counts` is a spike against it."""
        columns, outage = self._history_of(template_id), self._last_outage(template_id)
        lines = int(counts[-1])
        if outage and len(before := columns[columns < outage.start]):
            # A shipper that comes back sends what it held. Twice, since the mean is an estimate.
            usual, since = counts[before].mean(), counts[outage.stop : -1]
            repaid = max(since.sum() - usual * len(since), 0)
            lines -= int(max(2 * usual * len(outage) - repaid, 0))
        past = counts[columns]
        if rules.is_spike(lines, past, self._settings):
            return float(past.mean())
        if ramps and rules.is_ramp(lines, past, self._settings):
            return float(past[: -rules.RAMP_WINDOWS].mean())
        return None

    def _history_of(self, template_id: str) -> Numbers:
        """Before its first line a template had none, unless the monitor had only just begun."""
        evidence = self._evidence
        first = (evidence.state.templates[template_id].first or 0) - evidence.span.start
        if np.count_nonzero(evidence.live < first) >= self._settings.learning_windows:
            return self._past
        return self._past[self._past >= first]

    def _last_outage(self, template_id: str) -> range:
        """The columns of its service's last run of empty windows, if that ended lately."""
        counts = self._evidence.service_counts(self._evidence.service(template_id))
        live = np.flatnonzero(counts)
        breaks = np.flatnonzero(np.diff(live) > 1)
        if not len(breaks) or live[breaks[-1] + 1] < len(counts) - self._settings.learning_windows:
            return range(0)
        return range(live[breaks[-1]] + 1, live[breaks[-1] + 1])

    def _was_announced(self, known: Known, lines: int) -> bool:
        """A `new` alert has lately told of about this many lines."""
        is_young = self._evidence.window - (known.first or 0) <= rules.RAMP_WINDOWS
        return is_young and lines < self._settings.spike_factor * known.announced

    def _note_burst(self, template_id: str, known: Known, counts: Numbers) -> bool:
        """Whether it is a job that ran like this before the history began. No error is a job."""
        if template_id in self._evidence.errors or counts[self._past].any():
            return False
        window, lines = self._evidence.window, int(counts[-1])
        if window - known.burst_at > _JOB_MEMORY_WINDOWS:
            known.burst = 0
        recurs = window - known.burst_at > rules.ONSET_WINDOWS and lines < 2 * known.burst
        known.burst, known.burst_at = max(known.burst, lines), window
        return recurs

    def _began_as_others_ended(self, template_id: str, known: Known, lines: int) -> bool:
        """A retrain can rename a template past recognition, but its lines still add up."""
        is_young = self._evidence.window - (known.first or 0) <= rules.ONSET_WINDOWS
        return is_young and lines < 2 * self._ended[template_id in self._evidence.errors]

    @cached_property
    def _ended(self) -> Counter[bool]:
        """The lines in a window of the templates that a retrain has just ended: errors, others."""
        evidence, lately = self._evidence, rules.ONSET_WINDOWS + 2
        ended: Counter[bool] = Counter()
        for template_id, known in evidence.state.templates.items():
            if known.last_model != evidence.state.model and known.last > evidence.window - lately:
                peak = int(evidence.counts(template_id)[-lately - 1 :].max())
                ended[template_id in evidence.errors] += peak
        return ended
