"""Follow the topics that the monitor only looks things up in: templates, alerts and models."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

from nulog_stream.kafka import clients
from nulog_stream.kafka.model_topic import Chain
from nulog_stream.monitor.alert_log import AlertLog
from nulog_stream.monitor.catalog import Catalog
from nulog_stream.settings import Settings


class Feeds:
    def __init__(self, settings: Settings, reader: Any, catalog: Catalog, kept_ms: int) -> None:
        self.alerts = AlertLog(kept_ms)
        self.models = Chain()
        self._catalog, self._topics, self._reader = catalog, settings.topics, reader
        names = self._topics.templates, self._topics.alerts, self._topics.models
        partitions = [one for name in names for one in clients.partitions_of(reader, name)]
        reader.assign(partitions)
        self._take(clients.read_to_end(reader, partitions))

    async def follow(self) -> None:
        """Only the polling is in another thread, so whoever reads on this loop needs no lock."""
        while True:
            with suppress(*clients.CLIENT_ERRORS):
                polled = await asyncio.to_thread(self._reader.poll, timeout_ms=250)
                self._take(chain.from_iterable(polled.values()))

    def _take(self, messages: Iterable[Any]) -> None:
        for message in messages:
            if message.topic == self._topics.templates:
                self._catalog.feed(message.key, message.value)
            elif message.topic == self._topics.alerts:
                self.alerts.feed(message.value, message.timestamp)
            else:
                self.models.feed(message)


@contextmanager
def open_feeds(settings: Settings, catalog: Catalog, kept_ms: int) -> Iterator[Feeds]:
    """Blocks until they are read to their end."""
    with clients.consumer(settings.kafka) as reader:
        yield Feeds(settings, reader, catalog, kept_ms)
