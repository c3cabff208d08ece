"""Which drafts to report as new.

A draft that only renames an older template is not new. For that it needs a like text, the old
one's level and service, and to come within `learning_windows` of it, or within five of its gaps.
"""

from collections import Counter

import numpy as np

from nulog_stream.changes import rules
from nulog_stream.changes.evidence import Evidence, Finding, counted
from nulog_stream.changes.lineage import Lineage

# More new templates than this within `learning_windows` are a flood.
_FLOOD_TEMPLATES = 5
_FLOOD_ERROR_LINES = 3


class Newcomers:
    def __init__(self, evidence: Evidence, lineage: Lineage) -> None:
        self._evidence, self._lineage = evidence, lineage

    def find(self) -> list[Finding]:
        """One that is too small for a flood stays pending until it has grown."""
        evidence, settings = self._evidence, self._evidence.settings
        pending = []
        # Errors are counted apart, so that only a flood of errors holds one back.
        recent: Counter[bool] = Counter()
        for template_id, known in evidence.state.templates.items():
            if not known.draft or known.first is None:
                continue
            age = evidence.window - known.first
            known.pending |= age == 0
            if 0 < age <= settings.learning_windows and (known.pending or known.announced):
                recent[template_id in evidence.errors] += 1
            if known.pending:
                pending.append((template_id, known, age))
        totals, found = evidence.table.sum(axis=1), []
        for template_id, known, age in pending:
            row, is_error = evidence.rows.get(template_id), template_id in evidence.errors
            lines = 0 if row is None else int(totals[row])
            least = _FLOOD_ERROR_LINES if is_error else settings.spike_lines
            if lines >= least or (age == 0 and recent[is_error] <= _FLOOD_TEMPLATES):
                known.pending, known.announced = False, max(lines, 1)
                when = f" {evidence.duration(age)} ago" if age else ""
                summary = f"First seen{when}, with {counted(lines)}"
                found.append(Finding(template_id, lines, 0, summary))
            elif age >= len(evidence.span):
                known.pending = False
        return found

    def is_renaming(self, finding: Finding) -> bool:
        former = self._lineage.former_names(finding.template_id)
        return any(self._carries_on(finding.template_id, predecessor) for predecessor in former)

    def _carries_on(self, template_id: str, former: str) -> bool:
        """A like text is not enough: the lines come from the same place, and when they were due."""
        evidence, templates = self._evidence, self._evidence.state.templates
        same_source = any(
            _agree(new.service, old.service) and _agree(new.level, old.level)
            for new, _ in evidence.series(template_id)
            for old, _ in evidence.series(former)
        )
        gaps = np.diff(np.flatnonzero(evidence.counts(former)))
        due_within = rules.QUIET_GAPS * int(gaps.max()) if len(gaps) else len(evidence.span)
        waited = (templates[template_id].first or 0) - templates[former].last
        return same_source and waited <= max(due_within, evidence.settings.learning_windows)


def _agree(first: str | None, other: str | None) -> bool:
    """A retrain that learns a header finds a level and a service where there were none."""
    return first is None or other is None or first == other
