"""Run us and the peers in turn, on the same lines, and end with a table of figures and targets."""

import argparse
import signal
import sys
from functools import cache, partial
from itertools import count
from operator import truediv
from random import Random

import orjson
import psutil
import torch

import commands
import forms
import lines
import network
import peers
import streaming
from nulog_model import Parser
from nulog_model.training.sample import SampledLine
from nulog_stream.config.settings import BatchSettings, InputSettings
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.reader import EventReader
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.offline import parsing
from nulog_stream.records import enrichment
from nulog_stream.runtime.collector import collect_seldom
from rounds import Row, compare, show_table, timed

BATCH = BatchSettings().max_messages
TRAFFIC_LINES = 200_000


@cache
def trained():
    return Parser("cpu").fit(lines.real_messages())


def batches(items):
    return (items[at : at + BATCH] for at in range(0, len(items), BATCH))


@cache
def trained_on_traffic(folder):
    with (
        commands.file_of(lines.traffic(TRAFFIC_LINES, 0, folder)) as path,
        parsing.LogFiles([path]) as files,
    ):
        parsing.learn(parser := Parser("cpu"), files, InputSettings())
    return parser


def from_text(parser, line_format):
    """From lines to finished JSON, by the steps that `nulog parse` takes."""
    unwrapper = Unwrapper(InputSettings(format=line_format), parser.bundle.layouts)

    def run(texts):
        reader = EventReader(unwrapper, "mix:")
        for number, batch in enumerate(batches(texts)):
            reader.feed(map(Line, count(number * BATCH), batch))
            reader.read()
            reader.release(events := Events())
            enrichment.enrich(parser, events)
        reader.close(events := Events())
        enrichment.enrich(parser, events)

    return timed(run)


def each_line(parse, unwrap=None):
    def run(texts):
        for number, text in enumerate(map(unwrap, texts) if unwrap else texts):
            parse(number, text)

    return timed(run)


def traffic_of(folder):
    return lambda seed: lines.traffic(TRAFFIC_LINES, 1 + seed, folder)


def against_peers(running, folder, rounds, name, *targets):
    """Yields its rows, and returns the worker's lines a second."""
    contenders = {"nulog": {}, "Drain3": {"command": "mine"}, "copy": {"command": "copy"}}
    rates, full_load = streaming.throughput(running, contenders, traffic_of(folder), rounds)
    for peer, least in zip(("Drain3", "copy"), targets, strict=True):
        yield Row(name, rates["nulog"] / rates[peer], f"x {peer}", least)
    return full_load


def cluster(rounds):
    """Kafka to Kafka on a cluster's traffic: lines for each CPU-second, then latency"""
    with streaming.cluster_serving(trained_on_traffic("wild")) as running:
        full_load = yield from against_peers(running, "wild", rounds, "A worker", 4, 0.25)
        delays = streaming.latency(running, traffic_of("wild")(rounds + 1), full_load)
    for when, p99 in zip(("steady", "through a retrain"), delays, strict=True):
        yield Row(f"Latency at half load, {when}", p99, "ms at p99", most=300)


def other_cluster(rounds):
    """Kafka to Kafka on the logs of other services"""
    with streaming.cluster_serving(trained_on_traffic("cluster")) as running:
        yield from against_peers(running, "cluster", rounds, "A worker, other services", 3.5, 0.2)


def other_forms(rounds):
    """Kafka to Kafka on a cluster's traffic in other forms"""
    contenders = {
        "as it is": {},
        "OTLP in": {"form": forms.as_otlp},
        "OTLP out": {"output__format": "otlp"},
        "JSON inside": {"form": forms.with_json},
        "logfmt inside": {"form": forms.with_logfmt},
    }
    with streaming.cluster_serving(trained_on_traffic("wild")) as running:
        rates, _ = streaming.throughput(running, contenders, traffic_of("wild"), rounds)
    plain = rates.pop("as it is")
    return [
        Row(f"A worker, {name}", rate / plain, "x a worker", 0.6) for name, rate in rates.items()
    ]


def clients(rounds):
    """What feeds and follows a worker, on a cluster's traffic"""
    with streaming.cluster_serving(trained_on_traffic("wild")) as running:
        rates = streaming.clients(running, traffic_of("wild")(0), rounds)
    worker = rates.pop("a worker")
    return [Row(name, rate / worker, "x a worker", 1) for name, rate in rates.items()]


