"""The worker on a real broker: throughput beside two peers, latency, and a flood."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import cycle, islice
from pathlib import Path
from uuid import uuid4
from zlib import crc32

import numpy as np
import orjson
import psutil
from aiokafka import AIOKafkaConsumer
from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec

import commands
import forms
import lines
import peers
from nulog_stream.config.settings import KafkaSettings
from nulog_stream.demo.broker import local_broker
from nulog_stream.kafka.messages import Message
from nulog_stream.kafka.topics import Admin
from nulog_stream.kafka.writing.writer import Writer
from rounds import compare

PARTITIONS = 3
TICK_SECONDS = 0.005
WARM_UP_SECONDS, QUIET_SECONDS = 10, 20
FLOOD_LINES, KNOWN_RATE = 150_000, 10_000
LONGEST_SECONDS = 900


class Cluster:
    """Each pipeline reads `<name>-in` and writes `<name>`. The broker stamps both."""

    def __init__(self, address, admin, folder):
        self.address, self.admin, self.folder = address, admin, folder
        self.settings = KafkaSettings(bootstrap_servers=address)

    @contextmanager
    def running(self, name, command=None, limit=8 << 20, **settings):
        configs = {"message.timestamp.type": "LogAppendTime", "max.message.bytes": str(limit)}
        for topic in (f"{name}-in", name):
            Admin(self.admin).create(topic, PARTITIONS, configs)
        settings = {
            "kafka__bootstrap_servers": self.address,
            "kafka__group_id": f"{name}-group",
            "topics__input": f"{name}-in",
            "topics__output": name,
            "model__device": "cpu",
            "retrain__enabled": False,
            "http__port": 0,
        } | settings
        env = os.environ | {f"NULOG_{key.upper()}": str(one) for key, one in settings.items()}
        nulog, log = [sys.executable, "-m", "nulog_stream"], self.folder / f"{name}.log"
        options = {"env": env, "cwd": self.folder}
        if command is None:
            importing = [*nulog, "models", "import", "model"]
            subprocess.run(importing, check=True, capture_output=True, **options)
        with log.open("wb") as stderr:
            options["stderr"] = stderr
            peer = [sys.executable, peers.__file__, command, self.address, f"{name}-in", name]
            with psutil.Popen(peer if command else [*nulog, "run"], **options) as process:
                try:
                    while not command and not self.logged(name, "partitions assigned"):
                        wait(process)
                    yield process
                finally:
                    process.kill()

    def logged(self, name, message):
        """When the worker said it, in milliseconds."""
        entries = map(orjson.loads, (self.folder / f"{name}.log").read_bytes().splitlines())
        times = (one["time"] for one in entries if one["message"] == message)
        return [datetime.fromisoformat(one).timestamp() * 1000 for one in times]

    def count(self, topic, partitions=range(PARTITIONS)):
        ends = {TopicPartition(topic, number): OffsetSpec.LATEST for number in partitions}
        return sum(end.offset for end in self.admin.list_partition_offsets(ends).values())

    def drain(self, name, process):
        """Until all is committed. The lines of a trace make one record, so counts would not do."""
        sent, group = self.count(f"{name}-in"), f"{name}-group"
        while (
            sum(one.offset for one in self.admin.list_group_offsets(group)[group].values()) < sent
        ):
            wait(process)

    def cpu_seconds(self, name, process, texts, form=forms.as_they_are):
        """The process is paused while its input fills, so that it then works on full batches."""
        process.suspend()
        asyncio.run(self.fill(name, texts, form=form))
        used, self.resumed_at = sum(process.cpu_times()[:2]), time.monotonic()
        process.resume()
        self.drain(name, process)
        return sum(process.cpu_times()[:2]) - used

    async def fill(self, name, texts, partitions=range(PARTITIONS), form=forms.as_they_are):
        with Writer(self.settings) as writer:
            writer.write(spread(name, texts, partitions, form))

    async def pace(self, name, texts, rate, is_over, partitions=range(PARTITIONS)):
        """Send `rate` lines a second, until a check once a second says that it is over."""
        supply = cycle(texts)
        with Writer(self.settings) as writer:
            # It connects first, or all that fell due meanwhile would go as one burst.
            writer.write(spread(name, islice(supply, 1), partitions))
            started, sent, checks = time.monotonic(), 0, 0
            while (elapsed := time.monotonic() - started) < LONGEST_SECONDS:
                if elapsed > checks and (checks := checks + 1) and is_over():
                    break
                due = int(rate * elapsed - sent)
                writer.write(spread(name, islice(supply, due), partitions))
                sent += due
                await asyncio.sleep(TICK_SECONDS)

    async def delays(self, name):
        """For each record: its partition, when its line was appended, and how much later it was."""
        rows, left = [], self.count(name)
        options = {"bootstrap_servers": self.address, "auto_offset_reset": "earliest"}
        async with AIOKafkaConsumer(name, **options) as consumer:
            while left > 0:
                for place, messages in (await consumer.getmany(timeout_ms=500)).items():
                    received = np.array([orjson.loads(one.value)["received"] for one in messages])
                    delays = np.array([one.timestamp for one in messages]) - received
                    rows.append(np.stack([np.full(len(delays), place.partition), received, delays]))
                    left -= len(messages)
        return np.concatenate(rows, axis=1)


def spread(name, texts, partitions, form=forms.as_they_are):
    """A pod's lines share a partition, as when a shipper keys by pod. Others go in turn."""
    queues = [[] for _ in partitions]
    for number, text in enumerate(texts):
        _, has_pod, pod = text.rpartition('"pod_id":')
        queues[(crc32(pod[:16].encode()) if has_pod else number) % len(queues)].append(text)
    return {
        (f"{name}-in", number): list(map(Message, form(queue)))
        for number, queue in zip(partitions, queues, strict=True)
    }


