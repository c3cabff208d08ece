"""Input that is within the limits, and as awkward as it can be: time and memory."""

import argparse
import asyncio
import importlib
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
import time
from itertools import product

from kafka import KafkaProducer

import nulog_model
import nulog_stream
import streaming
from nulog_model import Parser
from nulog_model.text.shape import Folded, shape_text
from nulog_model.text.tokenizer import tokenize
from nulog_stream.config.settings import InputSettings
from nulog_stream.inputs.documents import lines_of
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.reader import EventReader
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.records.masks import Masks

MEGABYTE = 10**6
STARTS = [
    "",
    '{"a":"',
    "a=b c=",
    "SELECT a FROM b WHERE c IN (",
    "2026-02-27 08:00:01 INFO ",
    "password=",
    "Error: x\n\tat ",
]
STARTS += [
    '1.2.3.4 - - [1/Jan/2026:00:00:00 +0000] "',
    "# Time: 2026-02-27T08:00:01Z\n# User@Host: ",
]
REPEATED = [
    *"a1A \"'\\([{<.:-/=@,|\t\n",
    '\\"',
    "a.",
    "a=",
    "a b",
    "1.",
    "1 ",
    "1:",
    "/*",
    "a-",
    "A.",
    "1,",
    ': "',
    "a://",
    "-a ",
    "token ",
    "token:",
    "pwd=a",
    "mysql ",
    "select ",
    "$a",
    "a@",
    "aA1",
    "<token>",
    "-----BEGIN PRIVATE KEY",
]
_FILES = {
    "JSON inside JSON, cut short": lambda: '{"log":"' + '{\\"key\\":\\"value\\",' * 50_000 + "}",
    "open quotes": lambda: "said " + '"a \\' * 250_000,
    "open brackets": lambda: "got " + "([{<" * 249_000,
    "open SQL comments": lambda: "SELECT a FROM b WHERE " + "/* '" * 249_000,
    "400,000 one-letter lines": lambda: "a\n" * 400_000,
}


def all_patterns():
    """Every compiled pattern that a module of ours holds, also in a list or a dictionary."""

    def within(value, depth):
        if isinstance(value, re.Pattern):
            yield value
        elif depth and isinstance(value, list | tuple | dict):
            for item in value.values() if isinstance(value, dict) else value:
                yield from within(item, depth - 1)

    for package in (nulog_model, nulog_stream):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                yield from within(vars(importlib.import_module(module.name)), 3)


def grows_faster(run, start, piece, size):
    """How long `run` took, if ten times the text took over thirty times as long."""

    def seconds(length):
        text = start + piece * (length // len(piece)) + "}"
        started = time.process_time()
        run(text)
        return time.process_time() - started

    large = seconds(10 * size)
    return large if large > 0.02 and large > 30 * seconds(size) else None


def growth():
    """Ten times the text: a line's whole way, and then each pattern from the start of a text"""
    settings = InputSettings(mask=["credentials", "emails", "cards", "ips", "param:a"])
    unwrapper, masks = Unwrapper(settings), Masks(settings)

    def whole_way(text):
        reader = EventReader(unwrapper, "")
        reader.feed(lines_of(Line(0, text), is_bare=False))
        reader.read(float("inf"))
        reader.close(events := Events())
        for shape in set(Folded(events.messages).shapes):
            tokenize(shape_text(shape))
        masks.text(text)

    patterns = {pattern for pattern in all_patterns() if isinstance(pattern.pattern, str)}
    runs = {"the whole way": whole_way} | {repr(one.pattern[:60]): one.match for one in patterns}
    slow = 0
    for name, run in runs.items():
        for start, piece in product(STARTS, REPEATED):
            if seconds := grows_faster(run, start, piece, 2000):
                print(f"  {name}: {seconds:.2f} s on {start!r} and {piece!r} repeated", flush=True)
                slow += 1
    print(f"  {len(patterns)} patterns, {len(STARTS) * len(REPEATED)} texts: {slow} grew faster")


def files():
    """`nulog parse` on one file: what it costs more than a file of one line"""

    def cost(text):
        with tempfile.NamedTemporaryFile("w") as file:
            print(text, file=file, flush=True)
            started, command = time.monotonic(), [sys.executable, "-m", "nulog_stream", "parse"]
            process = subprocess.Popen([*command, file.name], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return time.monotonic() - started, usage.ru_maxrss >> 10

    base_seconds, base_memory = cost("one line")
    for name, make in _FILES.items():
        seconds, memory = cost(make())
        print(
            f"  {name:30} {seconds - base_seconds:+5.1f} s {memory - base_memory:+5} MB", flush=True
        )


def values():
    """A worker on heavy Kafka values, one kind on each partition, with a line behind each"""
    with (
        streaming.cluster_serving(Parser("cpu")) as cluster,
        cluster.running("heavy", limit=32 << 20) as worker,
    ):
        sizes = {"bootstrap_servers": cluster.address, "max_request_size": 32 << 20}
        worker.suspend()
        with KafkaProducer(**sizes, compression_type="zstd") as producer:
            producer.send("heavy-in", b"a\n" * 50_000, b"k" * 900_000, partition=0).get()
            producer.send("heavy-in", b"a\n" * (7 * MEGABYTE), partition=1).get()
            for _ in range(300):
                producer.send("heavy-in", b"x" * (8 * MEGABYTE), partition=2).get()
        asyncio.run(cluster.fill("heavy", ["behind"] * 3))
        worker.resume()
        started = time.monotonic()
        cluster.drain("heavy", worker)
        with open(f"/proc/{worker.pid}/status") as status:  # noqa: PTH123
            peak = int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) >> 10
        records, dead = cluster.count("heavy"), cluster.count("heavy-dead", [0])
    print(f"  all committed in {time.monotonic() - started:.0f} s, with a peak of {peak} MB")
    print(f"  {records:,} records of 7,050,003, and {dead} dead letters of 300")


def main():
    by_name = {measure.__name__: measure for measure in (growth, files, values)}
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--only", choices=by_name, action="append")
    for name in command.parse_args().only or by_name:
        print(f"{name}: {by_name[name].__doc__}", flush=True)
        by_name[name]()


if __name__ == "__main__":
    main()
