"""Share the worker's time between partitions, so that a flood on one cannot hold up the others."""

import time
from collections.abc import Callable, Hashable, Mapping

# What the costly partitions may add to a batch, together.
_BUDGET_SECONDS = 0.025
_FEWEST_MESSAGES = 8
_FORGOTTEN_AFTER_SECONDS = 5


class Quotas:
    """A partition whose lines keep needing the network gives each batch only a few of them."""

    def __init__(self, full_batch: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._full_batch = full_batch
        self._clock = clock
        # By partition: its quota, and when that was set.
        self._quotas: dict[Hashable, tuple[int, float]] = {}

    def current(self) -> dict[Hashable, int]:
        """The most messages for the next batch, of the partitions that have a limit."""
        since = self._clock() - _FORGOTTEN_AFTER_SECONDS
        self._quotas = {place: one for place, one in self._quotas.items() if one[1] > since}
        return {place: quota for place, (quota, _) in self._quotas.items()}

    def note(self, work: Mapping[Hashable, tuple[int, int]], seconds: float) -> None:
        """A batch took `seconds`. `work` has each partition's messages and new shapes in it."""
        new_shapes = sum(new for _, new in work.values())
        budget = _BUDGET_SECONDS / max(sum(new > 0 for _, new in work.values()), 1)
        for partition, (messages, new) in work.items():
            cost = seconds * new / max(new_shapes, 1)
            if cost <= budget and partition not in self._quotas:
                continue
            before, _ = self._quotas.pop(partition, (self._full_batch, 0))
            # It doubles at most, since one cheap batch does not show that a flood is over.
            quota = min(int(messages * budget / cost), 2 * before) if cost else 2 * before
            if quota < self._full_batch:
                self._quotas[partition] = max(quota, _FEWEST_MESSAGES), self._clock()
