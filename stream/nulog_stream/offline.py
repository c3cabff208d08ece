"""The pipeline with files at its ends."""

import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from nulog_model.sample import Sample
from nulog_stream import pipeline, terminal
from nulog_stream.errors import UserError
from nulog_stream.inputs.files import STDIN, Chunk, display_name, read_chunks
from nulog_stream.records import Event, new_event

if TYPE_CHECKING:
    from nulog_model.parser import Parser


class LogFiles:
    """The files of one command. With `twice`, a pipe is copied aside to be read again."""

    def __init__(self, paths: Sequence[str], *, twice: bool = False) -> None:
        self.refused = 0
        self._twice = twice
        self._copies = ExitStack()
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

    def chunks(self, title: str, *, report: bool = True, shown: bool = True) -> Iterator[Chunk]:
        """`report` is off for a first pass, so that a refused line is named once."""
        paths = [Path(path) for path in self._readable.values()]
        sized = all(path.is_file() and path.suffix not in (".gz", ".bz2") for path in paths)
        total = sum(path.stat().st_size for path in paths) if sized else None
        done = 0
        refuse = self.refuse if report else lambda *_: None
        with terminal.progress(title, shown and STDIN not in self._readable.values()) as update:

            def advance(size: int) -> None:
                nonlocal done
                done += size
                update(done, total)

            for path, readable in self._readable.items():
                yield from read_chunks(readable, refuse, advance, display_name(path))


def events_of(chunk: Chunk) -> list[Event]:
    name, first, lines = chunk
    return [new_event(f"{name}:{at}", line) for at, line in enumerate(lines, first) if line.strip()]


def learn(parser: "Parser", files: LogFiles, *, report: bool = False) -> None:
    sample = Sample()
    for chunk in files.chunks("Reading", report=report):
        sample.extend(chunk.lines)
    with terminal.progress("Learning") as update:
        parser.fit(sample, update)


def records(parser: "Parser", files: LogFiles, *, shown: bool = True) -> Iterator[list[Event]]:
    for chunk in files.chunks("Parsing", shown=shown):
        events = events_of(chunk)
        pipeline.enrich(parser, events)
        yield events


def summarise(batches: Iterator[list[Event]]) -> list[dict[str, object]]:
    """Each template with its count and first example, commonest first."""
    counts: Counter[str] = Counter()
    examples: dict[str, Event] = {}
    for batch in batches:
        for record in batch:
            counts[record["template_id"]] += 1
            examples.setdefault(record["template_id"], record)
    return [
        {
            "template_id": template_id,
            "template": examples[template_id]["template"],
            "count": count,
            "level": examples[template_id]["level"],
            "example": examples[template_id]["message"],
        }
        for template_id, count in counts.most_common()
    ]
