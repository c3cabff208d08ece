"""Write messages in order, and return only when the broker has acknowledged every one."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError
from aiokafka.producer.message_accumulator import BatchBuilder

from nulog_stream.config.settings import KafkaSettings
from nulog_stream.errors import UserError
from nulog_stream.kafka import clients
from nulog_stream.kafka.messages import Message
from nulog_stream.kafka.private_calls import abandon_unsent
from nulog_stream.kafka.topics import message_limit
from nulog_stream.runtime import logs, metrics

# Messages by topic and partition. The partition is taken modulo the topic's count.
Outgoing = dict[tuple[str, int], list[Message]]
# Given a message, and the limit in bytes that it is past.
TooLarge = Callable[[Message, int], None]

# aiokafka's sequence numbers turn negative at 2^31, so a producer retires well before that.
PRODUCER_LIFETIME = 1 << 30
_BATCH_BYTES = 512 << 10
_LONGEST_PAUSE = 5.0


class Writer:
    """Retries for ever, so a slow or refusing broker slows the caller and loses nothing."""

    def __init__(self, settings: KafkaSettings, lifetime: int = PRODUCER_LIFETIME) -> None:
        self._settings = settings
        self._lifetime = lifetime
        self._producer: Any = None
        self._sent = 0
        self._limits: dict[str, int] = {}

    async def __aenter__(self) -> "Writer":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._discard_producer()

    async def write(self, outgoing: Outgoing, too_large: TooLarge | None = None) -> None:
        """A message past its topic's limit goes to `too_large`. With none, it is retried."""
        unacknowledged = {place: deque(messages) for place, messages in outgoing.items()}
        pause = 0.1
        while any(unacknowledged.values()):
            try:
                await self._attempt(unacknowledged, too_large)
            except (KafkaError, UserError) as error:
                # A refused batch has spent its sequence numbers: that producer never recovers.
                await self._discard_producer()
                metrics.WRITE_FAILURES.inc()
                logs.warn("a write failed and will be tried again", cause=str(error))
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            except asyncio.CancelledError:
                # What it still holds must not land among the next batch's records.
                await self._discard_producer()
                raise

    async def _attempt(
        self, queues: dict[tuple[str, int], deque[Message]], too_large: TooLarge | None
    ) -> None:
        if self._sent >= self._lifetime:
            await self._discard_producer()
        if self._producer is None:
            self._producer = AIOKafkaProducer(
                **clients.connection_options(self._settings),
                acks="all",
                enable_idempotence=True,
                metadata_max_age_ms=30_000,
            )
            await self._producer.start()
        lanes: dict[tuple[str, int], list[deque[Message]]] = defaultdict(list)
        for (topic, partition), queue in queues.items():
            if topic not in self._limits:
                self._limits[topic] = await asyncio.to_thread(message_limit, self._settings, topic)
            count = len(await self._producer.partitions_for(topic))
            lanes[topic, partition % count].append(queue)
        sends = (self._send(*place, lane, too_large) for place, lane in lanes.items())
        # Every lane runs to its own end, so that a failure in one causes no repeats in another.
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            if outcome is not None:
                raise outcome

    async def _send(
        self,
        topic: str,
        partition: int,
        queues: Sequence[deque[Message]],
        too_large: TooLarge | None,
    ) -> None:
        """One batch in flight at a time. A message leaves its queue once acknowledged."""
        limit = self._limits[topic]
        for queue in queues:
            while queue:
                batch = _fill(queue, min(limit, _BATCH_BYTES))
                # A batch takes a first message of any size, and the client would send it.
                if batch.size() > limit:
                    if too_large is None:
                        raise UserError(f"raise max.message.bytes of {topic} to 1048588")
                    too_large(queue.popleft(), limit)
                    continue
                await (await self._producer.send_batch(batch, topic, partition=partition))
                self._sent += batch.record_count()
                for _ in range(batch.record_count()):
                    queue.popleft()

    async def _discard_producer(self) -> None:
        producer, self._producer, self._sent = self._producer, None, 0
        self._limits.clear()
        if producer is not None:
            abandon_unsent(producer)
            await clients.close(producer.stop())
            await clients.close(producer.client.close())


def _fill(queue: deque[Message], max_bytes: int) -> Any:
    batch = BatchBuilder(max_bytes, 0)
    # The time of writing: under the input's own, an old record would expire at once.
    now = int(time.time() * 1000)
    for message in queue:
        headers = list(message.headers)
        if (
            batch.append(timestamp=now, key=message.key, value=message.value, headers=headers)
            is None
        ):
            break
    return batch
