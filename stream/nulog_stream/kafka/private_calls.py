"""Every use of a library's private API. Check these when `pyproject.toml` lets its version move."""

from typing import Any

from aiokafka.errors import KafkaError


def abandon_unsent(producer: Any) -> None:
    """aiokafka's `stop` would first retry whatever is unsent, for as long as that takes."""
    producer._message_accumulator.fail_all(KafkaError("the producer was replaced"))


async def commit_in_faust(app: Any, offsets: dict[Any, int]) -> None:
    """Faust's own commits stop for good behind messages that it has dropped."""
    await app.consumer._commit_offsets(offsets)
