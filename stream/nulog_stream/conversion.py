"""Make batches of Kafka messages into all that the worker writes, counts and commits."""

from collections.abc import Container, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from nulog_stream import metrics, pipeline
from nulog_stream.inputs import exact_json
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.inputs.values import Checkpoint, PartitionReader, Released
from nulog_stream.kafka.reader import Batch
from nulog_stream.kafka.writer import Message
from nulog_stream.monitor.tally import Columns
from nulog_stream.records import dead_letter
from nulog_stream.sampler import Sampler

if TYPE_CHECKING:
    from nulog_model import Parser

# Past this, over all partitions, those that hold the most stop waiting for further lines.
MAX_HELD_BYTES = 64 << 20


class Part(NamedTuple):
    """What came of one input partition. `lines` has each record's first line."""

    released: Released
    records: list[Message]
    lines: list[Line]
    columns: Columns
    new_shapes: int


class Converter:
    """It holds the open events of one assignment of partitions. Nothing held is committed."""

    def __init__(self, starts: Mapping[Any, Checkpoint], sampler: Sampler) -> None:
        self._starts = dict(starts)
        self._sampler = sampler
        self._readers: dict[Any, PartitionReader] = {}

    def first_held(self) -> dict[Any, tuple[int, int | None]]:
        """The offset and time of each partition's oldest line that still waits."""
        firsts = ((place, reader.first_held) for place, reader in self._readers.items())
        return {place: (first.offset, first.timestamp) for place, first in firsts if first}

    def convert(
        self, batch: Batch, at_end: Container[Any], parser: "Parser", unwrapper: Unwrapper
    ) -> tuple[dict[Any, Part], list[bytes]]:
        """The records by input partition, and the dead letters.

        `at_end` are the partitions that have no more to read, so that waiting is by the clock.
        """
        for place in batch.keys() - self._readers.keys():
            name, start = f"{place.topic}/{place.partition}", self._starts.pop(place, None)
            self._readers[place] = PartitionReader(unwrapper, name, start)
        events, spans = Events(), {}
        room = MAX_HELD_BYTES
        for place, reader in sorted(self._readers.items(), key=lambda one: one[1].held_bytes):
            start = len(events.lines)
            reader.read(batch.get(place, ()), unwrapper, events)
            room -= reader.held_bytes
            released = reader.release(events, is_live=place in at_end, everything=room < 0)
            if released and (released.offsets or len(events.lines) > start):
                spans[place] = released, slice(start, len(events.lines))
        return (self._parts(events, spans, parser) if spans else {}), dead_letters(events)

    def _parts(
        self, events: Events, spans: dict[Any, tuple[Released, slice]], parser: "Parser"
    ) -> dict[Any, Part]:
        records, parsed = pipeline.enrich(parser, events)
        new_lines, decided = parsed.new, set(parsed.decided)
        services = [line.service for line in events.lines]
        self._sampler.offer(events.sampled, services, parsed.shapes, new_lines)
        metrics.NEW_LINES.inc(new_lines)
        metrics.MODEL_LINES.inc(len(decided))

        def part(released: Released, own: slice) -> Part:
            made, lines = records[own], events.lines[own]
            columns = Columns(
                [line.received or 0 for line in lines],
                [verdict.template.id for verdict in parsed.verdicts[own]],
                services[own],
                [line.level for line in lines],
                lambda at: exact_json.reload(made[at]),
            )
            messages = [
                (line.origin.key, record, line.origin.headers)
                for line, record in zip(lines, made, strict=True)
            ]
            new_shapes = len(decided.intersection(parsed.shapes[own])) if decided else 0
            return Part(released, messages, lines, columns, new_shapes)

        return {place: part(*span) for place, span in spans.items()}


def dead_letters(events: Events) -> list[bytes]:
    return [
        dead_letter(
            event_id, str(line.refusal), line.text.encode() if line.is_part else line.origin.value
        )
        for event_id, line in events.refused
    ]
