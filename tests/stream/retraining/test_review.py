import copy
from dataclasses import replace
from itertools import islice

from nulog_model import Parser
from nulog_model.templates.catalog import Catalog, Entry
from nulog_model.templates.pattern import Slot
from nulog_model.training.sample import Sample
from nulog_stream.demo.shop import demo_lines
from nulog_stream.retraining.review import hold_back, objection

LINES = list(islice(demo_lines(9), 300))


def test_lines_are_held_back_but_no_shape_is():
    sample = Sample()
    sample.extend(["tick 1", "tick 2", "tick 3", "once", "tock 1", "tock 2"])
    assert hold_back(sample) == (["once", "tick 1", "tick 2", "tock 1", "tock 2"], ["tick 3"])


def test_a_better_candidate_passes_and_one_that_forgot_is_refused(base, trained):
    assert objection(base, trained, LINES) is None
    assert "no template for 300" in objection(trained, base, LINES)


def test_a_candidate_that_swallows_everything_is_refused(trained):
    catalog = Catalog([Entry((Slot(spaced=True, open_to=99),), 1)])
    collapsed = Parser(bundle=replace(trained.bundle, catalog=catalog))
    assert "constant text" in objection(trained, collapsed, LINES)


def test_a_diverged_candidate_is_refused(trained):
    judge = replace(trained.bundle.judge, network=copy.deepcopy(trained.bundle.judge.network))
    judge.network.generator.bias.data[0] = float("nan")
    assert "diverged" in objection(
        trained, Parser(bundle=replace(trained.bundle, judge=judge)), LINES
    )
