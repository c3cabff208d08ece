"""The pipeline with files at its ends."""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import date, timedelta
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Self
from zoneinfo import ZoneInfo

from nulog_model.text.shape import Folded
from nulog_model.training.sample import (
    LINES_PER_SHAPE,
    LONGEST_LINE,
    Sample,
    SampledLine,
    sample_key,
)
from nulog_stream.config.settings import InputSettings
from nulog_stream.errors import UserError
from nulog_stream.inputs import exact_json
from nulog_stream.inputs.documents import Documents
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.times import CLOCK_SKEW, Calendar
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.offline.reading import STDIN, Chunk, display_name, read_chunks
from nulog_stream.offline.stretches import (
    Block,
    File,
    Refuse,
    blocks_of,
    read_file,
    read_in_stretches,
)
from nulog_stream.records import enrichment
from nulog_stream.records.masks import Masks
from nulog_stream.records.messages import RecordDict
from nulog_stream.retraining import models
from nulog_stream.runtime import terminal
from nulog_stream.runtime.processes import usable_cores

if TYPE_CHECKING:
    from nulog_model.parser import Parser

_COMPRESSED, _USUAL_COMPRESSION = (".gz", ".bz2"), 10
# Below this, what further processes have to learn for themselves outweighs their help.
_SHARED_FROM_BYTES = 32 << 20
_MOST_COUNTED = 100_000


class LogFiles:
    """The files of one command. With `twice`, a pipe is copied aside to be read again."""

    def __init__(
        self, paths: Sequence[str], day: date | None = None, *, twice: bool = False
    ) -> None:
        self.refused = 0
        self._twice = twice
        self._day = day
        self._copies = ExitStack()
        self.names = list(map(display_name, paths))
        self._readable = {path: path for path in paths}
        for path in self._readable.keys() - {STDIN}:
            if not Path(path).exists() or Path(path).is_dir():
                cause = "it is a folder" if Path(path).is_dir() else "there is no such file"
                raise UserError(f"cannot read {display_name(path)}: {cause}")

    def __enter__(self) -> Self:
        for path in self._readable if self._twice else ():
            if path == STDIN or not Path(path).is_file():
                copy = self._copies.enter_context(tempfile.NamedTemporaryFile())
                with sys.stdin.buffer if path == STDIN else Path(path).open("rb") as pipe:
                    shutil.copyfileobj(pipe, copy)
                copy.flush()
                self._readable[path] = copy.name
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._copies.close()
        if self.refused and failure is None:
            raise UserError(f"{self.refused} line(s) were refused; all others were handled")

    def refuse(self, place: str, reason: str) -> None:
        self.refused += 1
        terminal.say(f"{place}: {reason}")

    def calendar(self, name: str, settings: InputSettings) -> Calendar:
        """A missing year is nearest to the given day, else the last before the file changed."""
        if self._day:
            latest = self._day + timedelta(days=183)
        else:
            path = next(Path(path) for path in self._readable if display_name(path) == name)
            written = date.fromtimestamp(path.stat().st_mtime) if path.is_file() else date.today()
            latest = written + CLOCK_SKEW
        return Calendar(ZoneInfo(settings.timezone), latest, self._day, settings.date_order)

    def cores(self, settings: InputSettings) -> int:
        """How many to share the files among. A pipe's lines cannot wait for a stretch to fill."""
        paths = [Path(path) for path in self._readable.values()]
        if STDIN in self._readable.values() or not all(path.is_file() for path in paths):
            return 1
        size = sum(
            path.stat().st_size * (_USUAL_COMPRESSION if path.suffix in _COMPRESSED else 1)
            for path in paths
        )
        return usable_cores(settings.cores) if size >= _SHARED_FROM_BYTES else 1

    def chunks(self, title: str, refuse: Refuse, *, shown: bool = True) -> Iterator[Chunk]:
        paths = [Path(path) for path in self._readable.values()]
        sized = all(path.is_file() and path.suffix not in _COMPRESSED for path in paths)
        total = sum(path.stat().st_size for path in paths) if sized else None
        done = 0
        with terminal.progress(title, shown and STDIN not in self._readable.values()) as update:

            def advance(size: int) -> None:
                nonlocal done
                done += size
                update(done, total)

            for path, readable in self._readable.items():
                yield from read_chunks(readable, refuse, advance, display_name(path))


