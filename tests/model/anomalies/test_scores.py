from itertools import islice

import numpy as np
import pytest
from hypothesis import given

from nulog_model import ModelError, Parser
from nulog_model.network.transformer import Network
from nulog_stream.demo.shop import demo_lines
from strategies import batches

LINES = list(islice(demo_lines(), 600))


def is_alert(line):
    return "declined" in line or "lost" in line


@pytest.fixture(scope="module")
def alerting(trained):
    return Parser(bundle=trained.bundle).fit_anomalies(LINES, map(is_alert, LINES))


def test_a_line_is_nearest_to_its_like(base):
    took, alike, reworded, failed, other = base.embed(
        [
            "Took 10 seconds to create a VM",
            "Took 9 seconds to create a VM",
            "Took 9 seconds to create the VM web-3",
            "Failed to create VM 3",
            "the disk is full",
        ]
    )
    assert took @ alike > took @ reworded > took @ failed > took @ other


def test_a_line_finds_its_template(trained):
    templates = [entry.template.text for entry in trained.catalog.active]
    found = (trained.embed(LINES) @ trained.embed(templates).T).argmax(1)
    assert [templates[at] for at in found] == [one.template for one in trained.parse(LINES)]


@given(batches)
def test_vectors_have_unit_length_and_outlast_a_retrain(base, trained, lines):
    vectors = base.embed(lines)
    assert vectors.shape == (len(lines), 128)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-4)
    np.testing.assert_allclose(trained.embed(lines[::-1])[::-1], vectors, atol=1e-4)


@given(batches)
def test_scores_lie_between_0_and_1(alerting, lines):
    for parsed in alerting.parse(lines):
        assert 0 <= parsed.novelty <= 1
        assert 0 <= parsed.anomaly <= 1


def test_new_values_in_known_templates_are_not_novel(trained):
    lines = [*islice(demo_lines(5), 500), "login by zebedee accepted from 203.0.113.9", ""]
    assert max(parsed.novelty for parsed in trained.parse(lines)) < 0.5


@pytest.mark.parametrize(
    "line",
    [
        "kernel panic: attempted to kill init",
        "login by ana rejected from 10.0.0.1",
        "[vm: 4f1c9a21] VM Crashed (power event)",
        "41 17",
    ],
)
def test_an_unseen_event_is_novel(trained, line):
    assert trained.parse([line])[0].novelty >= 0.5


def test_a_line_is_novel_until_it_is_learned_and_then_stays_known(trained):
    rare, parser = ["the janitor swept 3 floors"], Parser(bundle=trained.bundle)
    assert parser.parse(rare)[0].novelty >= 0.5
    learned = parser.fit(LINES + rare).parse(rare)[0].novelty
    assert parser.parse(LINES[:1])[0].novelty < learned < 0.5
    assert parser.fit(LINES[:20]).parse(rare)[0].novelty == learned


def test_an_id_that_was_taken_for_a_constant_is_not_novel():
    parser = Parser("cpu").fit(["cannot reach jk2_init now"] * 3)
    seen, other = parser.parse(["cannot reach jk2_init now", "cannot reach jk3_init now"])
    assert other.template != seen.template
    assert other.novelty == seen.novelty < 0.5


def test_a_pinned_template_is_not_novel(trained):
    parser = Parser(bundle=trained.bundle).pin(["kernel panic: <*>"])
    assert parser.parse(["kernel panic: no init"])[0].novelty == 0


def test_the_head_scores_unseen_lines_and_changes_nothing_else(trained, alerting):
    lines = list(islice(demo_lines(3), 500))
    parsed = alerting.parse(lines)
    assert [one.anomaly >= 0.5 for one in parsed] == list(map(is_alert, lines))
    assert [one._replace(anomaly=None) for one in parsed] == trained.parse(lines)


def test_the_head_outlasts_saving_and_retraining(alerting, tmp_path):
    alerting.save(tmp_path / "model")
    parser = Parser.load(tmp_path / "model", "cpu")
    assert parser.version == alerting.version
    parser.fit(["something else happened"])
    assert [one.anomaly for one in parser.parse(LINES)] == [
        one.anomaly for one in alerting.parse(LINES)
    ]


def test_an_empty_line_is_no_alert(base):
    parser = Parser(bundle=base.bundle).fit_anomalies(["", "fine"], [True, False])
    assert parser.parse([" "])[0].anomaly == 0


def test_one_class_trains_no_head(base):
    with pytest.raises(ModelError, match="both"):
        Parser(bundle=base.bundle).fit_anomalies(["a", "b"], [True, True])


def test_scores_are_remembered(alerting, monkeypatch):
    lines = ["an unheard-of event 1", *LINES[:50]]
    expected = alerting.parse(lines)
    monkeypatch.delattr(Network, "forward")
    assert alerting.parse(lines) == expected
