"""Events to finished records. Files and Kafka both go through here."""

from collections.abc import Callable, Sequence
from operator import attrgetter, mod
from typing import TYPE_CHECKING

import orjson

from nulog_model.shape import BETWEEN_VALUES
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.samples import SampledLine
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.records import escaped
from nulog_stream.settings import InputSettings, ModelSettings

if TYPE_CHECKING:
    from nulog_model.batch import ParsedBatch, Verdict
    from nulog_model.parser import Parser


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


def learn(
    parser: "Parser",
    settings: InputSettings,
    sources: Sequence[SampledLine],
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Unwrapper:
    """Make the next version from a sample: header layouts first, then the messages under them."""
    unwrapper = Unwrapper(settings, parser.bundle.layouts).learn_layouts(sources)
    parser.keep_layouts(unwrapper.layouts).fit(unwrapper.messages_of(sources), progress)
    return unwrapper


def enrich(parser: "Parser", events: Events) -> tuple[list[bytes], "ParsedBatch"]:
    """Each event's record, as JSON.

    A verdict keeps its part of the record as a format, in which only the parameters are left open.
    """
    parsed = parser.parse_batch(events.messages)
    for at, (template, params) in events.trace_lines.items():
        parsed.overrule(at, template, params)
    forms = list(map(attrgetter("rendered"), parsed.verdicts))
    if not all(forms):
        forms = [one.rendered or _render(one, parser.version) for one in parsed.verdicts]
    return events.finish(map(mod, forms, _params_as_json(parsed))), parsed


def _render(verdict: "Verdict", version: str) -> bytes:
    template, (novelty, anomaly) = verdict.template, verdict.scores
    before = {"template": template.text, "template_id": template.id}
    after = {"param_names": template.param_names, "model": version, "novelty": novelty}
    if anomaly is not None:
        after["anomaly"] = anomaly
    first, last = (orjson.dumps(keys)[1:-1].replace(b"%", b"%%") for keys in (before, after))
    params = b'["%b"]' if template.param_names else b"[%b]"
    verdict.rendered = form = (
        first.removeprefix(b'"template":') + b',"params":' + params + b"," + last
    )
    return form


def _params_as_json(parsed: "ParsedBatch") -> list[bytes]:
    """Each line's array of parameters, less its brackets and outermost quotes."""
    lines = escaped(parsed.joined_params()).replace(BETWEEN_VALUES, b'","').split(b"\n")
    del lines[-1]
    for at, params in parsed.given.items():
        lines[at] = orjson.dumps(params)[2:-2]
    return lines
