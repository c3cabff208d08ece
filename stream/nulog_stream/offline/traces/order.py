"""Report the traces whose order is odd, allowing for those that the files cut off."""

from collections import defaultdict
from collections.abc import Callable, Container
from itertools import pairwise
from math import inf
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from nulog_stream.offline.traces.grouping import Step, Traces

if TYPE_CHECKING:
    from nulog_model import Parser

# The longest pause seen is not the longest there is, and a count of lines is a rough clock.
_PATIENCE = 2


class CutOff(NamedTuple):
    """The traces that may have steps before their files, and after them."""

    begun_earlier: Container[str] = ()
    running: Container[str] = ()


def cut_off(normal: Traces, checked: Traces) -> tuple[CutOff, CutOff]:
    """Of each, the traces within a normal pause of the files' edge, at the event that they have.

    Pauses are in seconds, or in lines if some line has no time.
    """
    clock = attrgetter("time" if normal.timed and checked.timed else "number")
    before: dict[str, float] = defaultdict(lambda: -inf)
    after = before.copy()
    for steps in normal.steps.values():
        for step, following in pairwise(steps):
            # It is a pause only if other lines came between.
            if following.number != step.number + 1:
                pause = clock(following) - clock(step)
                after[step.template] = max(after[step.template], pause)
                before[following.template] = max(before[following.template], pause)

    def near(edge: Step, traces: Traces, index: int, longest: dict[str, float]) -> set[str]:
        return {
            name
            for name, steps in traces.steps.items()
            if abs(clock(edge) - clock(steps[index])) <= _PATIENCE * longest[steps[index].template]
        }

    def of(traces: Traces) -> CutOff:
        return CutOff(near(traces.start, traces, 0, before), near(traces.end, traces, -1, after))

    return of(normal), of(checked)


def odd_traces(
    parser: "Parser",
    normal: Traces,
    checked: Traces,
    progress: Callable[[int, int], None],
    *,
    complete: bool,
) -> tuple[list[dict[str, Any]], int]:
    """A report on each odd trace in `checked`, and how many others were given the benefit of a cut.

    With `complete`, the files hold whole traces, so every start and end is judged.
    """
    from nulog_model.anomalies.cut_traces import LeadIns
    from nulog_model.anomalies.order import END, UNKNOWN, Trace, learn_order

    templates = sorted({step.template for steps in normal.steps.values() for step in steps})
    rows = {template: row for row, template in enumerate(templates)}

    def events(traces: Traces, cut: CutOff) -> dict[str, Trace]:
        return {
            name: tuple(rows.get(step.template, UNKNOWN) for step in steps)
            + (END,) * (name not in cut.running)
            for name, steps in traces.steps.items()
        }

    cut_normal, cut = (CutOff(), CutOff()) if complete else cut_off(normal, checked)
    usual, found = events(normal, cut_normal), events(checked, cut)
    lead_ins = LeadIns([usual[name] for name in usual if name not in cut_normal.begun_earlier])
    whole = [
        lead_ins.completed(trace) if name in cut_normal.begun_earlier else trace
        for name, trace in usual.items()
    ]
    model = learn_order(
        whole, parser.embed(templates), parser.bundle.judge.network.device, progress
    )
    reports, spared = [], 0
    for name, surprise in zip(found, model.surprises(list(found.values())), strict=True):
        was_odd = surprise.probability < model.threshold
        in_doubt = was_odd and name in cut.begun_earlier
        index, chance = lead_ins.least_surprise(found[name], model) if in_doubt else surprise
        if chance >= model.threshold:
            spared += was_odd or name in cut.running
            continue
        steps = checked.steps[name]
        step = steps[min(index, len(steps) - 1)]
        reason = "out of order" if step.template in rows else "unknown event"
        reports.append(
            {
                "trace": name,
                "reason": "ends early" if index == len(steps) else reason,
                "step": min(index + 1, len(steps)),
                "steps": len(steps),
                "probability": float(f"{chance:.2g}"),
                "id": step.record_id,
                "template": step.template,
            }
        )
    return reports, spared
