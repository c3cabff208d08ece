"""Lines a second from a warm parser to finished JSON records, beside Drain3. One core each."""

import argparse
import time
from random import Random
from statistics import median

import orjson
import torch
from drain3 import TemplateMiner
from drain3.template_miner_config import TemplateMinerConfig

from labelled import DATA, read_suite
from nulog_model import Parser
from nulog_stream import pipeline
from nulog_stream.inputs.events import EventReader, Events
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.settings import BatchSettings, InputSettings

BATCH = BatchSettings().max_messages


def nulog(lines):
    """From text to bytes, by the steps that `nulog parse --format message` takes."""
    parser = Parser("cpu").fit(lines)
    reader = EventReader(Unwrapper(InputSettings(format="message")), "mix:", None, None)

    def run():
        made = 0
        for start in range(0, len(lines), BATCH):
            reader.read(start + 1, lines[start : start + BATCH], batch := Events())
            pipeline.enrich(parser, batch.events)
            made += len(pipeline.encode(batch.events))
        return made

    return run


def drain3(lines):
    """Its defaults, with no masking, which is its quickest. The record holds the same facts."""
    miner = TemplateMiner(config=TemplateMinerConfig())

    def run():
        made = 0
        for number, line in enumerate(lines, 1):
            result = miner.add_log_message(line)
            template = result["template_mined"]
            params = miner.extract_parameters(template, line, exact_matching=False) or ()
            record = {
                "id": f"mix:{number}",
                "message": line,
                "template": template,
                "template_id": result["cluster_id"],
                "params": [param.value for param in params],
            }
            made += bool(orjson.dumps(record))
        return made

    return run


def main():
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("suite", nargs="?", default=DATA / "large")
    command.add_argument("--rounds", type=int, default=5)
    options = command.parse_args()
    torch.set_num_threads(1)
    lines = [line for _, messages, _ in read_suite(options.suite) for line in messages]
    Random(0).shuffle(lines)
    runs = {"nulog": nulog(lines), "drain3": drain3(lines)}
    rates = {name: [] for name in runs}
    # The first round warms both up, and is not counted.
    for _ in range(1 + options.rounds):
        for name, run in runs.items():
            started = time.process_time()
            rates[name].append(run() / (time.process_time() - started))
    ours, theirs = (median(measured[1:]) for measured in rates.values())
    print(f"{len(lines):,} lines, median of {options.rounds} rounds")
    print(
        f"nulog  {ours:9,.0f} lines/s\ndrain3 {theirs:9,.0f} lines/s\nratio  {ours / theirs:9.1f}"
    )


if __name__ == "__main__":
    main()
