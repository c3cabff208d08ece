"""Events to finished records. Files and Kafka both go through here."""

import gc
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import orjson

from nulog_stream.inputs import exact_json
from nulog_stream.inputs.traces import trace_template
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.records import Event
from nulog_stream.settings import InputSettings, ModelSettings

if TYPE_CHECKING:
    from nulog_model.parser import ParsedBatch, Parser

# A batch makes thousands of objects and no cycles. At Python's default of 700, the collector would
# keep walking all of PyTorch's objects for nothing.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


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
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    parser = Parser(bundle=bundle, memo_bytes=settings.memo_megabytes << 20)
    return parser.pin(settings.pinned_templates) if settings.pinned_templates else parser


def learn(
    parser: "Parser",
    settings: InputSettings,
    sources: Sequence[str],
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Unwrapper:
    """Make the next version from a sample: header layouts first, then the messages under them."""
    unwrapper = Unwrapper(settings, parser.bundle.layouts).learn_layouts(sources)
    parser.keep_layouts(unwrapper.layouts).fit(map(unwrapper.message_of, sources), progress)
    return unwrapper


def enrich(parser: "Parser", events: Sequence[Event]) -> "ParsedBatch":
    """Turn each event into its record, in place. The model sees a line of a trace as empty."""
    traces = {
        at: ruled
        for at, event in enumerate(events)
        if "continues" in event and (ruled := trace_template(event["message"]))
    }
    messages = [event["message"] for event in events]
    for at in traces:
        messages[at] = ""
    parsed = parser.parse_batch(messages)
    for at, (template, params) in traces.items():
        parsed.templates[at], parsed.params[at] = template, params
    version = parser.version
    for event, template, params, scores in zip(events, *parsed[:3], strict=True):
        event["template"] = template.text
        event["template_id"] = template.id
        event["params"] = params
        event["param_names"] = template.param_names
        event["model"] = version
        event["novelty"] = scores.novelty
        if scores.anomaly is not None:
            event["anomaly"] = scores.anomaly
    return parsed


def encode(records: Sequence[Event]) -> list[bytes]:
    try:
        return list(map(orjson.dumps, records))
    except TypeError:
        # One of them holds a number that only its digits can carry.
        return list(map(exact_json.dumps, records))
