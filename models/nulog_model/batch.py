"""The results for many lines at once, which is the quick form."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from nulog_model.anomalies.scores import Scores
from nulog_model.templates.pins import Pin
from nulog_model.templates.template import Template
from nulog_model.text.shape import Folded, pack_spans

# A service and a shape: all that a verdict depends on, besides the version.
Key = tuple[str | None, bytes]
# Stands in for the spans of a template with no parameters.
NO_SPANS = pack_spans([(0, 0)])


@dataclass(slots=True, eq=False)
class Verdict:
    """What holds for every line of one shape, under one version."""

    template: Template
    scores: Scores
    spans: bytes = NO_SPANS
    # Whether the catalog lacks the template.
    is_new: bool = False
    # The pins that some line of the shape could match.
    pins: tuple[Pin, ...] = ()
    # Free for the caller, to keep what it makes of the verdict for as long as the memo does.
    rendered: Any = None


@dataclass
class ParsedBatch:
    verdicts: list[Verdict]
    folded: Folded
    keys: list[Key]
    # Those that the memo could not answer.
    decided: list[Key]
    # By line: parameters that a rule gave, in place of those under its verdict's spans.
    given: dict[int, list[str]] = field(default_factory=dict)

    def overrule(self, index: int, template: Template, params: list[str]) -> None:
        """Whoever wrote the rule has seen its template, so that is not novel."""
        verdict = self.verdicts[index]
        scores = Scores(0.0, verdict.scores.anomaly)
        self.verdicts[index] = Verdict(template, scores, is_new=verdict.is_new)
        self.given[index] = params

    @property
    def templates(self) -> list[Template]:
        return list(map(attrgetter("template"), self.verdicts))

    @property
    def are_new(self) -> list[bool]:
        """For each line, whether the catalog lacks its template."""
        return [verdict.is_new for verdict in self.verdicts]

    def joined_params(self) -> bytes:
        """As `Folded.gather` gives them. A line with none, or in `given`, has one empty value."""
        return self.folded.gather(list(map(attrgetter("spans"), self.verdicts)))

    def params(self) -> list[list[str]]:
        spans = [
            verdict.spans if verdict.template.param_names else b"" for verdict in self.verdicts
        ]
        return [self.given.get(index, cut) for index, cut in enumerate(self.folded.cut(spans))]
