"""What counts as a spike, and as a silence."""

import numpy as np
from numpy.typing import NDArray

from nulog_stream.monitor.history import Numbers
from nulog_stream.settings import MonitorSettings

# A spike can begin in mid-window, so the windows just before it are not yet its history.
ONSET_WINDOWS = 2
LEAST_QUIET_WINDOWS = 3
LEAST_SIGHTINGS = 10
_BUSY_LINES = 5
_QUIET_GAPS = 5
_SHORT_HISTORY = 120


def is_spike(count: int, past: Numbers, settings: MonitorSettings) -> bool:
    """Far above its mean, and above its peak too, which lets a recurring burst pass."""
    if len(past) + ONSET_WINDOWS < settings.learning_windows or count < settings.spike_lines:
        return False
    return bool(count >= settings.spike_factor * past.mean() and count >= 2 * past.max())


def may_spike(counts: Numbers, past: Numbers, settings: MonitorSettings) -> NDArray[np.intp]:
    """The few rows of `past`, [template, window], that `is_spike` has to look at."""
    peaks = past.max(axis=1, initial=0)
    return np.flatnonzero((counts >= settings.spike_lines) & (counts >= 2 * peaks))


def patience(past: Numbers, settings: MonitorSettings) -> int | None:
    """How many empty windows make a silence, or None for a template that is not steady.

    `past` runs from a window with its lines to the last one with its lines.
    """
    sightings = np.flatnonzero(past)
    if len(past) < settings.learning_windows or len(sightings) < LEAST_SIGHTINGS:
        return None
    # The first and the last window may be partial ones.
    if past[1:-1].min() >= _BUSY_LINES:
        return LEAST_QUIET_WINDOWS
    # The fewer gaps there were, the likelier that chance has a longer one in store.
    return int(np.diff(sightings).max()) * max(_QUIET_GAPS, _SHORT_HISTORY // len(sightings))
