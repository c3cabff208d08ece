"""Create the worker's own topics, and read their limits."""

from typing import Any

from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import TopicAlreadyExistsError

from nulog_stream.errors import UserError
from nulog_stream.kafka import clients
from nulog_stream.settings import KafkaSettings, Settings

_DAY_MS = 86_400_000
_SAMPLE_BYTES = 48 << 20
# Our own messages are sized for Kafka's default limit, whatever the cluster's is.
_OWN = {"max.message.bytes": "1048588"}


def ensure_topics(settings: Settings) -> None:
    """Raises `UserError` if the input is missing. Topics that exist keep their settings."""
    names = settings.topics
    with clients.admin(settings.kafka) as admin:
        existing = set(admin.list_topics())
        for name in (name for name in names.inputs if name not in existing):
            raise UserError(
                f"the input topic {name} does not exist: "
                "create it, or set topics.input (`nulog send` creates it too)"
            )
        widest = max(len(topic["partitions"]) for topic in admin.describe_topics(names.inputs))
        # Our topics hold raw lines, which must not outlive those of any input.
        retentions = (_config(admin, name, "retention.ms") for name in names.inputs)
        kept_ms = min((ms for ms in retentions if ms >= 0), default=-1)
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
        wanted = {
            names.output: (widest, raw),
            names.dead: (1, raw | _OWN),
            names.templates: (1, {"cleanup.policy": "compact"} | _OWN),
            names.sample: (1, sample | _OWN),
            names.models: (1, forever | _OWN | {"segment.bytes": str(64 << 20)}),
        }
        for name, (partitions, configs) in wanted.items():
            if name not in existing:
                create_topic(admin, name, partitions, configs)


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
    return int(described["topic"][topic][key]["value"])
