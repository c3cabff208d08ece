"""`parsed-logs` as typed records, for other programs."""

import json
import math
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, TypedDict

from nulog_stream.config_file import load_settings
from nulog_stream.errors import UserError
from nulog_stream.kafka.feed import follow, follow_in_group
from nulog_stream.settings import KafkaSettings, TopicSettings


class ExceptionInfo(TypedDict):
    type: str
    message: str
    root_type: str
    fingerprint: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One event. `schemas/record.json` describes each attribute. An absent one is None."""

    id: str
    received: int | None = None
    timestamp: str | None
    level: str | None
    service: str | None
    message: str
    template: str
    template_id: str
    params: list[str]
    param_names: list[str]
    fields: dict[str, Any]
    model: str
    novelty: float
    anomaly: float | None = None
    host: str | None = None
    logger: str | None = None
    trace_id: str | None = None
    detail: str | None = None
    exception: ExceptionInfo | None = None
    continues: bool = False

    @property
    def parameters(self) -> dict[str, str]:
        """The parameters by name."""
        return dict(zip(self.param_names, self.params, strict=True))

    @classmethod
    def from_json(cls, value: bytes | str) -> Self:
        """Keys that a later release has added are left out. Raises `ValueError` for no record."""
        try:
            # orjson would round an integer past 64 bits.
            return cls(**{key: part for key, part in json.loads(value).items() if key in _KEYS})
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise ValueError("the value is not a record") from None


_KEYS = frozenset(field.name for field in fields(Record))


def subscribe(
    bootstrap_servers: str | None = None,
    *,
    topic: str | None = None,
    group: str | None = None,
    from_start: bool = False,
    idle_seconds: float = math.inf,
    config: str | Path | None = None,
) -> Generator[Record, None, None]:
    """Yield records as they come, until none has come for `idle_seconds`.

    What is not given comes from `config` and the environment, as for the commands. In a `group`,
    subscribers share the partitions and resume where the group stopped; a record is committed only
    after the loop has asked for the next. Raises `UserError` when Kafka cannot be used, and for a
    value that is not a record.
    """
    settings = load_settings(config)
    if bootstrap_servers is not None:
        given = {"bootstrap_servers": bootstrap_servers}
        settings.kafka = KafkaSettings(**settings.kafka.model_dump() | given)
    if topic is not None:
        settings.topics = TopicSettings(output=topic)
    polls = (
        follow_in_group(settings, group, from_start=from_start)
        if group
        else follow(settings, from_start=from_start)
    )
    with closing(polls):
        quiet_since = None
        for values in polls:
            for value in values:
                yield parse_value(value, settings.topics.output)
            quiet_since = None if values else quiet_since or time.monotonic()
            if quiet_since and time.monotonic() - quiet_since >= idle_seconds:
                return


def parse_value(value: bytes, topic: str) -> Record:
    try:
        return Record.from_json(value)
    except ValueError:
        raise UserError(f"a value on {topic} is not a record: check topics.output") from None
