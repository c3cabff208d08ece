"""Lines a second from a warm parser to finished JSON records, beside Drain3. One core each."""

import argparse
import re
import time
from random import Random
from statistics import median

import orjson
import torch
from drain3 import TemplateMiner
from drain3.drain import Drain
from drain3.masking import MaskingInstruction
from drain3.template_miner_config import TemplateMinerConfig

from labelled import DATA, read_suite
from nulog_stream import pipeline
from nulog_stream.inputs.events import EventReader, Events
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.settings import BatchSettings, InputSettings, ModelSettings

BATCH = BatchSettings().max_messages
IS_VALUE = re.compile(r"[\d/]").search


def nulog(lines):
    """From text to bytes, by the steps that `nulog parse --format message` takes."""
    parser = pipeline.load_parser(ModelSettings(device="cpu")).fit(lines)
    reader = EventReader(Unwrapper(InputSettings(format="message")), "mix:", None, None)

    def run():
        made = 0
        for start in range(0, len(lines), BATCH):
            reader.read(start + 1, lines[start : start + BATCH], batch := Events())
            pipeline.enrich(parser, batch.events)
            made += len(pipeline.encode(batch.events))
        return made

    return run


def drain3(lines, masked=True):
    """Drain3 by its documented calls, by default with one mask, which speeds it up."""
    config = TemplateMinerConfig()
    if masked:
        config.masking_instructions = [MaskingInstruction(r"(?<!\S)\S*[\d/]\S*", "VALUE")]
    miner = TemplateMiner(config=config)

    def run():
        for number, line in enumerate(lines, 1):
            result = miner.add_log_message(line)
            template = result["template_mined"]
            params = miner.extract_parameters(template, line, exact_matching=False) or ()
            as_json(number, line, template, result["cluster_id"], [one.value for one in params])
        return len(lines)

    return run


def drain3_tree(lines):
    """Drain3 stripped for speed: its tree alone, with parameters taken by position."""
    tree = Drain()

    def run():
        for number, line in enumerate(lines, 1):
            words = line.split()
            masked = " ".join(["<VALUE>" if IS_VALUE(word) else word for word in words])
            cluster, _ = tree.add_log_message(masked)
            slots = zip(words, cluster.log_template_tokens, strict=True)
            params = [word for word, token in slots if token in ("<*>", "<VALUE>")]
            as_json(number, line, cluster.get_template(), cluster.cluster_id, params)
        return len(lines)

    return run


def as_json(number, line, template, template_id, params):
    return orjson.dumps(
        {
            "id": f"mix:{number}",
            "message": line,
            "template": template,
            "template_id": template_id,
            "params": params,
        }
    )


def main():
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("suite", nargs="?", default=DATA / "large")
    command.add_argument("--rounds", type=int, default=3)
    command.add_argument("--unmasked", action="store_true", help="also Drain3 with no mask")
    options = command.parse_args()
    torch.set_num_threads(1)
    lines = [line for _, messages, _ in read_suite(options.suite) for line in messages]
    Random(0).shuffle(lines)
    runs = {"nulog": nulog(lines), "drain3": drain3(lines), "drain3 tree": drain3_tree(lines)}
    if options.unmasked:
        runs["drain3 no mask"] = drain3(lines, masked=False)
    rates = {name: [] for name in runs}
    # The first round warms both up, and is not counted.
    for _ in range(1 + options.rounds):
        for name, run in runs.items():
            started = time.process_time()
            rates[name].append(run() / (time.process_time() - started))
    medians = {name: median(measured[1:]) for name, measured in rates.items()}
    print(f"{len(lines):,} lines, median of {options.rounds} rounds")
    for name, rate in medians.items():
        print(f"{name:14} {rate:9,.0f} lines/s   nulog is {medians['nulog'] / rate:4.1f} x")


if __name__ == "__main__":
    main()
