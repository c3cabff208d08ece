import json

import pytest

from harness import nulog
from nulog_stream.errors import UserError
from nulog_stream.offline.evaluation import evaluate, read_labels


def test_metrics_worked_by_hand():
    labels = ["a <*>", "a <*>", "b core.<*>", "c <*>", "c <*>", "d"]
    got = ["a <*>", "a <*>", "b <*>", "c <*>", "c x", "<*>"]
    result = evaluate(labels, got)
    assert result.scores == pytest.approx({"GA": 4 / 6, "FGA": 6 / 9, "PA": 4 / 6, "FTA": 4 / 9})
    assert [(miss.label, miss.grouped) for miss in result.misses] == [("c <*>", False), ("d", True)]


@pytest.mark.parametrize(
    "data",
    [
        b'Content,EventTemplate\n"caf\xc3\xa9 1, ok","caf\xc3\xa9 <*>, ok"\n',
        b"My labels\r\n\r\nId;event template;CONTENT\r\n1;caf\xe9 <*>, ok;caf\xe9 1, ok\r\n;;\r\n",
        "Content;EventTemplate\rcafé 1, ok;café <*>, ok\r".encode(),
        "Content\tEventTemplate\ncafé 1, ok\tcafé <*>, ok".encode("utf-16"),
    ],
)
def test_labels_as_spreadsheets_save_them(tmp_path, data):
    (tmp_path / "labels.csv").write_bytes(data)
    assert read_labels("labels.csv") == (["café 1, ok"], ["café <*>, ok"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Content,Label\na,b\n", "needs a header with the columns Content and EventTemplate"),
        ("Content,EventTemplate\n", "no labelled lines"),
        ("Content,EventTemplate\na,a\nb,\n", "line 3: EventTemplate is empty"),
        ("Content,EventTemplate\na, b,a, b\n", "line 2: it has more cells"),
    ],
)
def test_a_bad_labels_file_gets_its_cause(tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_labels("labels.csv")


@pytest.mark.slow
def test_the_command_shows_scores_and_the_worst_side_by_side(tmp_path):
    rows = ["Content,EventTemplate", "sent 5 bytes,sent <*> bytes", "exit code 1,exit code 1"]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    shown = " ".join(nulog("evaluate", "labels.csv").stdout.decode().split())
    assert "GA 1.000" in shown
    assert "1 text label exit code 1 1 got exit code <*>" in shown
    assert json.loads(nulog("evaluate", "labels.csv", "--no-learn", "--json").stdout)["PA"] == 0.5
