"""Joining on a partition: what is held, what may be committed, and what a restart gives."""

import json
import time
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import as_messages, events_of, in_pod, traceback_lines
from nulog_stream.config.settings import InputSettings
from nulog_stream.inputs import joining
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.inputs.values import PartitionReader
from nulog_stream.kafka.messages import Checkpoint
from nulog_stream.records.writing import written

INFO = "2026-02-27 08:00:01,120 INFO shop.api - cart is ready"
JAVA = ["java.io.IOException: gone", "\tat a.Net.read(Net.java:4)", "\tat a.Pay.run(Pay.java:9)"]
# What one pod writes in a row, as texts and the runtime's flags.
RUNS = [
    [(INFO, "F")],
    [(f"2026-02-27T08:00:01Z stdout {piece}", "F") for piece in ("P cart is ", "F ready")],
    [('{"level":"info","msg":"paid"}', "F")],
    [(line, "F") for line in traceback_lines("KeyError")],
    [(line, "F") for line in JAVA],
    [(INFO[:20], "P"), (INFO[20:30], "P"), (INFO[30:], "F")],
    [(line, "F") for line in ("Feb 27 08:00:01 node-4 pay[7]: cannot pay", *JAVA)],
    [(JAVA[0], "F"), (JAVA[1][:9], "P"), (JAVA[1][9:], "F")],
]


def records_in(events):
    return list(map(json.loads, written(events, [b'"template":null'] * len(events.lines))))


class Partition:
    def __init__(self, start=None, **settings):
        self.unwrapper = Unwrapper(InputSettings(**settings))
        self.reader = PartitionReader(self.unwrapper, "t/0", start)
        self.checkpoint = start or Checkpoint(0)

    def turn(self, messages=(), **options):
        self.reader.read(messages, self.unwrapper, events := Events())
        if released := self.reader.release(events, **{"is_live": False} | options):
            self.checkpoint = released.checkpoint
        return records_in(events)


@st.composite
def _traffic(draw):
    """The lines of three pods, shuffled together."""
    pods = [
        [
            in_pod(pod, *line)
            for run in draw(st.lists(st.sampled_from(RUNS), max_size=4))
            for line in run
        ]
        for pod in "abc"
    ]
    turns = draw(st.permutations([number for number, own in enumerate(pods) for _ in own]))
    return [pods[number].pop(0) for number in turns]


@settings(max_examples=300)
@given(_traffic(), st.lists(st.integers(0, 60), max_size=8), st.sampled_from([0, 40]), st.data())
def test_neither_batches_nor_restarts_nor_a_new_model_change_an_event(values, cuts, apart_ms, data):
    messages = as_messages(values, apart_ms)
    with pytest.MonkeyPatch.context() as patch:
        # So that events go out while others are still open.
        patch.setattr(joining, "PATIENCE_BYTES", 2500)
        partition, records = Partition(), []
        for start, end in pairwise([0, *sorted(cuts), len(messages)]):
            mishap = data.draw(st.sampled_from(["none", "restart", "new model"]))
            if mishap == "restart":
                partition = Partition(partition.checkpoint)
                start = partition.checkpoint.offset
            elif mishap == "new model":
                partition.unwrapper = Unwrapper(InputSettings())
            records += partition.turn(messages[start:end])
        records += partition.turn(everything=True)
        assert records == records_in(events_of(messages))
    assert partition.checkpoint == (len(messages), "")


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_restart_passes_over_the_untagged_lines_of_a_syslog_event_and_no_others(is_interrupted):
    tagged = "Feb 27 08:00:01 node-4 pay[7]: "
    interruption = ["another program", tagged + JAVA[1]] * is_interrupted
    own = [JAVA[0], *interruption, JAVA[2], tagged + "it goes on"]
    values = [in_pod("a", tagged + "cannot pay"), in_pod("b", INFO), *(in_pod("a", t) for t in own)]
    messages, first = as_messages(values), Partition()
    records = first.turn(messages)
    assert first.checkpoint.offset == 1
    records += Partition(first.checkpoint).turn(messages[1:], everything=True)
    whole = records_in(events_of(messages))
    assert whole[0]["detail"].endswith(JAVA[2])
    if is_interrupted:
        # The last frame is repeated, as part of the line that came between.
        assert records[2].pop("detail") == JAVA[2]
    assert records == whole


