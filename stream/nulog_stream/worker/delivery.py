"""Write what batches gave, and commit their offsets: at least once, or in transactions."""

import time
from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from nulog_stream.config.settings import Settings
from nulog_stream.kafka.messages import Checkpoint, Message, Partition, Reached
from nulog_stream.kafka.reading.membership import CommitError
from nulog_stream.kafka.reading.reader import Reader
from nulog_stream.kafka.writing.courier import Courier
from nulog_stream.kafka.writing.transactions import TransactionWriter
from nulog_stream.kafka.writing.writer import Outgoing, Writer
from nulog_stream.records.masks import Masks
from nulog_stream.runtime import metrics
from nulog_stream.runtime.health import Obstacle
from nulog_stream.runtime.series import Readings
from nulog_stream.worker.conversion import Converted, Part
from nulog_stream.worker.counts import Counts
from nulog_stream.worker.dead_letters import Letter, letter_for_record
from nulog_stream.worker.outlet import Outlet

if TYPE_CHECKING:
    from nulog_model.bundle import Bundle

_RETRY_SECONDS = 0.05
_PARTING_SECONDS = 3
# A commit costs several round trips, and readers see nothing before it. So a transaction is short,
# unless the input waits anyway or there are only counts to write.
_SHORT_TRANSACTION_SECONDS, _LONG_TRANSACTION_SECONDS = 0.1, 1.0


class Parsed(NamedTuple):
    """A batch of `messages`, begun at `started`. With it, the partitions are read up to `ends`."""

    converted: Converted
    bundle: "Bundle"
    ends: Mapping[Partition, Reached]
    messages: int
    started: float


class _Sent(NamedTuple):
    """For the metrics. `letters` grows by those for records that turn out too large."""

    messages: int
    events: int
    letters: list[Letter]
    readings: Readings
    started: float


