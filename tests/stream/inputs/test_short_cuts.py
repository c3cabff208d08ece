"""The short cuts, for bare messages and for moulds, must give the events of the long way."""

import json
from contextlib import contextmanager
from datetime import UTC, date
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import SHARED, as_messages, needs_shared
from nulog_stream.inputs import envelopes, events, joining, moulds, values
from nulog_stream.inputs.casting import DECLINED
from nulog_stream.inputs.masks import Masked
from nulog_stream.inputs.times import Calendar, read_time, read_times
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.settings import InputSettings
from strategies import lines

_LAYOUTS = [("word", "time: clock"), ("number", "time: epoch", "level"), ("time: compact", "piped")]
_CALENDAR = Calendar(UTC, date(2026, 5, 5))
_NOT_PLAIN = [
    *["", "   ", "\tindented", "    x = 1", "{", '  "a": 1', "}", '{"log":"hi\\n"}', '"quoted"'],
    *[
        "2026-03-01 10:15:02 INFO dump follows:",
        "INFO started",
        "Mar  1 10:15:02 web-1 sshd[4]: hi",
    ],
    *["2026-03-01T10:15:02.1Z stdout P half", "2026-03-01T10:15:02.1Z stdout F rest"],
    *["Traceback (most recent call last):", '  File "a.py", line 1, in f', "KeyError: 1"],
    *["at a.B.c(B.java:1)", "java.io.IOException: gone", "goroutine 1 [running]:", "main.f()"],
    *["a=1 b=2", "\x1b[32mgreen\x1b[0m", "\ufeffmarked", "\0nul", "node7 10:15:02 custom header"],
    '10.0.0.1 - - [01/Mar/2026:10:15:02 +0000] "GET / HTTP/1.1" 200 5',
]
_PLAIN = ["started", "100% of %s done", 'said "hi" to C:\\temp', "3 files", "f(x)", "a\tb\x07 7"]
_HEADED = [
    "2026-03-01T10:15:02.120+01:00 WARN [main] a.b.C - took 5 ms",
    "2026-03-01 10:15:02,120 [pool-1] Notice a.b.C: 100% of 7 é",
    "2026-03-01 10:15:02.120 17 INFO a.b [req-4f1c9a20-77aa-4b1c-9d2e-0123456789ab] at 0x7f3e",
    "2026-03-01 10:15:02 UTC [17] DEBUG1:  vacuum of 5e11deadbeef",
    "[2026-03-01 10:15:02,120] INFO started 3 (kafka.server.Log)",
    "[Sun Mar 01 10:15:02 2026] [trace1] [pid 17] cache abcdef12:10:15",
    "[Sun Mar 01 10:15:02 2026] [abcdefa1] hit",
    "2026-03-01 10:15:02.123abcdef9 LOG:  odd",
    '10.0.0.1 - - [01/Mar/2026:10:15:02 +0000] "GET /a?b=1 HTTP/1.1" 200 1234abcd',
    "INFO ... 3 more12345678",
    "17/03/01 10:15:02 INFO a.b.C: sold 12",
    "180301 10:15:02 [Note] ready",
    "I0301 10:15:02.120000    7 main.go:41] synced 3",
    "2026-03-01T10:15:02.1Z stdout F E0301 10:15:02.120000    7 main.go:41] lost 3",
    "2026-03-01T10:15:02.1Z stderr F 2026-03-01 10:15:02 -0500 ERROR lost 3",
    "1:M 01 Mar 2026 10:15:02.120 # out of memory",
    "<11>Mar  1 10:15:02 web-1 sshd[4]: first#012second",
    "<165>1 2026-03-01T10:15:02.003Z a1b2c3d4e5f6 app2 17 - - hello",
    "Mar  1 10:15:02 2026 a1b2c3d4e5f6 db[4]: [3-2] more",
    "Mar  1 10:15:02 web-1 app2[4]: ERROR inner",
    "Mar  1 10:15:02 web-1 app2[4]:  spaced",
    "17 1772360102 W low on 3",
    "20260301-10:15:02:12|Step|walked 12",
    'INFO {"level": 30, "msg": "inner"}',
    "INFO level=3 b=2",
    "INFO ",
]
_ALL = [*_HEADED, *_NOT_PLAIN, *_PLAIN]


