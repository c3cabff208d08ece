"""Decide shapes: the catalog first, then the network for those that it does not settle."""

from collections.abc import Sequence
from typing import NamedTuple

from nulog_model.network.judge import Judge
from nulog_model.templates.catalog import PLAUSIBLE_VALUE, Catalog, Entry
from nulog_model.templates.extraction import draft
from nulog_model.templates.pattern import Pattern, Spans, text_of
from nulog_model.templates.template import Template
from nulog_model.text.shape import pack_spans
from nulog_model.text.tokenizer import WILDCARD, Token, byte_spans, is_plain_value


class Decision(NamedTuple):
    template: Template
    pattern: Pattern
    spans: Spans
    # None for a template that the network drafted from this shape alone.
    entry: Entry | None


def decide(shapes: Sequence[Sequence[str]], catalog: Catalog, judge: Judge) -> list[Decision]:
    """One decision for each shape's words. None depends on the other shapes in the call."""
    hits = [catalog.find(words, list(map(is_plain_value, words))) for words in shapes]
    unsettled = [index for index, hit in enumerate(hits) if hit is None]
    logits = dict(zip(unsettled, judge.logits([shapes[index] for index in unsettled]), strict=True))
    for index, line in logits.items():
        hits[index] = catalog.find(shapes[index], [logit > PLAUSIBLE_VALUE for logit in line])
    unknown = [index for index in unsettled if hits[index] is None]
    scores = iter(
        judge.scores([shapes[index] for index in unknown], [logits[index] for index in unknown])
    )
    decisions = []
    for words, hit in zip(shapes, hits, strict=True):
        if hit is None:
            pattern, spans = draft(words, next(scores))
            decisions.append(Decision(Template.of(text_of(pattern)), pattern, spans, None))
        else:
            decisions.append(Decision(hit.entry.template, hit.entry.pattern, hit.spans, hit.entry))
    return decisions


def parameter_bytes(decision: Decision, tokens: list[Token]) -> bytes:
    """Where the parameters lie in the shape, packed for `Folded.cut`."""
    places = byte_spans(tokens)
    ranges = []
    for (start, end), spaced in zip(decision.spans, _spaced(decision.template), strict=True):
        if start == end:
            ranges.append((0, 0))
        else:
            # White space that the template does not supply belongs to the parameter.
            first = places[start][0] if spaced or not start else places[start - 1][1]
            ranges.append((first, places[end - 1][1]))
    return pack_spans(ranges)


def _spaced(template: Template) -> list[bool]:
    return [piece.endswith(" ") for piece in template.text.split(WILDCARD)[:-1]]
