"""`parsed-logs` as typed records, for other programs."""

import json
import math
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, TypedDict

from pydantic import ValidationError

from nulog_stream import logs
from nulog_stream.config_file import cause_of, load_settings
from nulog_stream.errors import UserError
from nulog_stream.kafka.feed import Polled, follow_in_group, follow_messages
from nulog_stream.settings import KafkaSettings, Settings, TopicSettings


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
            record = cls(**{key: part for key, part in json.loads(value).items() if key in _KEYS})
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise ValueError("the value is not a record") from None
        if not record._is_well_typed():
            raise ValueError("the value is not a record")
        return record

    def _is_well_typed(self) -> bool:
        """As far as filtering and showing it depend on."""
        if not isinstance(self.params, list) or not isinstance(self.param_names, list):
            return False
        texts = self.id, self.message, self.template, self.template_id, *self.params
        return (
            all(isinstance(text, str) for text in (*texts, *self.param_names))
            and len(self.params) == len(self.param_names)
            and all(
                isinstance(one, str | None) for one in (self.timestamp, self.level, self.service)
            )
            and all(isinstance(one, int | float | None) for one in (self.novelty, self.anomaly))
        )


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
    after the loop has asked for the next. A value that is not a record is passed over with a
    warning. Raises `UserError` for a bad argument, and when Kafka cannot be used.
    """
    settings = _overridden(load_settings(config), bootstrap_servers, topic)
    polls = (
        follow_in_group(settings, group, from_start=from_start)
        if group
        else follow_messages(settings, from_start=from_start)
    )
    with closing(polls):
        quiet_since = None
        for messages in polls:
            for _, record in parse_poll(messages, logs.warn):
                yield record
            quiet_since = None if messages else quiet_since or time.monotonic()
            if quiet_since and time.monotonic() - quiet_since >= idle_seconds:
                return


def parse_poll(
    messages: Iterable[Polled], warn: Callable[[str], None]
) -> list[tuple[bytes, Record]]:
    """Each value with its record. What is no record gets one warning for each partition."""
    parsed = []
    foreign: dict[tuple[str, int], list[int]] = {}
    for message in messages:
        try:
            parsed.append((message.value, Record.from_json(message.value)))
        except ValueError:
            foreign.setdefault((message.topic, message.partition), []).append(message.offset)
    for (topic, partition), (first, *more) in foreign.items():
        warn(
            f"passing over a value that is not a record: {topic}, partition {partition}, "
            f"offset {first}" + (f", and {len(more)} more up to offset {more[-1]}" if more else "")
        )
    return parsed


def _overridden(settings: Settings, bootstrap_servers: str | None, topic: str | None) -> Settings:
    try:
        if bootstrap_servers is not None:
            given = {"bootstrap_servers": bootstrap_servers}
            settings.kafka = KafkaSettings(**settings.kafka.model_dump() | given)
        if topic is not None:
            settings.topics = TopicSettings(output=topic)
    except ValidationError as error:
        argument = "topic" if error.title == TopicSettings.__name__ else "bootstrap_servers"
        raise UserError(f"{argument}: {cause_of(error)}") from None
    return settings
