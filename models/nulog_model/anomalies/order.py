"""Find odd traces by BERT's next-sentence task: does this event follow the ones before it?

The first sentence is a trace so far, with one token for each event. The second is the next event,
or the trace's end.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import inf
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from nulog_model.errors import ModelError
from nulog_model.network.batching import by_length
from nulog_model.network.training import Group, Progress, Recipe, train
from nulog_model.network.transformer import Architecture, Layer

# The events of one trace, as rows of the events' vectors. One that is over closes with `END`.
Trace = tuple[int, ...]
# `UNKNOWN` is an event that the normal traces lack.
END, UNKNOWN = -1, -2

_SPECIALS = 4
_PAD, _CLS, _SEP, _END = 0, 1, 2, _SPECIALS + END
HISTORY = 48
FEWEST_TRACES = 10
_LAYER = Architecture(embeddings=0, width=64, heads=4, feed_forward=128)
_LAYERS = 2
_STEPS, _BATCH_STEPS, _LEARNING_RATE = 1200, 64, 3e-3
_SORTED_TOGETHER = 4
_SHUFFLED_SHARE, _SWAPS_PER_EVENT, _LOOK_AHEAD = 0.5, 3, 8
_WRONG_ANSWERS = 16
_SCORED_TOGETHER = 512
# One normal trace in five is not learned from, but sets the threshold.
_HELD_BACK = 5
_FALSE_ALARMS = 0.005
# A step with a better chance than this is never odd, however regular the normal traces are.
_HIGHEST_THRESHOLD = 0.01


class Surprise(NamedTuple):
    """A trace's least likely step."""

    step: int
    probability: float


class _Step(NamedTuple):
    trace: Trace
    number: int
    # How many of the trace's first steps are only history.
    lent: int = 0

    def history_length(self) -> int:
        return min(self.number, HISTORY)


class OrderNetwork(nn.Module):
    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        width = _LAYER.width
        self.vectors = nn.Buffer(functional.pad(vectors, (0, 0, _SPECIALS, 0)))
        self.from_vector = nn.Linear(vectors.shape[1], width)
        self.token = nn.Embedding(len(self.vectors), width)
        self.position = nn.Embedding(HISTORY + 2, width)
        self.segment = nn.Embedding(2, width)
        for embedding in (self.token, self.position, self.segment):
            nn.init.normal_(embedding.weight, std=0.1)
        nn.init.zeros_(self.position.weight)
        self.layers = nn.ModuleList(Layer(_LAYER) for _ in range(_LAYERS))
        self.is_next = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 1))

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """`first` [pairs, tokens] ends in [SEP]. Gives a logit for each of `second` [pairs, n].

        The n answers see the first sentence and not each other, so they can share a pass.
        """
        length, tokens = first.shape[1], torch.cat([first, second], 1)
        places = torch.arange(tokens.shape[1], device=tokens.device)
        in_second = places >= length
        steps_back = (length - 1 - places).clamp(min=0).where(tokens != _CLS, 0)
        hidden = self.token(tokens) + self.from_vector(self.vectors[tokens])
        hidden = hidden + self.position(steps_back) + self.segment(in_second.long())
        visible = ((tokens != _PAD) & ~in_second)[:, None, None] | (places == places[:, None])
        for layer in self.layers:
            hidden = layer(hidden, visible)
        logits: Tensor = self.is_next(hidden[:, length:])[..., 0]
        return logits


@dataclass(frozen=True)
class OrderModel:
    """A trace is odd if its least likely step has a probability under `threshold`."""

    network: OrderNetwork
    threshold: float

    @torch.inference_mode()
    def surprises(self, traces: Sequence[Trace], lent: Sequence[int] = ()) -> list[Surprise]:
        """An unknown event has no chance at all.

        `lent` says how many of each trace's first steps are only history, and are not counted.
        """
        asked = list(zip(traces, lent or [0] * len(traces), strict=True))
        worst = {
            (trace, first): Surprise(trace.index(UNKNOWN) - first, 0.0)
            if UNKNOWN in trace
            else Surprise(0, inf)
            for trace, first in asked
        }
        pending = [
            _Step(trace, number, first)
            for (trace, first), surprise in worst.items()
            if surprise.probability
            for number in range(first, len(trace))
        ]
        for batch in by_length(pending, _Step.history_length, _SCORED_TOGETHER):
            chances = self.network(*_sentences(batch, self.network.vectors.device)).sigmoid()
            for step, chance in zip(batch, chances[:, 0].tolist(), strict=True):
                if chance < worst[step.trace, step.lent].probability:
                    worst[step.trace, step.lent] = Surprise(step.number - step.lent, chance)
        return list(map(worst.__getitem__, asked))


