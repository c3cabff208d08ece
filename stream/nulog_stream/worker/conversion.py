"""Make batches of Kafka messages into all that the worker writes, counts and commits."""

from collections.abc import Container, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from nulog_stream.changes.tally import Columns
from nulog_stream.inputs import exact_json
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.inputs.values import PartitionReader, Released
from nulog_stream.kafka.messages import Checkpoint, Message, Partition, Received
from nulog_stream.kafka.reader import Batch
from nulog_stream.records import enrichment
from nulog_stream.records.messages import dead_letter
from nulog_stream.retraining.sampler import Sampler
from nulog_stream.runtime import metrics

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

    def __init__(self, starts: Mapping[Partition, Checkpoint], sampler: Sampler) -> None:
        self._starts = dict(starts)
        self._sampler = sampler
        self._readers: dict[Partition, PartitionReader] = {}

    def first_held(self) -> dict[Partition, Received]:
        """Each partition's oldest message that still waits."""
        firsts = ((place, reader.first_held) for place, reader in self._readers.items())
        return {place: first for place, first in firsts if first}

    def convert(
        self, batch: Batch, at_end: Container[Partition], parser: "Parser", unwrapper: Unwrapper
    ) -> tuple[dict[Partition, Part], list[bytes]]:
        """The records by input partition, and the dead letters.

        `at_end` are the partitions that have no more to read, so that waiting is by the clock.
        """
        for place in batch.keys() - self._readers.keys():
            name = f"{place.topic}/{place.partition}"
            self._readers[place] = PartitionReader(unwrapper, name, self._starts.pop(place, None))
        events, spans = Events(), {}
        room = MAX_HELD_BYTES
        for place in sorted(self._readers, key=lambda place: self._readers[place].held_bytes):
            reader, start = self._readers[place], len(events.lines)
            reader.read(batch.get(place, ()), unwrapper, events)
            room -= reader.held_bytes
            released = reader.release(events, is_live=place in at_end, everything=room < 0)
            if released and (released.offsets or len(events.lines) > start):
                spans[place] = released, slice(start, len(events.lines))
        return (self._parts(events, spans, parser) if spans else {}), dead_letters(events)

    def _parts(
        self, events: Events, spans: dict[Partition, tuple[Released, slice]], parser: "Parser"
    ) -> dict[Partition, Part]:
        records, parsed = enrichment.enrich(parser, events)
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
                lambda index: exact_json.reload(made[index]),
            )
            messages = [
                Message(record, source.key, source.headers)
                for record, source in zip(made, map(attrgetter("message"), lines), strict=True)
            ]
            new_shapes = len(decided.intersection(parsed.shapes[own])) if decided else 0
            return Part(released, messages, lines, columns, new_shapes)

        return {place: part(*span) for place, span in spans.items()}


def value_of(line: Line) -> bytes | None:
    return line.message.value if line.message else None


def dead_letters(events: Events) -> list[bytes]:
    return [
        dead_letter(
            event_id, str(line.refusal), line.text.encode() if line.is_part else value_of(line)
        )
        for event_id, line in events.refused
    ]
