"""Choose the lines that a worker puts on the sample topic."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from nulog_model.batch import Key
from nulog_model.text.credentials import redact
from nulog_model.training.sample import (
    LINES_PER_SHAPE,
    LONGEST_LINE,
    Sample,
    SampledLine,
    sample_key,
)

_FLUSH_SHAPES = 2000
_FLUSH_BYTES = 512 << 10
_REMEMBERED_SHAPES = 100_000
# Between two calls of `take`, which come once a second. That fills a sample in ten minutes.
_KNOWN_REPEATS = 250
# Each batch cleans this many of its lines, so that `take` is no long pause after a window begins.
_CLEANED_AHEAD = 64


class Sampler:
    """A few lines of each shape and service in each window, at a bounded rate.

    Known shapes are sampled again in every window: that is how the catalog sees them still in use.
    Only the first line of each goes at once. Their repeats follow at a steady pace.
    """

    def __init__(
        self,
        window_seconds: float,
        clock: Callable[[], float] = time.monotonic,
        hide: Callable[[str], str] = str,
    ) -> None:
        """A line leaves with no credential, and without what `hide` takes out."""
        self._hide = hide
        self._window_seconds = window_seconds
        self._clock = clock
        self._window_start = clock()
        self._buffer = Sample[SampledLine](_FLUSH_SHAPES, _FLUSH_BYTES)
        self._new_lines = 0
        self._repeats_left = _KNOWN_REPEATS
        # By service and shape: lines sent in this window, lines in hand, and which have had enough.
        self._sent: Counter[int] = Counter()
        self._buffered: dict[int, int] = {}
        self._complete: set[int] = set()
        self._hashes: dict[bytes, int] = {}
        self._cleaned: dict[str, str] = {}

    def offer(
        self, line_at: Callable[[int], SampledLine], keys: Sequence[Key], are_new: Sequence[bool]
    ) -> None:
        """Each line's service and shape, and whether the catalog lacks its template."""
        self._new_lines += sum(are_new)
        complete, sent, buffered = self._complete, self._sent.get, self._buffered
        most_cleaned = len(self._cleaned) + _CLEANED_AHEAD
        for index, hashed in enumerate(map(hash, keys)):
            if hashed in complete:
                continue
            count = sent(hashed, 0) + (own := buffered.get(hashed, 0))
            can_wait = count > 0 and not are_new[index]
            if count >= LINES_PER_SHAPE or (can_wait and self._repeats_left <= 0):
                continue
            if len(line := line_at(index)) <= LONGEST_LINE:
                self._buffer.add([line], [key := sample_key(*keys[index])])
                self._hashes[key], buffered[hashed] = hashed, own + 1
                self._repeats_left -= can_wait
                if len(self._cleaned) < most_cleaned:
                    self._clean(line)

    def take(self) -> tuple[list[SampledLine], int]:
        """The lines to send, and how many lines were new to the model since the last call."""
        chosen: list[SampledLine] = []
        for key, lines in self._buffer.by_shape().items():
            chosen += (SampledLine.of(self._clean(line), line.service) for line in lines)
            self._sent[hashed := self._hashes[key]] += len(lines)
            if self._sent[hashed] >= LINES_PER_SHAPE:
                self._complete.add(hashed)
        self._hashes.clear()
        self._cleaned.clear()
        now = self._clock()
        if now - self._window_start >= self._window_seconds or len(self._sent) > _REMEMBERED_SHAPES:
            self._window_start = now
            self._sent.clear()
            self._complete.clear()
        self._buffer = Sample[SampledLine](_FLUSH_SHAPES, _FLUSH_BYTES)
        self._buffered.clear()
        self._repeats_left = _KNOWN_REPEATS
        new_lines, self._new_lines = self._new_lines, 0
        return chosen, new_lines

    def _clean(self, line: str) -> str:
        if line not in self._cleaned:
            self._cleaned[line] = redact(self._hide(line))
        return self._cleaned[line]
