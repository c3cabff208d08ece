"""What counts as a spike, and as a silence."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from nulog_stream.changes.history import Numbers
from nulog_stream.config.settings import MonitorSettings

# A spike can begin in mid-window, so the windows just before it are not yet its history.
ONSET_WINDOWS = 2
# A slower rise is held against the history before this many windows.
RAMP_WINDOWS = 25
LEAST_QUIET_WINDOWS = 3
LEAST_SIGHTINGS = 10
QUIET_GAPS = 5
_BUSY_LINES = 5
_SHORT_HISTORY = 120
_MOST_OUTAGES = 2
_LONGEST_JOB_WINDOWS = 60


def is_spike(count: int, past: Numbers, settings: MonitorSettings) -> bool:
    """Far above its mean, and above its peak too, which lets a recurring burst pass."""
    if len(past) + ONSET_WINDOWS < settings.learning_windows or count < settings.spike_lines:
        return False
    return bool(count >= settings.spike_factor * past.mean() and count >= 2 * past.max())


def is_ramp(count: int, past: Numbers, settings: MonitorSettings) -> bool:
    """A spike against the time before it began to rise, and still rising."""
    before, rise = past[:-RAMP_WINDOWS], past[-RAMP_WINDOWS:]
    if not is_spike(count, before, settings):
        return False
    return bool(count > rise.max() and count >= 2 * np.median(rise))


def may_spike(counts: Numbers, past: Numbers, settings: MonitorSettings) -> NDArray[np.intp]:
    """The few rows of `past`, [template, window], that can be a spike or a ramp."""
    peaks = past.max(axis=1, initial=0)
    return np.flatnonzero((counts >= settings.spike_lines) & (counts > peaks))


def patience(past: Numbers, settings: MonitorSettings) -> int | None:
    """How many empty windows make a silence, or None for a template that is not steady.

    `past` runs from a window with its lines to the last one with its lines.
    """
    sightings = np.flatnonzero(past)
    gaps, kept = np.diff(sightings), np.ones(len(past), np.bool_)
    found = _patience(past, settings)
    # A gap that the rest of its history would call a silence was an outage, and sets no standard.
    for index, next_longest in pairwise(np.argsort(-gaps)[: _MOST_OUTAGES + 1]):
        kept[sightings[index] + 1 : sightings[index + 1]] = False
        stands_out = gaps[index] > LEAST_QUIET_WINDOWS * gaps[next_longest]
        if stands_out and 2 * kept.sum() >= len(past):
            without = _patience(past[kept], settings)
            found = without if without and without < gaps[index] else found
    return found


def is_same_job(run: int, previous: int) -> bool:
    """Whether a template that ran for `run` windows stopped as it did the time before."""
    return 0 < previous <= _LONGEST_JOB_WINDOWS and abs(run - previous) <= previous / 4


def _patience(past: Numbers, settings: MonitorSettings) -> int | None:
    sightings = np.flatnonzero(past)
    if len(past) < settings.learning_windows or len(sightings) < LEAST_SIGHTINGS:
        return None
    # The first and the last window may be partial ones.
    if past[1:-1].min() >= _BUSY_LINES:
        return LEAST_QUIET_WINDOWS
    gaps = np.diff(sightings)
    longest = int(gaps.max())
    # Chance makes no long gaps that are all alike: that is a timer.
    if gaps.min() >= max(longest - 1, LEAST_QUIET_WINDOWS):
        return longest * QUIET_GAPS
    # The fewer gaps there were, the likelier that chance has a longer one in store.
    return longest * max(QUIET_GAPS, _SHORT_HISTORY // len(sightings))
