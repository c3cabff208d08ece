"""Load a model version, and make the next one. Files and Kafka both go through here."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from nulog_model.training.sample import SampledLine
from nulog_stream.config.settings import InputSettings, ModelSettings
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.runtime.collector import no_collection

if TYPE_CHECKING:
    from nulog_model.parser import Parser


def load_parser(settings: ModelSettings, source: "bytes | str | None" = None) -> "Parser":
    """The base model, or the one in a bundle's bytes or at a path, with the configured pins."""
    from nulog_model.bundle import Bundle
    from nulog_model.network.device import resolve_device
    from nulog_model.parser import Parser

    device = resolve_device(settings.device)
    if isinstance(source, str):
        bundle = Parser.load(source, settings.device).bundle
    else:
        bundle = Bundle.base(device) if source is None else Bundle.from_bytes(source, device)
    parser = Parser(bundle=bundle, memo_bytes=settings.memo_megabytes << 20)
    return parser.pin(settings.pinned_templates) if settings.pinned_templates else parser


@no_collection()
def learn(
    parser: "Parser",
    settings: InputSettings,
    sources: Sequence[SampledLine],
    progress: Callable[[int, int], None] = lambda *_: None,
    least_lines: int = 1,
) -> Unwrapper:
    """Make the next version from a sample: header layouts first, then the messages under them."""
    unwrapper = Unwrapper(settings, parser.bundle.layouts).learn_layouts(sources)
    parser.keep_layouts(unwrapper.layouts).fit(
        messages_of(unwrapper, sources), progress, least_lines=least_lines
    )
    return unwrapper


def messages_of(unwrapper: Unwrapper, sources: Sequence[SampledLine]) -> list[SampledLine]:
    """The lines without their headers, each still with its service."""
    services = (line.service for line in sources)
    return list(map(SampledLine.of, unwrapper.messages_of(sources), services))
