"""The pipeline's own topics: how each is created, and the rights that it needs."""

from nulog_stream.config.settings import Settings, TopicSettings
from nulog_stream.errors import UserError
from nulog_stream.inputs.limits import MAX_LINE_BYTES
from nulog_stream.kafka.topics import REFUSALS, administer

_DAY_MS = 86_400_000
_HOUR_MS = 3_600_000
_SAMPLE_BYTES = 48 << 20
# A record holds its line three times, and JSON may double each.
_RECORD_BYTES = 8 * MAX_LINE_BYTES
_COUNTS_BYTES = 1 << 30
# Our own messages are sized for Kafka's default limit, whatever the cluster's is.
_OWN = {"max.message.bytes": "1048588"}
# A topic's partition count and settings.
_Wanted = tuple[int, dict[str, str]]


def ensure_topics(settings: Settings) -> int:
    """Create those that are missing, and return how long the input keeps lines: -1 is for ever.

    Raises `UserError` without an input or the needed rights.
    """
    names = settings.topics
    missing: dict[str, _Wanted] = {}
    with administer(settings.kafka) as admin:
        try:
            inputs = admin.describe(names.inputs)
            for name, topic in inputs.items():
                if topic.is_refused:
                    raise UserError(_needs(settings, missing))
                if not topic.partitions:
                    raise UserError(
                        f"the input topic {name} does not exist: "
                        "create it, or set topics.input (`nulog send` creates it too)"
                    )
            widest = max(topic.partitions for topic in inputs.values())
            # Our topics hold raw lines, which must not outlive those of any input.
            retentions = (admin.config(name, "retention.ms") for name in names.inputs)
            kept_ms = min((ms for ms in retentions if ms >= 0), default=-1)
            wanted = _wanted(names, widest, kept_ms)
            existing = admin.names()
            missing = {name: topic for name, topic in wanted.items() if name not in existing}
            for name in list(missing):
                admin.create(name, *missing[name])
                del missing[name]
            for name in (names.output, names.dead, names.sample, names.counts):
                admin.config(name, "max.message.bytes")
        except REFUSALS:
            raise UserError(_needs(settings, missing)) from None
    return kept_ms


def excerpt_ms(kept_ms: int) -> int:
    """How long log text may stay in each of the three places that it passes on its way to the page.

    They are the counts, the monitor's memory and its changelog: together, the input's retention.
    """
    return _DAY_MS if kept_ms < 0 else min(kept_ms // 3, _DAY_MS)


def _wanted(names: TopicSettings, partitions: int, kept_ms: int) -> dict[str, _Wanted]:
    raw = {"retention.ms": str(kept_ms), "cleanup.policy": "delete"}
    sample_ms = _DAY_MS if kept_ms < 0 else min(kept_ms, _DAY_MS)
    sample = _gone_within(sample_ms) | _at_most(_SAMPLE_BYTES)
    excerpts = _gone_within(excerpt_ms(kept_ms))
    # Small segments, since a starting monitor reads all that compaction has not yet reached.
    changelog = {"segment.bytes": str(16 << 20), "delete.retention.ms": str(_HOUR_MS)} | _OWN
    compacted = {"cleanup.policy": "compact", "segment.ms": str(_HOUR_MS)}
    forever = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
    return {
        names.output: (partitions, raw | {"max.message.bytes": str(_RECORD_BYTES)}),
        names.dead: (1, raw | _OWN),
        names.templates: (1, {"cleanup.policy": "compact"} | _OWN),
        names.sample: (1, sample | _OWN),
        names.models: (1, forever | _OWN | {"segment.bytes": str(64 << 20)}),
        names.counts: (1, excerpts | _at_most(_COUNTS_BYTES) | _OWN),
        names.alerts: (1, (raw if kept_ms < 0 else _gone_within(kept_ms)) | _OWN),
        names.monitor_windows: (1, changelog | compacted),
        names.monitor_state: (1, changelog | excerpts | {"cleanup.policy": "compact,delete"}),
    }


def _gone_within(ms: int) -> dict[str, str]:
    """Kafka deletes whole segments, so a message can stay for its segment's time on top."""
    times = {"retention.ms": str(ms * 3 // 4), "segment.ms": str(max(ms // 4, 1))}
    return {"cleanup.policy": "delete"} | times


def _at_most(size: int) -> dict[str, str]:
    return {"retention.bytes": str(size), "segment.bytes": str(size // 4)}


def _needs(settings: Settings, missing: dict[str, _Wanted]) -> str:
    names, group = settings.topics, settings.kafka.group_id
    topics = "; ".join(
        f"{name} ({' '.join([f'partitions={count}', *map('='.join, configs.items())])})"
        for name, (count, configs) in missing.items()
    )
    return (
        "Kafka refused us a right that the pipeline needs. "
        + (f"Allow Create on these topics, or create them: {topics}. " if missing else "")
        + f"ACLs needed: Read and DescribeConfigs on {', '.join(names.inputs)}; "
        f"Read, Write and DescribeConfigs on {', '.join(names.own)}; "
        f"Delete on {names.models}; "
        f"Read on the groups {group}, {group}-trainer and {group}-monitor"
    )
