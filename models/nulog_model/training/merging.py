"""Group one service's shapes into events.

Shapes start in groups by their drafts. Where groups differ in one region, the merging head says
for each whether what it has there is a value. Those for which it is become one group.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress, islice
from operator import or_

import numpy as np
import torch

from nulog_model.network.device import on_device
from nulog_model.network.transformer import Network
from nulog_model.templates.pattern import Pattern
from nulog_model.training.groups import VALUE, Evidence, Group, united
from nulog_model.training.merge_rules import loses_nothing, plainly_values
from nulog_model.training.proposals import Proposer, Variant
from nulog_model.training.signs import Signs

_ROUNDS = 10

Event = tuple[Pattern, list[Evidence]]
# Given some variants and the signs of each: whether its region is a value.
Verdicts = Callable[[list[list[Variant]], list[list[float]]], Sequence[bool]]
# Given proposals and all groups: the same for each proposal's variants, by the head and the rules.
_Ask = Callable[[list[list[Variant]], list[Group]], list[list[bool]]]


def by_head(network: Network) -> Verdicts:
    @torch.inference_mode()
    def verdicts(_: object, signs: list[list[float]]) -> list[bool]:
        assert network.merging_head is not None
        logits = network.merging_head(on_device(np.array(signs, np.float32), network.device))
        accepted: list[bool] = (logits[:, 0] > 0).tolist()
        return accepted

    return verdicts


def find_events(
    shapes: Sequence[Evidence], verdicts: Verdicts, key: bytes, *, asks_all: bool = False
) -> list[Event]:
    """With `asks_all`, even a proposal that the rules settle goes to `verdicts`."""
    groups, propose = united(map(Group.of, shapes)), Proposer()
    ask = partial(_ask, Signs(shapes), verdicts, asks_all=asks_all)
    for _ in range(_ROUNDS):
        before = len(groups)
        groups = _merged(groups, propose(groups), ask)
        if len(groups) == before:
            groups = _absorbed(groups, list(propose.strays(groups)), ask)
        if len(groups) == before:
            break
    groups = united(group.settled() for group in groups)
    return [(group.pattern(key), [shape for shape, _ in group.members]) for group in groups]


def _merged(groups: list[Group], proposals: list[list[Variant]], ask: _Ask) -> list[Group]:
    """One round, in which a group merges at most once."""
    merged: dict[Group, Group] = {}
    for variants, said in zip(proposals, ask(proposals, groups), strict=True):
        accepted = list(compress(variants, said))
        free = [variant for variant in accepted if variant.group not in merged]
        # What an earlier merge has mostly explained is asked about again in the next round.
        is_open = len(free) > 1 and 2 * len(free) > len(accepted)
        if is_open and loses_nothing(free):
            spaced = all(variant.region[0].startswith(" ") for variant in free)
            for group, start, end, _, _ in free:
                merged[group] = group.widened(start, end, spaced=spaced)
    return united(merged.get(group, group) for group in groups)


def _absorbed(groups: list[Group], strays: list[list[list[Variant]]], ask: _Ask) -> list[Group]:
    """A stray joins its host only if every region in which they differ is a value."""
    answers = iter(ask([pair for pairs in strays for pair in pairs], groups))
    merged: dict[Group, Group] = {}
    for pairs in strays:
        said = list(islice(answers, len(pairs)))
        if all(own for _, own in said):
            group = pairs[0][1].group
            for slot, variant in reversed(pairs):
                group = group.widened(variant.start, variant.end, spaced=slot.region[0] != VALUE)
            merged[pairs[0][1].group] = group
    return united(merged.get(group, group) for group in groups)


def _ask(
    signs: Signs,
    verdicts: Verdicts,
    proposals: list[list[Variant]],
    groups: list[Group],
    *,
    asks_all: bool,
) -> list[list[bool]]:
    values = list(map(plainly_values, proposals))
    numbers = [number for number, said in enumerate(values) if asks_all or not all(said)]
    if asked := [proposals[number] for number in numbers]:
        answers = iter(verdicts(asked, signs.of(asked, groups)))
        for number in numbers:
            values[number] = list(map(or_, values[number], answers))
    return values
