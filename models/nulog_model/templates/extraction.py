"""Read a pattern off the lines of one event, or off a single line."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from nulog_model.templates.pattern import Pattern, Slot, Spans, fingerprint
from nulog_model.text.tokenizer import is_plain_value, is_word

# A slot that has held this many different words takes any word.
_OPEN_AT = 8


@dataclass(frozen=True)
class Evidence:
    """One shape, and the network's view of it."""

    words: Sequence[str]
    logits: Sequence[float]
    scores: Sequence[float]
    # A catalogued template takes part as a shape with a number in each of these places.
    slots: dict[int, Slot] = field(default_factory=dict)


# One shape's words in one place of the pattern: (shape, first, past the last).
Filler = tuple[Evidence, int, int]


def draft(words: Sequence[str], scores: Sequence[float]) -> tuple[Pattern, Spans]:
    """The pattern of a line that the catalog does not know, from its scores alone."""
    pattern: list[str | Slot] = []
    spans: Spans = []
    values = [score > 0 for score in scores]
    for start, end in _places(words, values):
        if values[start]:
            pattern.append(Slot(words[start].startswith(" ")))
            spans.append((start, end))
        else:
            pattern.append(words[start])
        # Brackets that stand alone and empty hold an empty value.
        if "".join(words[start : end + 1]) in (" ()", " []"):
            pattern.append(Slot(spaced=False))
            spans.append((end, end))
    return tuple(pattern), spans


def generalise(fillers: Sequence[Filler], key: bytes) -> list[str | Slot]:
    """The constants and slots that cover all that the lines of an event have in one place."""
    whole = fillers
    head: list[str | Slot] = []
    tail: list[str | Slot] = []
    while word := _constant([(shape, start, min(start + 1, end)) for shape, start, end in fillers]):
        head.append(word)
        fillers = [(shape, start + 1, end) for shape, start, end in fillers]
    while word := _constant([(shape, max(end - 1, start), end) for shape, start, end in fillers]):
        tail.insert(0, word)
        fillers = [(shape, start, end - 1) for shape, start, end in fillers]

    layouts = {
        tuple(word.startswith(" ") if is_word(word) else word for word in shape.words[start:end])
        for shape, start, end in fillers
    }
    if len(layouts) > 1:
        # A closing quote or bracket stays with the value that holds the opening one.
        if all(is_balanced(shape.words[start:end]) for shape, start, end in fillers):
            return [*head, _slot(fillers, key), *tail]
        return [_slot(whole, key)]

    def part(first: int, last: int) -> list[Filler]:
        return [(shape, start + first, start + last) for shape, start, _ in fillers]

    shape, start, end = fillers[0]
    words = shape.words[start:end]
    values = [not _constant(part(index, index + 1)) for index in range(len(words))]
    for first, last in _places(words, values):
        head.append(_slot(part(first, last), key) if values[first] else words[first])
    return head + tail


def is_balanced(words: Sequence[str]) -> bool:
    text = "".join(words)
    return text.count('"') % 2 == 0 and all(
        text.count(opening) == text.count(closing) and text.find(opening) <= text.find(closing)
        for opening, closing in ("()", "[]", "{}")
    )


def _constant(column: Sequence[Filler]) -> str | None:
    """The one word that all have here, unless the network takes it for a value all the same."""
    words = {shape.words[start] if end > start else None for shape, start, end in column}
    if len(words) > 1 or None in words:
        return None
    return None if sum(shape.scores[start] for shape, start, _ in column) > 0 else words.pop()


def _places(words: Sequence[str], values: Sequence[bool]) -> Spans:
    """One span for each constant and each value. A name, list or host:port is one value."""
    places: Spans = []
    for index, word in enumerate(words):
        if not (values[index] and places):
            places.append((index, index + 1))
            continue
        start = places[-1][0]
        mark = words[index - 1] if index > 1 and values[index - 2] and not values[index - 1] else ""
        in_list = mark == "," and len(places) > 2 and words[places[-2][0] - 1].endswith("[")
        if in_list or (mark == ":" and word[0] != " "):
            places[-2:] = [(places[-2][0], index + 1)]
        elif values[start] and any(text[1:].isalpha() for text in (*words[start:index], word)):
            places[-1] = (start, index + 1)
        else:
            places.append((index, index + 1))
    return places


def _slot(fillers: Sequence[Filler], key: bytes) -> Slot:
    texts = {tuple(shape.words[start:end]) for shape, start, end in fillers}
    learned = {word for text in texts for word in text if not is_plain_value(word)}
    is_open = sum(map(is_word, learned)) >= _OPEN_AT
    longest = max(map(len, texts))
    # An empty slot keeps its space only if the next word, if any, has one too.
    spaced = all(
        shape.words[start].startswith(" ")
        for shape, start, _ in fillers
        if start < len(shape.words)
    )
    known = frozenset() if is_open else frozenset(fingerprint(word, key) for word in learned)
    inherited = (
        slot
        for shape, start, end in fillers
        for index, slot in shape.slots.items()
        if start <= index < end
    )
    return reduce(or_, inherited, Slot(spaced, () in texts, known, longest * is_open))
