"""Whole commands, start-up included, beside Drain3 and the last release. Times are CPU time."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

import psutil

import lines
import nulog_stream
import peers
from nulog_model.training.sample import LINES_PER_SHAPE
from rounds import Row, compare, timed

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
NULOG = "-m", "nulog_stream"
# A large file is ten of these.
PIECE_LINES = 200_000
FULL_SAMPLE_SHAPES = 20_000


class Used(NamedTuple):
    seconds: float
    megabytes: float
    wall_seconds: float


def started(*arguments, env=None):
    env = os.environ | {"OMP_NUM_THREADS": "1", "NULOG_MODEL__DEVICE": "cpu"} | (env or {})
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Away from the project's config.yaml, which the last release could not read.
    folder = Path(__file__).parent
    return psutil.Popen([sys.executable, *map(str, arguments)], env=env, cwd=folder, **quiet)


def used(*arguments, env=None):
    """Memory is watched, since the peak that the system gives counts the parent's too."""
    peak, began = 0, time.monotonic()
    with started(*arguments, env=env) as process:
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.Error):
                # What its processes share counts once.
                family = process, *process.children()
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            time.sleep(0.25)
    _, status, usage = ended
    if status:
        sys.exit(f"this failed: python {' '.join(map(str, arguments))}")
    return Used(usage.ru_utime + usage.ru_stime, peak / 2**20, time.monotonic() - began)


@contextmanager
def file_of(texts):
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"{text}\n" for text in texts)
        file.flush()
        yield file.name


@contextmanager
def both_releases():
    """The environment that runs each. It needs the repository's history."""
    from upgrades.drill import released_code

    with tempfile.TemporaryDirectory() as folder:
        released = {"PYTHONPATH": released_code(Path(folder) / "code")}
        used("-m", "compileall", folder, ROOT / "models", ROOT / "stream")
        yield {"today": {}, "0.1.0": released}


def medians(runs, rounds):
    """Of runs that each return their seconds."""
    columns = zip(*([run() for run in runs.values()] for _ in range(rounds)), strict=True)
    seconds = dict(zip(runs, map(median, columns), strict=True))
    for name, figure in seconds.items():
        print(f"  {name:30} {figure:8.2f} s", flush=True)
    return seconds


def files(_):
    """2 million raw lines in a file, learning included, on all cores"""

    def shown(name, use):
        figures = f"{use.wall_seconds:8.2f} s, {use.seconds:.2f} s of CPU, {use.megabytes:.0f} MB"
        print(f"  {name:34} {figures}", flush=True)
        return use

    pieces = (line for seed in range(10) for line in lines.raw_lines(PIECE_LINES, seed))
    with file_of(pieces) as large, file_of(lines.raw_lines(PIECE_LINES, 0)) as small:
        drain3 = shown("Drain3", used(peers.__file__, "file", large))
        for command in ("parse", "templates"):
            whole, tenth = (used(*NULOG, command, path) for path in (large, small))
            shown(name := f"nulog {command}, 2 million lines", whole)
            yield Row(name, drain3.wall_seconds / whole.wall_seconds, "x Drain3, by the clock", 4)
            yield Row(name, whole.megabytes / tenth.megabytes, "x the memory for a tenth", most=1.2)


def start_up(rounds):
    """Commands that do next to nothing"""

    def to_first_request(env):
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(60)
            address = {"NULOG_KAFKA__BOOTSTRAP_SERVERS": f"127.0.0.1:{server.getsockname()[1]}"}
            with started(*NULOG, "tail", env=env | address) as process:
                try:
                    server.accept()[0].close()
                    return sum(process.cpu_times()[:2])
                finally:
                    process.kill()

    with both_releases() as releases, file_of(lines.raw_lines(10, 0)) as ten:
        runs = {
            "import torch": lambda: used("-c", "import torch").seconds,
            "parse": lambda: used(*NULOG, "parse", ten).seconds,
        }
        for name, env in releases.items():
            runs[f"--help, {name}"] = lambda env=env: used(*NULOG, "--help", env=env).seconds
            runs[f"tail, {name}"] = lambda env=env: to_first_request(env)
        seconds = medians(runs, rounds)
    beyond = seconds["parse"] - seconds["import torch"]
    yield Row("nulog parse, ten lines", beyond, "s more than importing torch", most=1)
    for command in ("--help", "tail"):
        share = seconds[f"{command}, today"] / seconds[f"{command}, 0.1.0"]
        yield Row(f"nulog {command}, to start", share, "of 0.1.0's time", most=0.5)


def retrain(rounds):
    """Learning from a full sample, in which every shape is new"""
    random, shapes = Random(0), lines.never_seen(FULL_SAMPLE_SHAPES, 0)
    sample = (lines.with_fresh_values(line, random) for line in shapes * LINES_PER_SHAPE)
    with both_releases() as releases, file_of(sample) as path, file_of(()) as model:
        train = *NULOG, "train", "--format", "message", "--output", model, path
        runs = {
            name: lambda env=env: used(*train, env=env).seconds for name, env in releases.items()
        }
        seconds = medians(runs, rounds)
    yield Row("A retrain", seconds["today"] / seconds["0.1.0"], "of 0.1.0's time", most=0.5)


def per_line(path, *options, env=None):
    """What `nulog parse --no-learn` takes for a file on one core, beyond what it takes to start."""
    # 0.1.0 knows no such setting, and uses one core anyway.
    env = env or {"NULOG_INPUT__CORES": "1"}
    with file_of(["ready"]) as tiny:
        whole, start = (
            used(*NULOG, "parse", "--no-learn", *options, one, env=env) for one in (path, tiny)
        )
    return whole.seconds - start.seconds


def bare_file(rounds):
    """2 million bare messages in a file, with no start-up or learning"""
    texts = lines.fresh_messages(10 * PIECE_LINES, 0)
    with both_releases() as releases, file_of(texts) as path:
        runs = {
            name: lambda _, env=env: per_line(path, "--format", "message", env=env)
            for name, env in releases.items()
        }
        rates = compare(runs, lambda _: texts, rounds, warm_up=False)
    yield Row("Bare messages", rates["today"] / rates["0.1.0"], "x 0.1.0", 1)


def function(rounds):
    """nulog_stream.parse on raw lines, warm, beside the command less its start-up"""
    texts = lines.raw_lines(2 * PIECE_LINES, 0)
    with file_of(texts) as path:
        runs = {
            "nulog_stream.parse": timed(lambda texts: sum(1 for _ in nulog_stream.parse(texts))),
            "nulog parse --no-learn": lambda _: per_line(path),
        }
        ours, command = compare(runs, lambda _: texts, rounds).values()
    yield Row("nulog_stream.parse", ours / command, "x nulog parse --no-learn", 0.8)
