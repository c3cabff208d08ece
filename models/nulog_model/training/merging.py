"""Group shapes into events.

Shapes start in groups by their outline: their constant words, with one `VALUE` for each run of
likely values. Groups whose outlines differ in one short region are then merged, if what stands
there is likely enough to be a value. Each further variant of the region makes that likelier.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from math import inf, log
from statistics import fmean
from typing import NamedTuple

from nulog_model.templates.catalog import PLAUSIBLE_VALUE, Catalog, Entry
from nulog_model.templates.extraction import Evidence, Filler, generalise, is_balanced
from nulog_model.templates.pattern import SEPARATORS, Pattern, Slot, Spans, with_words
from nulog_model.text.tokenizer import is_word

VALUE = "<*>"
_BRACKETS = frozenset('"()[]{}')
_LIKELY_VALUE = 0.0
_LONGEST_REGION = 4
_MERGE_ABOVE = 0.0
_VALUE_COUNTS_AS = 2
_MOST_COUNTED = 10
_PER_VARIANT = 2.0
_ROUNDS = 4
_FEW_VARIANTS = 5
_PER_FURTHER_VARIANT = 0.1

Outline = tuple[str, ...]
# For each region of an outline: a hash of all that is around it, its start and its end.
Contexts = list[tuple[int, int, int]]


@dataclass
class Group:
    outline: Outline
    # Each shape, with the word at which each element of the outline starts, and then its length.
    members: list[tuple[Evidence, list[int]]]

    def fillers(self, start: int, end: int) -> list[Filler]:
        return [(shape, bounds[start], bounds[end]) for shape, bounds in self.members]

    def pattern(self, key: bytes) -> Pattern:
        elements: list[str | Slot] = []
        for index in range(len(self.outline)):
            elements += generalise(self.fillers(index, index + 1), key)
        return tuple(elements)

    def logit(self, index: int) -> float:
        return fmean(shape.logits[bounds[index]] for shape, bounds in self.members)

    def widened(self, start: int, end: int) -> "Group":
        """This group with one value in place of a region."""
        outline = (*self.outline[:start], VALUE, *self.outline[end:])
        members = [(shape, bounds[: start + 1] + bounds[end:]) for shape, bounds in self.members]
        return _with_runs_joined(outline, members)


class Variant(NamedTuple):
    """A group, and the region of its outline in which it differs from the others."""

    group: Group
    start: int
    end: int


def find_events(shapes: Sequence[Evidence], key: bytes) -> list[tuple[Pattern, list[Evidence]]]:
    """Each event's pattern and shapes."""
    groups = _unite([_group_of(shape) for shape in shapes])
    # Most outlines come through a round unchanged.
    contexts = cache(_contexts)
    for _ in range(_ROUNDS):
        before = len(groups)
        groups = _merge_variants(groups, contexts)
        if len(groups) == before:
            break
    return _absorb(
        [(group.pattern(key), [shape for shape, _ in group.members]) for group in groups], key
    )


def _absorb(
    events: Sequence[tuple[Pattern, list[Evidence]]], key: bytes
) -> list[tuple[Pattern, list[Evidence]]]:
    """Fold each event into a more general one that takes all its shapes as they are.

    This finds the strays that differ from their event in several places at once.
    """
    entries = [Entry(pattern, 0) for pattern, _ in events]
    catalog = Catalog(entries, key)
    kept: dict[int, tuple[Pattern, list[Evidence]]] = {}
    general_first = sorted(range(len(entries)), key=lambda index: len(entries[index].constants))
    for index in general_first:
        entry, (pattern, shapes) = entries[index], events[index]
        fits: list[dict[int, Spans]] = []
        for shape in shapes:
            values = [logit > PLAUSIBLE_VALUE for logit in shape.logits]
            fitting = catalog.fitting(shape.words, values)
            hosts = fits[-1] if fits else kept
            fits.append(
                {
                    id(hit.entry): hit.spans
                    for hit in fitting
                    if id(hit.entry) in hosts and _has_words(hit.entry)
                }
            )
            if not fits[-1] or shape.slots:
                kept[id(entry)] = pattern, shapes
                break
        else:
            host = next(iter(fits[-1]))
            pattern, members = kept[host]
            for shape, fit in zip(shapes, fits, strict=True):
                pattern = with_words(pattern, shape.words, fit[host], key)
            members += shapes
            kept[host] = pattern, members
    return list(kept.values())


def _has_words(entry: Entry) -> bool:
    return any(map(is_word, entry.constants))


def _group_of(shape: Evidence) -> Group:
    outline: list[str] = []
    bounds: list[int] = []
    for index, (word, logit) in enumerate(zip(shape.words, shape.logits, strict=True)):
        outline.append(VALUE if logit > _LIKELY_VALUE else word)
        bounds.append(index)
        if _value_is_missing(word, shape.words[index + 1 : index + 3]):
            outline.append(VALUE)
            bounds.append(index + 1)
    return _with_runs_joined(tuple(outline), [(shape, [*bounds, len(shape.words)])])


