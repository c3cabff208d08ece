"""Create the worker's own topics, and read their limits."""

from typing import Any

from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import (
    ClusterAuthorizationFailedError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
)

from nulog_stream.errors import UserError
from nulog_stream.kafka import clients
from nulog_stream.settings import KafkaSettings, Settings, TopicSettings

_DAY_MS = 86_400_000
_SAMPLE_BYTES = 48 << 20
# Our own messages are sized for Kafka's default limit, whatever the cluster's is.
_OWN = {"max.message.bytes": "1048588"}
_REFUSALS = (TopicAuthorizationFailedError, ClusterAuthorizationFailedError, PolicyViolationError)
# A topic's partition count and settings.
_Wanted = tuple[int, dict[str, str]]


def ensure_topics(settings: Settings) -> None:
    """Create those that are missing. Raises `UserError` without an input or the needed rights."""
    names = settings.topics
    missing: dict[str, _Wanted] = {}
    with clients.admin(settings.kafka) as admin:
        try:
            inputs = admin.describe_topics(names.inputs)
            for topic in inputs:
                _check_input(topic)
            widest = max(len(topic["partitions"]) for topic in inputs)
            # Our topics hold raw lines, which must not outlive those of any input.
            retentions = (_config(admin, name, "retention.ms") for name in names.inputs)
            wanted = _wanted(names, widest, min((ms for ms in retentions if ms >= 0), default=-1))
            existing = set(admin.list_topics())
            missing = {name: topic for name, topic in wanted.items() if name not in existing}
            for name in list(missing):
                create_topic(admin, name, *missing[name])
                del missing[name]
            for name in (names.output, names.dead, names.sample):
                _config(admin, name, "max.message.bytes")
        except _REFUSALS:
            raise UserError(_needs(settings, missing)) from None


def _check_input(topic: dict[str, Any]) -> None:
    if topic["error_code"] == TopicAuthorizationFailedError.errno:
        raise TopicAuthorizationFailedError
    if not topic["partitions"]:
        raise UserError(
            f"the input topic {topic['name']} does not exist: "
            "create it, or set topics.input (`nulog send` creates it too)"
        )


def _wanted(names: TopicSettings, partitions: int, kept_ms: int) -> dict[str, _Wanted]:
    raw = {"retention.ms": str(kept_ms), "cleanup.policy": "delete"}
    sample_ms = _DAY_MS if kept_ms < 0 else min(kept_ms, _DAY_MS)
    sample = {
        "cleanup.policy": "delete",
        "retention.ms": str(sample_ms * 3 // 4),
        "segment.ms": str(max(sample_ms // 4, 1)),
        "retention.bytes": str(_SAMPLE_BYTES),
        "segment.bytes": str(_SAMPLE_BYTES // 4),
    }
    forever = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
    return {
        names.output: (partitions, raw),
        names.dead: (1, raw | _OWN),
        names.templates: (1, {"cleanup.policy": "compact"} | _OWN),
        names.sample: (1, sample | _OWN),
        names.models: (1, forever | _OWN | {"segment.bytes": str(64 << 20)}),
    }


def _needs(settings: Settings, missing: dict[str, _Wanted]) -> str:
    names, group = settings.topics, settings.kafka.group_id
    topics = "; ".join(
        f"{name} ({' '.join([f'partitions={count}', *map('='.join, configs.items())])})"
        for name, (count, configs) in missing.items()
    )
    own = ", ".join([names.output, names.dead, names.templates, names.sample, names.models])
    return (
        "Kafka refused us a right that the worker needs. "
        + (f"Allow Create on these topics, or create them: {topics}. " if missing else "")
        + f"ACLs needed: Read and DescribeConfigs on {', '.join(names.inputs)}; "
        f"Read, Write and DescribeConfigs on {own}; Delete on {names.models}; "
        f"Read on the groups {group} and {group}-trainer"
    )


def create_input(settings: KafkaSettings, name: str) -> None:
    with clients.admin(settings) as admin:
        if name not in admin.list_topics():
            create_topic(admin, name)


def create_topic(admin: Any, name: str, partitions: int = -1, configs: Any = None) -> None:
    """With the cluster's replication factor, and by default its partition count."""
    options = {"num_partitions": partitions, "configs": configs or {}}
    try:
        admin.create_topics({name: options}, wait_for_metadata=True)
    except TopicAlreadyExistsError:
        # Another worker that started with us was quicker.
        admin.wait_for_topics([name])


def message_limit(settings: KafkaSettings, topic: str) -> int:
    """The largest batch of records, in bytes, that the topic takes."""
    with clients.admin(settings) as admin:
        return _config(admin, topic, "max.message.bytes")


def _config(admin: Any, topic: str, key: str) -> int:
    resource = ConfigResource(ConfigResourceType.TOPIC, topic, [key])
    described = admin.describe_configs([resource], config_filter="all")
    # The client drops the broker's error, and leaves the settings empty.
    if not (configs := described["topic"].get(topic)):
        raise TopicAuthorizationFailedError(
            f"{topic} is missing, or DescribeConfigs is not allowed"
        )
    return int(configs[key]["value"])
