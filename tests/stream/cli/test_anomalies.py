"""Scores and vectors as users meet them: through the commands, and on a fleet."""

import csv
import json
from itertools import islice

import numpy as np
import pytest

from harness import check_record, check_schema, nulog, until
from nulog_stream.demo.shop import demo_lines

pytestmark = pytest.mark.slow

LINES = list(islice(demo_lines(), 600))


def test_the_templates_of_a_file_are_ranked_by_similarity(tmp_path, trained):
    trained.save(tmp_path / "model")
    (tmp_path / "shop.log").write_text("\n".join(LINES))
    options = ["--model", "model", "--no-learn", "--similar", "connection lost", "--top", 2]
    header, first, _, second, _ = nulog("templates", "shop.log", *options).stdout.splitlines()
    assert header.startswith(b"similarity")
    assert b"Connection to <*> lost" in first
    assert float(first.split()[0]) > float(second.split()[0])


def test_a_head_reaches_the_fleet_and_outlasts_a_retrain(deployment, tmp_path, trained):
    trained.save(tmp_path / "model")
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        rows = ((int("declined" in line), f"2026-03-01T10:15:02Z INFO {line}") for line in LINES)
        csv.writer(file).writerows([("Alert", "Content"), *rows])
    done = nulog("finetune", "--model", "model", "--labels", "labels.csv", "--output", "head")
    assert len(done.stderr.splitlines()) == 1, done.stderr
    worker = deployment.start(
        retrain__enabled=True, retrain__new_lines=1, retrain__min_gap_seconds=0
    )
    worker.wait_for("reading")
    assert nulog("models", "import", "head", env=deployment.env).returncode == 0
    imported = worker.wait_for("serving a model", 2)["model"]

    new, alert, usual = (
        b"the janitor swept 3 floors",
        b"payment 5 declined: retry=true attempts=2",
        b"Took 3 seconds to create VM web-1",
    )
    output = deployment.read()
    # Twice, since one line makes no template.
    deployment.send([new, alert, usual, new])
    before = {one["message"].encode(): one for one in output.wait_for(4)}
    retrained = worker.wait_for("serving a model", 3)["model"]
    deployment.send([new, alert, usual])
    after = {one["message"].encode(): one for one in output.wait_for(7)[4:]}
    for records, version in ((before, imported), (after, retrained)):
        assert {one["model"] for one in records.values()} == {version}
        assert records[alert]["anomaly"] >= 0.5 > records[usual]["anomaly"]
        check_record(records[alert])
    assert before[new]["novelty"] >= 0.5 > after[new]["novelty"]

    topic = deployment.read(deployment.topics.templates)
    until(lambda: any("janitor" in one["template"] for one in topic.poll()))
    for message in topic.values:
        check_schema("template", message)
        assert np.dot(message["embedding"], trained.embed([message["template"]])[0]) > 0.999
    done = nulog("templates", "--similar", "who swept the floor", "--json", env=deployment.env)
    nearest = json.loads(done.stdout.splitlines()[0])
    assert (nearest["template"], nearest["model"]) == ("the janitor swept <*> floors", retrained)
