"""`nulog_stream.parse` and `nulog_stream.diff`: the file commands, for Python."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from nulog_stream.changes.diff.change import Change
from nulog_stream.config.loading import given_match, load_settings
from nulog_stream.config.settings import ModelSettings, Settings
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.offline import diffing, parsing
from nulog_stream.offline.reading import STDIN, Chunk
from nulog_stream.records.enrichment import enrich
from nulog_stream.records.masks import Masks
from nulog_stream.records.record import Record
from nulog_stream.records.rules.choosing import Chooser
from nulog_stream.retraining.models import load_parser

if TYPE_CHECKING:
    from nulog_model import Parser

Lines = Iterable[str | bytes]
File = str | os.PathLike[str]
# A chunk doubles up to this, so that the first records need few lines.
_MOST_LINES = 1024


def parse(
    lines: Lines, model: "File | Parser | None" = None, *, config: File | None = None
) -> Iterator[Record]:
    """Yield the records of raw lines, as `nulog parse --no-learn` would write them.

    `lines` may be an open file, or one text. Settings come from `config` and the environment, as
    for the commands. A line past the limits gives a warning, and no record.
    """
    settings = load_settings(Path(config) if config else None)
    parser = _shared_parser(settings, model)
    unwrapper, masks = Unwrapper(settings.input, parser.bundle.layouts), Masks(settings.input)
    batches = parsing.read_events(parsing.LogFiles([STDIN]), _chunks(lines), unwrapper, _warn)
    return (
        Record.from_json(record)
        for events in batches
        if events.messages
        for record in enrich(parser, events, masks).records
    )


def diff(
    before: File | Lines,
    after: File | Lines,
    model: File | None = None,
    *,
    service: str | Sequence[str] | None = None,
    level: str | None = None,
    learn: bool = True,
    config: File | None = None,
) -> list[Change]:
    """What changed, most telling first, as `nulog diff` lists it.

    Each side is a file's path, or raw lines. Raises `UserError` where the command would fail.
    """
    settings = load_settings(Path(config) if config else None)
    # The caller's process may have threads, and is not ours to copy.
    settings.input.cores = 1
    chooser = Chooser(given_match("", service=service, level=level), "")
    with ExitStack() as stack:
        files = stack.enter_context(diffing.TwoFiles(_path(before, stack), _path(after, stack)))
        parser = load_parser(settings.model, os.fspath(model) if model else None)
        comparison = files.compare(parser, settings.input, learn=learn)
        return diffing.chosen(comparison.changes(), chooser)


def _shared_parser(settings: Settings, model: "File | Parser | None") -> "Parser":
    """A second call finds the model loaded, and the shapes that it has seen."""
    if isinstance(model, str | os.PathLike):
        written = Path(model).stat().st_mtime_ns if Path(model).exists() else 0
        return _loaded(settings.model.model_dump_json(), os.fspath(model), written)
    return model or _loaded(settings.model.model_dump_json(), None, 0)


@lru_cache(maxsize=2)
def _loaded(settings: str, path: str | None, _written: int) -> "Parser":
    return load_parser(ModelSettings.model_validate_json(settings), path)


def _chunks(lines: Lines) -> Iterator[Chunk]:
    given = iter([lines] if isinstance(lines, str | bytes) else lines)
    number, size = 1, 1
    while some := list(islice(given, size)):
        text = "\n".join(_text(line).removesuffix("\n") for line in some)
        split = (text.removeprefix("\ufeff") if number == 1 else text).split("\n")
        yield Chunk(STDIN, number, [line.rstrip("\r") for line in split])
        number, size = number + len(split), min(2 * size, _MOST_LINES)


def _text(line: str | bytes) -> str:
    """Half a surrogate pair is escaped, as a bad byte is."""
    data = line.encode(errors="backslashreplace") if isinstance(line, str) else line
    return data.decode(errors="backslashreplace")


def _warn(place: str, reason: str) -> None:
    warnings.warn(f"line {place.removeprefix(STDIN + ':')}: {reason}", stacklevel=1)


def _path(side: File | Lines, stack: ExitStack) -> str:
    """Lines are written to a file, since they are read twice."""
    if isinstance(side, str | os.PathLike):
        return os.fspath(side)
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "lines"
    with copy.open("w", encoding="utf-8") as file:
        file.writelines("\n".join(chunk.lines) + "\n" for chunk in _chunks(side))
    return str(copy)