@st.composite
def _mistyped(draw):
    line = draw(st.sampled_from(_ALL))
    for at in draw(st.lists(st.integers(0, len(line)), max_size=3)):
        line = line[:at] + draw(st.sampled_from([*"0129af-:", "", "20"])) + line[at + 1 :]
    return line


any_line = st.sampled_from(_ALL) | _mistyped() | lines
mixed = st.lists(any_line, max_size=14)


@contextmanager
def at_once():
    """No line has to repeat, and a few lines reach past what an event waits for."""
    with (
        patch.object(moulds, "_SIGHTINGS", 1),
        patch.object(events, "_FEWEST_FOR_MOULDS", 1),
        patch.object(envelopes, "_FEWEST_ROWS", 1),
        patch.object(events, "PATIENCE", 2),
        patch.object(joining, "PATIENCE", 2),
    ):
        yield


def assert_same_both_ways(read, **options):
    def made():
        batch = read(Unwrapper(InputSettings(**options), _LAYOUTS))
        return vars(batch) | {
            "openings": [json.loads(opening + b"}") for opening in batch.openings],
            "_unwrapper": None,
        }

    with at_once():
        quick = made()
        with (
            patch.object(moulds.Moulds, "_moulds", lambda _, kinds, *__: [DECLINED] * len(kinds)),
            patch.object(values, "have_text", lambda texts: [False] * len(texts)),
        ):
            assert quick == made()


def in_a_file(texts):
    def read(unwrapper):
        made = events.Events()
        reader = events.EventReader(unwrapper, '50%,"b".log:', _CALENDAR, print)
        for at in range(0, len(texts), 300):
            reader.read(at, texts[at : at + 300], made)
        reader.close(made)
        return made

    return read


def on_kafka(sent):
    def read(unwrapper):
        made = values.Values(unwrapper)
        made.read(as_messages(sent))
        return made

    return read


def test_which_lines_are_plain():
    is_plain = Unwrapper(InputSettings(), _LAYOUTS).is_plain
    assert all(map(is_plain, _PLAIN))
    assert list(filter(is_plain, _NOT_PLAIN + _HEADED)) == ["}", "\ufeffmarked"]


@settings(max_examples=400)
@given(st.lists(st.tuples(any_line, st.integers(1, 5)), max_size=8))
def test_in_a_file(runs):
    texts = "\n".join(line for line, repeats in runs for _ in range(repeats)).split("\n")
    assert_same_both_ways(in_a_file([text.rstrip("\r") for text in texts]), service="a%b")


@settings(max_examples=300)
@given(mixed, st.sampled_from(["auto", "message"]))
def test_on_kafka(texts, line_format):
    sent = [*texts, *(f"{text}\r\n" for text in texts[:2]), "\n".join(texts)]
    assert_same_both_ways(on_kafka(sent), format=line_format)


_TIMES = st.sampled_from([1772360102.5, "2026-03-01T10:15:09Z", "2026-03-01 10:15:09", "soon", ""])
_VALUES = {
    "time": _TIMES,
    "@timestamp": _TIMES | st.sampled_from([None, [1]]),
    "kubernetes": st.sampled_from(
        [{"container_name": "cart%s", "host": "n1"}, {"labels": {"app": "shop"}}, "none"]
    ),
    "service": st.sampled_from(["shop", 7, "", "\ue0003"]),
    "level": st.sampled_from(["warn", 30, "odd", None]),
    "facility": st.just(1),
    "logger": st.just("a.b"),
    "pid": st.sampled_from([2**70, "1"]),
    "envelope": st.sampled_from([1, {"pid": 2}]),
    "message": st.sampled_from(["other 1", None, {"msg": "nested"}]),
    "log": st.sampled_from([{"offset": 1}, {"level": "error"}]),
    "stack_trace": st.just("a.BError: x\n\tat a.B.c(B.java:1)"),
    "\ue0001": st.just("%b"),
}


