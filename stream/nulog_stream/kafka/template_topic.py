"""`log-templates`: the catalog, compacted and keyed by template id."""

from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from nulog_stream.kafka import clients
from nulog_stream.records import TOPIC_FORMAT
from nulog_stream.settings import Settings

if TYPE_CHECKING:
    from nulog_model import Parser

_DECIMALS = 4
# Vectors this close differ only by the rounding of another batch or device.
_SAME_VECTOR = 0.999


def read_templates(settings: Settings) -> dict[str, dict[str, Any]]:
    latest: dict[str, dict[str, Any]] = {}
    with clients.consumer(settings.kafka) as reader:
        partitions = clients.assign_all(reader, settings.topics.templates)
        for message in clients.read_to_end(reader, partitions):
            if message.value is None:
                latest.pop((message.key or b"").decode(errors="replace"), None)
                continue
            try:
                described = orjson.loads(message.value)
                latest[described["template_id"]] = described
            except (ValueError, LookupError, TypeError):
                continue
    return latest


def write_templates(settings: Settings, wanted: dict[str, dict[str, Any]], version: str) -> None:
    """Write what differs from the topic, so that a trainer also makes up for one that died."""
    written = read_templates(settings)
    changes: list[tuple[bytes | None, bytes | None]] = [
        (
            template_id.encode(),
            orjson.dumps(described | {"model": version}, option=orjson.OPT_SERIALIZE_NUMPY),
        )
        for template_id, described in wanted.items()
        if not _is_written(described, written.get(template_id, {}))
    ]
    changes += [(template_id.encode(), None) for template_id in written.keys() - wanted.keys()]
    with clients.producer(settings.kafka) as writer:
        clients.send_all(writer, settings.topics.templates, changes)


def _is_written(described: dict[str, Any], written: dict[str, Any]) -> bool:
    vector, stored = described["embedding"], written.get("embedding", ())
    same = all(written.get(key) == one for key, one in described.items() if one is not vector)
    return same and len(stored) == len(vector) and np.dot(stored, vector) > _SAME_VECTOR


def describe(parser: "Parser") -> dict[str, dict[str, Any]]:
    """Each template's message, by id."""
    from nulog_model.catalog import typed_example
    from nulog_model.template import Template
    from nulog_model.value_types import UNTYPED

    pins = parser.bundle.pins

    def message(
        template: Template, types: tuple[str, ...], successor: str | None
    ) -> dict[str, Any]:
        return {
            "format": TOPIC_FORMAT,
            "template_id": template.id,
            "template": template.text,
            "param_names": list(template.param_names),
            "param_types": list(types),
            "example": typed_example(template.text, types),
            "pinned": template.text in pins,
            "replaced_by": successor,
            "replaces": [],
        }

    messages = {
        entry.template.id: message(entry.template, entry.param_types, entry.replaced_by)
        for entry in parser.catalog.entries
    }
    for template in map(Template.of, pins):
        untyped = message(template, (UNTYPED,) * len(template.param_names), None)
        messages.setdefault(template.id, untyped)["replaced_by"] = None
    vectors = parser.embed(one["template"] for one in messages.values()).round(_DECIMALS)
    for (template_id, described), vector in zip(messages.items(), vectors, strict=True):
        described["embedding"] = vector
        if described["replaced_by"] in messages:
            messages[described["replaced_by"]]["replaces"].append(template_id)
    return messages
