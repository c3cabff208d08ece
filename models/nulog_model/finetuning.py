"""Fine-tune the base network on a stream's sample, by masked prediction."""

from collections import Counter
from collections.abc import Callable, Sequence
from random import Random

import torch
from torch.nn.utils.rnn import pad_sequence

from nulog_model.adam import Adam
from nulog_model.device import shrinking
from nulog_model.features import stack
from nulog_model.judge import PREDICTION_WEIGHT, WINDOW, Judge
from nulog_model.masking import corrupt, naming_loss

# Called with the steps done and the steps in all.
Progress = Callable[[int, int], None]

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
    layer, generator = Adam(network.tuned_layer.parameters()), Adam(network.generator.parameters())
    masks = torch.Generator().manual_seed(0)
    holders: Counter[str] = Counter()
    for words, weight in zip(shapes, weights, strict=True):
        holders.update(dict.fromkeys(words, int(weight)))
    weights = [
        weight * (_DECISIVE_WEIGHT if any(0 < x < PREDICTION_WEIGHT for x in line) else 1)
        for weight, line in zip(weights, logits, strict=True)
    ]

    def add_gradients(batch: Sequence[int]) -> list[None]:
        rows = [base.featurizer.rows(shapes[at][:WINDOW]) for at in batch]
        features, classes = stack(rows, network.device)
        lines = [torch.tensor([0.0, *logits[at][:WINDOW]]) for at in batch]
        priors = pad_sequence(lines, batch_first=True).to(network.device)
        share = torch.where(priors.abs() < _DOUBTFUL_LOGIT, _DOUBTFUL_SHARE, _OTHER_SHARE)
        # A word that only one line holds could only be learned by heart.
        repeats = [
            torch.tensor([0, *(holders[w] > 1 for w in shapes[at][:WINDOW])]) for at in batch
        ]
        share *= pad_sequence(repeats, batch_first=True).to(network.device)
        features, chosen, _ = corrupt(features, masks, share)
        hidden = network(features, at=chosen.flatten().nonzero()[:, 0], for_generator=True)
        loss = naming_loss(network, hidden, classes[chosen])
        torch.autograd.backward(loss * len(batch) / _BATCH_LINES)
        return []

    for step, batch in enumerate(_batches(shapes, weights, steps), 1):
        shrinking(add_gradients, batch)
        pace = min(step / 10, 1 - (step - 1) / steps)
        layer.step(pace * _LAYER_RATE)
        generator.step(pace * _GENERATOR_RATE)
        progress(step, steps)
    # Bundles store half precision. Rounding now makes a saved model answer as this one does.
    return Judge(network.half().float(), base.featurizer)


def _batches(
    shapes: Sequence[Sequence[str]], weights: Sequence[float], steps: int
) -> list[list[int]]:
    random = Random(0)
    drawn = random.choices(range(len(shapes)), weights, k=steps * _BATCH_LINES)
    block = _BATCH_LINES * _BATCHES_SORTED_TOGETHER
    by_length = [
        at
        for start in range(0, len(drawn), block)
        for at in sorted(drawn[start : start + block], key=lambda at: len(shapes[at]))
    ]
    batches = [by_length[at : at + _BATCH_LINES] for at in range(0, len(drawn), _BATCH_LINES)]
    random.shuffle(batches)
    return batches
