import json
from datetime import UTC, date
from random import Random

import pytest

from harness import nulog, only_error
from nulog_stream.inputs.times import Calendar
from nulog_stream.offline.traces.grouping import group, key_by_name, key_by_pattern
from nulog_stream.offline.traces.order import cut_off

pytestmark = pytest.mark.slow

STEPS = {
    "o": "opened a basket",
    "c": "charged the card",
    "m": "mailed the receipt",
    "p": "packed the parcel",
    "s": "shipped the parcel",
    "x": "dropped the parcel down the stairs",
}


def record(trace, template="t", second=None, file="a", **keys):
    timestamp = None if second is None else f"2026-03-01T10:00:{second}Z"
    made = {"id": f"{file}:1", "timestamp": timestamp, "template": template, "trace_id": trace}
    return made | {"fields": {}, "params": [], "param_names": []} | keys


def traces(*records):
    return group([records], key_by_name("trace_id"), Calendar(UTC, date(2026, 5, 5)))


def write(path, orders):
    lines = (f"order-{n}: {STEPS[step]}\n" for n, order in enumerate(orders) for step in order)
    path.write_text("".join(lines))


def test_odd_traces_are_reported_with_their_step(tmp_path):
    write(tmp_path / "normal.log", Random(0).choices(["ocmps", "ocpms"], k=60))
    write(tmp_path / "today.log", ["ocpms", "ompcs", "ocmpxs", "ocmps", "occmps", "ocmp"])
    done = nulog(
        "traces", "today.log", "--normal", "normal.log", "--pattern", r"order-\d+", "--json"
    )
    assert done.stderr == b"4 of 6 traces are odd.\n"
    reports = map(json.loads, done.stdout.splitlines())
    found = {one["trace"]: (one["reason"], one["step"], one["id"]) for one in reports}
    assert found.pop("order-1")[0] == "out of order"
    assert found == {
        "order-2": ("unknown event", 5, "today.log:15"),
        "order-4": ("out of order", 3, "today.log:24"),
        "order-5": ("ends early", 4, "today.log:31"),
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "no line of the normal files has a field or parameter named trace_id"),
        (["--pattern", "("], "not a regular expression"),
        (["--pattern", r"order-\d+"], "at least 10 normal traces are needed, not 2"),
    ],
)
def test_what_cannot_be_learned_from_is_named(tmp_path, options, cause):
    write(tmp_path / "a.log", ["oc", "oc"])
    assert cause in only_error(nulog("traces", "a.log", "--normal", "a.log", *options))


def test_a_key_is_a_field_a_key_of_the_record_a_parameter_or_a_pattern():
    one = record("t1", fields={"http": {"request": 7}}, params=["b9"], param_names=["block"])
    names = ["trace_id", "http.request", "block", "http", "absent"]
    assert [key_by_name(name)(one) for name in names] == [["t1"], ["7"], ["b9"], [], []]
    assert list(key_by_pattern(r"id=(\w+)")({"message": "id=a to id=b"})) == ["a", "b"]


def test_a_trace_that_spans_files_is_in_order_of_time():
    found = traces(record("t", "late", "05.5"), record("t", "early", "05", file="b"))
    assert [step.template for step in found.steps["t"]] == ["early", "late"]


def test_a_trace_is_still_running_only_within_a_normal_pause():
    normal = traces(record("a", "wait", "00"), record("b", "done", "01"), record("a", "done", "05"))
    checked = traces(
        record("stuck", "wait", "10"), record("fresh", "wait", "25"), record("over", "done", "30")
    )
    assert [cut.running for cut in cut_off(normal, checked)] == [set(), {"fresh"}]


def test_a_rotated_file_makes_no_trace_odd_and_hides_none(tmp_path):
    def write_rotated(path, orders):
        """Six orders are open at any time, so the file begins and ends within several."""
        timed = sorted(
            (n + 1.5 * at, f"order-{n}: {STEPS[step]}\n")
            for n, order in enumerate(orders)
            for at, step in enumerate(order)
        )
        path.write_text("".join(line for time, line in timed if 6 <= time < len(orders)))

    write_rotated(tmp_path / "normal.log", Random(0).choices(["ocmps", "ocpms"], k=80))
    today = ["ocmps"] * 40
    # The first lost its opening to the rotation. The second never had one.
    today[5], today[20] = "ocsmp", "cmps"
    write_rotated(tmp_path / "today.log", today)
    done = nulog(
        "traces", "today.log", "--normal", "normal.log", "--pattern", r"order-\d+", "--json"
    )
    reports = map(json.loads, done.stdout.splitlines())
    assert {one["trace"] for one in reports} == {"order-5", "order-20"}


@pytest.mark.parametrize(
    "days", [("081109", "081110"), ("091108", "101108"), ("110908", "111008"), ("080229", "080301")]
)
def test_gaps_are_right_in_any_order_of_the_date(days):
    times = [f"{days[0]} 235958", f"{days[1]} 000001", f"{days[1]} 000009"]
    found = traces(
        *map(lambda trace, time: record(trace, fields={"time": time}), ["t", "t", ""], times)
    )
    first, second = found.steps["t"]
    assert (second.time - first.time, found.end.time - second.time) == (3, 8)
