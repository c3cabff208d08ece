"""Pre-train the network on generated lines."""

import sys
from collections.abc import Iterator, Sequence
from random import Random

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from nulog_model.features import Featurizer, stack
from nulog_model.judge import Judge
from nulog_model.masking import corrupt, naming_loss
from nulog_model.network import Architecture, Network
from nulog_model.pretraining.harvest import Source
from nulog_model.pretraining.lines import LineMaker, common_pieces

_LEXICON_SIZE = 12_000
_BATCH_LINES = 128
_BATCHES_SORTED_TOGETHER = 50
_LONGEST_LINE = 96
_LEARNING_RATE = 2e-3
# The parameter head is what the parser relies on most, and its loss is far the smaller.
_TAGGING_WEIGHT = 10


def pretrain(sources: Sequence[Source], steps: int, seed: int) -> Judge:
    """Losses go to stderr."""
    torch.manual_seed(seed)
    lexicon = common_pieces(sources, _LEXICON_SIZE)
    architecture = Architecture(Featurizer.embeddings(len(lexicon), Architecture.buckets))
    featurizer = Featurizer(lexicon, architecture.buckets, architecture.classes)
    network = Network(architecture)
    optimizer = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, (0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 200, 1 - step / steps)
    )
    random = torch.Generator().manual_seed(seed)
    batches = line_batches(LineMaker(sources, lexicon, seed), Random(seed))
    totals = torch.zeros(2)
    for step, batch in zip(range(1, steps + 1), batches, strict=False):
        features, classes = stack([featurizer.rows(words) for words, _ in batch], network.device)
        targets = pad_sequence([torch.tensor([0.0, *labels]) for _, labels in batch], True)
        features, chosen, genuine = corrupt(features, random)
        hidden = network(features)
        naming = naming_loss(network, hidden[chosen], classes[chosen])
        tagging = functional.binary_cross_entropy_with_logits(
            network.parameter_head(hidden[genuine])[:, 0], targets[genuine], reduction="sum"
        ) / genuine.sum().clamp(min=1)
        optimizer.zero_grad()
        torch.autograd.backward(naming + _TAGGING_WEIGHT * tagging)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimizer.step()
        schedule.step()
        totals += torch.stack([naming, tagging]).detach()
        if step % 500 == 0:
            naming, tagging = totals / 500
            print(f"step {step}/{steps} naming {naming:.3f} tagging {tagging:.4f}", file=sys.stderr)
            totals.zero_()
    return Judge(network, featurizer)


def line_batches(maker: LineMaker, random: Random) -> Iterator[list[tuple[list[str], list[float]]]]:
    """Batches of lines of like length, so that little time goes to padding."""
    while True:
        made = maker.make(_BATCH_LINES * _BATCHES_SORTED_TOGETHER)
        lines = [line for line in made if 0 < len(line[0]) <= _LONGEST_LINE]
        lines.sort(key=lambda line: len(line[0]))
        batches = [lines[at : at + _BATCH_LINES] for at in range(0, len(lines), _BATCH_LINES)]
        random.shuffle(batches)
        yield from batches
