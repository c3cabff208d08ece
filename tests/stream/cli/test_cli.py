import json
import os
import subprocess
import sys
from itertools import islice

import pytest

from harness import NULOG, check_record, nulog, only_error
from nulog_stream.demo.broker import free_port
from nulog_stream.demo.shop import demo_lines

pytestmark = pytest.mark.slow


@pytest.fixture
def log(tmp_path):
    (tmp_path / "shop.log").write_text("".join(f"{line}\n" for line in islice(demo_lines(), 600)))
    return tmp_path / "shop.log"


def records_of(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_help_imports_nothing_that_is_slow_to_load():
    command = [sys.executable, "-X", "importtime", "-m", "nulog_stream", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "parse" in done.stdout
    assert "typer" in done.stderr
    assert [name for name in ("torch", "numpy", "pydantic") if name in done.stderr] == []


def test_tail_imports_nothing_that_only_parsing_or_a_terminal_needs():
    modules = "nulog_stream.cli, nulog_stream.client.reading, nulog_stream.records.rules.choosing"
    script = f"import sys, {modules}, nulog_stream.config.loading; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "confluent_kafka" in imported
    assert {"kafka", "numpy", "prometheus_client", "rich", "yaml"}.isdisjoint(imported)


def test_parse_equals_train_and_then_parse(log):
    done = nulog("parse", log.name)
    records = records_of(done)
    assert done.stderr == b""
    assert [record["id"] for record in records] == [f"shop.log:{n}" for n in range(1, 601)]
    assert [record["message"] for record in records] == log.read_text().splitlines()
    for record in records:
        check_record(record)
    assert nulog("train", log.name, "--output", "model").returncode == 0
    assert records_of(nulog("parse", log.name, "--model", "model", "--no-learn")) == records


def test_a_pipe_given_by_name_is_learned_from_and_parsed(log):
    summary = records_of(nulog("templates", "/dev/stdin", "--json", stdin=log.read_bytes()))
    assert sum(template["count"] for template in summary) == 600
    assert len(summary) == 9


def test_stdin_is_answered_line_by_line_and_a_closed_pipe_is_quiet():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*NULOG, "parse", "-"], bufsize=0, **pipes) as process:
        for number in ("1", "2"):
            process.stdin.write(f"Took {number} seconds\n".encode())
            assert json.loads(process.stdout.readline())["params"] == [number]
        process.stdout.close()
        process.stdin.write(b"nobody reads this\n")
        process.stdin.close()
        assert process.stderr.read() == b""


def test_log_text_reaches_a_terminal_as_text(tmp_path):
    (tmp_path / "a.log").write_text("title \x1b]0;owned\x07 and \x9b2J [bold]markup[/bold]\n")
    shown = nulog("templates", "a.log", "--no-learn", env={"FORCE_COLOR": ""}).stdout.decode()
    assert r"title \x1b]0;owned\x07 and \x9b2J [bold]markup[/bold]" in shown


def test_a_line_past_the_limit_is_named_and_the_others_are_parsed(tmp_path):
    (tmp_path / "a.log").write_text(f"one\n{'x' * (3 << 20)}\nthree\n")
    done = nulog("parse", "a.log", "--no-learn")
    assert done.returncode == 1
    assert done.stderr.startswith(b"a.log:2: the line is past the limit")
    assert [json.loads(line)["id"] for line in done.stdout.splitlines()] == ["a.log:1", "a.log:3"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("parse absent.log", "cannot read absent.log"),
        ("parse shop.log --model shop.log", "cannot load the model shop.log: it is not a NuLog"),
        ("train shop.log --output shop.log", "it is one of the files to read"),
        ("run --config absent.yaml", "cannot read absent.yaml"),
    ],
)
def test_bad_input_gets_one_line(log, arguments, cause):
    assert cause in only_error(nulog(*arguments.split()))


@pytest.mark.parametrize("command", ["run", "tail", "send shop.log"])
def test_an_unreachable_broker_is_named(log, command):
    address = f"127.0.0.1:{free_port()}"
    env = {"NULOG_KAFKA__BOOTSTRAP_SERVERS": address, "NULOG_KAFKA__CONNECT_SECONDS": "0.5"}
    assert f"no Kafka broker answers at {address}" in only_error(nulog(*command.split(), env=env))


def test_without_java_the_broker_says_so_and_the_demo_runs_in_process():
    assert "needs Java 17" in only_error(nulog("broker", env={"PATH": os.devnull}))
    done = nulog("demo", env={"PATH": os.devnull})
    assert done.returncode == 0
    assert b"No Kafka" in done.stderr
    assert b"A retrain took effect" in done.stderr


def test_the_demo_shows_a_retrain_on_kafka_and_leaves_nothing_behind(java, tmp_path):
    done = nulog("demo", env={"TMPDIR": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    assert b"A retrain took effect" in done.stderr
    assert b'"id":"raw-logs/0/0/0"' in done.stdout
    assert b"worker drained <*> and is waiting for more work" in done.stdout
    assert not list(tmp_path.glob("nulog-broker-*"))
