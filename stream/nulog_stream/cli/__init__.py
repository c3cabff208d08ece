"""The command line. Commands import what they use when they run, so that `--help` is quick."""

import os
import signal
import sys
from typing import Annotated

import typer

from nulog_model import ModelError
from nulog_stream.cli import anomalies, files, models, stream
from nulog_stream.errors import UserError
from nulog_stream.runtime import logs, terminal
from nulog_stream.runtime.collector import collect_seldom

app = typer.Typer(
    help="Parse raw log lines into templates and parameters, from Kafka or from files.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(files.app)
app.add_typer(anomalies.app)
app.add_typer(stream.app)
app.add_typer(models.app, name="models")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("nulog-stream"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    logs.configure()


def main() -> None:
    collect_seldom()
    # PyTorch's idle threads would otherwise spin, on cores that the broker or a trainer needs.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Pydantic would search every installed package for plugins, and show them our secrets.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Unwinding stops whatever the command started, such as a broker.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        app(prog_name="nulog")
    except (UserError, ModelError, OSError) as error:
        terminal.say(f"nulog: {error}")
        sys.exit(1)
