"""What the merging head is told of each variant in a proposal."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, repeat
from math import log1p
from string import ascii_letters

from nulog_model.text.common_words import is_ordinary
from nulog_model.text.shape import NUMBER
from nulog_model.text.tokenizer import is_plain_value, is_word
from nulog_model.training.groups import Evidence, Group, constant_words, is_value
from nulog_model.training.proposals import Variant

SIGNS = 24
_SHAPES_READ = 32
_MOST_COUNTED = 60
_DIGIT = re.compile(rf"[\d{NUMBER}]")
_LETTER_KINDS = str.maketrans(ascii_letters, "a" * 26 + "A" * 26)


class Signs:
    """It knows how one service uses each word."""

    def __init__(self, shapes: Sequence[Evidence]) -> None:
        self._as_value = {
            word.lstrip(" ")
            for shape in shapes
            for start, end in shape.values
            for word in shape.words[start:end]
        }

    def of(self, proposals: list[list[Variant]], groups: Sequence[Group]) -> list[list[float]]:
        """A row for each variant. `groups` are all that the shapes are in now."""
        uses = chain.from_iterable(set(group.outline) for group in groups)
        as_constant = Counter(map(str.lstrip, uses, repeat(" ")))
        return [row for variants in proposals for row in self._rows(variants, as_constant)]

    def _rows(
        self, variants: Sequence[Variant], as_constant: Counter[str]
    ) -> Iterator[list[float]]:
        texts = [_texts(variant) for variant in variants]
        constants = [
            [word.lstrip(" ") for word in variant.region if not is_value(word) and is_word(word)]
            for variant in variants
        ]
        lines = [variant.group.lines for variant in variants]
        held = set().union(*(own for own, words in zip(texts, constants, strict=True) if not words))
        held_words = {word.lstrip(" ") for text in held for word in text}
        forms = Counter(_form(text) for own in texts for text in own)
        other_texts = max(forms.total() - 1, 1)
        doubts = sorted(variant.doubt for variant in variants)
        here = Counter(chain.from_iterable(constants))
        outline, start, end = variants[0].group.outline, variants[0].start, variants[0].end
        common = [
            _counted(len(variants) - 1),
            _counted(len(held)),
            _counted(sum(is_word(word) and not is_plain_value(word) for word in held_words)),
            _counted(constant_words(outline[:start] + outline[end:])),
            doubts[len(doubts) // 2] / 4,
            lines.count(1) / len(lines),
            start == 0,
            end == len(outline),
            "".join(outline[end : end + 1]).endswith("="),
        ]
        for variant, own, words, count in zip(variants, texts, constants, lines, strict=True):
            alike = forms[_form(min(own))] - 1
            elsewhere = [as_constant[word] - here[word] for word in words]
            yield [
                *common,
                variant.doubt / 4,
                log1p(variant.doubt),
                doubts[variant.doubt == doubts[0]] / 4,
                _counted(bisect_right(doubts, variant.doubt + 1) - 1),
                _counted(min(count, 8)),
                _counted(len(words)),
                _counted(variant.values),
                _counted(variant.end - variant.start - len(words) - variant.values),
                bool(words) and held_words.issuperset(words),
                bool(words) and self._as_value.issuperset(words),
                _counted(min(elsewhere, default=0)),
                variant.has_space,
                "".join(words).isupper(),
                bool(words) and all(map(_is_ordinary, words)),
                alike / other_texts,
            ]


def _texts(variant: Variant) -> set[tuple[str, ...]]:
    members = variant.group.members[:_SHAPES_READ]
    return {
        tuple(shape.words[bounds[variant.start] : bounds[variant.end]]) for shape, bounds in members
    }


_is_ordinary = lru_cache(maxsize=1 << 14)(is_ordinary)


@lru_cache(maxsize=1 << 14)
def _form(words: tuple[str, ...]) -> str:
    """`Node-b` and `Queue-in` have one form."""
    form = _DIGIT.sub("9", "".join(words).lstrip(" ")).translate(_LETTER_KINDS)
    return "".join(sorted(set(form)))


@lru_cache(maxsize=1 << 10)
def _counted(count: int) -> float:
    return log1p(min(max(count, 0), _MOST_COUNTED))
