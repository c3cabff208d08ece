"""Shapes that have one outline: their constant words, with a `VALUE` for each parameter."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from operator import or_
from statistics import fmean

from nulog_model.network.decoding import Reading
from nulog_model.templates.pattern import UNCOMMON, Pattern, Slot, Spans, fingerprint
from nulog_model.text.tokenizer import is_plain_value, is_word

# It can be no word, since a line's own `<*>` is a plain value.
VALUE = "<*>"
# A slot that has held this many different common words takes any word.
_OPEN_AT = 6
# How many logits the head must give to a word that is predicted with certainty.
PREDICTION_WEIGHT = 1.5

Outline = tuple[str, ...]


@dataclass(eq=False, slots=True)
class Evidence:
    """A shape's words, the network's view of them, and how many sampled lines have them."""

    words: Sequence[str]
    reading: Reading
    values: Spans
    lines: int
    # A catalogued template takes part as a shape with a number in each of these places.
    slots: dict[int, Slot] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Group:
    outline: Outline
    # Each shape, with the word at which each element of the outline starts, and then its length.
    members: list[tuple[Evidence, list[int]]]
    # The sampled lines of all its shapes, and of the one that has most.
    lines: int = field(init=False)
    most_lines: int = field(init=False)

    def __post_init__(self) -> None:
        counts = [shape.lines for shape, _ in self.members]
        self.lines, self.most_lines = sum(counts), max(counts)

    @classmethod
    def of(cls, shape: Evidence) -> "Group":
        outline, bounds = list(shape.words), list(range(len(shape.words) + 1))
        for start, end in reversed(shape.values):
            outline[start:end] = [" " * shape.words[start].startswith(" ") + VALUE]
            del bounds[start + 1 : end]
        return cls(tuple(outline), [(shape, bounds)])

    def fillers(self, start: int, end: int) -> list[Sequence[str]]:
        """What each shape has in a region of the outline."""
        return [shape.words[bounds[start] : bounds[end]] for shape, bounds in self.members]

    def widened(self, start: int, end: int, *, spaced: bool) -> "Group":
        """This group with one value in place of a region."""
        outline = (*self.outline[:start], " " * spaced + VALUE, *self.outline[end:])
        members = [(shape, bounds[: start + 1] + bounds[end:]) for shape, bounds in self.members]
        return Group(outline, members)

    def settled(self) -> "Group":
        """This group, with each doubtful value that its lines never vary as a constant.

        It is NuLog's rule: a word that the rest of its line predicts is no parameter.
        """
        predicted = 1 - 1 / self.lines
        outline, members = list(self.outline), [(shape, [*b]) for shape, b in self.members]
        for index in reversed(range(len(outline))):
            if not is_value(outline[index]):
                continue
            words, *others = self.fillers(index, index + 1)
            if any(other != words for other in others) or any(map(is_plain_value, words)):
                continue
            logit = fmean(shape.reading.starts[bounds[index]] for shape, bounds in members)
            if logit < PREDICTION_WEIGHT * predicted:
                outline[index : index + 1] = words
                for _, bounds in members:
                    bounds[index : index + 1] = range(bounds[index], bounds[index + 1])
        return Group(tuple(outline), members)

    def bare_pattern(self) -> Pattern:
        return tuple(Slot(False) if is_value(element) else element for element in self.outline)

    def pattern(self, key: bytes) -> Pattern:
        return tuple(
            self._slot(index, key) if is_value(element) else element
            for index, element in enumerate(self.outline)
        )

    def _slot(self, index: int, key: bytes) -> Slot:
        texts = set(map(tuple, self.fillers(index, index + 1)))
        words = {word for text in texts for word in text if not is_plain_value(word)}
        prints = {word: fingerprint(word, key) for word in words}
        common = {mark for word, mark in prints.items() if is_word(word) and mark != UNCOMMON}
        longest = max(map(len, texts))
        # With no word of its own, a template that took any words would take all lines.
        is_open = len(common) >= _OPEN_AT and constant_words(self.outline) > 0
        own = Slot(
            spaced=self.outline[index].startswith(" "),
            known=frozenset(() if is_open else prints.values()),
            open_to=longest * is_open,
            wide=longest > 1,
        )
        inherited = (
            slot
            for shape, bounds in self.members
            for place, slot in shape.slots.items()
            if bounds[index] <= place < bounds[index + 1]
        )
        return reduce(or_, inherited, own)


def is_value(element: str) -> bool:
    return element.endswith(VALUE)


def constant_words(outline: Iterable[str]) -> int:
    return sum(map(_is_constant_word, outline))


@lru_cache(maxsize=1 << 16)
def _is_constant_word(element: str) -> bool:
    return not is_value(element) and is_word(element)


def united(groups: Iterable[Group]) -> list[Group]:
    """One group for each outline. A group that gains nothing stays the same object."""
    by_outline: dict[Outline, list[Group]] = {}
    for group in groups:
        by_outline.setdefault(group.outline, []).append(group)
    return [
        same[0] if len(same) == 1 else Group(outline, [m for group in same for m in group.members])
        for outline, same in by_outline.items()
    ]
