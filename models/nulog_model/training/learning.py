"""Make the next model version from a sample: fine-tune, merge, and keep the ids that still hold."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from nulog_model.anomalies.novelty import calibrate
from nulog_model.bundle import Bundle
from nulog_model.decision import Decision, decide, parameter_bytes
from nulog_model.network.judge import Judge
from nulog_model.network.training import Progress
from nulog_model.templates.catalog import Catalog, Entry
from nulog_model.templates.extraction import Evidence
from nulog_model.templates.pattern import Pattern, Slot, outline, slots_of, with_words
from nulog_model.text.shape import Folded, shape_text
from nulog_model.text.tokenizer import TOKENIZER_VERSION, Token, tokenize, words_of
from nulog_model.text.value_types import UNTYPED, common_type
from nulog_model.training.erasure import erased
from nulog_model.training.finetuning import finetune
from nulog_model.training.merging import find_events
from nulog_model.training.sample import Sample

MAX_TEMPLATES = 50_000
_TYPED_LINES = 64


def learn(current: Bundle, sample: Sample[str], progress: Progress, least_lines: int = 1) -> Bundle:
    """Weights always start from the base, so they cannot drift. The catalog carries over.

    A new template enters it only with `least_lines` lines in the sample.
    """
    lines = sample.by_shape()
    if not lines:
        return current
    if current.tokenizer == 1:
        current = replace(current, catalog=erased(current.catalog))
    tokens = [tokenize(shape_text(shape)) for shape in lines]
    shapes = [words_of(found) for found in tokens]
    base = Bundle.base(current.judge.network.device).judge
    # Tuning leaves the head and all under it alone, so these are the tuned network's logits too.
    logits = base.logits(shapes)
    judge = finetune(base, shapes, logits, [len(kept) for kept in lines.values()], progress)
    evidence = list(map(Evidence, shapes, logits, judge.scores(shapes, logits)))
    catalog = revise(current, evidence, base, _key(current.catalog, lines))
    decisions = decide(shapes, catalog, judge)
    catalog = _with_sightings(catalog, decisions, tokens, list(lines.values()))
    sightings = Counter(
        decision.template.id
        for decision, kept in zip(decisions, lines.values(), strict=True)
        for _ in kept
    )
    catalog = _confirmed(catalog, current.catalog, sightings, least_lines)
    catalog = calibrate(catalog, sightings, judge)
    return replace(current, judge=judge, catalog=catalog, tokenizer=TOKENIZER_VERSION)


def revise(current: Bundle, evidence: Sequence[Evidence], base: Judge, key: bytes) -> Catalog:
    """A template changes only when a shape that the catalog did not know joins its event."""
    old = current.catalog
    generation = old.generation + 1
    entries = {entry.template.id: entry for entry in old.entries}
    shapes = [shape.words for shape in evidence]
    decisions = decide(shapes, old, current.judge) if old.active else []
    known = set()
    for shape, decision in zip(evidence, decisions, strict=False):
        if decision.entry is not None:
            known.add(id(shape))
            entry = entries[decision.template.id]
            pattern = with_words(entry.pattern, shape.words, decision.spans, key)
            entries[decision.template.id] = replace(entry, pattern=pattern)
    if len(known) == len(evidence):
        return Catalog(entries.values(), key, generation, erased=old.erased)

    active = [entries[entry.template.id] for entry in old.active]
    stand_ins = _stand_ins(active, base)
    former = {id(shape): entry for shape, entry in zip(stand_ins, active, strict=True)}
    for pattern, grouped in find_events([*evidence, *stand_ins], key):
        members = list(map(id, grouped))
        if all(member in known or member in former for member in members):
            continue
        entry = Entry(pattern, generation)
        for replaced in (former[member] for member in members if member in former):
            entries[replaced.template.id] = replace(replaced, replaced_by=entry.template.id)
        twin = entries.get(entry.template.id)
        if twin is not None and len(twin.pattern) == len(entry.pattern):
            entry = replace(entry, pattern=_united(entry.pattern, twin.pattern))
        entries[entry.template.id] = entry
    return Catalog(entries.values(), key, generation, erased=old.erased)


def _confirmed(
    catalog: Catalog, old: Catalog, sightings: Counter[str], least_lines: int
) -> Catalog:
    """One line cannot show that a word of it, such as a name, is constant."""
    known = {entry.template.id for entry in old.entries}
    known.update(entry.replaced_by or "" for entry in catalog.entries)
    entries = (
        entry
        for entry in catalog.entries
        if entry.template.id in known
        or least_lines == 1
        or sightings[entry.template.id] >= least_lines
    )
    return Catalog(entries, catalog.key, catalog.generation, erased=catalog.erased)


def _key(catalog: Catalog, lines: dict[bytes, list[str]]) -> bytes:
    return catalog.key or hashlib.sha256(b"\n".join(lines)).digest()[:16]


def _stand_ins(entries: Sequence[Entry], base: Judge) -> list[Evidence]:
    """Each template as a shape, so that it can merge with new lines though its own are gone."""
    shapes = [outline(entry.pattern) for entry in entries]
    stand_ins = []
    for entry, words, logits in zip(entries, shapes, base.logits(shapes), strict=True):
        slots = {index: part for index, part in enumerate(entry.pattern) if isinstance(part, Slot)}
        # A constant stays one unless it now varies.
        scores = [1.0 if index in slots else -1e6 for index in range(len(words))]
        stand_ins.append(Evidence(words, logits, scores, slots))
    return stand_ins


def _united(pattern: Pattern, twin: Pattern) -> Pattern:
    return tuple(
        part | other if isinstance(part, Slot) and isinstance(other, Slot) else part
        for part, other in zip(pattern, twin, strict=True)
    )


def _with_sightings(
    catalog: Catalog,
    decisions: Sequence[Decision],
    tokens: Sequence[list[Token]],
    lines: Sequence[list[str]],
) -> Catalog:
    """Mark the templates that the sample holds, type their parameters, and apply the cap."""
    examples: dict[str, list[tuple[str, bytes]]] = defaultdict(list)
    for decision, found, kept in zip(decisions, tokens, lines, strict=True):
        if len(seen := examples[decision.template.id]) < _TYPED_LINES:
            spans = parameter_bytes(decision, found)
            seen += [(line, spans) for line in kept]
    entries = []
    for entry in catalog.entries:
        if entry.replaced_by is None and (seen := examples[entry.template.id]):
            params = Folded([line for line, _ in seen]).cut([spans for _, spans in seen])
            types = tuple(map(common_type, zip(*params, strict=True)))
            entries.append(replace(entry, last_seen=catalog.generation, param_types=types))
        elif entry.last_seen < catalog.generation:
            untyped = (UNTYPED,) * len(slots_of(entry.pattern))
            entries.append(replace(entry, param_types=entry.param_types or untyped))
    entries.sort(key=lambda entry: (-entry.last_seen, entry.replaced_by is not None))
    return Catalog(entries[:MAX_TEMPLATES], catalog.key, catalog.generation, erased=catalog.erased)
