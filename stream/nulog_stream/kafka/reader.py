"""Read the input in micro-batches, and commit offsets."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from operator import attrgetter
from random import shuffle
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener
from aiokafka.errors import KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError

from nulog_stream.config.settings import KafkaSettings, Settings
from nulog_stream.errors import UserError
from nulog_stream.kafka import clients
from nulog_stream.kafka.messages import Checkpoint, Partition, Received, bytes_beside_value
from nulog_stream.runtime import logs, metrics

# Each input partition's messages, in order.
Batch = dict[Partition, list[Received]]

_IDLE_SECONDS, _LIMITED_SECONDS = 0.25, 0.01
# Compressed input can be any size once read, so a batch is gathered in steps and bounded in bytes.
# One step of values at their limit is 512 MB.
_STEP_MESSAGES = 32
_BATCH_BYTES = 8 << 20


@dataclass
class _Room:
    """What a batch can still take."""

    messages: int
    size: int = _BATCH_BYTES

    def __bool__(self) -> bool:
        return self.messages > 0 and self.size > 0


class Reached(NamedTuple):
    """All that a partition held at `time_ms` lies before `offset`."""

    offset: int
    time_ms: int


def group_consumer(settings: KafkaSettings, group: str, **options: Any) -> Any:
    """aiokafka's defaults would commit on a timer and show aborted messages."""
    return AIOKafkaConsumer(
        **clients.connection_options(settings),
        group_id=group,
        enable_auto_commit=False,
        isolation_level="read_committed",
        session_timeout_ms=int(settings.takeover_seconds * 1000),
        heartbeat_interval_ms=1000,
        rebalance_timeout_ms=int((settings.drain_seconds + 10) * 1000),
        metadata_max_age_ms=30_000,
        **options,
    )


async def commit(
    consumer: Any, offsets: Mapping[Partition, int | Checkpoint] | None = None
) -> None:
    try:
        await consumer.commit(offsets)
    except KafkaError as error:
        # The partition has moved. Its new owner repeats what we did, so nothing is lost.
        logs.warn("offsets were not committed", cause=type(error).__name__)


