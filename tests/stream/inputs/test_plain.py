"""The short cut for plain lines must give the records that the long way gives."""

from dataclasses import replace
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nulog_model import Parser
from nulog_stream.inputs.unwrapping import Unwrapper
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
