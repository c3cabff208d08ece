"""How far each input partition has been counted: what is a repeat, and which windows are whole."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nulog_stream.changes.messages import Counts


@dataclass
class Position:
    next_offset: int
    newest: int = 0
    parsed_to: int = 0
    # Where the last lines that were counted end. What lies from here to `next_offset` was not.
    counted_to: int = 0


class Entry(NamedTuple):
    """Whether to count a message, and for how many milliseconds before it counts are missing."""

    is_new: bool
    hole_ms: int = 0


@dataclass
class Ledger:
    positions: dict[str, Position] = field(default_factory=dict)
    inputs: dict[str, int] = field(default_factory=dict)
    # Input offsets that were passed with no counts.
    uncounted: int = 0

    def enter(self, counts: Counts, sent: int) -> Entry:
        """No time is believed past `sent`."""
        self.inputs = counts.inputs
        start = Position(counts.first, counted_to=counts.first)
        position = self.positions.setdefault(counts.partition, start)
        parsed_to, before = min(counts.parsed_to, sent), position.parsed_to
        position.parsed_to = max(before, parsed_to)
        oldest, newest = (min(time, sent) for time in counts.times or (parsed_to, 0))
        # Old offsets with later times than any before are those of a topic created anew.
        if counts.first < position.next_offset and not (counts.times and oldest > position.newest):
            self.uncounted += max(counts.end - position.next_offset, 0)
            position.next_offset = max(position.next_offset, counts.end)
            return Entry(is_new=False)
        skipped = max(counts.first - position.next_offset, 0)
        self.uncounted += skipped
        reached = counts.end
        if position.counted_to <= counts.first < position.next_offset:
            # These were given up when a worker that had frozen reported past them.
            recovered = min(counts.end, position.next_offset) - counts.first
            self.uncounted = max(self.uncounted - recovered, 0)
            reached = max(reached, position.next_offset)
        if counts.times:
            position.counted_to = counts.end
        position.next_offset, position.newest = reached, max(position.newest, newest)
        return Entry(is_new=True, hole_ms=max(oldest - before, 0) if skipped else 0)

    def slowest(self) -> tuple[int, str]:
        """The time up to which every partition is counted, and the one that holds it back."""
        unheard = Position(0)
        names = (f"{topic}/{n}" for topic, count in self.inputs.items() for n in range(count))
        marks = ((self.positions.get(name, unheard).parsed_to, name) for name in names)
        return min(marks, default=(0, ""))
