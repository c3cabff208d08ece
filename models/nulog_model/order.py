"""Find odd traces by BERT's next-sentence task: does this event follow the ones before it?

The first sentence is a trace so far, with one token for each event. The second is the next event,
or the trace's end.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import inf
from operator import itemgetter
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from nulog_model.errors import ModelError
from nulog_model.finetuning import Progress
from nulog_model.network import Architecture, Layer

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
        distinct = list(dict.fromkeys(asked))
        worst = [
            Surprise(trace.index(UNKNOWN) - first, 0.0) if UNKNOWN in trace else Surprise(0, inf)
            for trace, first in distinct
        ]
        pending = [
            (number, step)
            for number, (trace, first) in enumerate(distinct)
            if worst[number].probability
            for step in range(first, len(trace))
        ]
        pending.sort(key=lambda pair: min(pair[1], HISTORY))
        for at in range(0, len(pending), _SCORED_TOGETHER):
            batch = pending[at : at + _SCORED_TOGETHER]
            steps = [(distinct[number][0], step) for number, step in batch]
            chances = self.network(*_sentences(steps, self.network.vectors.device)).sigmoid()
            for (number, step), chance in zip(batch, chances[:, 0].tolist(), strict=True):
                if chance < worst[number].probability:
                    worst[number] = Surprise(step - distinct[number][1], chance)
        return list(map(dict(zip(distinct, worst, strict=True)).__getitem__, asked))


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
    optimizer = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 50, 1 - step / _STEPS)
    )
    answers = len(network.vectors) - _END
    wrong_answers = min(_WRONG_ANSWERS, answers - 1)
    device = network.vectors.device
    for done, batch in enumerate(_batches(traces), 1):
        first, right = _sentences(batch, device)
        shifts = 1 + torch.randperm(answers - 1)[:wrong_answers].to(device)
        wrong = (right - _END + shifts) % answers + _END
        logits = network(first, torch.cat([right, wrong], 1))
        # Weighted as if every wrong answer were asked, which makes the output a probability.
        refusals = functional.softplus(logits[:, 1:]).mean() * (answers - 1)
        optimizer.zero_grad()
        torch.autograd.backward(functional.softplus(-logits[:, 0]).mean() + refusals)
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        progress(done, _STEPS)
    return network


def _batches(traces: Sequence[Trace]) -> Iterator[list[tuple[Trace, int]]]:
    """Steps of traces, each as likely as any other. A batch holds histories of like length.

    Events that were seen next to each other in both orders are taken to race, and are shuffled.
    """
    random = Random(0)
    pairs = {pair for trace in traces for pair in pairwise(trace)}
    racing = {(a, b) for a, b in pairs if a != b and (b, a) in pairs}
    ends = list(accumulate(map(len, traces)))

    def draw() -> tuple[Trace, int]:
        (trace,) = random.choices(traces, cum_weights=ends)
        step = random.randrange(len(trace))
        start = max(step - HISTORY, 0)
        events = list(trace[start : step + _LOOK_AHEAD])
        if len(events) > 1 and random.random() < _SHUFFLED_SHARE:
            for at in random.choices(range(len(events) - 1), k=_SWAPS_PER_EVENT * len(events)):
                if (events[at], events[at + 1]) in racing:
                    events[at], events[at + 1] = events[at + 1], events[at]
        return tuple(events), step - start

    for _ in range(_STEPS // _SORTED_TOGETHER):
        steps = sorted((draw() for _ in range(_SORTED_TOGETHER * _BATCH_STEPS)), key=itemgetter(1))
        for at in random.sample(range(0, len(steps), _BATCH_STEPS), _SORTED_TOGETHER):
            yield steps[at : at + _BATCH_STEPS]


def _sentences(steps: Sequence[tuple[Trace, int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """[CLS] history [SEP], padded on the left, and what came next."""
    firsts = [
        [_CLS, *(_SPECIALS + event for event in trace[max(step - HISTORY, 0) : step]), _SEP]
        for trace, step in steps
    ]
    length = max(map(len, firsts))
    padded = [[_PAD] * (length - len(first)) + first for first in firsts]
    seconds = [[_SPECIALS + trace[step]] for trace, step in steps]
    return torch.tensor(padded, device=device), torch.tensor(seconds, device=device)