@st.composite
def _objects(draw):
    keys = draw(st.lists(st.sampled_from(list(_VALUES)), unique=True, max_size=4))
    message_key = draw(st.sampled_from(["log", "msg"]))
    return [
        {key: draw(_VALUES[key]) for key in keys} | {message_key: f"{text}\n"}
        for text in draw(st.lists(any_line, min_size=1, max_size=8))
    ]


@settings(max_examples=600)
@given(_objects(), st.sampled_from([{}, {"service": "any"}, {"message_fields": {"shop": "pid"}}]))
def test_in_envelopes(objects, options):
    texts = [json.dumps(one, separators=(",", ":")) for one in objects]
    assert_same_both_ways(on_kafka([*texts, "not one", *texts]), **options)
    assert_same_both_ways(in_a_file(texts * 2), **options)


@pytest.mark.parametrize("line", _HEADED)
def test_no_pattern_reads_what_a_mask_hides(line):
    """Each character in turn takes every value that a mask could hide."""
    sent = [line[:at] + new + line[at + 1 :] for at in range(len(line)) for new in "0123456789ae"]
    assert_same_both_ways(on_kafka(sent))


def test_a_mask_hides_digits_and_ids_but_not_words():
    same = [
        "7 of 4f1c9a20-77aa-4b1c-9d2e-0123456789ab at 0x7f3e by deadbeef12",
        "3 of 12345678-1234-beef-0000-ffffffffffff at 0x0000 by a1b2c3d4e5",
    ]
    first, second, *others = Masked([*same, "added 2026", "faded 2026", "added 3026"]).masks
    assert first == second
    assert len(set(others)) == 3


@needs_shared
@pytest.mark.parametrize("path", sorted(SHARED.glob("data/wild/*.log")), ids=lambda path: path.name)
def test_on_real_logs(path):
    texts = path.read_text(errors="replace").splitlines()[:600]
    assert_same_both_ways(in_a_file(texts))
    assert_same_both_ways(on_kafka([{"ts": 1772360102, "log": text} for text in texts]))


@given(
    st.sampled_from(["2026-03-01T10:15:02", "1772360102", "Mar  1 10.15", "01.02", "10:15:02", ""]),
    st.text("0129", max_size=11),
    st.sampled_from(["", "Z", " +0100", " PM", " 2026", ".2026 10:15:02", "x"]),
)
def test_times_read_together(before, fraction, after):
    text = f"{before}.{fraction}{after}"
    assert read_times([text], [_CALENDAR]) == [read_time(text, _CALENDAR)]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda n, line: line,
        lambda n, line: f"2026-03-01T10:15:02.{n}Z stdout F {line}",
        lambda n, line: {"@timestamp": 1772360102 + n, "log": f"{line}\n", "app": f"shop-{n}"},
        lambda n, line: {"message": line, "log": {"offset": n}, "host": {"name": "n1"}},
        lambda n, line: {
            "level": 30,
            "time": 1772360102000 + n,
            "user": f"u{n}",
            "msg": f"sold {n}",
        },
    ],
    ids=["raw", "CRI", "Fluent Bit", "Filebeat", "pino"],
)
def test_a_known_form_is_not_peeled_again(wrap):
    made = values.Values(Unwrapper(InputSettings()))
    sent = [wrap(n, f"I0301 10:15:{n}.120000 {n} main.go:41] sold {n}") for n in range(10, 60)]
    made.read(as_messages(sent[:20]))
    with patch.object(Unwrapper, "peel", None):
        made.read(as_messages(sent[20:]))
    assert made.messages == [f"sold {n}" for n in range(10, 60)]
