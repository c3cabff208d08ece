"""Fine-tune the base network on a stream's sample, by masked prediction."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain
from random import Random

import torch

from nulog_model.network.batching import by_length, shrinking
from nulog_model.network.judge import WINDOW, Judge
from nulog_model.network.masking import corrupt, naming_loss
from nulog_model.network.training import Group, Progress, Recipe, train
from nulog_model.training.sample import LINES_PER_SHAPE

_FEWEST_BATCH_LINES, _BATCH_LINES = 8, 32
_BATCHES_SORTED_TOGETHER = 10
_PASSES = 16
_FEWEST_STEPS, _MOST_STEPS = 30, 200
_LAYER_RATE = 3e-3
# The generator has the stream's whole vocabulary to learn, in few steps.
_GENERATOR_RATE = 2e-2
_MASKED_SHARE = 0.2


def finetune(
    base: Judge, shapes: Sequence[Sequence[str]], lines: Sequence[int], progress: Progress
) -> Judge:
    """Return a tuned copy of `base`. Each shape has so many `lines`.

    The same input gives the same weights.
    """
    network = base.network.for_tuning()
    assert network.tuned_layer is not None
    steps = min(max(_PASSES * len(shapes) // _BATCH_LINES, _FEWEST_STEPS), _MOST_STEPS)
    size = min(_BATCH_LINES, max(len(shapes), _FEWEST_BATCH_LINES))
    masks = torch.Generator().manual_seed(0)
    weights = [min(count, LINES_PER_SHAPE) for count in lines]
    batches = _batches(shapes, weights, steps, size)
    # Of a full sample, most shapes are never drawn.
    drawn = {number: row for row, number in enumerate(dict.fromkeys(chain.from_iterable(batches)))}
    encoded = base.encode([shapes[number] for number in drawn])
    # A word that only one line holds could only be learned by heart.
    holders = Counter(chain.from_iterable(map(set, shapes)))
    repeated = set().union(
        *(words for words, count in zip(shapes, lines, strict=True) if count > 1)
    )
    repeats = [word in repeated or holders[word] > 1 for word in encoded.vocabulary]
    shares = _MASKED_SHARE * torch.tensor(repeats, device=network.device)[encoded.rows]

    def add_gradients(batch: Sequence[int]) -> list[None]:
        features, classes, places, _ = encoded.lines([drawn[number] for number in batch], WINDOW)
        share = shares[places]
        features, chosen, _ = corrupt(features, masks, share)
        hidden = network(features, asked=chosen.flatten().nonzero()[:, 0], for_generator=True)
        loss = naming_loss(network, hidden, classes[chosen])
        torch.autograd.backward(loss * len(batch) / size)
        return []

    groups = [
        Group(list(network.tuned_layer.parameters()), _LAYER_RATE),
        Group(list(network.generator.parameters()), _GENERATOR_RATE),
    ]
    recipe = Recipe(steps, warm_up_steps=10, weight_decay=0)
    train(groups, recipe, batches, partial(shrinking, add_gradients), progress)
    # Bundles store half precision. Rounding now makes a saved model answer as this one does.
    return Judge(network.half().float(), base.featurizer)


def _batches(
    shapes: Sequence[Sequence[str]], weights: Sequence[float], steps: int, size: int
) -> list[list[int]]:
    random = Random(0)
    drawn = random.choices(range(len(shapes)), weights, k=steps * size)
    block = size * _BATCHES_SORTED_TOGETHER
    batches = [
        batch
        for start in range(0, len(drawn), block)
        for batch in by_length(drawn[start : start + block], lambda index: len(shapes[index]), size)
    ]
    random.shuffle(batches)
    return batches
