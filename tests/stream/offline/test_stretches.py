import gzip
import json
import os
import signal
import subprocess
import sys
import threading
import time
from datetime import UTC, date
from random import Random

import psutil
import pytest

from harness import in_pod, nulog, traceback_lines, until
from nulog_stream.config.settings import InputSettings
from nulog_stream.errors import UserError
from nulog_stream.inputs import joining
from nulog_stream.inputs.times import Calendar
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.offline import parsing, stretches
from nulog_stream.offline.reading import Chunk
from nulog_stream.records.writing import written
from nulog_stream.runtime.processes import in_order

ERROR = "2026-02-27 08:00:01,120 ERROR shop.api - order {} failed"
FRAME = "\tat a.Net.read(Net.java:4)"
PIECES = [
    [ERROR],
    ["plain {}", ""],
    [ERROR, "java.io.IOException: gone {}", FRAME, FRAME],
    [ERROR, *traceback_lines("KeyError: {}")],
    ["Feb 27 08:00:01 node-4 app[7]: failed {}", "java.io.IOException: gone", FRAME],
    ["{", '  "level": "info",', '  "msg": "cart {} is ready"', "}"],
    [in_pod("pay", "half of {}", "P"), in_pod("cart", ERROR), in_pod("pay", " a line")],
    [in_pod("cart", FRAME)],
    ['{"a":' * 300 + "1" + "}" * 300],
]


def mixed(seed, count=400):
    pieces = enumerate(Random(seed).choices(PIECES, k=count))
    return [line.replace("{}", str(number)) for number, piece in pieces for line in piece]


@pytest.fixture
def both_ways(monkeypatch):
    """What one reader gives, what stretches give, and how many readers those took."""
    monkeypatch.setattr(joining, "PATIENCE_BYTES", 8000)
    monkeypatch.setattr(joining, "LONGEST_HOLD_BYTES", 16_000)
    for name, size in {"BEFORE": 20_000, "OWN": 60_000, "AFTER": 24_000}.items():
        monkeypatch.setattr(stretches, f"_{name}_BYTES", size)
    unwrapper, calendar = Unwrapper(InputSettings()), Calendar(UTC, date(2026, 3, 1))

    def files(lines):
        for name in "ab":
            chunks = (Chunk(name, at + 1, lines[at : at + 3]) for at in range(0, len(lines), 3))
            yield stretches.File(name, calendar), stretches.blocks_of(chunks, is_bare=False)

    def use(batches):
        yield "a reader"
        for events in batches:
            yield from written(events, [b'"template":null'] * len(events.lines))

    def read(lines, cores=1):
        alone, shared = [], []
        for file, blocks in files(lines):
            events = stretches.read_file(file, blocks, unwrapper, lambda *no: alone.append(no))
            alone.extend(use(events))
        shared += stretches.read_in_stretches(
            files(lines), unwrapper, lambda *no: shared.append(no), use, cores
        )
        outcomes = (
            [[one for one in made if type(one) is kind] for kind in (bytes, tuple)]
            for made in (alone, shared)
        )
        return *outcomes, shared.count("a reader")

    return read


@pytest.mark.parametrize(("seed", "cores"), [*((seed, 1) for seed in range(8)), (8, 3)])
def test_stretches_give_the_records_and_refusals_of_one_reader(both_ways, seed, cores):
    alone, shared, readers = both_ways(mixed(seed), cores)
    assert shared == alone and all(alone)
    assert readers > 15


@pytest.mark.parametrize("cores", [1, 2])
def test_where_neighbours_disagree_one_reader_takes_the_rest(both_ways, cores):
    # Where an endless dump is cut depends on where its reader began.
    alone, shared, readers = both_ways([*mixed(0, 100), ERROR, *[FRAME] * 1500, *mixed(1)], cores)
    assert shared == alone
    assert readers < 15


@pytest.mark.slow
def test_a_large_file_gives_the_same_output_on_any_number_of_cores(tmp_path):
    lines = [f"{ERROR.format(number)}\n{FRAME}{' ' * 400}\n" for number in range(70_000)]
    (log := tmp_path / "a.log").write_text("".join(lines) + "the end came\n")
    pins = {"NULOG_MODEL__PINNED_TEMPLATES": '["the end <*>", "no such <*>"]'}
    one, two = (nulog("parse", log, env=pins | {"NULOG_INPUT__CORES": cores}) for cores in "12")
    assert (one.stdout, one.stderr) == (two.stdout, two.stderr)
    assert two.stderr == b"No line matches the pinned template 'no such <*>'\n"
    ids = [json.loads(record)["id"] for record in two.stdout.splitlines()]
    assert ids == [f"{log}:{number}" for number in range(1, 140_002, 2)]


@pytest.mark.parametrize("cores", [1, 2])
def test_all_that_stands_before_damage_gets_its_records(base, tmp_path, monkeypatch, cores):
    monkeypatch.setattr(parsing, "_SHARED_FROM_BYTES", 0)
    text = "".join(f"{ERROR.format(number)}\n" for number in range(20_000))
    (tmp_path / "a.log").write_text(text)
    (tmp_path / "b.gz").write_bytes(gzip.compress(text.encode())[:-2000])
    files, ids = parsing.LogFiles([str(tmp_path / "a.log"), str(tmp_path / "b.gz")]), []
    with pytest.raises(UserError, match=r"cannot read .*b\.gz"):
        for records in parsing.json_records(base, files, InputSettings(cores=cores)):
            ids += [json.loads(record)["id"].rpartition("/")[2] for record in records]
    assert len(ids) > 35_000
    assert (
        ids == [f"{name}:{n}" for name in ("a.log", "b.gz") for n in range(1, 20_001)][: len(ids)]
    )


def test_a_process_that_dies_as_it_sends_ends_the_work_with_a_reason():
    def work(_):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGKILL)).start()
        return bytes(8 << 20)

    def slowly():
        yield from range(2)
        time.sleep(0.6)

    with pytest.raises(UserError, match=r"lower input\.cores"), in_order(work, slowly(), 2) as done:
        list(done)


def test_no_process_outlives_a_command_that_is_killed():
    program = (
        "import time; from nulog_stream.runtime.processes import in_order\n"
        "with in_order(time.sleep, [0.5] * 900, 3) as begun: [wait() for _, wait in begun]"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as command:
        until(lambda: len(psutil.Process(command.pid).children()) == 3)
        copies = psutil.Process(command.pid).children()
        command.kill()

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(lambda: all(map(is_gone, copies)), seconds=30)
