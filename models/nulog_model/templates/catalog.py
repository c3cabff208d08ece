"""The templates that a model version knows, and which of them a shape belongs to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from nulog_model.templates.pattern import Pattern, Spans, match, skeleton, text_of
from nulog_model.templates.template import Template
from nulog_model.text.tokenizer import WILDCARD

# A catalogued slot needs far less persuading than a new one: its place is already known.
PLAUSIBLE_VALUE = -3.0


@dataclass(frozen=True)
class Entry:
    pattern: Pattern
    # The generation whose sample last held the template.
    last_seen: int
    param_types: tuple[str, ...] = ()
    # A replaced entry matches nothing. It is kept so that its successor can be looked up.
    replaced_by: str | None = None
    novelty: float = 0.0

    @cached_property
    def template(self) -> Template:
        return Template.of(text_of(self.pattern))

    @cached_property
    def constants(self) -> list[str]:
        return [element for element in self.pattern if isinstance(element, str)]


class Hit(NamedTuple):
    entry: Entry
    # The words that fall in each of its slots.
    spans: Spans


def typed_example(template: str, types: Sequence[str]) -> str:
    """The template with each parameter's type in its place."""
    first, *pieces = template.split(WILDCARD)
    return first + "".join(f"<{name}>{piece}" for name, piece in zip(types, pieces, strict=True))


class Catalog:
    """Immutable. `key` is that of the slots' fingerprints; `generation` counts the retrains.

    `usual_surprise` is masked prediction's on the sample, and 0 before there was one.
    `erased` gives the successor of each template that held a credential. Only its id is kept.
    """

    def __init__(
        self,
        entries: Iterable[Entry] = (),
        key: bytes = b"",
        generation: int = 0,
        usual_surprise: float = 0.0,
        erased: Mapping[str, str] = {},
    ) -> None:
        self.entries = sorted(entries, key=lambda entry: entry.template.id)
        self.key = key
        self.generation = generation
        self.usual_surprise = usual_surprise
        self.erased = erased
        self.active = [entry for entry in self.entries if entry.replaced_by is None]
        self.uses = Counter(word for entry in self.active for word in set(entry.constants))
        self._by_rarest_word: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.active:
            rarest = min(entry.constants, key=self.uses.__getitem__, default="")
            self._by_rarest_word[rarest].append(entry)

    @cached_property
    def by_skeleton(self) -> dict[tuple[str, ...], Entry]:
        return {skeleton(entry.pattern): entry for entry in self.active}

    def find(self, words: Sequence[str], values: Sequence[bool]) -> Hit | None:
        return next(self.fitting(words, values), None)

    def fitting(self, words: Sequence[str], values: Sequence[bool]) -> Iterator[Hit]:
        """The templates that fit, most specific first. Any slot takes the words in `values`."""
        present = {"", *words}
        candidates = [
            entry
            for word in present
            for entry in self._by_rarest_word.get(word, ())
            if present.issuperset(entry.constants)
        ]
        candidates.sort(
            key=lambda entry: (-len(entry.constants), -len(entry.pattern), entry.template.id)
        )
        for entry in candidates:
            if (spans := match(entry.pattern, words, values, self.key)) is not None:
                yield Hit(entry, spans)
