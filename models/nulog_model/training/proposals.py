"""Find groups whose outlines differ in one region that could be a single value."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress, count, islice, pairwise
from math import exp, log1p
from operator import ne
from typing import NamedTuple

from nulog_model.network.decoding import LINKS
from nulog_model.templates.catalog import Entry, Index
from nulog_model.templates.pattern import SEPARATORS
from nulog_model.text.tokenizer import is_word
from nulog_model.training.groups import VALUE, Group, Outline, constant_words, is_value
from nulog_model.training.sample import LINES_PER_SHAPE

# Doubt is minus the log probability that the network gives to a region being one value.
_MOST_DOUBT = 18.0
# The doubt past which values side by side are several parameters, and never merge into one.
_SEVERAL_VALUES = 3.0
_MARK = 3.5
_SHORT_REGION, _LONGEST_REGION = 3, 200
_WORDS_OF_NAME = 3
_SHAPES_READ = 4
_HOSTS_TRIED = 8
_ODD_LINES = 2
_OPENERS, _CLOSERS = "([{", ")]}"


class Variant(NamedTuple):
    """A group, and the region of its outline in which it differs from the others."""

    group: Group
    start: int
    end: int
    doubt: float
    values: int

    @property
    def region(self) -> tuple[str, ...]:
        return self.group.outline[self.start : self.end]

    @property
    def is_busy(self) -> bool:
        return self.group.most_lines >= LINES_PER_SHAPE

    @property
    def is_odd(self) -> bool:
        return self.group.most_lines <= _ODD_LINES

    @property
    def has_space(self) -> bool:
        return any(part[0] == " " for part in self.region[1:])

    @property
    def is_wordless(self) -> bool:
        """Whether it is a value with stray marks, or marks that stand alone in a value's place."""
        outline, start, end = self.group.outline, self.start, self.end
        if constant_words(self.region) or self.has_space:
            return False
        stands_alone = all(part[0] == " " for part in (outline[start], *outline[end : end + 1]))
        return self.values == 1 or (not self.values and stands_alone)


class Proposer:
    def __init__(self) -> None:
        # Most groups come through a round of merging unchanged.
        self._regions = cache(_regions)
        self._entry = cache(lambda group: Entry(group.bare_pattern(), 0))

    def __call__(self, groups: Sequence[Group]) -> list[list[Variant]]:
        """Those with the shortest regions come first, since they lose the least."""
        by_context: dict[int, list[Variant]] = defaultdict(list)
        # All before a region must be common to two groups, which rules out most places.
        shared = _shared_starts([group.outline for group in groups])
        for group in groups:
            outline = group.outline
            for variant in self._regions(group, shared[outline]):
                context = outline[: variant.start], outline[variant.end :]
                by_context[hash(context)].append(variant)
        proposals = [
            variants
            for alike in by_context.values()
            if len(alike) > 1
            for variants in _apart_from_odd_lines(alike)
            if _is_worth_asking(variants)
        ]
        return sorted(proposals, key=lambda some: sum(v.end - v.start for v in some) / len(some))

    def strays(self, groups: Sequence[Group]) -> Iterator[list[list[Variant]]]:
        """Groups that would be a more general one, if each of several regions were a value.

        Each region is a proposal of two variants, the general group's first.
        """
        hosts = {self._entry(group): group for group in groups}
        index = Index(entry for entry, host in hosts.items() if constant_words(host.outline))
        for group in groups:
            constants = len(group.outline) - sum(map(is_value, group.outline))
            general = (
                hosts[entry]
                for entry in index.candidates(group.outline)
                if len(entry.constants) < constants
            )
            for host in islice(general, _HOSTS_TRIED):
                regions = self._regions(group, len(group.outline))
                if len(pairs := _aligned(host, group, regions)) > 1:
                    yield pairs
                    break


def _shared_starts(outlines: Sequence[Outline]) -> dict[Outline, int]:
    """For each outline, the most elements at its start that another one starts with too."""
    shared = dict.fromkeys(outlines, 0)
    for first, second in pairwise(sorted(outlines)):
        if first[:1] == second[:1]:
            shared[second] = next(compress(count(), map(ne, first, second)), len(first))
            shared[first] = max(shared[first], shared[second])
    return shared


def _aligned(host: Group, group: Group, regions: list[Variant]) -> list[list[Variant]]:
    """The least doubtful way to lay the group over the host: the places where they differ."""
    by_start = defaultdict(list)
    for variant in regions:
        by_start[variant.start].append(variant)
    ways: dict[int, tuple[float, list[list[Variant]]]] = {0: (0.0, [])}
    for place, element in enumerate(host.outline):
        reached, ways = ways, {}
        for start, (doubt, pairs) in reached.items():
            steps = [(start + 1, doubt, pairs)] * (group.outline[start : start + 1] == (element,))
            if is_value(element):
                slot = Variant(host, place, place + 1, 0.0, 1)
                steps += [
                    (variant.end, doubt + variant.doubt + 1, [*pairs, [slot, variant]])
                    for variant in by_start[start]
                    if variant.values < 2
                    and variant.region[0].startswith(" ") == (element != VALUE)
                ]
            for end, total, more in steps:
                if total < ways.get(end, (_MOST_DOUBT * 2,))[0]:
                    ways[end] = total, more
    return ways.get(len(group.outline), (0.0, []))[1]