def wait(process):
    if process.poll() is not None or time.time() - process.create_time() > LONGEST_SECONDS:
        sys.exit("a process under test stopped, or made no progress")
    time.sleep(0.05)


def show_delays(title, delays):
    median, p99, most = np.percentile(delays, [50, 99, 100])
    print(f"  {title:30} median {median:.0f} ms, p99 {p99:.0f} ms, most {most:.0f} ms", flush=True)
    return p99


def throughput(cluster, contenders, make, rounds):
    """Lines for each CPU-second of each process. Also the first one's lines a second."""
    wall_rates = []

    def contender(name, form=forms.as_they_are, **options):
        process = stack.enter_context(cluster.running(name, **options))

        def run(texts):
            seconds = cluster.cpu_seconds(name, process, texts, form)
            wall_rates.append(len(texts) / (time.monotonic() - cluster.resumed_at))
            return seconds

        return run

    with ExitStack() as stack:
        runs = {
            title: contender(f"run-{uuid4().hex[:8]}", **options)
            for title, options in contenders.items()
        }
        rates = compare(runs, make, rounds)
    return rates, float(np.median(wall_rates[len(runs) :: len(runs)]))


def latency(cluster, texts, full_load):
    print(f"  Latency at {full_load / 2:,.0f} lines/s, half of what the worker drains in a second")
    # The retrain is timed from the import, which is a few seconds before the first line.
    retrain = {"retrain__enabled": True, "retrain__new_lines": 10**9}
    interval = WARM_UP_SECONDS + QUIET_SECONDS + 15
    with cluster.running("paced", **retrain, retrain__interval_seconds=interval) as worker:

        def has_swapped():
            return any(
                time.time() - at / 1000 > 3 for at in cluster.logged("paced", "serving a model")[1:]
            )

        asyncio.run(cluster.fill("paced", texts))
        cluster.drain("paced", worker)
        warm = time.time() * 1000
        asyncio.run(cluster.pace("paced", texts, full_load / 2, has_swapped))
        cluster.drain("paced", worker)
    _, received, delays = asyncio.run(cluster.delays("paced"))
    began = cluster.logged("paced", "retraining")[0]
    steady = show_delays("steady", delays[(received > warm) & (received < began)])
    title = f"through a retrain of {(received.max() - began) / 1000:.0f} s"
    return steady, show_delays(title, delays[received >= began])


def clients(cluster, texts, rounds):
    """Lines for each CPU-second of a worker, and of what feeds and follows it, less start-up."""
    name = "clients"
    env = {
        "NULOG_KAFKA__BOOTSTRAP_SERVERS": cluster.address,
        "NULOG_TOPICS__INPUT": "sent",
        "NULOG_TOPICS__OUTPUT": name,
    }

    def follower(*arguments):
        def seconds(since):
            return commands.used(*(part.format(since) for part in arguments), env=env).seconds

        return lambda _: seconds("1h") - seconds("now")

    def send(path):
        return commands.used(*commands.NULOG, "send", path, env=env).seconds

    with cluster.running(name) as worker:
        for _ in range(2):
            seconds = cluster.cpu_seconds(name, worker, texts)
    records = "import nulog_stream; all(nulog_stream.subscribe(since='{}', until='now'))"
    both = texts * 2
    with commands.file_of(both) as whole, commands.file_of(texts[:1]) as tiny:
        runs = {
            "a worker": lambda _: 2 * seconds,
            "nulog send": lambda _: send(whole) - send(tiny),
            "nulog tail": follower(*commands.NULOG, "tail", "--since", "{}", "--until", "now"),
            "subscribe()": follower("-c", records),
        }
        return compare(runs, lambda _: both, rounds, warm_up=False)


def flood(cluster):
    print(
        f"  {FLOOD_LINES:,} new lines on one partition, {KNOWN_RATE:,} known a second on two others"
    )
    memory, known = [], lines.fresh_messages(500_000, 9)
    with cluster.running("flood", input__format="message") as worker:

        def is_over():
            memory.append(worker.memory_info().rss >> 20)
            return cluster.count("flood", [0]) >= ahead + FLOOD_LINES

        asyncio.run(cluster.fill("flood", lines.real_messages()))
        cluster.drain("flood", worker)
        ahead, warm = cluster.count("flood", [0]), time.time() * 1000
        asyncio.run(cluster.fill("flood", lines.never_seen(FLOOD_LINES, 0), [0]))
        asyncio.run(cluster.pace("flood", known, KNOWN_RATE, is_over, [1, 2]))
        cluster.drain("flood", worker)
    partitions, received, delays = asyncio.run(cluster.delays("flood"))
    show_delays("known lines", delays[(partitions > 0) & (received > warm)])
    peaks = [int(part.max()) for part in np.array_split(np.array(memory), 6)]
    print(f"  took {len(memory)} s; peak MB in each sixth: {peaks}")
    print(f"  {cluster.count('flood-in'):,} lines in, {len(delays):,} records out", flush=True)


@contextmanager
def cluster_serving(parser):
    with (
        tempfile.TemporaryDirectory() as folder,
        local_broker() as broker,
        KafkaAdminClient(bootstrap_servers=broker.address) as admin,
    ):
        parser.save(Path(folder) / "model")
        yield Cluster(broker.address, admin, Path(folder))
