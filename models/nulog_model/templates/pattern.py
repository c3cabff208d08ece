"""A template as the catalog keeps it: constant words and slots, and how to match them."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nulog_model.text.common_words import common_words
from nulog_model.text.shape import NUMBER, shape_bytes
from nulog_model.text.tokenizer import FIXED, is_plain_value, is_word
from nulog_model.text.wildcard import WILDCARD

# The marks that stand between the items of a list, or the parts of one value.
SEPARATORS = frozenset(",;:|#/-.+@") | {"::"}
_MOST_KNOWN_WORDS = 256
# The fingerprint of every word that is not common: a slot that has held one takes them all.
UNCOMMON = 0
_ID = re.compile(rf"[0-9{NUMBER}]")

# The words that each slot takes, as (first, past the last).
Spans = list[tuple[int, int]]


class Slot(NamedTuple):
    """A parameter's place, and what has been seen in it."""

    spaced: bool
    optional: bool = False
    # Fingerprints of the words seen here that are not plain values.
    known: frozenset[int] = frozenset()
    # Once many different words were seen, any run of up to this many words is taken.
    open_to: int = 0
    # Whether it has held several values in a row, as a list has.
    wide: bool = False

    def __or__(self, other: "Slot") -> "Slot":
        return Slot(
            self.spaced,
            self.optional or other.optional,
            self.known | other.known,
            max(self.open_to, other.open_to),
            self.wide or other.wide,
        )


Pattern = tuple[str | Slot, ...]
_NEW_SLOTS = {spaced: Slot(spaced) for spaced in (False, True)}


class Takes(NamedTuple):
    """For each word of a shape: whether any slot may start with it, and may go on with it."""

    starts: Sequence[bool]
    joins: Sequence[bool] = ()


def drafted(words: Sequence[str], spans: Spans) -> Pattern:
    """The words, with a slot in place of each span."""
    pattern: list[str | Slot] = list(words)
    for start, end in reversed(spans):
        pattern[start:end] = [_NEW_SLOTS[start < end and words[start].startswith(" ")]]
    return tuple(pattern)


def fingerprint(word: str, key: bytes) -> int:
    """What stands for a word in a bundle. Any hash can be guessed, so only common words get one."""
    return _hash(word, key) if word.lstrip(" ") in common_words() else UNCOMMON


def _hash(word: str, key: bytes) -> int:
    digest = hashlib.blake2b(shape_bytes(word.lstrip(" ")), digest_size=6, key=key).digest()
    return int.from_bytes(digest)


def _has_held(slot: Slot, word: str, key: bytes) -> bool:
    # A bundle of 0.1.0 has hashes of all words, until it is retrained.
    is_like = UNCOMMON in slot.known and word.lstrip(" ") not in common_words()
    return (is_like and not word.endswith(FIXED)) or _hash(word, key) in slot.known


def text_of(pattern: Iterable[str | Slot]) -> str:
    pieces = [part if isinstance(part, str) else " " * part.spaced + WILDCARD for part in pattern]
    return "".join(pieces).replace(FIXED, "").lstrip(" ")


def outline(pattern: Pattern) -> list[str]:
    """The template as a shape, with a number for each parameter."""
    return [" " * part.spaced + NUMBER if isinstance(part, Slot) else part for part in pattern]


def skeleton(pattern: Pattern) -> tuple[str, ...]:
    """The outline with ids blanked too: each run of parameters and words with a digit is one."""
    words: list[str] = []
    for part in pattern:
        if isinstance(part, str) and not _ID.search(part):
            words.append(part)
        elif not words or words[-1] != NUMBER:
            words.append(NUMBER)
    return tuple(words)


def slots_of(pattern: Pattern) -> list[Slot]:
    return [element for element in pattern if isinstance(element, Slot)]


def with_words(pattern: Pattern, words: Sequence[str], spans: Spans, key: bytes) -> Pattern:
    """Note the words that the network let into the slots, so that the next one need not agree."""
    remaining = iter(spans)
    noted = list(pattern)
    for index, slot in enumerate(pattern):
        if isinstance(slot, Slot):
            start, end = next(remaining)
            if end - start > slot.open_to and len(slot.known) < _MOST_KNOWN_WORDS:
                seen = (word.lstrip(" ") for word in words[start:end] if is_word(word))
                hashes = {fingerprint(word, key) for word in seen if not is_plain_value(word)}
                noted[index] = slot._replace(known=slot.known | hashes)
    return tuple(noted)


def match(pattern: Pattern, words: Sequence[str], takes: Takes, key: bytes) -> Spans | None:
    """Where the slots fall in `words`, or None."""
    # For each element: the places where it can end, and for each the place where it began.
    steps: list[dict[int, int]] = []
    reached = {0: 0}
    # An element ends early enough to leave a word for each later one.
    limit = len(words) - sum(isinstance(part, str) or not part.optional for part in pattern)
    for element in pattern:
        if isinstance(element, Slot):
            limit += not element.optional
            reached = _slot_ends(element, sorted(reached), limit, words, takes, key)
        else:
            limit += 1
            reached = {
                index + 1: index
                for index in reached
                if index < len(words) and words[index] == element
            }
        if not reached:
            return None
        steps.append(reached)
    if len(words) not in reached:
        return None
    spans, end = [], len(words)
    for element, step in zip(reversed(pattern), reversed(steps), strict=True):
        if isinstance(element, Slot):
            spans.append((step[end], end))
        end = step[end]
    return spans[::-1]


def _slot_ends(
    slot: Slot, starts: list[int], limit: int, words: Sequence[str], takes: Takes, key: bytes
) -> dict[int, int]:
    ends: dict[int, int] = {}
    # A run that an earlier start walked is not walked again, which keeps a slot's cost linear.
    walked = 0
    for start in starts:
        if slot.spaced and start < len(words) and not words[start].startswith(" "):
            continue
        for end in range(start + (not slot.optional), min(start + slot.open_to, limit) + 1):
            if end > start and words[end - 1].endswith(FIXED):
                break
            if end != start + 1 or is_word(words[start]):
                ends.setdefault(end, start)
        if start < walked:
            continue
        for index in range(start, limit):
            may_start = slot.wide or index == start
            if (
                (may_start and takes.starts[index])
                or (index > start and takes.joins and takes.joins[index])
                or (may_start and slot.known and _has_held(slot, words[index], key))
            ):
                ends.setdefault(index + 1, start)
                walked = index + 1
            elif index == start or not slot.wide or words[index].lstrip(" ") not in SEPARATORS:
                break
    return ends