def _apart_from_odd_lines(variants: list[Variant]) -> list[list[Variant]]:
    """Where several busy events differ in a word, a few odd lines have no say in their merging."""
    if not any(variant.is_odd for variant in variants):
        return [variants]
    events = [variant for variant in variants if variant.is_busy and constant_words(variant.region)]
    if len(events) < 2:
        return [variants]
    others = set(variants).difference(events)
    return [
        [variant for variant in variants if not variant.is_odd],
        [variant for variant in variants if variant in others],
    ]


def _is_worth_asking(variants: Sequence[Variant]) -> bool:
    if len(variants) < 2:
        return False
    first = variants[0].region
    if constant_words(variants[0].group.outline) <= constant_words(first):
        return False
    if any(variant.end - variant.start == 1 for variant in variants):
        return True
    # Otherwise an edge that they share is no part of the difference.
    return all(any(other.region[edge] != first[edge] for other in variants) for edge in (0, -1))


def _regions(group: Group, last_start: int) -> list[Variant]:
    outline = group.outline
    opening, joining = _doubts(group)
    variants: list[Variant] = []
    for start, doubt in enumerate(opening[: last_start + 1]):
        if doubt >= _MOST_DOUBT:
            continue
        # Long regions are rationed, or a line of many values would cost its length squared.
        in_list = not joining[start] and any(map(is_value, outline[max(start - 2, 0) : start]))
        is_short = in_list or len(variants) > _LONGEST_REGION
        last = min(start + (_SHORT_REGION if is_short else _LONGEST_REGION), len(outline))
        variants += _regions_from(group, range(start, last), doubt, joining)
    return variants


def _regions_from(
    group: Group, places: range, first_doubt: float, joining: Sequence[float]
) -> Iterator[Variant]:
    outline, start = group.outline, places.start
    doubt, values, words, depth, quotes, is_spaced = first_doubt, 0, 0, 0, 0, False
    # More words than a name has are prose, which is a value only where a mark sets it off.
    is_set_off = start > 0 and not is_word(outline[start - 1])
    for index in places:
        mark = outline[index].lstrip(" ")
        follows_space = mark != outline[index]
        if index > start:
            doubt += joining[index]
            is_spaced |= follows_space
        if doubt > _MOST_DOUBT:
            return
        if mark.isalpha():
            words += follows_space and not depth
        else:
            values += is_value(mark)
            depth += (mark in _OPENERS) - (mark in _CLOSERS)
            quotes += mark == '"'
        are_several = values > 1 and is_spaced and doubt - first_doubt > _SEVERAL_VALUES
        is_telling = (mark == "=" and not depth) or (words > _WORDS_OF_NAME and not is_set_off)
        if depth < 0 or are_several or is_telling:
            return
        if not depth and not quotes % 2:
            yield Variant(group, start, index + 1, doubt, values)


def _doubts(group: Group) -> tuple[list[float], list[float]]:
    """For each element: that a value starts at it, and that it goes on with the one before."""
    members = group.members[:_SHAPES_READ]
    opening = _mean_doubts([(shape.reading.starts, bounds) for shape, bounds in members])
    joining = _mean_doubts([(shape.reading.joins, bounds) for shape, bounds in members])
    shape, bounds = members[0]
    words = [shape.words[bound] for bound in bounds[:-1]]
    for index, element in enumerate(group.outline):
        if element[0] == " " and element[-1].isalnum():
            # No rule is about a word after a space.
            continue
        if not is_word(element):
            # Marks are seldom part of a value, but it costs little to try.
            opening[index], joining[index] = min(opening[index], _MARK), min(joining[index], _MARK)
        if index > 1 and group.outline[index - 1] in LINKS and element[0] != " ":
            joining[index - 1 : index + 1] = [0.0, 0.0 if is_value(element) else joining[index]]
        if not is_value(element):
            continue
        opening[index] = 0.0
        # A list's length does not count: an item that is written as the last one was costs little.
        step = 1 + (index > 1 and words[index - 1] in SEPARATORS)
        is_like = step == 2 or words[index] == words[index - 1]
        if index >= step and is_value(group.outline[index - step]) and is_like:
            joining[index - step + 1 : index + 1] = [0.0] * step
    return opening, joining


def _mean_doubts(shapes: Sequence[tuple[list[float], list[int]]]) -> list[float]:
    """For each element. A shape comes as its words' logits and its elements' bounds."""
    rows = [[_doubt(logits[bound]) for bound in bounds[:-1]] for logits, bounds in shapes]
    if len(rows) == 1:
        return rows[0]
    return [sum(column) / len(rows) for column in zip(*rows, strict=True)]


def _doubt(logit: float) -> float:
    return -logit if logit < -30 else log1p(exp(-logit))
