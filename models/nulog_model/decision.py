"""Decide shapes: the catalog first, then the network for those that it does not settle."""

from collections.abc import Sequence
from typing import NamedTuple

from nulog_model.catalog import PLAUSIBLE_VALUE, Catalog, Entry
from nulog_model.extraction import draft
from nulog_model.judge import Judge
from nulog_model.pattern import Pattern, Spans, text_of
from nulog_model.shape import pack_spans
from nulog_model.template import Template
from nulog_model.tokenizer import WILDCARD, Token, byte_spans, is_plain_value


class Decision(NamedTuple):
    template: Template
    pattern: Pattern
    spans: Spans
    # None for a template that the network drafted from this shape alone.
    entry: Entry | None


def decide(shapes: Sequence[Sequence[str]], catalog: Catalog, judge: Judge) -> list[Decision]:
    """One decision for each shape's words. None depends on the other shapes in the call."""
    hits = [catalog.find(words, list(map(is_plain_value, words))) for words in shapes]
    unsettled = [at for at, hit in enumerate(hits) if hit is None]
    logits = dict(zip(unsettled, judge.logits([shapes[at] for at in unsettled]), strict=True))
    for at, line in logits.items():
        hits[at] = catalog.find(shapes[at], [logit > PLAUSIBLE_VALUE for logit in line])
    unknown = [at for at in unsettled if hits[at] is None]
    scores = iter(judge.scores([shapes[at] for at in unknown], [logits[at] for at in unknown]))
    decisions = []
    for words, hit in zip(shapes, hits, strict=True):
        if hit is None:
            pattern, spans = draft(words, next(scores))
            decisions.append(Decision(Template.of(text_of(pattern)), pattern, spans, None))
        else:
            decisions.append(Decision(hit[0].template, hit[0].pattern, hit[1], hit[0]))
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
