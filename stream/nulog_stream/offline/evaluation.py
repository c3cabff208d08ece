"""Score a parser's templates against labelled lines, with the metrics of the log parsing field."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from nulog_model.text.wildcard import WILDCARD
from nulog_stream.errors import UserError
from nulog_stream.offline.tables import read_columns

METRICS = {
    "GA": "lines grouped with exactly the lines that share their label",
    "FGA": "the same per template, as an F1 score",
    "PA": "lines whose template reads as their label does",
    "FTA": "templates right in both group and text, as an F1 score",
}
_GLUE = r"[\w./\\@#+-]"
_WITH_GLUED_WORD = re.compile(rf"(?<!{_GLUE}){_GLUE}*<\*>{_GLUE}*", re.ASCII)
_NEIGHBOURS = re.compile(r"<\*>(?:[^\w<]*<\*>)+")


@dataclass
class Miss:
    """A label that some lines missed, and the templates that its lines got."""

    label: str
    lines: int
    grouped: bool
    got: Counter[str]


@dataclass
class Evaluation:
    scores: dict[str, float]
    misses: list[Miss] = field(default_factory=list)


def read_labels(path: str) -> tuple[list[str], list[str]]:
    """The messages of a labels file, and the template that each should get."""
    rows = [row for row in read_columns(path, ["Content", "EventTemplate"]) if row.cells[0].strip()]
    if not rows:
        raise UserError(f"{path} has no labelled lines")
    for row in rows:
        if not row.cells[1].strip():
            raise UserError(f"{path}, line {row.line}: EventTemplate is empty")
    return [row.cells[0] for row in rows], [" ".join(row.cells[1].split()) for row in rows]


def comparable(template: str) -> str:
    """Labellers differ on where a value starts, so `core.<*>` and `<*>:<*>` both read as `<*>`."""
    return _NEIGHBOURS.sub(WILDCARD, _WITH_GLUED_WORD.sub(WILDCARD, template))


def evaluate(labels: Sequence[str], templates: Sequence[str]) -> Evaluation:
    sizes = Counter(templates)
    got: dict[str, Counter[str]] = defaultdict(Counter)
    for label, template in zip(labels, templates, strict=True):
        got[label][template] += 1
    result = Evaluation(dict.fromkeys(METRICS, 0.0))
    per_template = 2 / (len(sizes) + len(got))
    for label, found in got.items():
        lines = found.total()
        grouped = len(found) == 1 and sizes[next(iter(found))] == lines
        right = sum(n for template, n in found.items() if comparable(template) == comparable(label))
        result.scores["GA"] += grouped * lines / len(labels)
        result.scores["FGA"] += grouped * per_template
        result.scores["PA"] += right / len(labels)
        result.scores["FTA"] += (grouped and right == lines) * per_template
        if not grouped or right < lines:
            result.misses.append(Miss(label, lines, grouped, found))
    result.misses.sort(key=lambda miss: -miss.lines)
    return result
