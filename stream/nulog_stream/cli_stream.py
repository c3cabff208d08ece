"""The commands that run, feed and follow a stream."""

import signal
import sys
from typing import Annotated

import orjson
import typer

from nulog_stream import terminal
from nulog_stream.cli_options import Config, Files
from nulog_stream.config_file import load_settings

app = typer.Typer(rich_markup_mode=None)


@app.command()
def run(
    config: Config = None,
    train_only: Annotated[
        bool, typer.Option("--train-only", help="Only retrain, for other workers.")
    ] = False,
) -> None:
    """Run the worker: from the input topic to parsed-logs, retraining as it goes."""
    settings = load_settings(config)
    # Until it reads there is nothing to drain, and a stop is no failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    from nulog_stream import service

    service.run(settings, train_only=train_only)


@app.command()
def send(files: Files, config: Config = None) -> None:
    """Send the files' lines to the input topic, which is created if it is missing."""
    from nulog_stream import offline
    from nulog_stream.kafka.feed import send_lines

    settings = load_settings(config)
    with offline.LogFiles(files) as inputs:
        sent = send_lines(settings, offline.values_to_send(inputs), inputs.refuse)
        terminal.say(f"Sent {sent} lines to {settings.topics.inputs[0]}")


@app.command()
def tail(
    from_start: Annotated[bool, typer.Option("--from-start", help="Begin at the oldest.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many records.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="JSON Lines on a terminal too.")] = False,
    config: Config = None,
) -> None:
    """Follow parsed-logs: readable on a terminal, JSON Lines in a pipe."""
    from nulog_stream.kafka.feed import follow

    shown = 0
    for polled in follow(load_settings(config), from_start=from_start):
        values = polled[: limit - shown] if limit else polled
        if as_json or not sys.stdout.isatty():
            terminal.write_json_lines(values)
        else:
            for value in values:
                terminal.show_record(orjson.loads(value))
        shown += len(values)
        if shown == limit:
            return


@app.command()
def broker(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 9092,
) -> None:
    """Run a throw-away Apache Kafka on loopback, until interrupted. Needs Java 17 and Maven."""
    from nulog_stream.broker import local_broker
    from nulog_stream.kafka.topics import create_input
    from nulog_stream.settings import KafkaSettings, TopicSettings

    topic = TopicSettings().input
    with local_broker(port, terminal.say) as running:
        create_input(KafkaSettings(bootstrap_servers=running.address), topic)
        print(running.address, flush=True)
        terminal.say(
            f"Kafka is ready, with the topic {topic}. Ctrl-C stops it and deletes its data."
        )
        running.wait()


@app.command()
def demo() -> None:
    """Stream sample logs through a broker and a worker, until a retrain has taken effect."""
    from nulog_stream.demo import run_demo

    run_demo()
