"""The path of a line: read a batch, make its records, write them, and only then commit."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from nulog_stream.config.settings import Settings
from nulog_stream.errors import UserError
from nulog_stream.inputs.joining import LONGEST_HOLD_MS
from nulog_stream.kafka.messages import Message, Partition
from nulog_stream.kafka.reader import Batch, Reached, Reader
from nulog_stream.kafka.writer import Outgoing, Writer
from nulog_stream.records.masks import Masks
from nulog_stream.retraining.sample_topic import sample_messages
from nulog_stream.retraining.sampler import Sampler
from nulog_stream.retraining.serving import Serving
from nulog_stream.runtime import logs, metrics
from nulog_stream.runtime.health import Health
from nulog_stream.runtime.tasks import first_to_end
from nulog_stream.worker.conversion import Converter
from nulog_stream.worker.count_writer import CountWriter
from nulog_stream.worker.dead_letters import letter_for_record
from nulog_stream.worker.quotas import Quotas

_SAMPLE_SECONDS = 1


class Worker:
    def __init__(self, settings: Settings, serving: Serving, health: Health) -> None:
        self._settings = settings
        self._serving = serving
        self._health = health
        self._reader = Reader(settings, before_revoke=self._drain)
        self._writer = Writer(settings.kafka)
        self._counts = CountWriter(settings, self._reader.partition_counts)
        self._quotas = Quotas(settings.batch.max_messages)
        self._masks = Masks(settings.input)
        self._sampler = Sampler(settings.retrain.interval_seconds, hide=self._masks.text)
        # Heartbeats share the event loop, so the model runs beside it.
        self._model_thread = ThreadPoolExecutor(1)
        self._converter: Converter | None = None
        self._delivery: asyncio.Task[None] | None = None

    async def run(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set. Raises `UserError` if the last batch could not be finished."""
        beside = self._limit_drain(stop), self._feed_sample(), self._counts.keep_publishing()
        await first_to_end(self._work(stop), *beside)

    async def _limit_drain(self, stop: asyncio.Event) -> None:
        await stop.wait()
        self._health.ready = False
        await asyncio.sleep(self._settings.kafka.drain_seconds)
        if self._delivery is not None and not self._delivery.done():
            raise UserError("stopped before the broker took the last batch: it will be read again")

    async def _work(self, stop: asyncio.Event) -> None:
        async with self._reader, self._writer, self._counts:
            self._health.ready = True
            logs.info("reading", topic=self._settings.topics.input)
            while not stop.is_set():
                await self._turn()

    async def _turn(self) -> None:
        is_holding = bool(self._converter and self._converter.first_held())
        busy = self._converter.busy(self._reader.assigned) if self._converter else []
        batch = await self._reader.next_batch(self._quotas.current(), hurry=is_holding, busy=busy)
        # Nothing from here to the task's start lets a rebalance in.
        ends, at_end = await self._reader.ends_reached(), await self._reader.at_end()
        if batch or (self._converter and is_holding):
            self._delivery = asyncio.create_task(self._deliver(batch, ends, at_end))
            await self._finished(self._delivery)
        else:
            self._counts.reach(ends)

    async def _deliver(
        self, batch: Batch, ends: dict[Partition, Reached], at_end: set[Partition]
    ) -> None:
        """The one place that orders writes and commits: no offset passes an unwritten record."""
        started = time.monotonic()
        metrics.BATCH_AGE.set_function(lambda: time.monotonic() - started)
        if self._converter is None:
            self._converter = Converter(await self._reader.committed(), self._sampler, self._masks)
        converter, (parser, unwrapper) = self._converter, self._serving.current
        with self._health.busy():
            parts, dead = await asyncio.get_running_loop().run_in_executor(
                self._model_thread, converter.convert, batch, at_end, parser, unwrapper
            )
        work = {
            place: (len(part.released.offsets), part.new_shapes) for place, part in parts.items()
        }
        self._quotas.note(work, time.monotonic() - started)
        records: Outgoing = {}
        for place, part in parts.items():
            records.setdefault((self._settings.topics.output, place.partition), []).extend(
                part.records
            )
        made = sum(map(len, records.values())) + len(dead)

        def bury(message: Message, limit: int) -> None:
            reason = f"its record is past the output topic's limit of {limit} bytes"
            lines = (line for part in parts.values() for line in part.lines)
            dead.append(letter_for_record(message.value or b"", reason, lines, self._masks))

        await self._writer.write(records, too_large=bury)
        letters: Outgoing = {(self._settings.topics.dead, 0): list(map(Message, chain(*dead)))}
        await self._writer.write(letters)
        if parts:
            await self._reader.commit(
                {index: part.released.checkpoint for index, part in parts.items()}
            )
        # After the commit, so that what a crash repeats has not been counted yet.
        for place, part in parts.items():
            self._counts.add(place, part.released.offsets, part.columns, parser.bundle)
        self._counts.reach(_short_of_held(ends, converter))
        messages = sum(map(len, batch.values()))
        metrics.count_batch(messages, made - len(dead), len(dead), time.monotonic() - started)

    async def _feed_sample(self) -> None:
        """With a writer of its own, so that trouble with the sample never holds up a record."""
        loop = asyncio.get_running_loop()
        async with Writer(self._settings.kafka) as writer:
            while True:
                await asyncio.sleep(_SAMPLE_SECONDS)
                lines, new_lines = await loop.run_in_executor(
                    self._model_thread, self._sampler.take
                )
                if lines or new_lines:
                    messages = sample_messages(lines, new_lines, self._serving.version)
                    await writer.write({(self._settings.topics.sample, 0): messages})

    async def _drain(self) -> None:
        """Before partitions move: finish the batch in time, or else drop it uncommitted."""
        if self._delivery is not None:
            await asyncio.wait([self._delivery], timeout=self._settings.kafka.drain_seconds)
            if self._delivery.cancel():
                logs.warn("a batch was dropped uncommitted: its partitions are moving")
        # What it holds was never committed, so the next owner reads it again and joins on.
        self._converter = None
        await self._counts.hand_over()

    async def _finished(self, delivery: "asyncio.Task[None]") -> None:
        try:
            await asyncio.wait([delivery])
        finally:
            delivery.cancel()
            metrics.BATCH_AGE.set_function(float)
        if not delivery.cancelled():
            delivery.result()


def _short_of_held(
    ends: dict[Partition, Reached], converter: Converter
) -> dict[Partition, Reached]:
    """How far each partition is counted, given that the lines which it holds are not."""
    counted = dict(ends)
    for place, first in converter.first_held().items():
        if end := ends.get(place):
            counted[place] = Reached(
                first.offset, max(min(end.time_ms, first.timestamp), end.time_ms - LONGEST_HOLD_MS)
            )
    return counted
