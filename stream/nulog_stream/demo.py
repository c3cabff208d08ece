"""`nulog demo`: a broker, a worker and sample logs, until a retrain has taken effect."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import orjson

from nulog_stream import pipeline, terminal
from nulog_stream.broker import local_broker, missing_requirement
from nulog_stream.demo_logs import demo_lines
from nulog_stream.errors import UserError
from nulog_stream.kafka.feed import follow, send_lines
from nulog_stream.kafka.topics import ensure_topics
from nulog_stream.records import Event, new_event
from nulog_stream.settings import KafkaSettings, ModelSettings, Settings

_BATCH_LINES = 100
_BATCH_SECONDS = 0.3
_LINES_PER_MODEL = 1500
_LONGEST_SECONDS = 240


def run_demo() -> None:
    if reason := missing_requirement():
        terminal.say(f"No Kafka: {reason}. Running the same pipeline in this process.", "yellow")
        _present(_in_process())
        return
    terminal.say("Starting Apache Kafka on loopback...", "bold")
    with (
        local_broker(say=terminal.say) as broker,
        closing(_through_kafka(broker.address)) as batches,
    ):
        _present(batches)


def _present(batches: Iterator[Sequence[Event]]) -> None:
    """Show a record of each batch, and stop once a second model has made its share."""
    by_model: dict[str, list[Event]] = {}
    for batch in batches:
        for record in batch:
            if record["model"] not in by_model:
                what = "A retrain took effect" if by_model else "The pre-trained model is serving"
                terminal.say("")
                terminal.say(f"{what}: model {record['model']}. A whole record:", "bold green")
                terminal.write_json_lines([orjson.dumps(record)])
            by_model.setdefault(record["model"], []).append(record)
        if batch:
            terminal.show_record(batch[-1])
        if len(by_model) > 1 and len([*by_model.values()][-1]) >= _LINES_PER_MODEL:
            break
    before, *_, after = ([record["template"] for record in made] for made in by_model.values())
    terminal.say("")
    terminal.say(
        f"{len(before) + len(after)} lines parsed. {len(set(before))} templates before the "
        f"retrain, {len(set(after))} after:",
        "bold green",
    )
    counts = sorted(((after.count(template), template) for template in set(after)), reverse=True)
    terminal.show_columns(["lines", "template"], [[str(count), text] for count, text in counts])


def _in_process() -> Iterator[list[Event]]:
    parser = pipeline.load_parser(ModelSettings())
    lines = enumerate(demo_lines(), 1)
    seen: list[str] = []
    while True:
        events = [new_event(f"demo:{at}", line) for at, line in islice(lines, _BATCH_LINES)]
        pipeline.enrich(parser, events)
        yield events
        seen += [event["message"] for event in events]
        if len(seen) == _LINES_PER_MODEL:
            with terminal.progress("Retraining") as update:
                parser.fit(seen, update)


def _through_kafka(address: str) -> Generator[list[Event], None, None]:
    # Built without the environment, so that the demo cannot reach a real cluster.
    settings = Settings.model_construct(kafka=KafkaSettings(bootstrap_servers=address))
    lines = map(str.encode, demo_lines())

    def send() -> None:
        send_lines(settings, [("demo", list(islice(lines, _BATCH_LINES)))], print)

    send()
    ensure_topics(settings)
    terminal.say(f"Kafka is at {address}. Starting a worker, and sending sample logs...", "bold")
    deadline = time.monotonic() + _LONGEST_SECONDS
    with _worker(address) as (worker, log), closing(follow(settings, from_start=True)) as polls:
        for values in polls:
            if worker.poll() is not None or time.monotonic() > deadline:
                raise UserError(f"the demo's worker did not retrain: {log.read_text()[-300:]}")
            if values:
                yield list(map(orjson.loads, values))
                time.sleep(_BATCH_SECONDS)
                send()


@contextmanager
def _worker(address: str) -> Iterator[tuple["subprocess.Popen[bytes]", Path]]:
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("NULOG_")
    }
    environment |= {"NULOG_KAFKA__BOOTSTRAP_SERVERS": address, "NULOG_HTTP__PORT": "0"}
    # An empty folder, so that no config.yaml applies.
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("wb") as log:
        command = [sys.executable, "-m", "nulog_stream", "run"]
        with subprocess.Popen(command, env=environment, cwd=folder, stderr=log) as worker:
            try:
                yield worker, Path(log.name)
            finally:
                worker.terminate()
