import shutil
import subprocess
from importlib.resources import files

import pytest
import torch

from nulog_model.bundle import BASE_MODEL
from nulog_model.pretraining.harvest import (
    ANY,
    HEX,
    INTEGER,
    Source,
    as_format,
    java_strings,
    python_strings,
)
from nulog_model.pretraining.lines import LineMaker
from nulog_model.pretraining.train import pretrain

FORMATS = [f"opened file {ANY} in {INTEGER} steps", f"the queue holds {INTEGER} items"]
SOURCES = [Source("example", FORMATS, ["readAll", "flush_cache"])]


def test_the_shipped_model_is_at_most_10_mb():
    assert len((files("nulog_model") / BASE_MODEL).read_bytes()) <= 10_000_000


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("read %-5lu bytes at %#x from %.*s", f"read {INTEGER} bytes at {HEX} from {ANY}"),
        ("user %(name)s took {} turns", f"user {ANY} took {ANY} turns"),
        ("cannot open file ", f"cannot open file {ANY}"),
        ("usage: tool --help now", None),
        ("lost the ZooKeeper session %s", None),
    ],
)
def test_format_strings(text, expected):
    assert as_format(text) == expected


def test_python_logging_calls_are_found():
    source = b"log.info(f'took {n} turns'); print('not a log'); raise KeyError('no key %s' % k)"
    assert {f"took {ANY} turns", "no key %s", "info"} == set(python_strings(source))


@pytest.mark.skipif(not shutil.which("javac"), reason="no Java compiler")
@pytest.mark.parametrize("release", ["8", "17"])
def test_java_concatenations_are_joined_again(tmp_path, release):
    body = 'long big = 1L << 40; String f(int n) { return "sent " + n + " messages"; }'
    (tmp_path / "A.java").write_text(f"class A {{ {body} }}")
    subprocess.run(["javac", "--release", release, "A.java"], check=True)
    assert f"sent {ANY} messages" in map(
        as_format, java_strings((tmp_path / "A.class").read_bytes())
    )


def test_labels_fall_on_the_filled_values():
    made = LineMaker(SOURCES, ["word"] * 200, seed=0).make(300)
    labels = [labels for words, labels in made if words[:3] == [" the", " queue", " holds"]]
    assert len(labels) > 50
    assert {tuple(line[:5]) for line in labels} == {(0, 0, 0, 1, 0)}


@pytest.mark.slow
def test_a_seed_gives_the_same_weights():
    words = [f"{a}{b}{c} is well known" for a in "bdgkl" for b in "aeiou" for c in "mnprstvz"]
    sources = [*SOURCES, Source("lexicon", words, [])]
    first, second = (pretrain(sources, steps=2, seed=3).network.state_dict() for _ in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)
