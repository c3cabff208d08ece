"""A line's way from text to event. Files and Kafka partitions both go through here.

Each step takes many lines, since Python runs several short loops faster than one long one.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, dropwhile, islice
from math import inf
from typing import NamedTuple

from nulog_stream.errors import RefusedError
from nulog_stream.inputs import exact_json
from nulog_stream.inputs.envelopes import batches
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.joining import LONGEST_HOLD_MS, Joiner, Written
from nulog_stream.inputs.limits import LINE_TOO_LONG, MAX_LINE_BYTES, is_too_long
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.unwrapping import Unwrapper

# An estimate of what a held line costs besides its text.
LINE_BYTES = 512
# In characters, each of which takes at most four bytes.
_SURELY_SHORT = MAX_LINE_BYTES // 4
PIECE_BYTES = 16 << 20
# So many lines take each step together, which keeps what they need on the way in the cache.
_TOGETHER = 256


class _Progress(NamedTuple):
    """How far a read that began at `time` came, and the Kafka time of its last line."""

    time: float
    position: int
    received: int


class EventReader:
    """Reads one file or one partition. An event's id is `prefix` and its first line's place."""

    def __init__(
        self,
        unwrapper: Unwrapper,
        prefix: str,
        written: Written | None = None,
        clock: Callable[[], float] = time.monotonic,
        choose: Callable[[list[Line]], list[Line]] = lambda events: events,
    ) -> None:
        """Of the events that are over, only those that `choose` gives go out."""
        self.position = 0
        # The first line that the last `read` had no room for.
        self.next_line: Line | None = None
        self._unread: list[Iterator[Line]] = []
        self._unwrapper = unwrapper
        self._prefix, self._choose = prefix, choose
        self._clock, self._read_at = clock, 0.0
        self._wait_ms = unwrapper.settings.join_wait_ms
        self.joiner = Joiner(self._unwrap, self._wait_ms, written)
        self._progress: deque[_Progress] = deque()

    def feed(self, lines: Iterable[Line]) -> None:
        """Each line holds its raw text. They are made only as `read` asks for them."""
        # 1. JSON is loaded, and a value that holds many events becomes a line for each.
        unread = iter(lines) if self._unwrapper.is_bare else _loaded(lines)
        self._unread.append(dropwhile(self.joiner.went_out, unread))

    def read(self, most_bytes: float = PIECE_BYTES) -> None:
        """The next piece of what has been fed. A refused line comes out with its reason."""
        limit, self._read_at = self.position + most_bytes, self._clock()
        while lines := self._take(limit):
            self._progress.append(_Progress(self._read_at, self.position, lines[-1].received or 0))
            if self._unwrapper.is_bare:
                _refuse_long(lines)
                self.joiner.add_closed(lines)
                continue
            # 2. Envelopes and headers are peeled off, until the message is left.
            self._unwrap(lines)
            # 3. The line joins its source's last event, or opens one.
            self.joiner.add(lines)

    def release(self, into: Events, *, is_live: bool = False) -> None:
        """4. The events go out in order, up to the first that can get more lines.

        `is_live`: all that there is so far has been read, so waiting goes by the clock.
        """
        is_live = is_live and not self.next_line
        newest = self._progress[-1].received if self._progress else 0
        waited, old = (
            max(
                (
                    past.position
                    for past in self._progress
                    if past.time <= self._read_at - ms / 1000
                    # While more is to be read, Kafka's times have to bear the clock out.
                    and (is_live or past.received < newest - ms)
                ),
                default=0,
            )
            for ms in (self._wait_ms, LONGEST_HOLD_MS)
        )
        self._hand_over(self.joiner.release(self.position, waited, old), into)
        first = self.joiner.first_held
        while self._progress and not (first and first.position < self._progress[0].position):
            self._progress.popleft()

    def close(self, into: Events) -> None:
        self._hand_over(self.joiner.release(inf), into)

    def _hand_over(self, events: list[Line], into: Events) -> None:
        into.add(self._prefix, self._choose(events), self._unwrapper.settings.service)

    def _take(self, limit: float) -> list[Line]:
        lines, position = [], self.position
        waiting, self.next_line = [self.next_line] if self.next_line else [], None
        for line in islice(chain(waiting, *self._unread), _TOGETHER):
            if position >= limit:
                self.next_line = line
                break
            line.position = position
            position += len(line.text) + line.extra_bytes + LINE_BYTES
            lines.append(line)
        if not lines and not self.next_line:
            self._unread.clear()
        self.position = position
        return lines

    def _unwrap(self, lines: list[Line]) -> None:
        self._unwrapper.unwrap(lines)
        _refuse_long(lines)


def _loaded(lines: Iterable[Line]) -> Iterator[Line]:
    for line in lines:
        # OTLP's records come already opened.
        opener = "" if line.plan.is_enveloped else line.text[:1]
        try:
            if opener == "{":
                line.members = members = exact_json.load_object(line.text)
                if members and not batches.KEYS.isdisjoint(members):
                    yield from batches.events_in(line, members)
                    continue
            elif opener == '"' and (quoted := exact_json.load_string(line.text)) is not None:
                line.text = quoted
        except RefusedError as error:
            line.refusal, line.members = str(error), None
        yield line


def _refuse_long(lines: list[Line]) -> None:
    for line in [line for line in lines if len(line.text) > _SURELY_SHORT]:
        if is_too_long(line.text):
            line.refusal = LINE_TOO_LONG
