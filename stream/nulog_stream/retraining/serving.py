"""Keep the current model version loaded, and follow the model topic for the next."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch

from nulog_model import ModelError, Parser
from nulog_model.batch import Key
from nulog_stream.config.settings import Settings
from nulog_stream.errors import UserError
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.retraining.model_topic import Chain, ModelTopic, open_models
from nulog_stream.retraining.models import load_parser
from nulog_stream.runtime import logs, metrics

_WARMED_SHAPES, _WARMED_TOGETHER, _WARMING_SECONDS = 20_000, 64, 10
_REOPEN_SECONDS = 2


class Current(NamedTuple):
    parser: Parser
    unwrapper: Unwrapper


class Serving:
    """`current` is replaced whole, by another thread, so read it once for each batch."""

    def __init__(self, settings: Settings, chain: Chain) -> None:
        self._settings = settings
        self._unwrapper = Unwrapper(settings.input)
        self.published_at: float | None = None
        self._tried = chain.history[-1:]
        # A batch's passes are too small for threads to pay. More workers are the way to more cores.
        torch.set_num_threads(1)
        try:
            self._adopt(load_parser(settings.model, chain.data), chain)
        except ModelError as error:
            if chain.data is None:
                raise
            raise UserError(f"cannot use the model on {settings.topics.models}: {error}") from None

    def keep_up(self, chain: Chain) -> None:
        if chain.history[-1:] == self._tried:
            return
        self._tried = chain.history[-1:]
        try:
            parser = load_parser(self._settings.model, chain.data)
            _warm_up(parser, self.current.parser.shapes_in_use(_WARMED_SHAPES))
            self._adopt(parser, chain)
        except (ModelError, RuntimeError) as error:
            logs.warn("cannot load the new model: the current one serves on", cause=error)

    def _adopt(self, parser: Parser, chain: Chain) -> None:
        version, templates = parser.version, parser.catalog.size
        # The same unwrapper keeps what it has remembered.
        if parser.bundle.layouts != self._unwrapper.layouts:
            self._unwrapper = Unwrapper(self._settings.input, parser.bundle.layouts)
        self.current = Current(parser, self._unwrapper)
        self.version, self.pinned = version, chain.pinned
        self.published_at = chain.history[-1].published_at if chain.history else None
        metrics.MODEL.info({"version": version})
        metrics.TEMPLATES.set(templates)
        logs.info("serving a model", model=version, templates=templates)


def _warm_up(parser: Parser, shapes: Sequence[Key]) -> None:
    """With an empty memo, the first batches after a swap would each take many times as long."""
    deadline = time.monotonic() + _WARMING_SECONDS
    for start in range(0, len(shapes), _WARMED_TOGETHER):
        if time.monotonic() > deadline:
            break
        started = time.thread_time()
        parser.remember(shapes[start : start + _WARMED_TOGETHER])
        # At least four fifths of the interpreter's time stay with the lines.
        time.sleep(4 * (time.thread_time() - started))


@contextmanager
def serve_models(settings: Settings) -> Iterator[Serving]:
    """Blocks until the current version is loaded."""
    with ExitStack() as opened:
        topic = opened.enter_context(open_models(settings))
        serving, stop = Serving(settings, topic.chain), threading.Event()
        arguments = settings, serving, stop, topic, opened.pop_all()
    follower = threading.Thread(target=_follow, args=arguments, name="models", daemon=True)
    follower.start()
    try:
        yield serving
    finally:
        stop.set()
        follower.join(timeout=5)


def _follow(
    settings: Settings,
    serving: Serving,
    stop: threading.Event,
    topic: ModelTopic | None,
    opened: ExitStack,
) -> None:
    """A topic that is made anew is obeyed even while it is empty, as a new worker would do."""
    while not stop.is_set():
        try:
            with opened:
                topic = topic or opened.enter_context(open_models(settings))
                topic.follow(stop, serving.keep_up)
        except UserError as error:
            if topic:
                logs.warn("cannot follow the model topic: the current model serves on", cause=error)
            topic = None
            stop.wait(_REOPEN_SECONDS)
