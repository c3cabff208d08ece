"""The templates that a model version knows, and which of them a shape belongs to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from nulog_model.templates.pattern import Pattern, skeleton, text_of
from nulog_model.templates.template import Template
from nulog_model.text.wildcard import WILDCARD


@dataclass(frozen=True, eq=False)
class Entry:
    pattern: Pattern
    # The generation whose sample last held the template.
    last_seen: int
    param_types: tuple[str, ...] = ()
    # A replaced entry matches nothing. It is kept so that its successor can be looked up.
    replaced_by: str | None = None
    novelty: float = 0.0
    # Whose lines it was learned from. An entry with no service serves them all.
    service: str = ""

    @cached_property
    def template(self) -> Template:
        return Template.of(text_of(self.pattern))

    @cached_property
    def constants(self) -> list[str]:
        return [element for element in self.pattern if isinstance(element, str)]


def typed_example(template: str, types: Sequence[str]) -> str:
    """The template with each parameter's type in its place."""
    first, *pieces = template.split(WILDCARD)
    return first + "".join(f"<{name}>{piece}" for name, piece in zip(types, pieces, strict=True))


class Index:
    """Entries, each under its rarest word."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        specific_first = sorted(
            entries,
            key=lambda entry: (-len(entry.constants), -len(entry.pattern), entry.template.id),
        )
        self.entries = specific_first
        uses = Counter(word for entry in specific_first for word in set(entry.constants))
        self._ranks: dict[str, list[int]] = defaultdict(list)
        for rank, entry in enumerate(specific_first):
            self._ranks[min(entry.constants, key=uses.__getitem__, default="")].append(rank)

    def candidates(self, words: Sequence[str]) -> list[Entry]:
        """Those whose constants are all among the words, most specific first."""
        present, entries = {"", *words}, self.entries
        ranks = [
            rank
            for word in self._ranks.keys() & present
            for rank in self._ranks[word]
            if present.issuperset(entries[rank].constants)
        ]
        return [entries[rank] for rank in sorted(ranks)]


@dataclass(frozen=True, eq=False)
class Catalog:
    entries: Sequence[Entry] = ()
    # That of the slots' fingerprints.
    key: bytes = b""
    # How many retrains made it.
    generation: int = 0
    # Masked prediction's surprise on the sample, and 0 before there was one.
    usual_surprise: float = 0.0
    # Successors of templates whose text holds a value, so that only their ids are kept:
    # those that held a credential, and drafts.
    erased: Mapping[str, str] = field(default_factory=dict)
    drafts: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        in_order = sorted(self.entries, key=lambda entry: (entry.template.id, entry.service))
        object.__setattr__(self, "entries", in_order)

    @cached_property
    def active(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.replaced_by is None]

    @cached_property
    def latest(self) -> dict[str, Entry]:
        """For each id, the entry that speaks for all its services: the one seen last."""
        in_order = sorted(self.entries, key=lambda entry: (entry.last_seen, not entry.replaced_by))
        return {entry.template.id: entry for entry in in_order}

    @property
    def size(self) -> int:
        """How many templates are in use."""
        return sum(entry.replaced_by is None for entry in self.latest.values())

    @cached_property
    def uses(self) -> Counter[str]:
        """How many templates hold each constant word."""
        return Counter(word for entry in self.active for word in set(entry.constants))

    @cached_property
    def by_skeleton(self) -> dict[tuple[str, ...], Entry]:
        return {skeleton(entry.pattern): entry for entry in self.active}

    def indexes(self, service: str) -> Sequence[Index]:
        """Where a service's lines are looked up, in order. No other service has a say.

        Only where no entry lacks a service may a line that lacks one be of any.
        """
        known = self._by_service
        if not service and service not in known:
            return [self._of_all]
        return [known[name] for name in dict.fromkeys([service, ""]) if name in known]

    @cached_property
    def _by_service(self) -> dict[str, Index]:
        grouped = defaultdict(list)
        for entry in self.active:
            grouped[entry.service].append(entry)
        return {service: Index(entries) for service, entries in grouped.items()}

    @cached_property
    def _of_all(self) -> Index:
        return Index(self.active)
