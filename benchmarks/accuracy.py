"""Accuracy with the default settings, and with each part of the method taken away."""

import argparse
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import torch

from labelled import read_suite
from lines import DATA
from nulog_model import Parser
from nulog_model.bundle import Bundle
from nulog_model.network import judge
from nulog_model.network.transformer import Network
from nulog_model.templates.extraction import draft
from nulog_model.text.tokenizer import is_plain_value, is_word
from nulog_model.training import learning, merging
from nulog_stream.offline.evaluation import evaluate


def without_pretraining():
    """Random weights, and a head that leans a little to "constant" for every word."""
    base = Bundle.base(torch.device("cpu"))
    torch.manual_seed(0)
    network = Network(base.judge.network.architecture)
    torch.nn.init.zeros_(network.parameter_head.weight)
    torch.nn.init.constant_(network.parameter_head.bias, -1.0)
    blank = replace(base, judge=judge.Judge(network, base.judge.featurizer))
    return [patch.object(Bundle, "base", lambda _: blank)]


def without_masked_prediction():
    return [
        patch.object(learning, "finetune", lambda base, *_: base),
        patch.object(judge, "PREDICTION_WEIGHT", 0.0),
    ]


def without_merging():
    def each_shape_alone(shapes, key):
        return [(draft(shape.words, shape.scores)[0], [shape]) for shape in shapes]

    return [patch.object(learning, "find_events", each_shape_alone)]


def without_any_model():
    """Plain values are parameters, and every other word is equally doubtful when merging."""

    def logit(word):
        if is_plain_value(word):
            return judge.CERTAIN
        return merging.PLAUSIBLE_VALUE if is_word(word) else -judge.CERTAIN

    def logits(_, shapes):
        return [[*map(logit, words)] for words in shapes]

    return [patch.object(judge.Judge, "logits", logits), *without_masked_prediction()]


VARIANTS = {
    "default": list,
    "no-pretraining": without_pretraining,
    "no-masked-prediction": without_masked_prediction,
    "no-merging": without_merging,
    "no-model": without_any_model,
}


def main():
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("suites", nargs="*", default=[DATA / "loghub-2k", DATA / "large"])
    command.add_argument("--only", choices=VARIANTS, action="append")
    options = command.parse_args()
    for folder in options.suites:
        sets = list(read_suite(folder))
        for variant in options.only or VARIANTS:
            totals = Counter()
            with ExitStack() as patches:
                for change in VARIANTS[variant]():
                    patches.enter_context(change)
                for _, messages, labels in sets:
                    parsed = Parser("cpu").fit(messages).parse(messages)
                    totals.update(evaluate(labels, [one.template for one in parsed]).scores)
            means = (f"{name} {totals[name] / len(sets):.3f}" for name in ("GA", "PA", "FTA"))
            print(f"{Path(folder).name:10} {variant:21}", *means, flush=True)


if __name__ == "__main__":
    main()
