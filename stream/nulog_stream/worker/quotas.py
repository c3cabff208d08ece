"""Share the worker's time between partitions, so that a flood on one cannot hold up the others."""

import time
from collections.abc import Callable, Mapping
from math import inf
from typing import NamedTuple

from nulog_stream.kafka.messages import Partition

# What the costly partitions may add to a batch, together: beside cheap ones, and alone. The network
# takes half as long for each line in the larger batches.
_SHARED_SECONDS, _ALONE_SECONDS = 0.04, 0.25
_FEWEST_MESSAGES = 8
_CHEAP_SHARE = 0.05
_FORGOTTEN_AFTER_SECONDS = 5


class _Quota(NamedTuple):
    messages: int
    set_at: float


class Quotas:
    """A partition whose lines keep needing the network gives each batch only a few of them."""

    def __init__(self, full_batch: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._full_batch = full_batch
        self._clock = clock
        self._cheap_at = -inf
        self._quotas: dict[Partition, _Quota] = {}

    def current(self) -> dict[Partition, int]:
        """The most messages for the next batch, of the partitions that have a limit."""
        since = self._clock() - _FORGOTTEN_AFTER_SECONDS
        self._quotas = {
            place: quota for place, quota in self._quotas.items() if quota.set_at > since
        }
        return {place: quota for place, (quota, _) in self._quotas.items()}

    def note(self, work: Mapping[Partition, tuple[int, int]], seconds: float) -> None:
        """A batch took `seconds`. `work` has each partition's messages and new shapes in it."""
        new_shapes = sum(new for _, new in work.values())
        costs = {place: seconds * new / max(new_shapes, 1) for place, (_, new) in work.items()}
        if any(new <= _CHEAP_SHARE * messages for messages, new in work.values()):
            self._cheap_at = self._clock()
        is_shared = self._clock() - self._cheap_at < _FORGOTTEN_AFTER_SECONDS
        budget = _SHARED_SECONDS if is_shared else _ALONE_SECONDS
        budget /= max(sum(map(bool, costs.values())), 1)
        for partition, cost in costs.items():
            messages, _ = work[partition]
            if cost <= budget and partition not in self._quotas:
                continue
            before, _ = self._quotas.pop(partition, (self._full_batch, 0))
            # It doubles at most, since one cheap batch does not show that a flood is over.
            quota = min(int(messages * budget / cost), 2 * before) if cost else 2 * before
            if quota < self._full_batch:
                self._quotas[partition] = _Quota(max(quota, _FEWEST_MESSAGES), self._clock())
