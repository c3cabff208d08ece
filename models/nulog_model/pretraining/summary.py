"""Teach [CLS] to stand for its line. The encoder under it stays as it is."""

import copy
from collections.abc import Sequence
from random import Random

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from nulog_model.network.features import stack
from nulog_model.network.judge import Judge
from nulog_model.network.training import Group, Recipe, train
from nulog_model.pretraining.harvest import Source
from nulog_model.pretraining.lines import Labelled, LineMaker
from nulog_model.pretraining.train import Losses, line_batches
from nulog_model.text.shape import NUMBER
from nulog_model.text.tokenizer import is_word

_LEARNING_RATE = 3e-3
_DROPPED_SHARE = 0.15
# Unit vectors are scaled up by this much before a softmax.
_SHARPNESS = 12


def add_summary(judge: Judge, sources: Sequence[Source], steps: int, seed: int) -> Judge:
    """The vector learns to name the line's constant words, and to find the line's own template."""
    torch.manual_seed(seed)
    # Rounded as a bundle stores it, so that a saved encoder gives the same result.
    network = copy.deepcopy(judge.network).half().float().for_summarising()
    assert network.summary_layer is not None
    namer = nn.Linear(network.architecture.width, network.architecture.classes)
    learned = [*network.summary_layer.parameters(), *namer.parameters()]
    random = Random(seed)
    batches = line_batches(LineMaker(sources, judge.featurizer.lexicon, seed), random)
    losses = Losses()

    def add_gradients(batch: Sequence[Labelled]) -> None:
        features, classes = stack([judge.featurizer.rows(w) for w, _ in batch], network.device)
        outlines = [judge.featurizer.rows(_outline(*line, random)) for line in batch]
        vectors = _SHARPNESS * network.summarise(features)
        similarity = vectors @ network.summarise(stack(outlines, network.device)[0]).T
        matching = functional.cross_entropy(similarity, torch.arange(len(batch)))
        weights = pad_sequence([torch.tensor(_weights(*line)) for line in batch], True)
        named = namer(vectors).log_softmax(1).gather(1, classes[:, 1:])
        naming = -(weights * named).sum() / weights.sum()
        torch.autograd.backward(naming + matching)
        losses.add(naming=naming, matching=matching)

    recipe = Recipe(steps, warm_up_steps=100, square_decay=0.98)
    train([Group(learned, _LEARNING_RATE)], recipe, batches, add_gradients, losses.report)
    return Judge(network, judge.featurizer)


def _outline(words: Sequence[str], labels: Sequence[float], random: Random) -> list[str]:
    """The line's template, less a few words, as someone might type it in a search."""
    return [
        " " * word.startswith(" ") + NUMBER if label > 0.5 else word
        for word, label in zip(words, labels, strict=True)
        if random.random() > _DROPPED_SHARE
    ]


def _weights(words: Sequence[str], labels: Sequence[float]) -> list[float]:
    return [is_word(word) * (1 - label) for word, label in zip(words, labels, strict=True)]