def learn_order(
    traces: Sequence[Trace], vectors: NDArray[np.float32], device: torch.device, progress: Progress
) -> OrderModel:
    """Learn from normal traces. `vectors` holds each event's [CLS] vector."""
    if len(traces) < FEWEST_TRACES:
        raise ModelError(f"at least {FEWEST_TRACES} normal traces are needed, not {len(traces)}")
    shuffled = Random(0).sample(traces, len(traces))
    cut = len(traces) // _HELD_BACK
    # An event's only traces are too precious to hold back.
    learned = shuffled[cut:]
    events = {event for trace in learned for event in trace}
    held_back = [trace for trace in shuffled[:cut] if events.issuperset(trace)]
    learned += [trace for trace in shuffled[:cut] if not events.issuperset(trace)]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = _train(OrderNetwork(torch.tensor(vectors)).to(device), learned, progress)
    surprises = OrderModel(network, 0).surprises(held_back or learned)
    chances = sorted(surprise.probability for surprise in surprises)
    # A little lower, so that a trace like the least likely normal one is not on the edge.
    threshold = chances[int(_FALSE_ALARMS * len(chances))] * 0.9
    return OrderModel(network, min(threshold, _HIGHEST_THRESHOLD))


def _train(network: OrderNetwork, traces: Sequence[Trace], progress: Progress) -> OrderNetwork:
    answers = len(network.vectors) - _END
    wrong_answers = min(_WRONG_ANSWERS, answers - 1)
    device = network.vectors.device

    def add_gradients(batch: Sequence[_Step]) -> None:
        first, right = _sentences(batch, device)
        shifts = 1 + torch.randperm(answers - 1)[:wrong_answers].to(device)
        wrong = (right - _END + shifts) % answers + _END
        logits = network(first, torch.cat([right, wrong], 1))
        # Weighted as if every wrong answer were asked, which makes the output a probability.
        refusals = functional.softplus(logits[:, 1:]).mean() * (answers - 1)
        torch.autograd.backward(functional.softplus(-logits[:, 0]).mean() + refusals)

    groups = [Group(list(network.parameters()), _LEARNING_RATE)]
    recipe = Recipe(_STEPS, warm_up_steps=50, largest_gradient=1.0)
    train(groups, recipe, _batches(traces), add_gradients, progress)
    return network


def _batches(traces: Sequence[Trace]) -> Iterator[list[_Step]]:
    """Steps of traces, each as likely as any other. A batch holds histories of like length.

    Events that were seen next to each other in both orders are taken to race, and are shuffled.
    """
    random = Random(0)
    pairs = {pair for trace in traces for pair in pairwise(trace)}
    racing = {(a, b) for a, b in pairs if a != b and (b, a) in pairs}
    ends = list(accumulate(map(len, traces)))

    def draw() -> _Step:
        (trace,) = random.choices(traces, cum_weights=ends)
        step = random.randrange(len(trace))
        start = max(step - HISTORY, 0)
        events = list(trace[start : step + _LOOK_AHEAD])
        if len(events) > 1 and random.random() < _SHUFFLED_SHARE:
            for index in random.choices(range(len(events) - 1), k=_SWAPS_PER_EVENT * len(events)):
                if (events[index], events[index + 1]) in racing:
                    events[index], events[index + 1] = events[index + 1], events[index]
        return _Step(tuple(events), step - start)

    for _ in range(_STEPS // _SORTED_TOGETHER):
        steps = [draw() for _ in range(_SORTED_TOGETHER * _BATCH_STEPS)]
        yield from random.sample(
            by_length(steps, _Step.history_length, _BATCH_STEPS), _SORTED_TOGETHER
        )


def _sentences(steps: Sequence[_Step], device: torch.device) -> tuple[Tensor, Tensor]:
    """[CLS] history [SEP], padded on the left, and what came next."""
    firsts = [
        [_CLS, *(_SPECIALS + event for event in trace[max(step - HISTORY, 0) : step]), _SEP]
        for trace, step, _ in steps
    ]
    length = max(map(len, firsts))
    padded = [[_PAD] * (length - len(first)) + first for first in firsts]
    seconds = [[_SPECIALS + trace[step]] for trace, step, _ in steps]
    return torch.tensor(padded, device=device), torch.tensor(seconds, device=device)
