"""Check a candidate model against the current one, on lines that it did not learn from.

There are no labels, so this catches a model that went wrong, not one that is a little worse.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from nulog_model.text.wildcard import WILDCARD
from nulog_model.training.sample import Sample, SampledLine, service_of

if TYPE_CHECKING:
    from nulog_model import Parser

# The catalog outlives the input, so it takes no text that only one line has held.
LEAST_LINES = 2
_LEAST_TEXT_KEPT = 1 / 3
_MOST_GROWTH, _ALLOWED_EXTRA = 1.25, 3


def hold_back(sample: Sample[SampledLine]) -> tuple[list[SampledLine], list[SampledLine]]:
    """Lines to learn from, and one line of each shape that can spare it."""
    by_shape = sample.by_shape().values()
    learned = [line for lines in by_shape for line in lines[: max(len(lines) - 1, LEAST_LINES)]]
    return learned, [lines[-1] for lines in by_shape if len(lines) > LEAST_LINES]


def objection(current: "Parser", candidate: "Parser", messages: Sequence[str]) -> str | None:
    """Why the candidate is worse, or None."""
    if not all(weights.isfinite().all() for weights in candidate.bundle.judge.network.parameters()):
        return "its training diverged"
    services = list(map(service_of, messages))
    before, after = (parser.parse_batch(messages, services) for parser in (current, candidate))
    if (unknown := sum(after.are_new)) > (were_unknown := sum(before.are_new)):
        return f"it has no template for {unknown} held-back lines, against {were_unknown}"
    old_count, new_count = (len(set(batch.templates)) for batch in (before, after))
    if new_count > _MOST_GROWTH * old_count + _ALLOWED_EXTRA:
        return f"it splits the held-back lines into {new_count} templates, against {old_count}"
    # By template, so that one large and proper merge does not count as a collapse.
    kept = defaultdict(list)
    for old, new in zip(before.templates, after.templates, strict=True):
        kept[new.id].append(min(1.0, _constant_text(new.text) / _constant_text(old.text)))
    if kept and (share := fmean(map(fmean, kept.values()))) < _LEAST_TEXT_KEPT:
        return f"its templates keep only {share:.0%} of the held-back lines' constant text"
    return None


def pins_without_lines(parser: "Parser", messages: Sequence[str]) -> list[str]:
    if parser.pins:
        parser.parse_batch(messages, map(service_of, messages))
    return parser.unmatched_pins


def _constant_text(template: str) -> int:
    return 1 + len(template.replace(WILDCARD, ""))
