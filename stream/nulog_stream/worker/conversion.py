"""Make batches of Kafka messages into all that the worker writes, counts and commits."""

from bisect import bisect_left
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from nulog_model import ModelError
from nulog_stream.changes.tally import Columns
from nulog_stream.inputs import exact_json
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.limits import MAX_COPIED_BYTES
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.reader import PIECE_BYTES
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.inputs.values import PartitionReader, Released
from nulog_stream.kafka.messages import Checkpoint, Message, Partition, Received, bytes_beside_value
from nulog_stream.kafka.reading.reader import Batch
from nulog_stream.records.enrichment import enrich
from nulog_stream.records.masks import Masks
from nulog_stream.records.rules.rulebook import Lines
from nulog_stream.retraining.sampler import Sampler
from nulog_stream.runtime import logs, metrics
from nulog_stream.runtime.series import Readings
from nulog_stream.worker.dead_letters import Letter, dead_letters
from nulog_stream.worker.faults import culprits, fails_on_anything
from nulog_stream.worker.outlet import Outlet, Shaped

if TYPE_CHECKING:
    from nulog_model import Parser
    from nulog_model.batch import ParsedBatch

# Past this, over all partitions, those that hold the most stop waiting for further lines.
MAX_HELD_BYTES = 64 << 20
_KEY_START_BYTES = 256


class Part(NamedTuple):
    """What came of one input partition. `columns` has every event, even those that rules drop."""

    released: Released
    records: list[Message]
    # Given a record's place among those: the message that was its event and no more, if there is
    # one, and all of the record as JSON.
    whole_at: Callable[[int], tuple[Received | None, bytes]]
    columns: Columns
    new_shapes: int


class Converted(NamedTuple):
    parts: dict[Partition, Part]
    dead_letters: list[Letter]
    readings: Readings