def test_no_offset_is_committed_past_a_held_line_and_later_lines_wait_their_turn():
    first, *rest = traceback_lines("KeyError")
    values = [in_pod("a", '{"level":"info","msg":"paid"}'), in_pod("b", first), in_pod("a", INFO)]
    messages = as_messages(values + [in_pod("b", line) for line in rest])
    partition = Partition(join_wait_ms=1)
    assert [record["message"] for record in partition.turn(messages[:4])] == ["paid"]
    time.sleep(0.01)
    assert (partition.turn(is_live=True), partition.checkpoint.offset) == ([], 1)
    partition.turn(messages[4:])
    time.sleep(0.01)
    assert [record["id"] for record in partition.turn(is_live=True)] == ["t/0/1/0", "t/0/2/0"]
    assert partition.checkpoint.offset == len(messages)


def test_an_event_that_never_ends_is_let_out_and_little_is_held():
    filler = in_pod("b", INFO + " x" * 25_000)
    messages = as_messages([in_pod("a", traceback_lines("KeyError")[0]), *[filler] * 1000])
    partition, count = Partition(), 0
    for at in range(0, len(messages), 20):
        count += len(partition.turn(messages[at : at + 20]))
        assert partition.reader.held_bytes <= joining.LONGEST_HOLD_BYTES
    assert count == len(messages) - 1


def test_a_trace_that_keeps_arriving_holds_its_partition_only_for_the_wait():
    messages = as_messages([in_pod("a", line) for line in JAVA + JAVA[1:] * 2], apart_ms=40)
    partition = Partition(join_wait_ms=100)
    records = partition.turn(messages) + partition.turn(everything=True)
    assert [(record["id"], record.get("continues")) for record in records] == [
        ("t/0/0/0", None),
        ("t/0/3/0", True),
        ("t/0/6/0", True),
    ]
    assert records[0]["exception"]["type"] == "java.io.IOException"


@pytest.mark.parametrize(
    ("apart_ms", "is_live", "count"), [(0, True, 1), (9, False, 1), (0, False, 0)]
)
def test_with_more_to_read_kafkas_times_must_bear_out_the_wait(apart_ms, is_live, count):
    first, second = as_messages([in_pod(app, INFO) for app in "ab"], apart_ms)
    partition = Partition(join_wait_ms=1)
    assert partition.turn([first]) == []
    time.sleep(0.01)
    assert len(partition.turn([second], is_live=is_live)) == count


def test_with_no_wait_nothing_is_held():
    partition = Partition(join_wait_ms=0)
    messages = as_messages([in_pod("a", line) for line in JAVA], apart_ms=1)
    records = [record for message in messages for record in partition.turn([message])]
    assert [record.get("continues") for record in records] == [None, True, True]


def test_offsets_that_go_back_lose_no_held_line():
    partition, messages = Partition(), as_messages([in_pod("a", INFO)] * 3)
    records = partition.turn(messages) + partition.turn(messages[:1], everything=True)
    assert [record["id"] for record in records] == ["t/0/0/0", "t/0/1/0", "t/0/2/0", "t/0/0/0"]


def test_a_note_that_is_not_ours_is_passed_over():
    partition = Partition(Checkpoint(0, "reset by hand"))
    assert len(partition.turn(as_messages([INFO]), everything=True)) == 1


@pytest.mark.parametrize("restarts", [False, True])
def test_a_large_value_is_read_in_pieces_with_the_same_events(restarts):
    batch = {"logGroup": "cart", "logEvents": [{"message": line} for line in JAVA * 30]}
    messages = as_messages(["\n".join([INFO, *JAVA] * 40), batch, INFO])
    partition, records, given = Partition(), [], messages
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(joining, "PATIENCE_BYTES", 2000)
        while given or partition.reader.has_more:
            partition.reader.read(given, partition.unwrapper, Events(), most_bytes=9000)
            released = partition.reader.release(events := Events(), is_live=False)
            records, given = records + records_in(events), []
            assert len(events.lines) < 20
            if restarts and partition.reader.has_more:
                partition, given = Partition(released.checkpoint), messages[released.offsets.stop :]
        assert records + partition.turn(everything=True) == records_in(events_of(messages))
