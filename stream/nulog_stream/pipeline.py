"""Events to finished records. Files and Kafka both go through here."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import orjson

from nulog_stream.records import Event
from nulog_stream.settings import ModelSettings

if TYPE_CHECKING:
    from nulog_model.parser import ParsedBatch, Parser


def load_parser(settings: ModelSettings, source: "bytes | str | None" = None) -> "Parser":
    """The base model, or the one in a bundle's bytes or at a path, with the configured pins."""
    from nulog_model.bundle import Bundle
    from nulog_model.device import resolve_device
    from nulog_model.parser import Parser

    device = resolve_device(settings.device)
    if isinstance(source, str):
        bundle = Parser.load(source, settings.device).bundle
    else:
        bundle = Bundle.base(device) if source is None else Bundle.from_bytes(source, device)
    parser = Parser(bundle=bundle, memo_bytes=settings.memo_megabytes << 20)
    return parser.pin(settings.pinned_templates) if settings.pinned_templates else parser


def enrich(parser: "Parser", events: Sequence[Event]) -> "ParsedBatch":
    """Turn each event into its record, in place."""
    parsed = parser.parse_batch([event["message"] for event in events])
    version = parser.version
    for event, template, params in zip(events, parsed.templates, parsed.params, strict=True):
        event["template"] = template.text
        event["template_id"] = template.id
        event["params"] = params
        event["param_names"] = template.param_names
        event["model"] = version
    return parsed


def encode(records: Sequence[Event]) -> list[bytes]:
    return list(map(orjson.dumps, records))
