"""Make the next model version from a sample. Each service's templates come from its lines alone."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import torch

from nulog_model.anomalies.novelty import calibrate
from nulog_model.bundle import Bundle, Reader
from nulog_model.decision import Decision, decide, parameter_bytes
from nulog_model.network.decoding import Reading
from nulog_model.network.judge import Judge
from nulog_model.network.training import Progress
from nulog_model.templates.catalog import Catalog, Entry
from nulog_model.text.shape import Folded, shape_text
from nulog_model.text.tokenizer import TOKENIZER_VERSION, Tokens, tokenize, words_of_shape
from nulog_model.text.value_types import common_type
from nulog_model.training.admission import admitted, with_successors
from nulog_model.training.finetuning import finetune
from nulog_model.training.groups import Evidence
from nulog_model.training.migration import migrated
from nulog_model.training.revision import revised
from nulog_model.training.sample import Sample, service_of

_TYPED_LINES = 64


class _Sampled(NamedTuple):
    """The lines of one service that have the same words."""

    service: str
    words: list[str]
    # Each of their shapes, with its tokens and lines.
    shapes: list[tuple[bytes, Tokens, list[str]]]
    lines: int


def learn(current: Bundle, sample: Sample[str], progress: Progress, least_lines: int = 1) -> Bundle:
    """Weights always start from the base, so they cannot drift. The catalog carries over.

    A new template enters it only with `least_lines` lines in the sample.
    """
    if not (sampled := _by_words(sample)):
        return current
    base = Bundle.base(current.judge.network.device).judge
    shapes, services = [one.words for one in sampled], [one.service for one in sampled]
    old = migrated(current.catalog) if current.tokenizer < TOKENIZER_VERSION else current.catalog
    readings = base.read(shapes)
    before = decide(shapes, services, old, base, readings)
    catalog = _revised(old, sampled, readings, before, base)
    after = decide(shapes, services, catalog, base, readings)
    catalog = _with_sightings(catalog, sampled, after)
    sightings = Counter[tuple[str, str]]()
    for one, decision in zip(sampled, after, strict=True):
        sightings[one.service, decision.template.id] += one.lines
    catalog = admitted(catalog, old, sightings, least_lines)

    is_same_base = torch.equal(current.judge.network.position.weight, base.network.position.weight)
    has_moved = current.tokenizer != TOKENIZER_VERSION or not is_same_base
    if has_moved:
        firsts = [words_of_shape(one.shapes[0][0], current.tokenizer) for one in sampled]
        before = decide(firsts, services, current.catalog, current.judge)
    catalog = with_successors(catalog, before, after, has_moved=has_moved)
    reader = current.head_reader
    if has_moved and current.anomaly_head and not reader:
        reader = Reader(current.judge, current.tokenizer)

    judge = finetune(base, shapes, [one.lines for one in sampled], progress)
    catalog = calibrate(catalog, sightings, judge)
    return replace(
        current, judge=judge, catalog=catalog, tokenizer=TOKENIZER_VERSION, head_reader=reader
    )


def _by_words(sample: Sample[str]) -> list[_Sampled]:
    kept = list(sample.by_shape().values())
    found: dict[tuple[str, ...], list[tuple[bytes, Tokens, list[str]]]] = defaultdict(list)
    for lines, shape in zip(kept, Folded([lines[0] for lines in kept]).shapes, strict=True):
        tokens = tokenize(shape_text(shape))
        found[service_of(lines[0]), *tokens.words].append((shape, tokens, lines))
    return [
        _Sampled(service, words, shapes, sum(len(lines) for _, _, lines in shapes))
        for (service, *words), shapes in found.items()
    ]


def _revised(
    old: Catalog,
    sampled: Sequence[_Sampled],
    readings: Sequence[Reading],
    decisions: Sequence[Decision],
    base: Judge,
) -> Catalog:
    shapes = [one.words for one in sampled]
    key = old.key or hashlib.sha256(repr(shapes).encode()).digest()[:16]
    # A draft already has the values that the network alone finds.
    known = [number for number, decision in enumerate(decisions) if decision.entry]
    found = iter(base.values([shapes[n] for n in known], [readings[n] for n in known]))
    values = [next(found) if decision.entry else decision.spans for decision in decisions]
    evidence = map(Evidence, shapes, readings, values, (one.lines for one in sampled))
    by_service = defaultdict(list)
    for one, shape, decision in zip(sampled, evidence, decisions, strict=True):
        by_service[one.service].append((shape, decision))
    entries = defaultdict(list)
    for entry in old.entries:
        entries[entry.service].append(entry)
    generation = old.generation + 1
    for service, own in by_service.items():
        blank = Entry((), generation, service=service)
        entries[service] = revised(entries[service], own, base, blank, key)
    everything = [entry for own in entries.values() for entry in own]
    return replace(old, entries=everything, key=key, generation=generation)


def _with_sightings(
    catalog: Catalog, sampled: Sequence[_Sampled], decisions: Sequence[Decision]
) -> Catalog:
    """Mark the templates that the sample holds, and type their parameters."""
    examples: dict[Entry | None, list[tuple[str, bytes]]] = defaultdict(list)
    for one, decision in zip(sampled, decisions, strict=True):
        seen = examples[decision.entry]
        for _, tokens, lines in one.shapes:
            if len(seen) < _TYPED_LINES:
                spans = parameter_bytes(decision, tokens)
                seen += [(line, spans) for line in lines]
    typed = [example for entry in catalog.entries for example in examples[entry]]
    cut = iter(Folded([line for line, _ in typed]).cut([spans for _, spans in typed]))
    entries = []
    for entry in catalog.entries:
        if params := list(islice(cut, len(examples[entry]))):
            types = tuple(map(common_type, zip(*params, strict=True)))
            entry = replace(entry, last_seen=catalog.generation, param_types=types)
        entries.append(entry)
    return replace(catalog, entries=entries)
