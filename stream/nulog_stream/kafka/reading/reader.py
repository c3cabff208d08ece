"""Read the input in micro-batches, and commit offsets."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from random import sample

from confluent_kafka import OFFSET_BEGINNING, KafkaException, TopicPartition

from nulog_stream.config.settings import Settings
from nulog_stream.kafka.messages import Checkpoint, Partition, Reached, Received
from nulog_stream.kafka.reading.fetches import Run
from nulog_stream.kafka.reading.lookout import End, Lookout
from nulog_stream.kafka.reading.membership import Member
from nulog_stream.kafka.topics import administer
from nulog_stream.runtime import logs, metrics
from nulog_stream.runtime.health import Obstacle

# Each input partition's messages, in order.
Batch = dict[Partition, list[Received]]

_IDLE_SECONDS, _HURRIED_SECONDS = 0.25, 0.01
# Compressed input can be any size once read, so a batch is gathered in steps and bounded in bytes.
_STEP_SECONDS = 0.02
_BATCH_BYTES, _WAITING_BYTES = 8 << 20, 32 << 20
_ANSWER_SECONDS = 1


@dataclass
class _Feed:
    """One assigned partition. The client has one queue for all, so each has its own here."""

    waiting: list[Received] = field(default_factory=list)
    waiting_bytes: int = 0
    # The offset that the client gives next, once it has given any.
    position: int | None = None
    has_ended: bool = False
    is_paused: bool = False
    # Whether what the client gives is to be passed over, until it has gone back to the commit.
    must_go_back: bool = False
    # When it last gave messages, or was known to have none.
    flowed_at: float = field(default_factory=time.monotonic)

    @property
    def next_offset(self) -> int | None:
        return self.waiting[0].offset if self.waiting else self.position

    def take(self, most: int) -> list[Received]:
        before, taken = len(self.waiting), self.waiting[:most]
        del self.waiting[:most]
        self.waiting_bytes = self.waiting_bytes * len(self.waiting) // before
        return taken


class Reader:
    """All of it runs on one thread, `before_revoke` too.

    That is given the partitions that move, and whether they are lost already, which leaves no
    chance to commit.
    """

    def __init__(
        self, settings: Settings, before_revoke: Callable[[list[Partition], bool], None]
    ) -> None:
        # What the group had committed for each partition, when we began to read it.
        self.starts: dict[Partition, Checkpoint] = {}
        # Whether the last batch left messages waiting.
        self.is_behind = False
        self._settings = settings
        self._before_revoke = before_revoke
        self._feeds: dict[Partition, _Feed] = {}
        self._started: set[Partition] = set()
        self._gathered_at = time.monotonic()
        self._logged: list[int] | None = None
        self._noted_ends: dict[Partition, End] = {}
        self._lookout = Lookout(settings.kafka, settings.topics.inputs, lambda: list(self._feeds))
        options = {
            "enable.partition.eof": True,
            "max.poll.interval.ms": int(max(300, settings.kafka.session_seconds) * 1000),
            "fetch.max.bytes": 16 << 20,
            "queued.max.messages.kbytes": 16 << 10,
            "queued.min.messages": min(4 * settings.batch.max_messages + 1000, 1_000_000),
            # A partition that is resumed waits out the open fetch, and one that filled the queue
            # waits out the backoff.
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,
        }
        self.member = Member(
            settings.kafka, settings.kafka.group_id, settings.topics.inputs, self, options
        )

    def __enter__(self) -> "Reader":
        with administer(self._settings.kafka) as admin:
            inputs = admin.describe(self._settings.topics.inputs)
        self._lookout.start({name: topic.partitions for name, topic in inputs.items()})
        return self

    def __exit__(self, *_: object) -> None:
        self.member.leave(are_lost=True)
        self._lookout.stop()

    @property
    def partitions(self) -> Collection[Partition]:
        return self._feeds.keys()

    def partition_counts(self) -> dict[str, int]:
        return self._lookout.partition_counts

    def next_batch(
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
        self._gather(quotas, busy, 0 if busy else _HURRIED_SECONDS if hurry else _IDLE_SECONDS)
        self._learn_starts()
        self._note_ends()
        batch, rooms = {}, dict.fromkeys((False, True), self._settings.batch.max_messages)
        # In turn, since the first ones could take all the room.
        for place in sample(list(self._started), len(self._started)):
            feed, is_limited = self._feeds[place], place in quotas
            most = min(rooms[is_limited], quotas.get(place, rooms[is_limited]))
            if feed.waiting and most and place not in busy:
                batch[place] = feed.take(most)
                rooms[is_limited] -= len(batch[place])
        return batch

    def stand_by(self) -> None:
        """Stay in the group, and take no batch."""
        self._gather((), list(self._feeds), 0)
        self._learn_starts()
        self._note_ends()

    def at_end(self) -> set[Partition]:
        """The partitions that had no more for us when the broker last answered."""
        return {
            place
            for place in self._started
            if not (feed := self._feeds[place]).waiting
            and feed.position is not None
            # An open transaction lies between where a partition ends for us and its watermark.
            and ((feed.has_ended and not self.is_behind) or feed.position >= self._marks(place)[1])
        }

    def ends_reached(self) -> dict[Partition, Reached]:
        """The partitions that the batches so far have read to an end that they lately had."""
        return {
            place: Reached(offset, end.asked_ms)
            for place, end in self._lookout.ends.items()
            if place in self._started
            and (offset := self._feeds[place].next_offset) is not None
            and offset >= end.offset
        }

    def has_unread(self) -> bool:
        return len(self.ends_reached()) < len(self._feeds)

    def rewind(self) -> None:
        """Read again all that is not committed."""
        for place in self._started:
            was = self._feeds[place]
            self._feeds[place] = _Feed(is_paused=was.is_paused, must_go_back=True)
        self._started.clear()

    def obstacle(self) -> Obstacle | None:
        if not (feeds := list(self._feeds.items())):
            return self.member.obstacle()
        since, place = min((feed.flowed_at, place) for place, feed in feeds)
        cause = self.member.trouble or self._lookout.trouble or "its leader gives no messages"
        return Obstacle(since, f"cannot read {place}: {cause}")

    def assigned(self, places: list[Partition]) -> None:
        self._feeds |= {place: _Feed() for place in places}
        self._log_partitions()

    def revoked(self, places: list[Partition], *, are_lost: bool) -> None:
        self._before_revoke(places, are_lost)
        for place in places:
            # The client would remember the pause if the partition came back.
            if (feed := self._feeds.pop(place, None)) and feed.is_paused:
                with suppress(KafkaException):
                    self.member.consumer.resume([TopicPartition(*place)])
            self._started.discard(place)
        metrics.LAG.clear()
        self._log_partitions()

    def _log_partitions(self) -> None:
        numbers = sorted(place.partition for place in self._feeds)
        if numbers != self._logged:
            logs.info("partitions assigned", partitions=numbers, protocol=self.member.protocol)
        self._logged = numbers

    def _gather(
        self, quotas: Collection[Partition], busy: Collection[Partition], idle_seconds: float
    ) -> None:
        """It asks the client at least once, since that is also where partitions move."""
        most, held_back = self._settings.batch.max_messages, {*quotas, *busy}
        if any(feed.waiting for place, feed in self._feeds.items() if place not in busy):
            idle_seconds = 0
        deadline, is_begun = time.monotonic() + idle_seconds, not idle_seconds
        room = self._room(held_back)
        while True:
            seconds = max(deadline - time.monotonic(), 0)
            if is_begun:
                runs, has_more = self.member.consume(max(room, 1), min(seconds, _STEP_SECONDS))
            else:
                runs, has_more = self.member.consume(1, seconds)
            for run in runs:
                self._receive(run)
            self._throttle(held_back, most)
            if not is_begun and any(run.messages for run in runs):
                is_begun = True
                # It may have waited in the client since we last asked.
                deadline = self._gathered_at + self._settings.batch.max_wait_ms / 1000
            room = self._room(held_back)
            if not room or (not has_more and time.monotonic() >= deadline):
                self.is_behind, self._gathered_at = not room, time.monotonic()
                return

    def _room(self, held_back: Collection[Partition]) -> int:
        free = [feed for place, feed in self._feeds.items() if place not in held_back]
        if sum(feed.waiting_bytes for feed in free) >= _BATCH_BYTES:
            return 0
        return max(self._settings.batch.max_messages - sum(len(feed.waiting) for feed in free), 0)

    def _receive(self, run: Run) -> None:
        feed = self._feeds[run.place]
        if feed.must_go_back:
            return
        if feed.position is not None:
            self._check_gap(run.place, feed.position, run.first)
        feed.waiting += run.messages
        feed.waiting_bytes += run.size
        feed.position = run.messages[-1].offset + 1 if run.messages else run.first
        feed.has_ended = not run.messages
        if run.place in self._started:
            feed.flowed_at = time.monotonic()

    def _throttle(self, held_back: Collection[Partition], most: int) -> None:
        """Pausing throws away what the client has fetched, so it is done only for a long queue."""
        total = sum(feed.waiting_bytes for feed in self._feeds.values())
        for place, feed in self._feeds.items():
            fullness = max(len(feed.waiting) / most, total / _WAITING_BYTES)
            if place not in held_back or not feed.waiting:
                fullness = 0
            if fullness >= 1 and not feed.is_paused:
                self.member.consumer.pause([TopicPartition(*place)])
                feed.is_paused = True
            elif fullness < 0.5 and feed.is_paused and feed.position is not None:
                with suppress(KafkaException):
                    self._read_from(place, feed.position)

    def _read_from(self, place: Partition, offset: int) -> None:
        """Also after a pause, since the client's own idea of its position can predate a rewind."""
        self.member.consumer.seek(TopicPartition(*place, offset))
        if self._feeds[place].is_paused:
            self.member.consumer.resume([TopicPartition(*place)])
            self._feeds[place].is_paused = False

    def _learn_starts(self) -> None:
        """A partition gives nothing until we have the note that was committed with its offset.

        Once the client has begun on it, no transaction of its last owner can delay the answer.
        """
        asked = [
            TopicPartition(*place)
            for place, feed in self._feeds.items()
            if place not in self._started and (feed.must_go_back or feed.position is not None)
        ]
        with suppress(KafkaException):
            for answer in self.member.consumer.committed(asked, _ANSWER_SECONDS) if asked else ():
                if not answer.error:
                    self._start(Partition(answer.topic, answer.partition), answer)

    def _start(self, place: Partition, committed: TopicPartition) -> None:
        feed, is_committed = self._feeds[place], committed.offset >= 0
        if feed.must_go_back:
            self._read_from(place, committed.offset if is_committed else OFFSET_BEGINNING)
            feed.must_go_back, feed.position = False, committed.offset if is_committed else None
        elif is_committed and feed.next_offset is not None:
            self._check_gap(place, committed.offset, feed.next_offset)
        self.starts.pop(place, None)
        if is_committed:
            self.starts[place] = Checkpoint(committed.offset, committed.metadata or "")
        self._started.add(place)

    def _check_gap(self, place: Partition, expected: int, found: int) -> None:
        """Compaction and transactions leave gaps too, but not before a partition's start."""
        if found < expected or (found > expected and expected < self._marks(place)[0]):
            metrics.OFFSET_RESETS.inc()
            logs.warn(
                "the next input offset no longer exists: reading from the oldest message",
                partition=place.partition,
                offset=expected,
            )

    def _marks(self, place: Partition) -> tuple[int, int]:
        """Where the partition began and ended at the last fetch."""
        marks: tuple[int, int] = self.member.consumer.get_watermark_offsets(
            TopicPartition(*place), cached=True
        )
        return marks

    def _note_ends(self) -> None:
        if (ends := self._lookout.ends) is self._noted_ends:
            return
        self._noted_ends = ends
        for place in self._started & ends.keys():
            feed, end = self._feeds[place], ends[place]
            if (offset := feed.next_offset) is not None:
                metrics.LAG.labels(*place).set(max(end.offset - offset, 0))
                # With a backlog, its messages may only be waiting their turn in the client's queue.
                if offset >= end.offset or feed.waiting or self.is_behind:
                    feed.flowed_at = max(feed.flowed_at, end.asked_at)
