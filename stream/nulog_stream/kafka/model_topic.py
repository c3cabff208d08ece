"""Model versions on Kafka: chunks, then a manifest that names them and its place in the chain.

Owning the trainer's partition does not fence a trainer that froze and woke. The topic's one
partition does: of the manifests that claim a sequence number, the first whole one wins.
"""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import orjson

from nulog_stream import logs
from nulog_stream.kafka import clients
from nulog_stream.records import TOPIC_FORMAT
from nulog_stream.settings import Settings

CHUNK, MANIFEST = b"chunk", b"manifest"
_CHUNK_BYTES = 512 << 10
KEPT_VERSIONS = 5


@dataclass(frozen=True)
class Published:
    sequence: int
    version: str
    first_offset: int
    published_at: float
    # While the current entry is pinned, no trainer succeeds it.
    pinned: bool
    origin: str
    templates: int


@dataclass
class Chain:
    """What a reader makes of the topic's messages. `data` is the bundle of `history[-1]`."""

    history: list[Published] = field(default_factory=list)
    data: bytes | None = None
    # Set it to a dictionary to keep every entry's bundle, by sequence number.
    bundles: dict[int, bytes] | None = None
    _chunks: dict[int, bytes] = field(default_factory=dict)

    @property
    def sequence(self) -> int:
        return self.history[-1].sequence if self.history else 0

    @property
    def pinned(self) -> bool:
        return bool(self.history) and self.history[-1].pinned

    def feed(self, message: Any) -> None:
        if message.key == CHUNK:
            self._chunks[message.offset] = message.value or b""
        elif message.key == MANIFEST:
            try:
                self._accept(orjson.loads(message.value), message.timestamp / 1000)
            except (ValueError, LookupError, TypeError):
                logs.warn("ignoring a damaged or incomplete model", offset=message.offset)

    def _accept(self, manifest: dict[str, Any], published_at: float) -> None:
        if manifest["sequence"] <= self.sequence:
            return
        data = b"".join(self._chunks[offset] for offset in manifest["chunks"])
        if hashlib.sha256(data).hexdigest() != manifest["sha256"]:
            raise ValueError("checksum")
        described = {
            key: manifest[key] for key in ("sequence", "version", "pinned", "origin", "templates")
        }
        first = manifest["chunks"][0]
        self.history.append(Published(**described, first_offset=first, published_at=published_at))
        self.data = data
        if self.bundles is not None:
            self.bundles[self.sequence] = data
        # A successor's trainer has read this manifest, so its chunks all come later.
        self._chunks.clear()


class ModelTopic:
    def __init__(self, settings: Settings, reader: Any, chain: Chain) -> None:
        self.chain = chain
        self._settings = settings
        self._reader = reader
        self._partitions = clients.assign_all(reader, settings.topics.models)[:1]
        self.catch_up()

    def catch_up(self) -> None:
        for message in clients.read_to_end(self._reader, self._partitions):
            self.chain.feed(message)

    def follow(self, stop: threading.Event, changed: Callable[[Chain], None]) -> None:
        """Call `changed` for each new version, until `stop` is set."""
        while not stop.is_set():
            sequence = self.chain.sequence
            with suppress(*clients.CLIENT_ERRORS):
                for message in self._reader.poll(timeout_ms=250).get(self._partitions[0], ()):
                    self.chain.feed(message)
            if self.chain.sequence != sequence:
                changed(self.chain)

    def publish(
        self, data: bytes, version: str, templates: int, origin: str, *, pinned: bool = False
    ) -> bool:
        """Offer a successor to the version last read. False if another got there first."""
        topic = self._settings.topics.models
        chunks = ((CHUNK, data[at : at + _CHUNK_BYTES]) for at in range(0, len(data), _CHUNK_BYTES))
        with clients.producer(self._settings.kafka) as writer:
            offsets = clients.send_all(writer, topic, chunks)
            manifest = {
                "format": TOPIC_FORMAT,
                "sequence": self.chain.sequence + 1,
                "version": version,
                "pinned": pinned,
                "origin": origin,
                "templates": templates,
                "sha256": hashlib.sha256(data).hexdigest(),
                "chunks": offsets,
            }
            clients.send_all(writer, topic, [(MANIFEST, orjson.dumps(manifest))])
        self.catch_up()
        return any(published.first_offset == offsets[0] for published in self.chain.history)

    def trim(self) -> None:
        """Delete all but the newest few versions."""
        if len(self.chain.history) > KEPT_VERSIONS:
            oldest = self.chain.history[-KEPT_VERSIONS].first_offset
            with clients.admin(self._settings.kafka) as admin:
                admin.delete_records({self._partitions[0]: oldest})


@contextmanager
def open_models(settings: Settings, *, keep_bundles: bool = False) -> Iterator[ModelTopic]:
    """The model topic, read to its end."""
    with clients.consumer(settings.kafka) as reader:
        yield ModelTopic(settings, reader, Chain(bundles={} if keep_bundles else None))
