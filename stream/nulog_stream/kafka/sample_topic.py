"""The sample topic: workers write lines to it, and whoever owns its partition is the trainer."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import msgspec
import orjson
from aiokafka import TopicPartition

from nulog_stream.inputs.samples import SampledLine
from nulog_stream.kafka import clients, reader
from nulog_stream.kafka.writer import Message
from nulog_stream.records import TOPIC_FORMAT
from nulog_stream.settings import Settings

# At six bytes of JSON for each character, and one line over, a message still fits.
_MESSAGE_CHARACTERS = 128 << 10


class _Part(msgspec.Struct):
    lines: list[str]
    # One for each line. Release 0.1.0 wrote none.
    services: list[str] = []


def sample_messages(lines: Sequence[SampledLine], new_lines: int, version: str) -> list[Message]:
    """The first message's key and header tell the trainer how many lines `version` did not know."""
    parts: list[list[SampledLine]] = [[]]
    size = 0
    for line in lines:
        if size > _MESSAGE_CHARACTERS:
            parts.append([])
            size = 0
        parts[-1].append(line)
        size += len(line) + len(line.service) + 2
    return [
        (
            version.encode(),
            orjson.dumps(
                {"format": TOPIC_FORMAT, "lines": part, "services": [one.service for one in part]}
            ),
            [("new", b"%d" % (0 if number else new_lines))],
        )
        for number, part in enumerate(parts)
    ]


def read_sample(settings: Settings) -> Iterator[SampledLine]:
    """Every line on the topic. A message that is not ours is passed over."""
    with clients.consumer(settings.kafka) as consumer:
        partitions = clients.assign_all(consumer, settings.topics.sample)
        for message in clients.read_to_end(consumer, partitions):
            try:
                part = msgspec.json.decode(message.value, type=_Part)
            except (ValueError, TypeError):
                continue
            for text, service in zip_longest(part.lines, part.services[: len(part.lines)]):
                yield SampledLine.of(text, service)


class TrainerSeat:
    """Membership of the trainers' group. Its committed offset marks what has been learned from."""

    def __init__(self, settings: Settings, busy_seconds: int) -> None:
        """The seat stays ours through `busy_seconds` without a call to `arrivals`."""
        self._partition = TopicPartition(settings.topics.sample, 0)
        self._consumer: Any = reader.group_consumer(
            settings.kafka,
            f"{settings.kafka.group_id}-trainer",
            auto_offset_reset="earliest",
            max_poll_interval_ms=2000 * busy_seconds,
        )
        self._next_offset = 0

    async def __aenter__(self) -> "TrainerSeat":
        self._consumer.subscribe([self._partition.topic])
        await self._consumer.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await clients.close(self._consumer.stop())

    @property
    def is_ours(self) -> bool:
        return self._partition in self._consumer.assignment()

    async def arrivals(self, version: str) -> list[int]:
        """For each message of the next half second, its count of lines new to `version`."""
        messages = (await self._consumer.getmany(timeout_ms=500)).get(self._partition, [])
        if messages:
            self._next_offset = messages[-1].offset + 1
        counts = (
            dict(message.headers).get("new") if message.key == version.encode() else None
            for message in messages
        )
        return [int(count) if count and count.isdigit() else 0 for count in counts]

    async def mark_learned(self) -> None:
        if self._next_offset:
            await reader.commit(self._consumer, {self._partition: self._next_offset})
