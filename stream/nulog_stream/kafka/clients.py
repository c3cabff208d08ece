"""Connect each kind of client with the same settings."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import Any

import aiokafka.errors
import kafka.errors
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from nulog_stream.config.settings import KafkaSettings
from nulog_stream.errors import UserError
from nulog_stream.kafka.security import security_options

CLIENT_ERRORS = (kafka.errors.KafkaError, aiokafka.errors.KafkaError)
_CLOSE_SECONDS = 3


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    """What every client of either library is given."""
    return {
        "bootstrap_servers": settings.servers,
        "client_id": "nulog",
        **security_options(settings),
    }


@contextmanager
def explained(settings: KafkaSettings) -> Iterator[None]:
    """Turn a client's error into one line."""
    try:
        yield
    except CLIENT_ERRORS as error:
        raise UserError(f"Kafka at {settings.bootstrap_servers} failed: {error}") from None


class _Causes(logging.Handler):
    """kafka-python reports a failed first connection as a time-out, and only logs why."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.text += record.getMessage()

    def explanation(self, settings: KafkaSettings) -> str:
        where = settings.bootstrap_servers
        if "UnsupportedSaslMechanism" in self.text:
            return f"Kafka at {where} does not offer {settings.login}: check kafka.login"
        # The broker hangs up as it refuses, often before the client has read why. Having told us
        # its version, it can only have been the login that failed.
        if settings.login and "broker_version=(" in self.text:
            return f"Kafka at {where} refused the login of {settings.username}: check the password"
        if found := re.search(r"certificate verify failed: ([^(]+)", self.text):
            return f"cannot verify Kafka at {where} ({found[1].strip()}): check kafka.tls_ca_file"
        if self.text and "refused" not in self.text.lower() and "DNS" not in self.text:
            return (
                f"cannot talk to Kafka at {where}: check kafka.bootstrap_servers, and that "
                "kafka.tls, kafka.tls_cert_file and kafka.login suit its listener"
            )
        return (
            f"no Kafka broker answers at {where}: "
            "check kafka.bootstrap_servers, or start one with `nulog broker`"
        )


@contextmanager
def _connected(kind: Any, settings: KafkaSettings, **options: Any) -> Iterator[Any]:
    causes, logger = _Causes(), logging.getLogger("kafka.net")
    logger.setLevel(logging.WARNING)
    logger.propagate = False
    logger.addHandler(causes)
    try:
        client = kind(
            **connection_options(settings),
            bootstrap_timeout_ms=int(settings.connect_seconds * 1000),
            reconnect_backoff_max_ms=2000,
            **options,
        )
    except kafka.errors.KafkaError:
        raise UserError(causes.explanation(settings)) from None
    finally:
        logger.setLevel(logging.NOTSET)
        logger.removeHandler(causes)
    with explained(settings), client:
        yield client


def admin(settings: KafkaSettings) -> Any:
    return _connected(KafkaAdminClient, settings)


def consumer(settings: KafkaSettings, group: str | None = None, start: str = "earliest") -> Any:
    """It commits nothing by itself. In no group, it reads what it is assigned."""
    return _connected(
        KafkaConsumer,
        settings,
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset=start,
        isolation_level="read_committed",
        allow_auto_create_topics=False,
    )


def producer(settings: KafkaSettings, **options: Any) -> Any:
    return _connected(
        KafkaProducer,
        settings,
        acks="all",
        enable_idempotence=True,
        allow_auto_create_topics=False,
        **options,
    )


async def close(stopping: Awaitable[None]) -> None:
    """Give an aiokafka client a moment to say goodbye. With no broker it would wait for ever."""
    task = asyncio.ensure_future(stopping)
    await asyncio.wait([task], timeout=_CLOSE_SECONDS)
    if task.done() and not task.cancelled():
        task.exception()
    task.cancel()