def _value_is_missing(word: str, following: Sequence[str]) -> bool:
    """As in `user= host=a` and `()`: an empty value is a value all the same."""
    if word == "=":
        ends = not following or following[0] in (",", ";", ")", "]", "}")
        return ends or (following[0].startswith(" ") and following[-1] == "=")
    return bool(following) and word.lstrip(" ") + following[0] in ("()", "[]", "{}", "''", '""')


def _with_runs_joined(outline: Outline, members: list[tuple[Evidence, list[int]]]) -> Group:
    """Values with only separators between them become one, so a list's length does not count."""
    kept: list[int] = []
    last_value = None
    for index, element in enumerate(outline):
        if element == VALUE and last_value is not None:
            del kept[last_value + 1 :]
            continue
        if element == VALUE:
            last_value = len(kept)
        elif element.lstrip(" ") not in SEPARATORS:
            last_value = None
        kept.append(index)
    return Group(
        tuple(outline[index] for index in kept),
        [(shape, [*(bounds[index] for index in kept), bounds[-1]]) for shape, bounds in members],
    )


def _unite(groups: Sequence[Group]) -> list[Group]:
    by_outline: dict[Outline, Group] = {}
    for group in groups:
        by_outline.setdefault(group.outline, Group(group.outline, [])).members += group.members
    return list(by_outline.values())


def _merge_variants(
    groups: Sequence[Group], contexts: Callable[[Outline], Contexts]
) -> list[Group]:
    """One round. A group merges at most once in it, where the least of its outline is lost."""
    by_context: dict[int, list[Variant]] = defaultdict(list)
    for group in groups:
        for context, start, end in contexts(group.outline):
            by_context[context].append(Variant(group, start, end))
    proposals = [
        alike
        for variants in by_context.values()
        if len(variants) > 1 and (alike := _alike(variants))
    ]
    proposals.sort(key=lambda variants: fmean(end - start for _, start, end in variants))
    merged: dict[int, Group] = {}
    for variants in proposals:
        free = [variant for variant in variants if id(variant.group) not in merged]
        for group, start, end in _alike(free) if len(free) > 1 else ():
            merged[id(group)] = group.widened(start, end)
    return _unite([merged.get(id(group), group) for group in groups])


def _contexts(outline: Outline) -> Contexts:
    before = [*accumulate(outline, _chain, initial=0)]
    after = [*accumulate(reversed(outline), _chain, initial=0)][::-1]
    return [(hash((before[start], after[end])), start, end) for start, end in _regions(outline)]


def _chain(state: int, element: str) -> int:
    return hash((state, element))


def _regions(outline: Outline) -> Iterator[tuple[int, int]]:
    """The stretches that could be one value: a few words, with their brackets closed."""
    counts = [*accumulate(map(is_word, outline), initial=0)]
    brackets = [*accumulate((not _BRACKETS.isdisjoint(element) for element in outline), initial=0)]
    for start in range(len(outline)):
        if outline[start].lstrip(" ") in SEPARATORS:
            continue
        for end in range(start + 1, min(start + 3 * _LONGEST_REGION, len(outline)) + 1):
            words = counts[end] - counts[start]
            if words > _LONGEST_REGION:
                break
            # A value may end in a full stop, but not in the mark that sets off the next field.
            ends_well = outline[end - 1] not in SEPARATORS or end == len(outline)
            if (
                words
                and ends_well
                and (brackets[end] == brackets[start] or is_balanced(outline[start:end]))
            ):
                yield start, end


def _alike(variants: Sequence[Variant]) -> list[Variant]:
    """Those of the variants that are one event, or none."""
    group, start, end = variants[0]
    context = [*group.outline[:start], *group.outline[end:]]
    shared = sum(element != VALUE and is_word(element) for element in context)
    if not shared:
        return []
    doubts = [_constant_words(variant) for variant in variants]
    # What stands in the region where a group has nothing but values there.
    held = {
        tuple(shape.words[first:last])
        for (group, start, end), constants in zip(variants, doubts, strict=True)
        if not constants
        for shape, first, last in group.fillers(start, end)
    }
    held_words = {word for words in held for word in words}
    likelihoods = [
        sum(
            [group.logit(index) for index in constants if group.outline[index] not in held_words]
            or [inf]
        )
        for (group, _, _), constants in zip(variants, doubts, strict=True)
    ]
    ranked = sorted(range(len(variants)), key=likelihoods.__getitem__, reverse=True)
    # Where some lines plainly have a value, a word in the same place is likelier to be one too.
    others = _VALUE_COUNTS_AS + min(len(held), _MOST_COUNTED) if held else 0
    for count in range(len(ranked), 1, -1):
        support = _PER_VARIANT * log(count - 1 + others)
        support += _PER_FURTHER_VARIANT * max(count - _FEW_VARIANTS, 0) * min(shared, 6)
        if likelihoods[ranked[count - 1]] + support > _MERGE_ABOVE:
            return [variants[index] for index in ranked[:count]]
    return []


def _constant_words(variant: Variant) -> list[int]:
    group, start, end = variant
    outline = group.outline
    return [
        index for index in range(start, end) if outline[index] != VALUE and is_word(outline[index])
    ]
