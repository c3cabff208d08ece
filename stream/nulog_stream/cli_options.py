"""The arguments and options that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

Files = Annotated[list[str], typer.Argument(metavar="FILE...", help="Log files; - is stdin.")]
Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Settings.  [default: ./config.yaml, if it is there]"),
]
LineFormat = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="F",
        help="auto; message, for bare messages; or a layout such as '<Date> <Time> <Level> "
        "<Component>: <Content>'.  [default: auto]",
    ),
]
Service = Annotated[str | None, typer.Option(metavar="NAME", help="For lines that name none.")]
Day = Annotated[
    datetime | None,
    typer.Option(
        "--date",
        formats=["%Y-%m-%d"],
        metavar="YYYY-MM-DD",
        help="For times that lack a date or a year.",
    ),
]
Model = Annotated[
    str | None, typer.Option(metavar="PATH", help="Start from this saved model, not the base.")
]
Learn = Annotated[bool, typer.Option(help="Learn from the files before parsing them.")]
Json = Annotated[bool, typer.Option("--json", help="Write JSON Lines.")]
