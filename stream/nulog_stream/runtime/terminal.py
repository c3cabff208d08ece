"""What a person sees. Log text is shown as text: never as markup, never as control codes."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from nulog_model.anomalies.scores import THRESHOLD
from nulog_model.text.wildcard import WILDCARD

if TYPE_CHECKING:
    from rich.console import Console

# Control characters, and the marks that turn the direction of text around.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LEVEL_STYLES = {"WARN": "yellow", "ERROR": "bold red", "FATAL": "bold red"}


@cache
def _console(*, stderr: bool = False) -> "Console":
    # Rich is slow to import, and a command in a pipe may never need it.
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(message: str, style: str = "") -> None:
    """One line on stderr."""
    _console(stderr=True).print(printable(message), style=style)


def write_json_lines(lines: Sequence[bytes]) -> None:
    if not lines:
        return
    if sys.stdout.isatty():
        # JSON escapes only the first 32 control characters.
        lines = [
            _UNSAFE.sub(_json_escape, line.decode(errors="replace")).encode() for line in lines
        ]
    sys.stdout.buffer.write(b"\n".join(lines) + b"\n")
    sys.stdout.buffer.flush()


def _json_escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def show_record(record: dict[str, Any]) -> None:
    """The time, the template's id, level and service, and the message with parameters marked."""
    from rich.text import Text

    clock = record["timestamp"] and record["timestamp"][11:19]
    line = Text()
    for part, style in (
        (clock, "dim"),
        (record["template_id"][:8], "dim"),
        (record["level"] and f"{record['level']:5}", _LEVEL_STYLES.get(record["level"], "")),
        (record["service"], "blue"),
        (record["novelty"] >= THRESHOLD and "novel", "bold magenta"),
        (record.get("stands_for", 1) > 1 and f"×{record['stands_for']}", "dim"),
    ):
        if part:
            line.append(printable(part), style).append(" ")
    first, *pieces = record["template"].split(WILDCARD)
    sizes = {len(pieces), len(record["params"]), len(record["param_names"])}
    if not record["template"] or len(sizes) > 1:
        # Some of its keys were left out.
        _console().print(line.append(printable(record["message"])))
        return
    line.append(printable(first))
    for name, value, piece in zip(record["param_names"], record["params"], pieces, strict=True):
        line.append(printable(f"‹{name}="), "dim").append(printable(value), "bold cyan")
        line.append("›", "dim").append(printable(piece))
    _console().print(line)


def show_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Aligned but for the last column. A last cell's further lines go under it, dimmed."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)][:-1]
    for row in (header, *rows):
        lead = "".join(f"{cell:{width}}  " for cell, width in zip(row, widths, strict=False))
        first, *rest = row[-1].split("\n")
        _console().print(printable(lead + first), style="bold" if row is header else "")
        for line in rest:
            _console().print(" " * len(lead) + printable(line), style="dim")


@contextmanager
def progress(title: str, shown: bool = True) -> Iterator[Callable[[int, int | None], None]]:
    """Yields a function to call with the work done and the total. Silent off a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn(title), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=_console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
