"""Decide shapes: the catalog first, then the network for those that it does not settle."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from nulog_model.network.decoding import Reading
from nulog_model.network.encoding import Words
from nulog_model.network.judge import Judge
from nulog_model.templates.catalog import Catalog, Entry
from nulog_model.templates.pattern import Pattern, Spans, Takes, drafted, match, text_of
from nulog_model.templates.template import Template
from nulog_model.text.shape import pack_spans, shape_bytes
from nulog_model.text.tokenizer import Tokens, byte_ends, is_plain_value
from nulog_model.text.wildcard import WILDCARD

# A catalogued slot needs far less persuading than a new one: its place is already known.
PLAUSIBLE_START, _PLAUSIBLE_JOIN = -3.0, -1.5


class Decision(NamedTuple):
    template: Template
    pattern: Pattern
    spans: Spans
    # None for a template that the network drafted from this shape alone.
    entry: Entry | None


def decide(
    shapes: Sequence[Words],
    services: Sequence[str],
    catalog: Catalog,
    judge: Judge,
    known: Sequence[Reading] = (),
) -> list[Decision]:
    """One decision for each shape's words. None depends on the other shapes in the call.

    `known` has the judge's reading of every shape, if the caller needed those anyway.
    """
    indexes, is_plain = cache(catalog.indexes), cache(is_plain_value)
    decisions: dict[int, Decision] = {}
    unsettled: dict[int, list[Entry]] = {}
    for number, (words, service) in enumerate(zip(shapes, services, strict=True)):
        own, *shared = [index.candidates(words) for index in indexes(service)] or [[]]
        if own and (found := _first(own, words, Takes(list(map(is_plain, words))), catalog.key)):
            decisions[number] = found
        else:
            unsettled[number] = sum(shared, own)
    read = [known[n] for n in unsettled] if known else judge.read([shapes[n] for n in unsettled])
    readings = dict(zip(unsettled, read, strict=True))
    for number, entries in unsettled.items():
        if entries and (
            found := _first(entries, shapes[number], _plausible(readings[number]), catalog.key)
        ):
            decisions[number] = found
            del readings[number]
    values = judge.values([shapes[number] for number in readings], list(readings.values()))
    template_of = cache(Template.of)
    for number, spans in zip(readings, values, strict=True):
        pattern = drafted(shapes[number], spans)
        decisions[number] = Decision(template_of(text_of(pattern)), pattern, spans, None)
    return [decisions[number] for number in range(len(shapes))]


def _plausible(reading: Reading) -> Takes:
    return Takes(
        [logit > PLAUSIBLE_START for logit in reading.starts],
        [logit > _PLAUSIBLE_JOIN for logit in reading.joins],
    )


def _first(entries: Iterable[Entry], words: Words, takes: Takes, key: bytes) -> Decision | None:
    for entry in entries:
        if (spans := match(entry.pattern, words, takes, key)) is not None:
            return Decision(entry.template, entry.pattern, spans, entry)
    return None


def parameter_bytes(decision: Decision, tokens: Tokens) -> bytes:
    """Where the parameters lie in the shape, packed for `Folded.cut`."""
    if not decision.spans:
        return b""
    ends, ranges = byte_ends(tokens), []
    before = decision.template.text.split(WILDCARD)
    for (start, end), text in zip(decision.spans, before, strict=False):
        first = ends[start]
        # White space that the template does not supply belongs to the parameter.
        if start < end and (not start or text.endswith(" ")):
            first = ends[start + 1] - len(shape_bytes(tokens.pieces[start].lstrip()))
        ranges.append((first, ends[end]))
    return pack_spans(ranges)
