"""Choose one of several processes: whoever owns a topic's only partition in their group."""

from aiokafka import TopicPartition

from nulog_stream.config.settings import KafkaSettings
from nulog_stream.kafka import clients, reader
from nulog_stream.kafka.messages import Received


class Seat:
    def __init__(self, settings: KafkaSettings, topic: str, group: str, busy_seconds: int) -> None:
        """The seat stays ours through `busy_seconds` without a call to `arrivals`."""
        self._partition = TopicPartition(topic, 0)
        self._consumer = reader.group_consumer(
            settings, group, auto_offset_reset="earliest", max_poll_interval_ms=2000 * busy_seconds
        )
        self._next_offset = 0

    async def __aenter__(self) -> "Seat":
        self._consumer.subscribe([self._partition.topic])
        await self._consumer.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await clients.close(self._consumer.stop())

    @property
    def is_ours(self) -> bool:
        return self._partition in self._consumer.assignment()

    async def arrivals(self) -> list[Received]:
        """The messages of the next half second."""
        fetched = await self._consumer.getmany(timeout_ms=500)
        messages: list[Received] = fetched.get(self._partition, [])
        if messages:
            self._next_offset = messages[-1].offset + 1
        return messages

    async def commit(self) -> None:
        """Whoever has the seat next is not given what has arrived so far."""
        if self._next_offset:
            await reader.commit(self._consumer, {self._partition: self._next_offset})
