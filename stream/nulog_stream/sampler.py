"""Choose the lines that a worker puts on the sample topic."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from nulog_model.sample import LINES_PER_SHAPE, Sample

_FLUSH_SHAPES = 2000
_FLUSH_BYTES = 512 << 10
_REMEMBERED_SHAPES = 100_000


class Sampler:
    """A few lines of each shape in each window, at a bounded rate.

    Known shapes are sampled again in every window: that is how the catalog sees them still in use.
    """

    def __init__(self, window_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._window_seconds = window_seconds
        self._clock = clock
        self._window_start = clock()
        self._buffer = Sample(_FLUSH_SHAPES, _FLUSH_BYTES)
        self._new_lines = 0
        # Lines sent in this window, by the hash of their shape.
        self._sent: Counter[int] = Counter()
        self._complete: set[int] = set()

    def offer(self, lines: Sequence[str], shapes: Sequence[bytes], new_lines: int) -> None:
        self._new_lines += new_lines
        complete = self._complete
        wanted = [at for at, shape in enumerate(shapes) if hash(shape) not in complete]
        self._buffer.add([lines[at] for at in wanted], [shapes[at] for at in wanted])

    def take(self) -> tuple[list[str], int]:
        """The lines to send, and how many lines were new to the model since the last call."""
        chosen = []
        for shape, lines in self._buffer.by_shape().items():
            chosen += lines[: LINES_PER_SHAPE - self._sent[hash(shape)]]
            self._sent[hash(shape)] += len(lines)
            if self._sent[hash(shape)] >= LINES_PER_SHAPE:
                self._complete.add(hash(shape))
        now = self._clock()
        if now - self._window_start >= self._window_seconds or len(self._sent) > _REMEMBERED_SHAPES:
            self._window_start = now
            self._sent.clear()
            self._complete.clear()
        self._buffer = Sample(_FLUSH_SHAPES, _FLUSH_BYTES)
        new_lines, self._new_lines = self._new_lines, 0
        return chosen, new_lines
