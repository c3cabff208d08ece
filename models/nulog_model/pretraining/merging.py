"""Train the merging head on made-up streams. It learns from the merges that the truth calls for."""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from nulog_model.network.decoding import CERTAIN, Reading
from nulog_model.network.judge import Judge
from nulog_model.network.training import Group, Recipe, train
from nulog_model.network.transformer import merging_head
from nulog_model.pretraining.cores import on_all_cores
from nulog_model.pretraining.lines import Labelled, labelled
from nulog_model.pretraining.streams import Streams
from nulog_model.training.groups import Evidence
from nulog_model.training.merging import find_events
from nulog_model.training.proposals import Variant
from nulog_model.training.signs import SIGNS

_STEPS, _BATCH_VARIANTS, _LEARNING_RATE = 8000, 512, 1e-2
# A wrong merge loses information, where a missed one only leaves two templates.
_COST_OF_WRONG_MERGE = 1.8
_BLUR = 3.0


def examples(judge: Judge, streams: Streams, count: int, seed: int) -> Tensor:
    """A row for each variant that the streams raise: its signs, its weight, and the truth."""
    seeds = range(seed << 20, (seed << 20) + count)
    made = on_all_cores(partial(_examples, judge, streams), seeds)
    return torch.tensor([row for rows in made for row in rows])


def add_merging_head(judge: Judge, rows: Tensor, seed: int) -> Judge:
    torch.manual_seed(seed)
    head = merging_head(SIGNS)
    signs, weights, truths = rows[:, :SIGNS], rows[:, SIGNS], rows[:, SIGNS + 1]
    weights = weights * torch.where(truths > 0, 1, _COST_OF_WRONG_MERGE)

    def add_gradients(drawn: Tensor) -> None:
        logits = head(signs[drawn])[:, 0]
        loss = functional.binary_cross_entropy_with_logits(logits, truths[drawn], weights[drawn])
        torch.autograd.backward(loss)

    batches = (torch.randint(len(rows), (_BATCH_VARIANTS,)) for _ in range(_STEPS))
    recipe = Recipe(_STEPS, warm_up_steps=50)
    train([Group(list(head.parameters()), _LEARNING_RATE)], recipe, batches, add_gradients)
    network = copy.deepcopy(judge.network)
    network.architecture = replace(network.architecture, signs=SIGNS)
    network.merging_head = head.half().float().to(network.device)
    return Judge(network, judge.featurizer)


def _examples(judge: Judge, streams: Streams, seed: int) -> list[list[float]]:
    streams.random.seed(seed)
    made = streams.make()
    counts = Counter[tuple[str, ...]]()
    firsts: dict[tuple[str, ...], tuple[Labelled, object]] = {}
    for line, (_, event) in zip(labelled([line for line, _ in made]), made, strict=True):
        counts[tuple(line.words)] += 1
        firsts.setdefault(tuple(line.words), (line, event))
    shapes = list(counts)
    readings = _blurred(shapes, judge.read(shapes), streams.random)
    evidence = map(Evidence, shapes, readings, judge.values(shapes, readings), counts.values())
    truth = dict(zip(evidence, firsts.values(), strict=True))
    # A variant that is refused is asked about in every round, but must count once.
    rows: dict[object, list[float]] = {}

    def events(variant: Variant) -> set[object]:
        """Those that have one value in the variant's region."""
        return {
            truth[shape][1]
            for shape, bounds in variant.group.members
            if _is_one_value(truth[shape][0], bounds[variant.start], bounds[variant.end])
        }

    def truths(variants: list[Variant]) -> Iterator[bool]:
        own = list(map(events, variants))
        shared = Counter(event for some in own for event in some)
        return (any(shared[event] > 1 for event in some) for some in own)

    def verdicts(proposals: list[list[Variant]], signs: list[list[float]]) -> list[bool]:
        answers = [answer for variants in proposals for answer in truths(variants)]
        asked = [(variant, len(variants)) for variants in proposals for variant in variants]
        for ((group, start, end, _, _), count), row, answer in zip(
            asked, signs, answers, strict=True
        ):
            # A proposal of many variants is still one question.
            rows.setdefault((group.outline, start, end), [*row, count**-0.5, answer])
        return answers

    find_events(list(truth), verdicts, b"", asks_all=True)
    return list(rows.values())


def _blurred(
    shapes: Sequence[Sequence[str]], readings: Sequence[Reading], random: Random
) -> list[Reading]:
    """The network errs more on real logs than on lines like those that it learned from."""
    error = cache(lambda *_: random.gauss(0, _BLUR))
    return [
        Reading(
            *(
                [
                    logit if abs(logit) >= CERTAIN else _nearer(logit, error(side, word))
                    for word, logit in zip(words, logits, strict=True)
                ]
                for side, logits in enumerate(reading)
            )
        )
        for words, reading in zip(shapes, readings, strict=True)
    ]


def _nearer(logit: float, error: float) -> float:
    return logit - 2 * abs(error) if logit > -1 and error < -_BLUR else logit + error / 2


def _is_one_value(line: Labelled, start: int, end: int) -> bool:
    first, *rest = line.targets[start:end]
    return first.starts + first.joins > 0 and all(target.joins > 0 for target in rest)
