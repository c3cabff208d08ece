"""Read whole topics with kafka-python. The worker's input has a reader of its own."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.errors import CommitFailedError, RebalanceInProgressError

from nulog_stream.config.settings import KafkaSettings
from nulog_stream.errors import UserError
from nulog_stream.kafka import clients
from nulog_stream.kafka.messages import Received

Polls = Generator[list[Received], None, None]


class Follower:
    """Every partition of some topics, from the start and in no group."""

    def __init__(self, consumer: Any, topics: Sequence[str]) -> None:
        self._consumer = consumer
        self._partitions = [*chain.from_iterable(_partitions(consumer, name) for name in topics)]
        consumer.assign(self._partitions)

    def poll(self) -> list[Received]:
        """Empty after a quarter of a second with no message."""
        return _poll(self._consumer)

    def to_end(self) -> Iterator[Received]:
        """Every message up to the end as it is now."""
        ends = self._consumer.end_offsets(self._partitions).items()
        while any((self._consumer.position(partition) or 0) < end for partition, end in ends):
            yield from self.poll()

    def skip_to_end(self) -> None:
        for partition, end in self._consumer.end_offsets(self._partitions).items():
            self._consumer.seek(partition, end)


@contextmanager
def follow(settings: KafkaSettings, *topics: str) -> Iterator[Follower]:
    with clients.consumer(settings) as consumer:
        yield Follower(consumer, topics)


def polls(settings: KafkaSettings, topic: str, *, from_start: bool) -> Polls:
    with follow(settings, topic) as follower:
        if not from_start:
            follower.skip_to_end()
        while True:
            yield follower.poll()


def polls_in_group(settings: KafkaSettings, topic: str, group: str, *, from_start: bool) -> Polls:
    """They begin once it has joined. A poll is committed when the next is asked for.

    `from_start` matters only where the group has no offset yet.
    """
    with clients.consumer(settings, group, "earliest" if from_start else "latest") as consumer:
        _partitions(consumer, topic)
        consumer.subscribe([topic])
        committed: dict[object, int] = {}
        has_joined = False
        while True:
            messages = _poll(consumer)
            if has_joined := has_joined or bool(consumer.assignment()):
                yield messages
            # Also with no values, or a new group would miss what came while it was away.
            positions = {owned: consumer.position(owned) for owned in consumer.assignment()}
            if positions != committed:
                # When partitions have moved, their next owner repeats this poll.
                with suppress(CommitFailedError, RebalanceInProgressError):
                    consumer.commit()
                    committed = positions


class Fetched(NamedTuple):
    values: list[bytes | None]
    next_offset: int | None


def fetch_before(
    settings: KafkaSettings, topic: str, group: str, start: int | None, stop: int
) -> Fetched:
    """One fetch of the first partition, from `start` or else the group's offset, up to `stop`."""
    with clients.consumer(settings, group) as consumer:
        consumer.assign([partition := TopicPartition(topic, 0)])
        if start is not None:
            consumer.seek(partition, start)
        if not (fetched := consumer.poll(timeout_ms=5000, max_records=100_000).get(partition)):
            # The topic has lost the message that is at `stop`, or the broker is away.
            end = consumer.end_offsets([partition], timeout_ms=5000)[partition]
            return Fetched([], stop if end <= stop else start)
        values = [message.value for message in fetched if message.offset < stop]
        return Fetched(values, min(fetched[-1].offset + 1, stop))


def _partitions(consumer: Any, topic: str) -> list[object]:
    if not (numbers := consumer.partitions_for_topic(topic)):
        raise UserError(f"the topic {topic} does not exist: `nulog run` creates it")
    return [TopicPartition(topic, number) for number in sorted(numbers)]


def _poll(consumer: Any) -> list[Received]:
    return [*chain.from_iterable(consumer.poll(timeout_ms=250).values())]
