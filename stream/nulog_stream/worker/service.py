"""`nulog run`: the worker, the retraining loop and the probes, until a signal stops them."""

import asyncio
import sys

from nulog_stream.config.settings import Settings
from nulog_stream.kafka import clients
from nulog_stream.records.topics import ensure_topics
from nulog_stream.retraining.schedule import retrain_when_due
from nulog_stream.retraining.serving import Serving, serve_models
from nulog_stream.runtime import logs
from nulog_stream.runtime.health import Health, serve
from nulog_stream.runtime.tasks import first_to_end, stop_signal
from nulog_stream.worker.worker import Worker

# A batch gives up the interpreter dozens of times. While a model loads beside it, it would wait
# Python's default of 5 ms to get it back each time.
_SWITCH_SECONDS = 0.0005


def run(settings: Settings, *, train_only: bool) -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    logs.stop_if_a_thread_dies()
    ensure_topics(settings)
    health = Health()
    with serve(health, settings.http), serve_models(settings) as serving:
        with clients.explained(settings.kafka):
            asyncio.run(_until_signalled(settings, serving, health, train_only))
        logs.info("stopped")


async def _until_signalled(
    settings: Settings, serving: Serving, health: Health, train_only: bool
) -> None:
    stop = stop_signal()
    health.ready = train_only
    work = stop.wait() if train_only else Worker(settings, serving, health).run(stop)
    trains = train_only or settings.retrain.enabled
    training = [retrain_when_due(settings, serving)] if trains else []
    await first_to_end(work, health.keep_beating(), *training)
