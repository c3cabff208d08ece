"""Fine-tune the base network on a stream's sample, by masked prediction."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from random import Random

import torch
from torch.nn.utils.rnn import pad_sequence

from nulog_model.network.batching import by_length, shrinking
from nulog_model.network.features import stack
from nulog_model.network.judge import PREDICTION_WEIGHT, WINDOW, Judge
from nulog_model.network.masking import corrupt, naming_loss
from nulog_model.network.training import Group, Progress, Recipe, train

_BATCH_LINES = 32
_BATCHES_SORTED_TOGETHER = 10
_PASSES = 16
_FEWEST_STEPS, _MOST_STEPS = 30, 200
_LAYER_RATE = 3e-3
# The generator has the stream's whole vocabulary to learn, in few steps.
_GENERATOR_RATE = 2e-2
# Masks go where the parser will ask: on the words that the head is unsure of.
_DOUBTFUL_SHARE, _OTHER_SHARE = 0.4, 0.05
_DOUBTFUL_LOGIT = 4
# A shape that holds a word which masked prediction will decide is drawn more often.
_DECISIVE_WEIGHT = 5


def finetune(
    base: Judge,
    shapes: Sequence[Sequence[str]],
    logits: Sequence[Sequence[float]],
    weights: Sequence[float],
    progress: Progress,
) -> Judge:
    """Return a tuned copy of `base`, whose `logits` for the shapes steer the masks.

    The same input gives the same weights.
    """
    network = base.network.for_tuning()
    assert network.tuned_layer is not None
    steps = min(max(_PASSES * len(shapes) // _BATCH_LINES, _FEWEST_STEPS), _MOST_STEPS)
    masks = torch.Generator().manual_seed(0)
    holders: Counter[str] = Counter()
    for words, weight in zip(shapes, weights, strict=True):
        holders.update(dict.fromkeys(words, int(weight)))
    weights = [
        weight * (_DECISIVE_WEIGHT if any(0 < x < PREDICTION_WEIGHT for x in line) else 1)
        for weight, line in zip(weights, logits, strict=True)
    ]

    def add_gradients(batch: Sequence[int]) -> list[None]:
        rows = [base.featurizer.rows(shapes[index][:WINDOW]) for index in batch]
        features, classes = stack(rows, network.device)
        lines = [torch.tensor([0.0, *logits[index][:WINDOW]]) for index in batch]
        priors = pad_sequence(lines, batch_first=True).to(network.device)
        share = torch.where(priors.abs() < _DOUBTFUL_LOGIT, _DOUBTFUL_SHARE, _OTHER_SHARE)
        # A word that only one line holds could only be learned by heart.
        repeats = [
            torch.tensor([0, *(holders[w] > 1 for w in shapes[index][:WINDOW])]) for index in batch
        ]
        share *= pad_sequence(repeats, batch_first=True).to(network.device)
        features, chosen, _ = corrupt(features, masks, share)
        hidden = network(features, asked=chosen.flatten().nonzero()[:, 0], for_generator=True)
        loss = naming_loss(network, hidden, classes[chosen])
        torch.autograd.backward(loss * len(batch) / _BATCH_LINES)
        return []

    groups = [
        Group(list(network.tuned_layer.parameters()), _LAYER_RATE),
        Group(list(network.generator.parameters()), _GENERATOR_RATE),
    ]
    recipe = Recipe(steps, warm_up_steps=10, weight_decay=0)
    train(
        groups,
        recipe,
        _batches(shapes, weights, steps),
        partial(shrinking, add_gradients),
        progress,
    )
    # Bundles store half precision. Rounding now makes a saved model answer as this one does.
    return Judge(network.half().float(), base.featurizer)


def _batches(
    shapes: Sequence[Sequence[str]], weights: Sequence[float], steps: int
) -> list[list[int]]:
    random = Random(0)
    drawn = random.choices(range(len(shapes)), weights, k=steps * _BATCH_LINES)
    block = _BATCH_LINES * _BATCHES_SORTED_TOGETHER
    batches = [
        batch
        for start in range(0, len(drawn), block)
        for batch in by_length(
            drawn[start : start + block], lambda index: len(shapes[index]), _BATCH_LINES
        )
    ]
    random.shuffle(batches)
    return batches