def _by_file(
    files: LogFiles, chunks: Iterable[Chunk], unwrapper: Unwrapper
) -> Iterator[tuple[File, Iterator[Block]]]:
    for name, own in groupby(chunks, attrgetter("name")):
        file = File(name, files.calendar(name, unwrapper.settings))
        yield file, blocks_of(own, is_bare=unwrapper.is_bare)


def read_events(
    files: LogFiles, chunks: Iterable[Chunk], unwrapper: Unwrapper, refuse: Refuse
) -> Iterator[Events]:
    for file, blocks in _by_file(files, chunks, unwrapper):
        yield from read_file(file, blocks, unwrapper, refuse)


def learn(
    parser: "Parser", files: LogFiles, settings: InputSettings, *, report: bool = False
) -> None:
    """`report` is off for a first pass, so that a refused line is named once."""
    sample, unwrapper = Sample[SampledLine](), Unwrapper(settings, parser.bundle.layouts)
    refuse = files.refuse if report else lambda *_: None
    # In stretches on one core too, so that the model is the same on any machine.
    by_file = _by_file(files, files.chunks("Reading", refuse), unwrapper)
    use = partial(_first_of_each_shape, Masks(settings))
    for offered in read_in_stretches(by_file, unwrapper, refuse, use, files.cores(settings)):
        wanted = [line for line in offered if not sample.has_enough(line[0])]
        lines = [SampledLine.of(text, service) for _, text, service in wanted]
        sample.add(lines, [key for key, _, _ in wanted])
    with terminal.progress("Learning") as update:
        models.learn(parser, settings, sample.lines(), update)


def _first_of_each_shape(
    masks: Masks, batches: Iterator[Events]
) -> Iterator[list[tuple[bytes, str, str | None]]]:
    """All that a sample could want: each line's key, text and service."""
    counts: dict[tuple[str | None, bytes], int] = {}
    for events in batches:
        masks.before_parsing(events)
        offered, services = [], [line.service for line in events.lines]
        for index, key in enumerate(zip(services, Folded(events.messages).shapes, strict=True)):
            if (count := counts.get(key, 0)) < LINES_PER_SHAPE:
                text = events.sampled_text(index)
                counts[key] = count + (len(text) <= LONGEST_LINE)
                offered.append((sample_key(*key), text, services[index]))
        if len(counts) > _MOST_COUNTED:
            counts.clear()
        yield offered


def json_records(
    parser: "Parser", files: LogFiles, settings: InputSettings, *, shown: bool = True
) -> Iterator[list[bytes]]:
    masks, failures = Masks(settings), list[UserError]()
    unwrapper, unmatched = Unwrapper(settings, parser.bundle.layouts), parser.unmatched_pins

    def chunks() -> Iterator[Chunk]:
        """All that was read before a file turned out to be damaged still gets its records."""
        try:
            yield from files.chunks("Parsing", files.refuse, shown=shown)
        except UserError as error:
            failures.append(error)

    def parse(batches: Iterator[Events]) -> Iterator[tuple[list[bytes], list[str]]]:
        for events in batches:
            if events.messages:
                yield enrichment.enrich(parser, events, masks).records, parser.unmatched_pins

    # A copy of a process cannot use its GPU.
    if parser.bundle.judge.network.device.type == "cpu" and (cores := files.cores(settings)) > 1:
        by_file = _by_file(files, chunks(), unwrapper)
        parsed = read_in_stretches(by_file, unwrapper, files.refuse, parse, cores)
    else:
        parsed = parse(read_events(files, chunks(), unwrapper, files.refuse))
    for records, unmatched_there in parsed:
        unmatched = [pin for pin in unmatched if pin in unmatched_there]
        yield records
    if failures:
        raise failures[0]
    for pin in unmatched:
        terminal.say(f"No line matches the pinned template {pin!r}")


def records(
    parser: "Parser", files: LogFiles, settings: InputSettings, *, shown: bool = True
) -> Iterator[list[RecordDict]]:
    for batch in json_records(parser, files, settings, shown=shown):
        yield [exact_json.reload(record) for record in batch]


def values_to_send(files: LogFiles) -> Iterator[tuple[str, list[bytes]]]:
    """Each file's lines, with a pretty-printed JSON document as one."""
    for name, chunks in groupby(files.chunks("Sending", files.refuse), attrgetter("name")):
        documents = Documents()
        for chunk in chunks:
            whole = documents.whole(chunk.lines, chunk.first)
            yield name, [text.encode() for _, text in whole if text.strip()]
        yield name, [text.encode() for _, text in documents.flush() if text.strip()]
