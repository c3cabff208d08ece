"""Turn what confluent-kafka fetched into our messages, with no Python step for each one."""

from collections.abc import Iterator
from functools import cache
from itertools import compress, count, groupby, repeat
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
from confluent_kafka import KafkaError
from confluent_kafka import Message as Raw

from nulog_stream.kafka.messages import Headers, Partition, Received, bytes_beside_value
from nulog_stream.kafka.private_calls import whole_headers
from nulog_stream.runtime import logs


class _Fetched(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class Run(NamedTuple):
    """Messages that follow each other in a partition. With none, the partition ends at `first`."""

    place: Partition
    first: int
    messages: list[Received]
    size: int


def runs_and_errors(fetched: list[Any], *, is_one_topic: bool) -> Iterator[Run | KafkaError]:
    start = 0
    for stop in [*compress(count(), map(Raw.error, fetched)), len(fetched)]:
        between, start = fetched[start:stop], stop + 1
        topics = [between] if is_one_topic else [[*run] for _, run in groupby(between, Raw.topic)]
        for of_topic in topics:
            yield from (_run([*run]) for _, run in groupby(of_topic, Raw.partition))
        if stop < len(fetched):
            event = fetched[stop]
            if event.error().code() == KafkaError._PARTITION_EOF:
                yield Run(Partition(event.topic(), event.partition()), event.offset(), [], 0)
            else:
                yield event.error()


def _run(fetched: list[Any]) -> Run:
    place = Partition(fetched[0].topic(), fetched[0].partition())
    keys, headers = list(map(Raw.key, fetched)), _headers(fetched)
    has_headers = any(headers)
    messages: list[Received] = list(
        map(
            _Fetched,
            repeat(place.topic),
            repeat(place.partition),
            map(Raw.offset, fetched),
            map(itemgetter(1), map(Raw.timestamp, fetched)),
            keys,
            map(Raw.value, fetched),
            [pairs or () for pairs in headers] if has_headers else repeat(()),
        )
    )
    beside = map(bytes_beside_value, messages) if has_headers else map(len, filter(None, keys))
    return Run(place, messages[0].offset, messages, sum(map(len, fetched)) + sum(beside))


def _headers(fetched: list[Any]) -> list[Any]:
    """Less those whose name is not UTF-8.

    The client then returns a broken list with an error set. `map` checks for that, which a call
    from bytecode may not.
    """
    found: list[Any] = []
    unread = map(Raw.headers, fetched)
    while len(found) < len(fetched):
        try:
            found.extend(unread)
        except (SystemError, UnicodeDecodeError):
            # Prometheus's client is slow to import, and `tail` has no other use for it.
            from nulog_stream.runtime import metrics

            found.append(whole_headers(fetched[len(found)]))
            metrics.HEADERS_DROPPED.inc()
            _warn_once()
    return found


@cache
def _warn_once() -> None:
    logs.warn("a header's name is not UTF-8: messages go on without such headers")