class Reader(ConsumerRebalanceListener):  # type: ignore[misc]
    """`before_revoke` is awaited before partitions are given up, so that work can be committed."""

    def __init__(self, settings: Settings, before_revoke: Callable[[], Awaitable[None]]) -> None:
        self._settings = settings
        self._before_revoke = before_revoke
        self._gathering: Batch = {}
        # For each assigned partition, when the last two answers to our fetches were read.
        self._answers: dict[Partition, tuple[int, int]] = {}
        # With "none", each reset comes to us as an error, to be logged and counted.
        self._consumer = group_consumer(
            settings.kafka,
            settings.kafka.group_id,
            auto_offset_reset="none",
            fetch_max_bytes=16 << 20,
        )

    async def __aenter__(self) -> "Reader":
        self._consumer.subscribe(self._settings.topics.inputs, listener=self)
        await self._consumer.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await clients.close(self._consumer.stop())

    async def next_batch(
        self,
        quotas: Mapping[Partition, int],
        *,
        hurry: bool = False,
        busy: Collection[Partition] = (),
    ) -> Batch:
        """Wait until the batch is full or old enough. It is empty after a short idle time,
        which `hurry` makes shorter still. The partitions in `busy` give nothing.

        A partition in `quotas` gives at most that many messages, and is not kept waiting. The
        others have room of their own in the batch, so that no flood can crowd them out.
        """
        assigned = self._consumer.assignment()
        # Paused, since the client leaves the group if it is not asked for messages.
        self._consumer.pause(*assigned.intersection(busy))
        self._consumer.resume(*self._consumer.paused().difference(busy))
        # In turn, since the first ones could take all the room.
        shuffle(limited := list(assigned.intersection(quotas)))
        room = _Room(self._settings.batch.max_messages)
        for partition in limited:
            for left in range(quotas[partition], 0, -_STEP_MESSAGES):
                if room:
                    await self._gather([partition], 0, left, room)
        idle = (
            0
            if self._gathering or busy
            else _LIMITED_SECONDS
            if limited or hurry
            else _IDLE_SECONDS
        )
        if not limited:
            await self._gather_freely((), idle)
        elif free := assigned.difference(limited):
            await self._gather_freely(free, idle)
        else:
            await asyncio.sleep(idle)
        batch, self._gathering = self._gathering, {}
        return batch

    async def _gather_freely(self, partitions: Collection[Partition], idle_seconds: float) -> None:
        room = _Room(self._settings.batch.max_messages)
        deadline = time.monotonic() + idle_seconds
        while room:
            was_empty, wait = not self._gathering, max(deadline - time.monotonic(), 0)
            if await self._gather(partitions, wait, _STEP_MESSAGES, room):
                if was_empty:
                    deadline = time.monotonic() + self._settings.batch.max_wait_ms / 1000
            elif time.monotonic() >= deadline:
                break

    async def _gather(
        self, partitions: Collection[Partition], seconds: float, most: int, room: _Room
    ) -> bool:
        """One step. False if nothing came."""
        fetched = await self._fetch(partitions, seconds, min(most, room.messages, _STEP_MESSAGES))
        for partition, messages in fetched.items():
            self._gathering.setdefault(partition, []).extend(messages)
            room.messages -= len(messages)
            room.size -= sum(map(attrgetter("serialized_value_size"), messages))
            room.size -= sum(
                bytes_beside_value(read) for read in messages if read.key or read.headers
            )
        return bool(fetched)

    async def ends_reached(self) -> dict[Partition, Reached]:
        """The partitions that the batches so far have read to their end."""
        consumer, reached = self._consumer, {}
        for partition, (before, last) in list(self._answers.items()):
            # An answer may have lain unread while we were frozen. It is newer than the one before.
            if (latest := consumer.last_poll_timestamp(partition) or 0) != last:
                before, _ = self._answers[partition] = last, latest
            end = consumer.last_stable_offset(partition)
            # A partition that has been fetched has a position, so this does not wait.
            if before and (position := await consumer.position(partition)) >= end:
                reached[partition] = Reached(position, before)
        return reached

    @property
    def assigned(self) -> Collection[Partition]:
        return self._answers.keys()

    def partition_counts(self) -> dict[str, int]:
        topics = self._settings.topics.inputs
        return {topic: len(self._consumer.partitions_for_topic(topic) or ()) for topic in topics}

    async def at_end(self) -> set[Partition]:
        """The partitions that had no more for us when the broker last answered."""
        consumer, ended = self._consumer, set()
        for partition in list(self._answers):
            fetched = consumer.last_poll_timestamp(partition)
            end = consumer.last_stable_offset(partition)
            if fetched and await consumer.position(partition) >= end:
                ended.add(partition)
        return ended

    async def commit(self, checkpoints: Mapping[Partition, Checkpoint]) -> None:
        """Each partition's offset, and a note that its next owner finds in `committed`."""
        for partition, (offset, _) in checkpoints.items():
            if partition in self._consumer.assignment():
                end = self._consumer.highwater(partition) or offset
                metrics.LAG.labels(partition.topic, partition.partition).set(max(end - offset, 0))
        await commit(self._consumer, dict(checkpoints))

    async def on_partitions_revoked(self, revoked: Collection[Partition]) -> None:
        # Nothing of a half-gathered batch was written, and the next owner reads it again.
        self._gathering, self._answers = {}, {}
        await self._before_revoke()
        metrics.LAG.clear()

    async def on_partitions_assigned(self, assigned: Collection[Partition]) -> None:
        self._answers = dict.fromkeys(assigned, (0, 0))
        logs.info("partitions assigned", partitions=sorted(p.partition for p in assigned))

    async def committed(self) -> dict[Partition, Checkpoint]:
        """The group's offsets with their notes, which aiokafka's consumer does not give out."""

        def ask() -> dict[Partition, Checkpoint]:
            group = self._settings.kafka.group_id
            with clients.admin(self._settings.kafka) as admin:
                stored = admin.list_group_offsets(group)[group]
            return {
                place: Checkpoint(committed.offset, committed.metadata or "")
                for place, committed in stored.items()
            }

        try:
            return await asyncio.to_thread(ask)
        except UserError as error:
            logs.warn("cannot read the offsets' notes: a trace's end may be repeated", cause=error)
            return {}

    async def _fetch(self, partitions: Collection[Partition], seconds: float, most: int) -> Batch:
        """With no `partitions`, from all."""
        try:
            fetched: Batch = await self._consumer.getmany(
                *partitions, timeout_ms=seconds * 1000, max_records=most
            )
        except NoOffsetForPartitionError as error:
            await self._consumer.seek_to_beginning(error.args[0])
            return {}
        except UnicodeDecodeError:
            # aiokafka cannot say which message, and has by now dropped others of this fetch.
            raise UserError("an input message has a header whose name is not UTF-8") from None
        except OffsetOutOfRangeError as error:
            for partition, offset in error.args[0].items():
                metrics.OFFSET_RESETS.inc()
                logs.warn(
                    "the next input offset no longer exists: reading from the oldest message",
                    partition=partition.partition,
                    offset=offset,
                )
                await self._consumer.seek_to_beginning(partition)
            return {}
        return fetched
