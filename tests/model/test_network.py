import copy

import pytest
import torch

from nulog_model import Parser, device
from nulog_model.adam import Adam
from nulog_model.features import stack

LINES = [f"{'slow ' * (n % 9)}disk {name} failed" for n, name in enumerate(["ana", "sda", "x"] * 9)]


def test_finishing_some_tokens_equals_picking_them(base):
    judge = base.bundle.judge
    rows = [judge.featurizer.rows(line.split()) for line in LINES]
    features, _ = stack(rows, judge.network.device)
    at = torch.tensor([1, 2, 14, 40])
    whole = judge.network(features).flatten(0, 1)
    torch.testing.assert_close(judge.network(features, at=at), whole[at], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("passes", [(16, 0), device._PASSES["cuda"]])
def test_the_size_of_a_pass_changes_no_answer(trained, monkeypatch, passes):
    expected = trained.parse(LINES)
    monkeypatch.setitem(device._PASSES, "cpu", passes)
    assert Parser(bundle=trained.bundle).parse(LINES) == expected


def test_our_adam_is_pytorchs():
    torch.manual_seed(0)
    ours = torch.nn.Linear(4, 3)
    theirs = copy.deepcopy(ours)
    adam, reference = Adam(ours.parameters()), torch.optim.Adam(theirs.parameters(), 0.01)
    for inputs in torch.randn(20, 5, 4):
        for layer in (ours, theirs):
            layer(inputs).square().sum().backward()
        adam.step(0.01)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_a_version_can_be_warmed_with_the_shapes_of_another(base, trained):
    old, new = Parser(bundle=base.bundle), Parser(bundle=trained.bundle)
    old.parse(LINES)
    new.remember(old.shapes_in_use(100))
    assert new.parse_batch(LINES).decided == []
    assert new.parse(LINES) == trained.parse(LINES)
