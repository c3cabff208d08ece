"""Lend a trace the steps that it may have taken before its file began."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from operator import attrgetter

from nulog_model.anomalies.order import HISTORY, OrderModel, Surprise, Trace

_TRIED = 16


class LeadIns:
    """For each event, the commonest ways in which whole traces came to it."""

    def __init__(self, whole: Iterable[Trace]) -> None:
        ways: dict[int, Counter[Trace]] = defaultdict(Counter)
        for trace, count in Counter(whole).items():
            for index, event in enumerate(trace):
                # The network looks no further back, so later repeats add little.
                if index < HISTORY or event not in ways:
                    ways[event][trace[max(index - HISTORY, 0) : index]] += count
        self._ways = {
            event: [way for way, _ in counted.most_common(_TRIED)]
            for event, counted in ways.items()
        }

    def completed(self, trace: Trace) -> Trace:
        """So that a normal trace does not teach that traces begin anywhere."""
        ways = self._ways.get(trace[0], [()])
        return trace if () in ways else ways[0] + trace

    def least_surprise(self, trace: Trace, model: OrderModel) -> Surprise:
        """The trace's least likely step, after the lead_in that suits it best, or none."""
        ways = [(), *self._ways.get(trace[0], [])]
        tried = model.surprises([way + trace[:HISTORY] for way in ways], list(map(len, ways)))
        best = ways[tried.index(max(tried, key=attrgetter("probability")))]
        return model.surprises([best + trace], [len(best)])[0]
