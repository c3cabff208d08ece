"""Rebuild the base model."""

import argparse
from pathlib import Path

from nulog_model.bundle import Bundle
from nulog_model.parser import Parser
from nulog_model.pretraining.harvest import harvest
from nulog_model.pretraining.summary import add_summary
from nulog_model.pretraining.train import pretrain
from nulog_model.templates.catalog import Catalog


def main() -> None:
    command = argparse.ArgumentParser(prog="python -m nulog_model.pretraining", description=__doc__)
    command.add_argument("output", type=Path, help="where to write the model")
    command.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "nulog-pretraining")
    command.add_argument("--steps", type=int, default=12_000)
    command.add_argument("--summary-steps", type=int, default=2_500)
    command.add_argument("--seed", type=int, default=0)
    options = command.parse_args()
    sources = harvest(options.cache)
    judge = pretrain(sources, options.steps, options.seed)
    judge = add_summary(judge, sources, options.summary_steps, options.seed)
    Parser(bundle=Bundle(judge, Catalog())).save(options.output)


if __name__ == "__main__":
    main()
