"""Pre-train the network on generated lines."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from nulog_model.network.batching import by_length
from nulog_model.network.features import Featurizer, stack
from nulog_model.network.judge import Judge
from nulog_model.network.masking import corrupt, naming_loss
from nulog_model.network.training import Group, Recipe, train
from nulog_model.network.transformer import Architecture, Network
from nulog_model.pretraining.harvest import Source
from nulog_model.pretraining.lines import Labelled, LineMaker, common_pieces

_LEXICON_SIZE = 12_000
_BATCH_LINES = 128
_BATCHES_SORTED_TOGETHER = 50
_LONGEST_LINE = 96
_LEARNING_RATE = 2e-3
_REPORT_STEPS = 500
# The parameter head is what the parser relies on most, and its loss is far the smaller.
_TAGGING_WEIGHT = 10


class Losses:
    """Prints their means to stderr, now and then."""

    def __init__(self) -> None:
        self._totals: defaultdict[str, float] = defaultdict(float)

    def add(self, **losses: Tensor) -> None:
        for name, loss in losses.items():
            self._totals[name] += loss.item()

    def report(self, step: int, steps: int) -> None:
        if step % _REPORT_STEPS == 0:
            means = (f"{name} {total / _REPORT_STEPS:.4f}" for name, total in self._totals.items())
            print(f"step {step}/{steps}", *means, file=sys.stderr)
            self._totals.clear()


def pretrain(sources: Sequence[Source], steps: int, seed: int) -> Judge:
    torch.manual_seed(seed)
    lexicon = common_pieces(sources, _LEXICON_SIZE)
    architecture = Architecture(Featurizer.embeddings(len(lexicon), Architecture.buckets))
    featurizer = Featurizer(lexicon, architecture.buckets, architecture.classes)
    network = Network(architecture)
    random = torch.Generator().manual_seed(seed)
    batches = line_batches(LineMaker(sources, lexicon, seed), Random(seed))
    losses = Losses()

    def add_gradients(batch: Sequence[Labelled]) -> None:
        features, classes = stack([featurizer.rows(words) for words, _ in batch], network.device)
        targets = pad_sequence([torch.tensor([0.0, *labels]) for _, labels in batch], True)
        features, chosen, genuine = corrupt(features, random)
        hidden = network(features)
        naming = naming_loss(network, hidden[chosen], classes[chosen])
        tagging = functional.binary_cross_entropy_with_logits(
            network.parameter_head(hidden[genuine])[:, 0], targets[genuine], reduction="sum"
        ) / genuine.sum().clamp(min=1)
        torch.autograd.backward(naming + _TAGGING_WEIGHT * tagging)
        losses.add(naming=naming, tagging=tagging)

    groups = [Group(list(network.parameters()), _LEARNING_RATE)]
    recipe = Recipe(steps, warm_up_steps=200, square_decay=0.98, largest_gradient=2.0)
    train(groups, recipe, batches, add_gradients, losses.report)
    return Judge(network, featurizer)


def line_batches(maker: LineMaker, random: Random) -> Iterator[list[Labelled]]:
    while True:
        made = maker.make(_BATCH_LINES * _BATCHES_SORTED_TOGETHER)
        lines = [line for line in made if 0 < len(line.words) <= _LONGEST_LINE]
        batches = by_length(lines, lambda line: len(line.words), _BATCH_LINES)
        random.shuffle(batches)
        yield from batches
