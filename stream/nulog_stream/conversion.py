"""Make a batch of Kafka messages into all that the worker writes and counts."""

from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from nulog_stream import metrics, pipeline
from nulog_stream.inputs import exact_json
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.inputs.values import Values
from nulog_stream.kafka.reader import Batch
from nulog_stream.kafka.writer import Message
from nulog_stream.monitor.tally import Columns
from nulog_stream.sampler import Sampler

if TYPE_CHECKING:
    from nulog_model import Parser


class Part(NamedTuple):
    """What came of one input partition."""

    records: list[Message]
    columns: Columns
    new_shapes: int


def convert(
    batch: Batch, parser: "Parser", unwrapper: Unwrapper, sampler: Sampler
) -> tuple[dict[Any, Part], list[bytes]]:
    """The records by input partition, and the dead letters."""
    values = Values(unwrapper)
    edges = [0, *values.read(*batch.values())]
    records, parsed = pipeline.enrich(parser, values)
    new_lines, decided = parsed.new, set(parsed.decided)
    sampler.offer(values.sources, parsed.shapes, new_lines)
    metrics.NEW_LINES.inc(new_lines)
    metrics.MODEL_LINES.inc(len(decided))
    ids = list(map(attrgetter("template.id"), parsed.verdicts))

    def part(own: slice) -> Part:
        made, origins = records[own], values.origins[own]
        keys, headers = map(attrgetter("key"), origins), map(attrgetter("headers"), origins)
        columns = values.times[own], ids[own], values.services[own], values.levels[own]
        return Part(
            list(zip(keys, made, headers, strict=True)),
            Columns(*columns, lambda at: exact_json.reload(made[at])),
            len(decided.intersection(parsed.shapes[own])) if decided else 0,
        )

    return dict(zip(batch, map(part, map(slice, edges, edges[1:])), strict=True)), values.dead
