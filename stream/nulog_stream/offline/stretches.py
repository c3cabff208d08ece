"""Read a file's events: as its lines come, or in stretches that several cores can share.

A stretch is read with margins, since an event may reach over its ends. Two neighbours must agree
on the events that reach over their seam. If they do not, one reader takes the rest of the file.
So the events are always those of a single reader.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, compress, groupby, repeat, takewhile
from math import inf
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

from nulog_stream.inputs.documents import Documents, Numbered
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.joining import LONGEST_HOLD_BYTES, Place
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.reader import LINE_BYTES, EventReader
from nulog_stream.inputs.times import Calendar
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.offline.reading import STDIN, Chunk
from nulog_stream.runtime.processes import in_order

# Given a line's place and the reason.
Refuse = Callable[[str, str], None]
Result = TypeVar("Result")
Use = Callable[[Iterator[Events]], Iterator[Result]]
# As a reader counts bytes. The margin after a stretch is read only as far as is needed.
_BEFORE_BYTES, _OWN_BYTES, _AFTER_BYTES = 4 << 20, 48 << 20, LONGEST_HOLD_BYTES + (2 << 20)
# The events that reach over it: each one's first and last line, and how many it has taken.
_Seam = list[tuple[Place, Place, int]]


class Block(NamedTuple):
    """Lines of a file, with a pretty-printed JSON document as one."""

    numbers: Sequence[int]
    texts: Sequence[str]
    # Whether it stands for a pause in a stream.
    is_idle: bool = False

    @property
    def size(self) -> int:
        return sum(map(len, self.texts)) + LINE_BYTES * len(self.texts)


class File(NamedTuple):
    name: str
    calendar: Calendar


class _Stretch(NamedTuple):
    file: File
    before: list[Block]
    own: list[Block]
    after: list[Block]


class _Outcome(NamedTuple, Generic[Result]):
    results: list[Result]
    refused: list[tuple[str, str]]
    first_seam: _Seam
    # None if the margin ended before the last event did.
    last_seam: _Seam | None


def blocks_of(chunks: Iterable[Chunk], *, is_bare: bool) -> Iterator[Block]:
    """Of one file."""
    documents = Documents()
    for name, first, lines in chunks:
        if not lines:
            yield Block((), (), is_idle=name == STDIN)
        elif is_bare:
            are_kept, numbers = list(map(str.strip, lines)), range(first, first + len(lines))
            yield Block(list(compress(numbers, are_kept)), list(compress(lines, are_kept)))
        else:
            yield _block(documents.whole(lines, first))
    yield _block(documents.flush())


def _block(numbered: Iterable[Numbered]) -> Block:
    numbers, texts = list(zip(*numbered, strict=True)) or ((), ())
    return Block(numbers, texts)


def read_file(
    file: File,
    blocks: Iterable[Block],
    unwrapper: Unwrapper,
    refuse: Refuse,
    choose: Callable[[list[Line]], list[Line]] = lambda lines: lines,
) -> Iterator[Events]:
    reader = EventReader(unwrapper, f"{file.name}:", choose=choose)
    for block in blocks:
        reader.feed(map(Line, block.numbers, block.texts, repeat(file.calendar)))
        while True:
            reader.read()
            # A live stream cannot wait for its next line to show that an event is over.
            reader.release(events := Events(), is_live=block.is_idle)
            yield _reported(events, refuse)
            if not reader.next_line:
                break
    reader.close(events := Events())
    yield _reported(events, refuse)


def _reported(events: Events, refuse: Refuse) -> Events:
    for place, line in events.refused:
        refuse(place, str(line.refusal))
    return events


def read_in_stretches(
    files: Iterable[tuple[File, Iterable[Block]]],
    unwrapper: Unwrapper,
    refuse: Refuse,
    use: Use[Result],
    cores: int,
) -> Iterator[Result]:
    """What `use` makes of each stretch's events, in order. It may run in another process."""
    stretches = chain.from_iterable(_stretches(file, blocks) for file, blocks in files)
    with in_order(partial(_outcome, unwrapper, use), stretches, cores) as begun:
        for file, of_file in groupby(begun, lambda pair: pair[0].file):
            seam: _Seam = []
            lead: list[Block] = []
            for stretch, wait in of_file:
                results, refused, first_seam, last_seam = wait()
                if first_seam != seam or last_seam is None:
                    later = (block for following, _ in of_file for block in following.own)
                    blocks, span = chain(lead, stretch.own, later), _Span(_start(stretch.own), inf)
                    yield from use(read_file(file, blocks, unwrapper, refuse, span.choose))
                    break
                for refusal in refused:
                    refuse(*refusal)
                yield from results
                seam, lead = last_seam, stretch.before + stretch.own


def _stretches(file: File, blocks: Iterable[Block]) -> Iterator[_Stretch]:
    unread, before = (block for block in blocks if block.texts), list[Block]()
    own = _first(unread, _OWN_BYTES)
    while own:
        after = _first(unread, _AFTER_BYTES)
        yield _Stretch(file, before, own, after)
        before = _first(reversed(own), _BEFORE_BYTES)[::-1]
        own = after + _first(unread, _OWN_BYTES - _AFTER_BYTES)


def _first(blocks: Iterator[Block], size: int) -> list[Block]:
    """As many as make up the size."""
    taken = []
    while size > 0 and (block := next(blocks, None)):
        taken.append(block)
        size -= block.size
    return taken


def _start(blocks: list[Block]) -> float:
    return blocks[0].numbers[0] if blocks else inf


class _Span:
    """Chooses the events that begin between two line numbers, and notes the seams there."""

    def __init__(self, start: float, stop: float) -> None:
        self.seams: dict[float, _Seam] = {start: [], stop: []}
        # Events come in order, so a later one shows that all of these have come.
        self.is_over = False

    def choose(self, events: list[Line]) -> list[Line]:
        for event in [event for event in events if event.tail and event.tail.last]:
            for number, seam in self.seams.items():
                if event.number < number <= event.tail.last.number:
                    seam.append((event.place, event.tail.last.place, len(event.tail.lines)))
        start, stop = (bisect_left(events, end, key=attrgetter("number")) for end in self.seams)
        self.is_over |= stop < len(events)
        return events[start:stop]


def _outcome(unwrapper: Unwrapper, use: Use[Result], stretch: _Stretch) -> _Outcome[Result]:
    file, before, own, after = stretch
    span, refused = _Span(_start(own), _start(after)), list[tuple[str, str]]()
    # A margin that is short is the end of the file.
    is_whole = sum(block.size for block in after) < _AFTER_BYTES

    def blocks() -> Iterator[Block]:
        nonlocal is_whole
        yield from chain(before, own, takewhile(lambda _: not span.is_over, after))
        is_whole |= span.is_over

    events = read_file(file, blocks(), unwrapper, lambda *why: refused.append(why), span.choose)
    results, (first_seam, last_seam) = list(use(events)), span.seams.values()
    return _Outcome(results, refused, first_seam, last_seam if is_whole else None)
