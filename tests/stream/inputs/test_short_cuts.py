"""The short cuts, for plain lines and envelopes, must give the records of the long way."""

import json
from dataclasses import replace
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import as_messages
from nulog_model import Parser
from nulog_stream.inputs.moulds import Moulds
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.inputs.values import Values
from nulog_stream.settings import InputSettings
from strategies import lines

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
mixed = st.lists(st.sampled_from(_NOT_PLAIN) | st.sampled_from(_PLAIN) | lines, max_size=14)


@pytest.fixture(scope="module")
def parser(base):
    return Parser(bundle=replace(base.bundle, layouts=(("word", "time: clock"),)))


def the_long_way():
    return patch.object(Unwrapper, "are_plain", lambda _, texts: [False] * len(texts))


def test_which_lines_are_plain(parser):
    unwrapper = Unwrapper(InputSettings(), parser.bundle.layouts)
    assert all(unwrapper.are_plain(_PLAIN))
    taken = [line for line in _NOT_PLAIN if unwrapper.are_plain([line]) == [True]]
    assert taken == ["}", "\ufeffmarked"]


@settings(max_examples=300)
@given(mixed)
def test_in_a_file(from_file, parser, texts):
    options = {"name": '50%,"b".log', "parser": parser, "service": "a%b"}
    quick = from_file("\n".join(["start", *texts]), **options)
    with the_long_way():
        assert quick == from_file("\n".join(["start", *texts]), **options)


@settings(max_examples=200)
@given(mixed, st.sampled_from(["auto", "message"]))
def test_from_kafka(from_kafka, parser, texts, line_format):
    values = [*texts, *(f"{text}\r\n" for text in texts[:2])]
    values += ["\n".join(texts)] * (line_format == "auto")
    quick = from_kafka(*values, parser=parser, format=line_format)
    with the_long_way():
        assert quick == from_kafka(*values, parser=parser, format=line_format)
    assert len(quick) >= len(values)


_HEADED = [
    "2026-03-01T10:15:02.120+01:00 WARN [main] a.b.C - took 5 ms",
    "2026-03-01 10:15:02,120 [pool-1] Notice a.b.C: 100% of 7",
    "[2026-03-01 10:15:02,120] INFO started 3 (kafka.server.Log)",
    "I0301 10:15:02.120000    7 main.go:41] synced 3",
    "<11>Mar  1 10:15:02 web-1 sshd[4]: first#012second",
    "Mar  1 10:15:02 web-1 db[4]: [3-2] more",
    "Mar  1 10:15:02 web-1 app[4]: ERROR inner",
    'INFO {"msg": "inner"}',
    "INFO a=1 b=2",
    "INFO ",
]
_TIMES = st.sampled_from([1772360102.5, "2026-03-01T10:15:09Z", "10:15:09", "soon", "", None, [1]])
_EXTRAS = st.fixed_dictionaries(
    {},
    optional={
        "kubernetes": st.just({"container_name": "cart%s", "host": "n1"}),
        "service": st.sampled_from(["shop", 7, "\ue0003"]),
        "level": st.just("warn"),
        "pid": st.just(2**70),
        "envelope": st.just(1),
        "message": st.sampled_from(["other 1", None]),
        "stack_trace": st.just("a.BError: x\n\tat a.B.c(B.java:1)"),
    },
)
_CARRIED = st.sampled_from([*_HEADED, *_HEADED, *_NOT_PLAIN, *_PLAIN]) | lines


@settings(max_examples=500)
@given(
    _EXTRAS,
    st.sampled_from([[], ["@timestamp"], ["time", "@timestamp"]]),
    st.lists(st.tuples(_CARRIED, _TIMES, _TIMES), min_size=3, max_size=10),
)
def test_a_mould_gives_the_same_events(extras, time_keys, carried):
    values = [
        dict(zip(time_keys, times, strict=False), log=f"{text}\n") | extras
        for text, *times in carried
    ]

    def read():
        made = Values(Unwrapper(InputSettings(service="any"), [("word", "time: clock")]))
        made.read(as_messages(values * 2))
        records = [json.loads(opening + b"}") for opening in made.openings]
        return records, made.messages, made.sources, made.services, made.levels, made.trace_lines

    quick = read()
    with patch.object(Moulds, "fill", lambda *_: None):
        assert quick == read()


def test_a_repeated_envelope_is_not_peeled_again():
    made = Values(Unwrapper(InputSettings()))
    values = [
        {"@timestamp": 1772360102 + n, "log": f"INFO sold {n}", "app": "shop"} for n in range(9)
    ]
    made.read(as_messages(values[:2]))
    with patch.object(Unwrapper, "peel", None):
        made.read(as_messages(values[2:]))
    assert made.messages == [f"sold {n}" for n in range(9)]