def bare(rounds):
    """Warm parser, bare messages to JSON records"""
    runs = {
        "nulog": from_text(trained(), "message"),
        "nulog, --format auto": from_text(trained(), "auto"),
        "Drain3": each_line(peers.drain3()),
        "Drain3's tree alone": each_line(peers.drain3_tree()),
    }
    compare(runs, lambda seed: lines.fresh_messages(len(lines.real_messages()), seed), rounds)


def envelopes(rounds):
    """Warm parser, a cluster's traffic to JSON records, with no Kafka"""
    runs = {
        "nulog": from_text(trained_on_traffic("wild"), "auto"),
        "Drain3": each_line(peers.drain3(), lambda text: orjson.loads(text)["log"]),
    }
    compare(runs, traffic_of("wild"), rounds)


def more_lines(_):
    """Ten times the lines: each tenth's time per line, and the memory after it"""
    run = from_text(Parser(bundle=trained().bundle), "message")
    run(lines.real_messages())
    for seed in range(10):
        texts = lines.fresh_messages(len(lines.real_messages()), seed)
        seconds, memory = run(texts), psutil.Process().memory_info().rss >> 20
        done, each = (seed + 1) * len(texts), seconds / len(texts) * 1e6
        print(f"  {done:>9,} lines {each:5.2f} µs {memory} MB")


def more_services(rounds):
    """Ten times the services, each with 100 templates, all catalogued and equally common"""
    formats, random, runs = lines.many_templates(50_000), Random(0), {}
    services = [f"service-{number // 100}" for number in range(len(formats))]

    def line(number):
        message = formats[number].format(random.randrange(10**5, 10**6), random.randrange(977))
        header = f"2026-03-01 10:15:{number % 60:02},{random.randrange(1000):03} INFO shop.Api - "
        pod = {"pod_name": f"{services[number]}-{number % 3}", "labels": {"app": services[number]}}
        return orjson.dumps({"log": header + message, "kubernetes": pod}).decode()

    for size in (50_000, 5_000):
        parser = Parser("cpu")
        # A sample holds 20,000 shapes, so a catalog of this size takes several retrains.
        for start in range(0, size, 17_000):
            numbers = range(start, min(start + 17_000, size))
            parser.fit(SampledLine.of(formats[n].format(1, 2), services[n]) for n in numbers)

        def run(numbers, parse=from_text(parser, "auto"), size=size):  # noqa: B008
            return parse([line(number % size) for number in numbers])

        runs[f"{parser.catalog.size:,} templates"] = run
    rates = compare(runs, lambda _: random.choices(range(len(formats)), k=500_000), rounds)
    yield Row("500 services, 50,000 templates", truediv(*rates.values()), "x a tenth of them", 0.7)


def monitor(_):
    """The monitor's share of a core"""
    from monitor import workers

    yield Row("The monitor, 100 workers", workers(), "of a core", most=1)


def new_lines(rounds):
    """Every line new to the model"""
    network.against_the_paper(trained(), rounds)


def bare_kafka(rounds):
    """Kafka to Kafka on bare messages: lines for each CPU-second, then a flood"""
    contenders = {
        "nulog": {"input__format": "message"},
        "nulog, format auto": {},
        "Drain3": {"command": "mine-bare"},
        "only copying": {"command": "copy"},
    }
    with streaming.cluster_serving(trained()) as running:
        streaming.throughput(running, contenders, partial(lines.fresh_messages, 300_000), rounds)
        streaming.flood(running)


def main():
    measures = [
        *[cluster, other_cluster, other_forms, commands.bare_file, commands.files],
        *[commands.function, commands.start_up, clients, commands.retrain, monitor, more_services],
        *[bare_kafka, envelopes, bare, more_lines, new_lines],
    ]
    by_name = {measure.__name__.replace("_", "-"): measure for measure in measures}
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--only", choices=by_name, action="append")
    command.add_argument("--rounds", type=int, default=3)
    options = command.parse_args()
    # Unwinding stops the broker and the workers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    torch.set_num_threads(1)
    collect_seldom()
    rows = []
    for name in options.only or by_name:
        print(f"{name}: {by_name[name].__doc__}", flush=True)
        rows += by_name[name](options.rounds) or ()
    if rows:
        show_table(rows)


if __name__ == "__main__":
    main()
