"""What a record says of how much its line matters."""

from math import floor
from typing import NamedTuple

# From here up, a line is novel or anomalous.
THRESHOLD = 0.5


class Scores(NamedTuple):
    novelty: float
    # None unless the model has an anomaly head.
    anomaly: float | None


def as_score(value: float) -> float:
    """Two decimals, rounded down so that nothing is lifted over the threshold."""
    return floor(value * 100) / 100
