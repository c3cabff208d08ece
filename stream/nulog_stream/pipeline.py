"""Events to finished records. Files and Kafka both go through here."""

import re
from collections.abc import Callable, Sequence
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING

import orjson

from nulog_model.shape import BETWEEN_VALUES
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.settings import InputSettings, ModelSettings

if TYPE_CHECKING:
    from nulog_model.batch import ParsedBatch, Verdict
    from nulog_model.parser import Parser

_CONTROL = re.compile(rb"[\x00-\x09\x0b-\x1f]")
_CONTROL_BYTES = bytes(byte for byte in range(32) if byte != ord("\n"))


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
    sources: Sequence[str],
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Unwrapper:
    """Make the next version from a sample: header layouts first, then the messages under them."""
    unwrapper = Unwrapper(settings, parser.bundle.layouts).learn_layouts(sources)
    parser.keep_layouts(unwrapper.layouts).fit(map(unwrapper.message_of, sources), progress)
    return unwrapper


def enrich(parser: "Parser", events: Events) -> tuple[list[bytes], "ParsedBatch"]:
    """Each event's record, as JSON.

    A record is joined from four pieces: what the input gave, what the verdict gives before the
    parameters, the parameters, and what it gives after. Only the first and third are made anew.
    """
    parsed = parser.parse_batch(events.messages)
    for at, (template, params) in events.trace_lines.items():
        parsed.overrule(at, template, params)
    pieces = list(map(attrgetter("rendered"), parsed.verdicts))
    if not all(pieces):
        pieces = [one.rendered or _render(one, parser.version) for one in parsed.verdicts]
    before, after = map(itemgetter(0), pieces), map(itemgetter(1), pieces)
    records = zip(events.openings, before, _params_as_json(parsed), after, strict=True)
    return list(map(b"".join, records)), parsed


def _render(verdict: "Verdict", version: str) -> tuple[bytes, bytes]:
    template, (novelty, anomaly) = verdict.template, verdict.scores
    before = {"template": template.text, "template_id": template.id}
    after = {"param_names": template.param_names, "model": version, "novelty": novelty}
    if anomaly is not None:
        after["anomaly"] = anomaly
    quote = b'"' * bool(template.param_names)
    verdict.rendered = pieces = (
        b',%b,"params":[%b' % (orjson.dumps(before)[1:-1], quote),
        b"%b],%b" % (quote, orjson.dumps(after)[1:]),
    )
    return pieces


def _params_as_json(parsed: "ParsedBatch") -> list[bytes]:
    """Each line's array of parameters, less its brackets and outermost quotes."""
    text = parsed.joined_params().replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    if any(byte in text for byte in _CONTROL_BYTES):
        text = _CONTROL.sub(lambda found: b"\\u%04x" % ord(found[0]), text)
    lines = text.replace(BETWEEN_VALUES, b'","').split(b"\n")[:-1]
    for at, params in parsed.given.items():
        lines[at] = orjson.dumps(params)[2:-2]
    return lines
