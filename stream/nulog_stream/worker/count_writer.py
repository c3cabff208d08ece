"""The counts topic: each second, a worker tells the monitor what it has parsed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from nulog_model.templates.template import Template
from nulog_stream.changes.tally import Columns, Tally
from nulog_stream.config.settings import Settings
from nulog_stream.kafka.messages import Message, Partition
from nulog_stream.kafka.reader import Reached
from nulog_stream.kafka.writer import Writer

if TYPE_CHECKING:
    from nulog_model.bundle import Bundle

_PUBLISH_SECONDS = 1
_PARTING_SECONDS = 3


class CountWriter:
    """With a writer of its own, so that trouble with the counts never holds up a record."""

    def __init__(self, settings: Settings, inputs: Callable[[], dict[str, int]]) -> None:
        self._place = settings.topics.counts, 0
        self._writer = Writer(settings.kafka)
        self._tally = Tally(settings.monitor.window_ms, inputs)
        self._version = ""
        self._known: set[str] = set()
        self._due = asyncio.Event()
        self._parting: list[asyncio.Event] = []

    async def __aenter__(self) -> "CountWriter":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.hand_over()

    def add(self, partition: Partition, offsets: range, lines: Columns, bundle: "Bundle") -> None:
        """Count the `lines` that `bundle` made of a partition's `offsets`."""
        if bundle.version != self._version:
            self._version = bundle.version
            self._known = {entry.template.id for entry in bundle.catalog.active}
            self._known |= {Template.of(pin).id for pin in bundle.pins}
        self._tally.add(_name(partition), offsets, lines, self._version, self._known)

    def reach(self, ends: dict[Partition, Reached]) -> None:
        for partition, end in ends.items():
            self._tally.reach(_name(partition), *end)

    async def keep_publishing(self) -> None:
        async with self._writer:
            while True:
                await _within(_PUBLISH_SECONDS, self._due)
                self._due.clear()
                parting, self._parting = self._parting, []
                messages = self._tally.take()
                await self._writer.write({self._place: list(map(Message, messages))})
                for published in parting:
                    published.set()

    async def hand_over(self) -> None:
        """Publish now, so that our counts come before those of the partitions' next owner."""
        self._tally.release()
        self._parting.append(published := asyncio.Event())
        self._due.set()
        await _within(_PARTING_SECONDS, published)


def _name(partition: Partition) -> str:
    return f"{partition.topic}/{partition.partition}"


async def _within(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
