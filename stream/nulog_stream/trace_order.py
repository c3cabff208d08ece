"""Group records into traces by a key, and report the traces whose order is odd."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from nulog_stream.errors import UserError
from nulog_stream.records import Event

if TYPE_CHECKING:
    from nulog_model import Parser

# The traces that a record belongs to.
TraceKey = Callable[[Event], Iterable[str]]


class Step(NamedTuple):
    time: str | None
    record_id: str
    template: str


def key_by_name(name: str) -> TraceKey:
    """A key of the record, a field (dots nest), or a parameter."""

    def keys(record: Event) -> list[str]:
        params = dict(zip(record["param_names"], record["params"], strict=True))
        found = (_look_up(record["fields"], name), record.get(name), params.get(name))
        return [str(one) for one in found if isinstance(one, str | int) and one != ""][:1]

    return keys


def key_by_pattern(pattern: str) -> TraceKey:
    """Every match in the message: the first group if there is one."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise UserError(f"--pattern is not a regular expression: {error}") from None
    group = min(compiled.groups, 1)
    return lambda record: filter(None, (m[group] for m in compiled.finditer(record["message"])))


def _look_up(fields: Any, name: str) -> Any:
    if not isinstance(fields, dict):
        return None
    outer, dot, inner = name.partition(".")
    return fields.get(name, _look_up(fields.get(outer), inner) if dot else None)


def group(batches: Iterable[list[Event]], key: TraceKey) -> dict[str, list[Step]]:
    """Steps keep the order of their file. A trace that spans files is put in order of time."""
    traces: dict[str, list[Step]] = defaultdict(list)
    for record in chain.from_iterable(batches):
        # Without its Z, a time sorts before the same second with a fraction.
        step = Step(
            record["timestamp"] and record["timestamp"][:-1], record["id"], record["template"]
        )
        for name in dict.fromkeys(key(record)):
            traces[name].append(step)
    for steps in traces.values():
        files = {step.record_id.rpartition(":")[0] for step in steps}
        if len(files) > 1 and all(step.time for step in steps):
            steps.sort(key=lambda step: step.time or "")
    return traces


def odd_traces(
    parser: "Parser",
    normal: dict[str, list[Step]],
    checked: dict[str, list[Step]],
    progress: Callable[[int, int], None],
) -> Iterator[dict[str, Any]]:
    """A report on each odd trace among `checked`, in the order of their first lines."""
    from nulog_model.order import learn_order

    templates = sorted({step.template for steps in normal.values() for step in steps})
    rows = {template: row for row, template in enumerate(templates)}

    def events(traces: dict[str, list[Step]]) -> list[tuple[int, ...]]:
        return [tuple(rows.get(step.template, -1) for step in one) for one in traces.values()]

    device = parser.bundle.judge.network.device
    model = learn_order(events(normal), parser.embed(templates), device, progress)
    surprises = model.surprises(events(checked))
    for (name, steps), (at, probability) in zip(checked.items(), surprises, strict=True):
        if probability < model.threshold:
            step = steps[min(at, len(steps) - 1)]
            known = "out of order" if step.template in rows else "unknown event"
            yield {
                "trace": name,
                "reason": "ends early" if at == len(steps) else known,
                "step": min(at + 1, len(steps)),
                "steps": len(steps),
                "probability": float(f"{probability:.2g}"),
                "id": step.record_id,
                "template": step.template,
            }
