"""Hold each source's last event open for more lines, and let events out in their order.

Whether a line joins depends only on the lines and their Kafka times, never on how they were
batched. So reading them again gives the same events.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import islice
from math import inf
from operator import attrgetter

from nulog_stream.inputs.continuations import Phase, belongs, first_phase, next_phase
from nulog_stream.inputs.headers.header import LONGEST_HEADER
from nulog_stream.inputs.limits import MAX_LINE_BYTES
from nulog_stream.inputs.lines import Line

# Past this an event is closed, and its further lines make one that continues it.
MAX_DETAIL = 256 << 10
# How much other input may pass after an event's last line, and after its first.
PATIENCE_BYTES, LONGEST_HOLD_BYTES = 2 << 20, 16 << 20
# For an event that is surely unfinished. Any other waits as long as the settings say.
LONGEST_HOLD_MS = 2000

# A line's `number` and `index`.
Place = tuple[int, int]
# By a source's digest: its lines up to this place are part of an event that has gone out.
Written = dict[str, Place]
# Stands for every source.
_ALL = "*"
_position_of = attrgetter("position")


@dataclass(slots=True)
class Tail:
    """What an event has taken. Most events take nothing, and have none."""

    phase: Phase
    # Its last line or piece. Never the event itself, since no cycle of lines is ever freed.
    last: Line | None = None
    lines: list[str] = field(default_factory=list)
    size: int = 0
    # By source, the place of its last line. An event with a syslog tag may take lines with none.
    ends: dict[object, Place] = field(default_factory=dict)
    # If another event took such lines meanwhile, a restart has to read ours again with them.
    was_interrupted: bool = False
    # The place of the last piece, if the runtime had split the first line.
    pieces_end: Place | None = None
    # Whether that line, once whole, turned out to be part of an earlier event.
    is_taken: bool = False


class Joiner:
    def __init__(
        self, unwrap: Callable[[list[Line]], None], wait_ms: float, written: Written | None = None
    ) -> None:
        """`written` is what `released_past` gave before these lines were read again."""
        self._unwrap = unwrap
        self._wait_ms = wait_ms
        self._written = dict(written or {})
        ends = [number for source, (number, _) in self._written.items() if source != _ALL]
        self._may_skip, self._skips_to = bool(ends), max(ends, default=-1)
        self._queue: list[Line] = []
        self._open: dict[object, Line] = {}
        self._split: dict[object, Line] = {}

    @property
    def first_held(self) -> Line | None:
        return self._queue[0] if self._queue else None

    def went_out(self, line: Line) -> bool:
        """Whether it is among the first lines of a value that was committed in part."""
        return line.place <= self._written.get(_ALL, (-1, 0))

    def add(self, lines: list[Line]) -> None:
        for line in lines:
            is_dealt_with = not line.refusal and (
                (self._may_skip and self._is_written(line, "pieces", line.stream))
                or ((line.is_partial or self._split) and self._add_piece(line))
                or self._join(line)
            )
            if not is_dealt_with:
                self._queue.append(line)

    def add_closed(self, lines: list[Line]) -> None:
        """Lines that neither join nor are joined."""
        self._queue += lines

    def release(
        self, position: float, waited_before: float = 0, old_before: float = 0
    ) -> list[Line]:
        """The events that can get no more lines, up to the first that can.

        `position` is how much has been read. The events that began before `waited_before` have
        had their wait, and those before `old_before` have had the longest hold.
        """
        old_before = max(old_before, position - LONGEST_HOLD_BYTES)
        for stream, first in list(self._split.items()):
            if first.position < old_before:
                self._make_whole(self._split.pop(stream))
        # An event that has taken no lines waits no longer than this.
        recent = max(waited_before, position - PATIENCE_BYTES)
        waiting = (
            event
            for event in (self._queue if self._open else ())
            if (event.tail or event.position >= recent)
            and event.position >= old_before
            and _may_get_more(event, waited_before, position)
            and event in (self._open.get(event.source), self._open.get(event.untagged_source))
        )
        held = [*islice(waiting, 1), *self._split.values()]
        end = min(map(_position_of, held), default=inf)
        count = bisect_left(self._queue, end, key=_position_of)
        if not (released := self._queue[:count]):
            return released
        del self._queue[:count]
        self._open = {source: last for source, last in self._open.items() if last.position >= end}
        if released[-1].received is not None:
            self._written[_ALL] = released[-1].place
        joined = [event for event in released if event.tail]
        for event in joined:
            if event.received is not None:
                self._note_written(event)
        if any(event.tail.is_taken for event in joined):
            return [event for event in released if not (event.tail and event.tail.is_taken)]
        return released

    def released_past(self, number: int) -> Written:
        """What a reader that starts again at `number` has to pass over."""
        self._written = {key: last for key, last in self._written.items() if last >= (number, 0)}
        return self._written

    def _join(self, line: Line) -> bool:
        """True if the line is dealt with. Otherwise it opens an event of its own."""
        if self._may_skip and self._is_written(line, "lines", line.source):
            return True
        event = self._open.get(line.source)
        # The commonest case, a new event after one that has one line, needs no closer look.
        may_belong = line.kind or line.is_numbered or not line.plan.opens_event
        if event and (may_belong or event.tail) and self._offer(event, line):
            if line.is_tagged and self._open.get(line.untagged_source) is not event:
                self._open[line.untagged_source], event.tail.was_interrupted = event, True
            return True
        if line.kind or not line.text:
            if _is_empty(line):
                return True
            if (phase := first_phase(line)) != "message":
                line.tail = line.tail or Tail(phase)
                line.tail.phase = phase
        self._open[line.source] = line
        if line.is_tagged:
            self._open[line.untagged_source] = line
        return False

    def _offer(self, event: Line, line: Line) -> bool:
        phase: Phase = event.tail.phase if event.tail else "message"
        if not belongs(line, event, phase, event.tail.lines if event.tail else []):
            return False
        if not self._is_in_time(event, phase, last := _last_of(line)):
            return False
        event.tail = tail = event.tail or Tail(phase)
        tail.lines.append(line.text)
        tail.size += len(line.text) + 1
        tail.last = last
        if line.is_tagged or not tail.was_interrupted:
            tail.ends[line.source] = last.number, last.index
        tail.phase = "over" if tail.size >= MAX_DETAIL else next_phase(phase, line)
        return True

    def _is_in_time(self, event: Line, phase: Phase, line: Line) -> bool:
        age_ms = (line.received or 0) - (event.received or 0)
        if line.position - event.position > LONGEST_HOLD_BYTES:
            return False
        if phase == "traceback":
            return age_ms <= LONGEST_HOLD_MS
        return (
            age_ms <= self._wait_ms and line.position - _last_of(event).position <= PATIENCE_BYTES
        )

    def _add_piece(self, line: Line) -> bool:
        """False if the line is whole. The first piece keeps the place of all."""
        if (first := self._split.get(line.stream)) and self._both_open_events(first, line):
            # The rest of the first was lost.
            self._make_whole(self._split.pop(line.stream))
            first = None
        if not first:
            if line.is_partial:
                line.tail = Tail("message")
                self._split[line.stream] = line
                self._queue.append(line)
            return line.is_partial
        first.piece += line.piece
        first.tail.last, first.tail.pieces_end = line, line.place
        if not line.is_partial or len(first.piece) > MAX_LINE_BYTES // 2:
            self._make_whole(self._split.pop(line.stream))
        return True

    def _both_open_events(self, first: Line, later: Line) -> bool:
        """Whether each piece begins with a program's header that has a level and a time."""
        starts = [Line(0, line.piece[:LONGEST_HEADER]) for line in (first, later)]
        self._unwrap(starts)
        return all(start.plan.has_own_header and start.plan.times for start in starts)

    def _make_whole(self, first: Line) -> None:
        stream = first.stream
        first.text, first.is_partial = first.piece, False
        self._unwrap([first])
        first.stream = stream
        first.tail.is_taken = not first.refusal and self._join(first)

    def _note_written(self, event: Line) -> None:
        tail: Tail = event.tail
        if tail.pieces_end:
            self._written[_digest("pieces", event.stream)] = tail.pieces_end
        for source, end in tail.ends.items():
            self._written[_digest("lines", source)] = end

    def _is_written(self, line: Line, what: str, source: object) -> bool:
        self._may_skip = line.number <= self._skips_to or bool(self._split)
        return self._written.get(_digest(what, source), (-1, 0)) >= line.place


def _is_empty(line: Line) -> bool:
    """A blank line in no envelope makes no record, unless it is all that a Kafka value holds."""
    is_bare = not (line.plan.is_enveloped or line.plan.has_header or line.is_tagged or line.stream)
    return line.kind == "blank" and is_bare and (line.received is None or line.index > 0)


def _may_get_more(event: Line, waited_before: float, position: float) -> bool:
    tail: Tail | None = event.tail
    if event.plan.is_whole or (tail and tail.phase == "over"):
        return False
    if tail and tail.phase == "traceback":
        return True
    return event.position >= waited_before and position - _last_of(event).position <= PATIENCE_BYTES


def _last_of(event: Line) -> Line:
    """An event, and a line that came in pieces, has arrived with the last of them."""
    return (event.tail and event.tail.last) or event


def _digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=6).hexdigest()
