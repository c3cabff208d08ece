"""One retrain, in a process of its own: sample and current version in, next version out."""

import os
import sys
import threading

from nulog_model import ModelError
from nulog_model.sample import Sample
from nulog_stream import logs
from nulog_stream.errors import UserError
from nulog_stream.kafka.model_topic import open_models
from nulog_stream.kafka.sample_topic import read_sample
from nulog_stream.kafka.template_topic import describe, write_templates
from nulog_stream.pipeline import learn, load_parser
from nulog_stream.settings import Settings


def retrain(settings: Settings) -> None:
    with open_models(settings) as models:
        parser = load_parser(settings.model, models.chain.data)
        generation = parser.catalog.generation
        sample = Sample()
        sample.extend(read_sample(settings))
        learn(parser.pin(settings.model.pinned_templates), settings.input, sample.lines())
        if parser.catalog.generation == generation:
            logs.info("the sample is empty: nothing to learn")
            return
        if not models.publish(parser.bundle.to_bytes(), parser.version):
            logs.warn("another trainer published first: this model is dropped")
            return
        logs.info("published a model", model=parser.version, templates=len(parser.catalog.active))
        write_templates(settings, describe(parser.catalog, parser.bundle.pins), parser.version)
        models.trim()


def _exit_with_worker() -> None:
    """The worker holds our stdin open for as long as it lives."""
    while os.read(0, 1024):
        pass
    os._exit(1)


def main() -> None:
    logs.configure()
    settings = Settings.model_validate_json(sys.stdin.readline())
    threading.Thread(target=_exit_with_worker, daemon=True).start()
    # The worker's lines come first.
    os.nice(10)
    try:
        retrain(settings)
    except (UserError, ModelError) as error:
        logs.warn("the trainer stopped", cause=error)
        sys.exit(1)


if __name__ == "__main__":
    main()
