"""Put lines on the input topic, and follow the output: what `send`, `tail` and `subscribe` do."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from typing import Any, Protocol
from zlib import crc32

from kafka.errors import CommitFailedError, RebalanceInProgressError

from nulog_stream.kafka import clients, topics
from nulog_stream.settings import Settings

# What a batch of one message adds to its value.
_FRAMING_BYTES = 80


class Polled(Protocol):
    topic: str
    partition: int
    offset: int
    value: bytes


Polls = Generator[list[Polled], None, None]


def send_lines(
    settings: Settings,
    batches: Iterable[tuple[str, Sequence[bytes]]],
    too_large: Callable[[str, str], None],
) -> int:
    """Send each source's lines in order, to one partition. Returns how many were acknowledged.

    The topic is created if it is missing. A line past its limit goes to `too_large` instead.
    """
    topic = settings.topics.inputs[0]
    topics.create_input(settings.kafka, topic)
    limit = topics.message_limit(settings.kafka, topic) - _FRAMING_BYTES
    options = {"batch_size": min(limit, 256 << 10), "max_request_size": 2 * limit, "linger_ms": 20}
    sent = 0
    with clients.producer(settings.kafka, **options) as writer:
        count = len(writer.partitions_for(topic))
        for source, lines in batches:
            for size in (len(line) for line in lines if len(line) > limit):
                too_large(source, f"a line of {size} bytes is past the topic's limit of {limit}")
            fitting = ((None, line) for line in lines if len(line) <= limit)
            sent += len(clients.send_all(writer, topic, fitting, crc32(source.encode()) % count))
    return sent


def follow(settings: Settings, *, from_start: bool) -> Generator[list[bytes], None, None]:
    """The output's values, a poll at a time. A quiet poll gives an empty list."""
    with closing(follow_messages(settings, from_start=from_start)) as polls:
        for messages in polls:
            yield [message.value for message in messages]


def follow_messages(settings: Settings, *, from_start: bool) -> Polls:
    """As `follow`, with each value's place."""
    with clients.consumer(settings.kafka) as reader:
        partitions = clients.assign_all(reader, settings.topics.output)
        if not from_start:
            for partition, end in reader.end_offsets(partitions).items():
                reader.seek(partition, end)
        while True:
            yield _poll(reader)


def follow_in_group(settings: Settings, group: str, *, from_start: bool) -> Polls:
    """As `follow_messages`, once in the group. A poll is committed when the next is asked for.

    `from_start` matters only where the group has no offset yet.
    """
    with clients.consumer(settings.kafka, group, "earliest" if from_start else "latest") as reader:
        clients.partitions_of(reader, settings.topics.output)
        reader.subscribe([settings.topics.output])
        committed: dict[Any, int] = {}
        joined = False
        while True:
            messages = _poll(reader)
            if joined := joined or bool(reader.assignment()):
                yield messages
            # Also with no values, or a new group would miss what came while it was away.
            positions = {partition: reader.position(partition) for partition in reader.assignment()}
            if positions != committed:
                # When partitions have moved, their next owner repeats this poll.
                with suppress(CommitFailedError, RebalanceInProgressError):
                    reader.commit()
                    committed = positions


def _poll(reader: Any) -> list[Polled]:
    polled = reader.poll(timeout_ms=250).values()
    return [message for messages in polled for message in messages if message.value]
