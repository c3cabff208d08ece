"""Which steady templates have stopped, alone or with their whole service or stream.

Steady takes `learning_windows` of history, with lines in ten windows. Up to two earlier outages do
not count as gaps. After an outage's one alert, each silence is counted anew, so a template that
does not come back gets its own. A job whose run is as long as its last, within a quarter, is given
twice its last pause. A template that is renamed just as it stops is missed.
"""

from collections.abc import Iterator

import numpy as np

from nulog_stream.changes import rules
from nulog_stream.changes.evidence import Evidence, Finding
from nulog_stream.changes.history import Numbers
from nulog_stream.changes.lineage import Lineage
from nulog_stream.changes.state import Known, Lull

# One short of the least patience: an outage in mid-window ends some templates a window late.
_LULL_WINDOWS = rules.LEAST_QUIET_WINDOWS - 1


class Silences:
    def __init__(self, evidence: Evidence, lineage: Lineage) -> None:
        self._evidence, self._lineage, self._state = evidence, lineage, evidence.state

    def find(self) -> Iterator[Finding]:
        window = self._evidence.window
        self._state.lulls = dict(self._lulls())
        waiting = {
            template_id: lull for template_id, lull in self._state.lulls.items() if lull.patience
        }
        for lull in waiting.values():
            if lull.excused and not self._evidence.service_counts(lull.service)[-1]:
                lull.excused += 1
        # The busiest first, since it stands for the others in an outage.
        for template_id in sorted(waiting, key=lambda name: (-waiting[name].usual, name)):
            lull = waiting[template_id]
            if not lull.patience or window - lull.since - lull.excused < lull.patience:
                continue
            self._note_stop(template_id, lull)
            if lull.job_patience > lull.patience:
                lull.patience = lull.job_patience
                continue
            # An error that stops is good news.
            is_error = template_id in self._evidence.errors
            if not is_error and not self._lineage.may_be_renamed(template_id):
                yield self._finding(template_id, lull, waiting)
            lull.patience = None

    def is_renaming(self, finding: Finding) -> bool:
        return any(self._lineage.later_names(finding.template_id))

    def _lulls(self) -> Iterator[tuple[str, Lull]]:
        evidence, lulls = self._evidence, self._state.lulls
        sightings = np.count_nonzero(evidence.table, axis=1)
        quiet = ~evidence.table[:, -_LULL_WINDOWS:].any(axis=1)
        latest = evidence.window - np.argmax(evidence.table[:, ::-1] > 0, axis=1)
        for row in np.flatnonzero(quiet & (sightings > 0)):
            template_id = evidence.ids[row]
            if (known := self._state.templates.get(template_id)) is None:
                continue
            since = max(int(latest[row]), known.last_late)
            if template_id in lulls and lulls[template_id].since == since:
                yield template_id, lulls[template_id]
            elif sightings[row] >= rules.LEAST_SIGHTINGS:
                yield template_id, self._begin(template_id, known, since)

    def _begin(self, template_id: str, known: Known, since: int) -> Lull:
        evidence = self._evidence
        counts = evidence.counts(template_id)
        sightings = np.flatnonzero(counts)
        past = counts[sightings[0] : sightings[-1] + 1]
        resumed = sightings[sightings > known.stopped - evidence.span.start]
        run = int(resumed[-1] - resumed[0]) + 1 if len(resumed) else 0
        pause = since - run - known.stopped
        return Lull(
            since=since,
            patience=rules.patience(past, evidence.settings),
            usual=float(past.mean()),
            service=evidence.service(template_id),
            run=run,
            job_patience=2 * pause if rules.is_same_job(run, known.run) else 0,
        )

    def _note_stop(self, template_id: str, lull: Lull) -> None:
        known = self._state.templates[template_id]
        known.stopped, known.run = lull.since, lull.run

    def _finding(self, template_id: str, lull: Lull, waiting: dict[str, Lull]) -> Finding:
        evidence = self._evidence
        source, quiet = self._outage(lull)
        others = {
            other: theirs
            for other, theirs in (waiting.items() if source else ())
            if theirs is not lull and theirs.patience and not theirs.excused
            if source == "the stream" or theirs.service == lull.service
        }
        for other, theirs in others.items():
            theirs.excused = evidence.window - theirs.since
            self._note_stop(other, theirs)
        if others:
            summary = f"No line at all from {source} for {evidence.duration(quiet)}"
        else:
            summary = (
                f"No line for {evidence.duration(evidence.window - lull.since)}, "
                f"usually {lull.usual:,.1f} in {evidence.duration(1)}"
            )
        return Finding(template_id, 0, lull.usual, summary, len(others))

    def _outage(self, lull: Lull) -> tuple[str, int]:
        """What has been empty for most of the lull, if anything, and for how many windows."""
        evidence, least = self._evidence, (lull.patience or 0) / 2
        if (quiet := _empty_for(evidence.service_counts(lull.service))) < least:
            return "", 0
        # Lines that come late leave the last windows empty, though their service is alive.
        late = {
            evidence.service(template_id)
            for template_id, known in self._state.templates.items()
            if known.last_late > evidence.window - least
        }
        if not late and (all_quiet := _empty_for(evidence.table.sum(axis=0))) >= least:
            return "the stream", all_quiet
        return ("", 0) if lull.service in late else ("its service", quiet)


def _empty_for(counts: Numbers) -> int:
    return len(counts) - 1 - int(np.flatnonzero(counts).max(initial=-1))