class Converter:
    """It holds the open events of one assignment of partitions. Nothing held is committed."""

    def __init__(
        self, starts: Mapping[Partition, Checkpoint], sampler: Sampler, masks: Masks, outlet: Outlet
    ) -> None:
        self._starts = starts
        self._sampler = sampler
        self._masks = masks
        self._outlet = outlet
        self._readers: dict[Partition, PartitionReader] = {}

    def forget(self, places: Iterable[Partition]) -> None:
        """They have moved. One that comes back begins at what `starts` then says of it."""
        for place in places:
            self._readers.pop(place, None)

    def first_held(self) -> dict[Partition, Received]:
        """Each partition's oldest message that still waits."""
        return {place: reader.held[0] for place, reader in self._readers.items() if reader.held}

    def busy(self, assigned: Iterable[Partition]) -> list[Partition]:
        """The partitions that must not be given more yet."""
        busy = [place for place, reader in self._readers.items() if reader.has_more]
        unread = sum(
            len(message.value or b"") for place in busy for message in self._readers[place].held
        )
        return list(assigned) if unread > MAX_HELD_BYTES else busy

    def convert(
        self, batch: Batch, at_end: Container[Partition], parser: "Parser", unwrapper: Unwrapper
    ) -> Converted:
        """`at_end` are the partitions that have no more to read, so that waiting is by the clock.

        A value on which we fail becomes a dead letter. Any other error is raised.
        """
        for place in batch.keys() - self._readers.keys():
            self._readers[place] = PartitionReader(unwrapper, _name(place), self._starts.get(place))
        before = {
            place: (reader.checkpoint, [*reader.held]) for place, reader in self._readers.items()
        }
        refused: dict[Partition, dict[int, str]] = {place: {} for place in before}
        while True:
            try:
                return self._convert(batch, at_end, parser, unwrapper)
            except Exception as error:
                attempt = partial(self._attempt, parser, unwrapper)
                if isinstance(error, MemoryError | ModelError) or fails_on_anything(attempt):
                    raise
                found = 0
                for place, (checkpoint, held) in before.items():
                    suspects = (
                        message
                        for message in [*held, *batch.get(place, ())]
                        if message.offset not in refused[place]
                    )
                    refused[place] |= (new := culprits(list(suspects), attempt))
                    found += len(new)
                    # It starts again as after a restart, which gives the same events.
                    self._readers[place] = PartitionReader(
                        unwrapper, _name(place), checkpoint, refused[place]
                    )
                    self._readers[place].read(held, unwrapper, Events(), most_bytes=0)
                if not found:
                    raise
                self._outlet.rules.forget()
                metrics.FAULTS.inc(found)
                logs.warn(
                    "an error of ours made dead letters", count=found, cause=type(error).__name__
                )

    def _convert(
        self, batch: Batch, at_end: Container[Partition], parser: "Parser", unwrapper: Unwrapper
    ) -> Converted:
        events, spans, room = Events(), {}, MAX_HELD_BYTES
        reading = sum(place in batch or reader.has_more for place, reader in self._readers.items())
        for place in sorted(self._readers, key=lambda place: self._readers[place].held_bytes):
            reader, start, refused = self._readers[place], len(events.lines), len(events.refused)
            reader.read(batch.get(place, ()), unwrapper, events, PIECE_BYTES / max(reading, 1))
            room -= reader.held_bytes
            released = reader.release(events, is_live=place in at_end, everything=room < 0)
            has_made = len(events.lines) > start or len(events.refused) > refused
            if released and (released.offsets or has_made):
                spans[place] = released, slice(start, len(events.lines))
        parts, readings = self._parts(events, spans, parser) if spans else ({}, Readings())
        return Converted(parts, dead_letters(events, self._masks), readings)

    def _attempt(
        self, parser: "Parser", unwrapper: Unwrapper, messages: Sequence[Received]
    ) -> Exception | None:
        reader = PartitionReader(unwrapper, "")
        try:
            while messages or reader.has_more:
                reader.read(messages, unwrapper, events := Events())
                reader.release(events, is_live=False, everything=not reader.has_more)
                self._outlet.rules.forget()
                self._shape(parser, events)
                messages = ()
        except Exception as error:
            return error
        return None

    def _shape(self, parser: "Parser", events: Events) -> tuple["ParsedBatch", Lines, Shaped]:
        records, parsed = enrich(parser, events, self._masks)
        lines = Lines(
            records,
            lambda index: parsed.verdicts[index].template,
            [verdict.template.id for verdict in parsed.verdicts],
            [line.service for line in events.lines],
            [line.plan.level for line in events.lines],
            [line.received or 0 for line in events.lines],
        )
        return parsed, lines, self._outlet.shape(lines, events.lines, parser.bundle)

    def _parts(
        self, events: Events, spans: dict[Partition, tuple[Released, slice]], parser: "Parser"
    ) -> tuple[dict[Partition, Part], Readings]:
        parsed, lines, shaped = self._shape(parser, events)
        are_new, decided = parsed.are_new, set(parsed.decided)
        self._sampler.offer(events.sampled, parsed.keys, are_new)
        metrics.NEW_LINES.inc(sum(are_new))
        metrics.MODEL_LINES.inc(len(decided))

        # No part keeps the lines, which are quicker to free while they are in the cache.
        records = lines.records

        def part(released: Released, own: slice) -> Part:
            columns = Columns(
                lines.times[own],
                lines.template_ids[own],
                lines.services[own],
                lines.levels[own],
                lambda index: exact_json.reload(records[own.start + index]),
            )
            kept = slice(*(bisect_left(shaped.places, end) for end in (own.start, own.stop)))
            places = shaped.places[kept]
            sources = list(map(events.lines.__getitem__, places))
            messages = [
                Message(value)
                if source.key is None and not source.headers
                else self._with_key(value, line)
                for value, line, source in zip(
                    shaped.values[kept], sources, map(attrgetter("message"), sources), strict=True
                )
            ]
            inputs = [None if line.is_part or line.tail else line.message for line in sources]
            new_shapes = len(decided.intersection(parsed.keys[own])) if decided else 0
            return Part(
                released,
                messages,
                lambda index: (inputs[index], records[places[index]]),
                columns,
                new_shapes,
            )

        return {place: part(*span) for place, span in spans.items()}, shaped.readings

    def _with_key(self, record: bytes, line: Line) -> Message:
        assert line.message is not None
        key, headers = line.message.key, line.message.headers
        if line.index and bytes_beside_value(line.message) > MAX_COPIED_BYTES:
            key, headers = key and key[:_KEY_START_BYTES], ()
        if self._masks:
            key, headers = (
                self._masks.passed_on(key),
                [(name, self._masks.passed_on(value, name)) for name, value in headers],
            )
        return Message(record, key, headers)


def _name(place: Partition) -> str:
    return f"{place.topic}/{place.partition}"