class Delivery:
    """It never blocks for long, so that the caller stays in its group.

    With `kafka.exactly_once`, any call may raise `AbortedError`. Then call `drop`.
    """

    def __init__(self, settings: Settings, reader: Reader, masks: Masks, outlet: Outlet) -> None:
        kafka = settings.kafka
        self._topics, self._reader, self._masks = settings.topics, reader, masks
        self._outlet = outlet
        self._transactions = TransactionWriter(kafka) if kafka.exactly_once else None
        self._writer = self._transactions or Writer(kafka)
        self._counts = Counts(settings, reader.partition_counts)
        self._courier = None if kafka.exactly_once else Courier(kafka, self._counts.take)
        self._unsent: Parsed | None = None
        self._uncounted: Parsed | None = None
        self._sent: list[_Sent] = []
        self._checkpoints: dict[Partition, Checkpoint] = {}
        self._committed_at = time.monotonic()
        # Since when a batch has waited to be committed, through any aborts.
        self._waiting_since: float | None = None
        self._is_redoing = False
        self._commit_error: CommitError | None = None
        self._committing_since: float | None = None

    @property
    def is_blocked(self) -> bool:
        """A commit is under way, so no further batch may be added."""
        return self._committing_since is not None

    @property
    def is_empty(self) -> bool:
        return not (self._unsent or self._sent or self.is_blocked)

    @property
    def age_seconds(self) -> float:
        since = self._waiting_since
        return time.monotonic() - since if since else 0

    @property
    def _is_evicted(self) -> bool:
        return self._commit_error is not None and self._commit_error.is_evicted

    def obstacle(self) -> Obstacle | None:
        since, error = self._waiting_since or self._committing_since, self._commit_error
        cause = f"cannot commit: {error}" if error else f"cannot write: {self._writer.trouble}"
        return Obstacle(since, cause) if since else None

    def add(self, parsed: Parsed) -> None:
        self._unsent = parsed
        self._waiting_since = self._waiting_since or time.monotonic()

    def reach(self, ends: Mapping[Partition, Reached]) -> None:
        """There was no batch, and nothing is held."""
        if self.is_empty:
            self._counts.reach(ends)

    def advance(self) -> None:
        if self._courier:
            # With a backlog, a batch is written while the next is parsed. A crash repeats only one.
            if not self._sent or self._commit():
                self._send()
                if self._sent and not self._reader.is_behind:
                    self._commit()
            self._courier.leave_if_due()
            return
        self._send()
        is_urgent = self._sent and not self._reader.is_behind
        seconds = _SHORT_TRANSACTION_SECONDS if is_urgent else _LONG_TRANSACTION_SECONDS
        # Or a slow second batch could make the same transaction time out for ever.
        if self._is_redoing and self._sent:
            seconds = 0
        if self.is_blocked or time.monotonic() - self._committed_at >= seconds:
            self._commit()

    def finish(self, seconds: float) -> bool:
        """Commit all that is in hand. False if that could not be done in time."""
        deadline = time.monotonic() + seconds
        while not self.is_empty:
            if self._commit():
                self._send()
            elif time.monotonic() > deadline or self._is_evicted:
                return False
        return True

    def hand_over(self) -> None:
        """Publish the counts now, so that they come before those of the partitions' next owner."""
        if self._courier:
            self._counts.release()
            self._courier.deliver_now(_PARTING_SECONDS)
        else:
            # Those of lines went with their transaction.
            self._counts.discard()

    def drop(self) -> None:
        """Forget all that is not committed."""
        self._writer.abandon()
        self._unsent = self._uncounted = self._commit_error = self._committing_since = None
        self._sent, self._checkpoints = [], {}
        if self._transactions:
            self._counts.discard()
            self._is_redoing = True
        else:
            self._waiting_since = None

    def close(self) -> None:
        self._writer.abandon()
        if self._courier:
            self._courier.close()

    def _commit(self) -> bool:
        """The one place that orders writes and commits: no offset passes an unwritten record."""
        if not self.is_blocked:
            self._committing_since = time.monotonic()
            if self._transactions:
                self._transactions.send(self._counts.take())
        if not self._writer.wait():
            return False
        if self._transactions:
            self._transactions.commit(self._checkpoints, self._reader.member.identity())
        elif self._checkpoints:
            try:
                self._reader.member.commit(self._checkpoints)
            except CommitError as error:
                self._commit_error = error
                time.sleep(_RETRY_SECONDS)
                return False
        # Outside a transaction only now, so that what a crash repeats has not been counted yet.
        self._count()
        self._note_commit()
        return True

    def _note_commit(self) -> None:
        now = self._committed_at = time.monotonic()
        for messages, events, letters, readings, started in self._sent:
            metrics.count_batch(messages, events - len(letters), len(letters), now - started)
            self._outlet.note_commit(readings)
        # After an abort, a transaction with no lines in it is no progress on those that wait.
        if self._sent or not self._reader.has_unread():
            self._waiting_since, self._is_redoing = now if self._unsent else None, False
        self._sent, self._checkpoints = [], {}
        self._committing_since = self._commit_error = None

    def _send(self) -> None:
        if not (parsed := self._unsent):
            return
        parts, letters, readings = parsed.converted
        events = sum(len(part.records) for part in parts.values()) + len(letters)
        self._unsent, self._uncounted = None, parsed
        self._sent.append(_Sent(parsed.messages, events, letters, readings, parsed.started))
        self._checkpoints |= {place: part.released.checkpoint for place, part in parts.items()}

        def bury(part: Part, record: Message, limit: int) -> Outgoing:
            reason = f"its record is past the output topic's limit of {limit} bytes"
            message, whole = part.whole_at(part.records.index(record))
            letters.append(letter_for_record(message, whole, reason, self._masks))
            return self._as_outgoing(letters[-1:])

        self._writer.send(self._as_outgoing(letters))
        for place, part in parts.items():
            self._writer.send(
                {(self._topics.output, place.partition): part.records}, partial(bury, part)
            )
        if self._transactions:
            self._count()

    def _as_outgoing(self, letters: list[Letter]) -> Outgoing:
        return {(self._topics.dead, 0): list(map(Message, chain(*letters)))}

    def _count(self) -> None:
        parsed, self._uncounted = self._uncounted, None
        if parsed:
            for place, part in parsed.converted.parts.items():
                self._counts.add(place, part.released.offsets, part.columns, parsed.bundle)
            self._counts.reach(parsed.ends)
