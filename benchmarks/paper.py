"""NuLog as published, on our network: the top-k rule, with a tokeniser and a k for each set.

Nedelkoski et al., "Self-Supervised Log Parsing", ECML-PKDD 2020. These settings live here alone.
"""

import argparse
import re
from collections import Counter
from statistics import fmean

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from labelled import read_suite
from lines import DATA
from nulog_model.network.features import CLS, MASK, PAD
from nulog_model.network.transformer import Architecture, Network
from nulog_stream.offline.evaluation import evaluate

BRACKETS = r"""[:()"{}@$\[\];|]"""
DOTTED = r"(?:[\w-]+\.){2,}[\w-]+"
# Set: k, epochs, and where it splits besides white space.
SETS = {
    "HDFS": (15, 5, r":|(?<=\s)blk_"),
    "Spark": (50, 3, rf"\d+\sB|\d+\sKB|(?:\d+\.){{3}}\d+|{DOTTED}"),
    "OpenStack": (5, 6, BRACKETS),
    "BGL": (50, 3, r"[:()=,|]|core\.|\.{2,}"),
    "HPC": (10, 3, "[=|]"),
    "Windows": (95, 5, " "),
    "Mac": (300, 10, DOTTED),
    "Android": (25, 5, f"{BRACKETS}|[=,]"),
    "HealthApp": (100, 5, " "),
    "Apache": (12, 5, " "),
}
RARE_LINES_FAVOURED = {"Android": 5000}
BATCH_LINES, LONGEST, DROPOUT = 5, 150, 0.1


def encode_with_each_masked(network, ids):
    """The [CLS] vector with each token masked in turn: [tokens in the batch, width].

    It equals `network(masked)[:, 0]`. With one layer, the copies of a line share all keys and
    values but one, so they are computed once.
    """
    (layer,) = network.layers
    lines, tokens = ids.shape
    places = torch.arange(tokens)

    def drop(values):
        return functional.dropout(values, DROPOUT, network.training)

    def project(ids):
        embedded = functional.embedding(ids, network.embedding.weight) + network.position(places)
        hidden = drop(network.embedding_norm(embedded))
        projected = layer.query_key_value(layer.attention_norm(hidden))
        return hidden, *projected.view(len(ids), tokens, 3, layer.heads, -1).permute(2, 0, 3, 1, 4)

    hidden, query, key, value = project(ids)
    _, _, mask_key, mask_value = project(torch.full((1, tokens), MASK))
    query = query[:, :, :1] / query.shape[-1] ** 0.5
    bias = network.distance_bias[:, None, LONGEST + places]
    bias = bias.masked_fill((ids == PAD)[:, None, None], -torch.inf)
    own = torch.eye(tokens, dtype=torch.bool)
    # [lines, heads, masked place, token]
    weights = drop((torch.where(own, query @ mask_key.mT, query @ key.mT) + bias).softmax(-1))
    attended = weights @ value + weights.diagonal(0, -2, -1)[..., None] * (mask_value - value)
    real = ids > MASK
    attended = attended.transpose(1, 2).reshape(lines, tokens, -1)[real]
    hidden = hidden[:, :1].expand(-1, tokens, -1)[real] + drop(layer.attention_out(attended))
    change = drop(layer.feed_forward[3](drop(layer.feed_forward[:3](hidden))))
    return network.final_norm(hidden + change)


def check_shortcut(network, line):
    copies = line.repeat(len(line) - 1, 1)
    copies[:, 1:].fill_diagonal_(MASK)
    expected = network(copies[..., None])[:, 0]
    torch.testing.assert_close(
        encode_with_each_masked(network, line[None]), expected, atol=1e-4, rtol=1e-3
    )


def parse(name, messages, seed):
    k, epochs, splits = SETS[name]
    lines = [tuple(filter(None, re.split(rf"({splits}|\s)", text)))[:LONGEST] for text in messages]
    vocabulary = {}
    ids = {
        line: torch.tensor(
            [CLS, *(vocabulary.setdefault(token, MASK + 1 + len(vocabulary)) for token in line)]
        )
        for line in lines
    }
    size = MASK + 1 + len(vocabulary)
    torch.manual_seed(seed)
    network = Network(Architecture(size, 0, size, 256, 1, 8, 256, LONGEST))
    # The paper's attention has no liking for near tokens.
    torch.nn.init.zeros_(network.distance_bias)
    optimizer = torch.optim.Adam(network.parameters(), 0.001, weight_decay=0.005, fused=True)
    counts = Counter(lines)
    rarity = torch.tensor([1 / counts[line] for line in lines])
    for _ in range(epochs):
        drawn = RARE_LINES_FAVOURED.get(name)
        order = torch.multinomial(rarity, drawn, True) if drawn else torch.randperm(len(lines))
        for batch in order.split(BATCH_LINES):
            padded = pad_sequence([ids[lines[at]] for at in batch], batch_first=True)
            logits = network.generator(encode_with_each_masked(network, padded))
            optimizer.zero_grad()
            functional.cross_entropy(logits, padded[padded > MASK]).backward()
            optimizer.step()

    templates = {}
    with torch.no_grad():
        check_shortcut(network.eval(), ids[lines[0]])
        for line, line_ids in ids.items():
            top = (
                network.generator(encode_with_each_masked(network, line_ids[None])).topk(k).indices
            )
            named = (top == line_ids[1:, None]).any(1).tolist()
            templates[line] = "".join(
                token if is_named and not re.search(r"\d", token) else "<*>"
                for token, is_named in zip(line, named, strict=True)
            )
    return [templates[line] for line in lines]


def main():
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("suite", nargs="?", default=DATA / "loghub-2k")
    command.add_argument("--only", choices=SETS, action="append")
    command.add_argument("--seed", type=int, default=0)
    options = command.parse_args()
    # Weight decay drives unused weights towards zero, where the CPU is many times slower.
    torch.set_flush_denormal(True)
    scores = []
    for name, messages, labels in read_suite(options.suite):
        if name in (options.only or SETS):
            scores.append(evaluate(labels, parse(name, messages, options.seed)).scores["GA"])
            print(f"{name:10} GA {scores[-1]:.3f}", flush=True)
    print(f"{'mean':10} GA {fmean(scores):.3f}")


if __name__ == "__main__":
    main()
