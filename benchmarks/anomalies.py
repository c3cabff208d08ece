"""F1 of novelty, the anomaly head and odd traces, each beside a baseline. Runs the commands."""

import argparse
import csv
import gzip
import re
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import orjson

from lines import DATA
from nulog_model.anomalies.scores import THRESHOLD

BLOCK = r"blk_-?\d+"


def nulog(*arguments):
    command = [sys.executable, "-m", "nulog_stream", *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return list(map(orjson.loads, done.stdout.splitlines()))


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def report(name, flagged, alerts):
    pairs = list(zip(flagged, alerts, strict=True))
    right, false, missed = map(pairs.count, [(True, True), (True, False), (False, True)])
    f1 = 2 * right / (2 * right + false + missed)
    print(f"{name:36} F1 {f1:.3f}  found {right}, false {false}, missed {missed}", flush=True)


def bgl(data, folder):
    with gzip.open(data / "BGL.csv.gz", "rt", newline="") as file:
        rows = [(row["Alert"], row["Content"]) for row in csv.DictReader(file)]
    past, test = rows[: len(rows) * 4 // 5], rows[len(rows) * 4 // 5 :]
    alerts = [alert == "1" for alert, _ in test]
    model, bare = folder / "model", ("--format", "message")

    def parse(rows):
        lines = write(folder / "lines", (line for _, line in rows))
        return nulog("parse", lines, "--model", model, "--no-learn", *bare)

    normal = [row for row in past if row[0] == "0"]
    nulog("train", write(folder / "lines", (line for _, line in normal)), "--output", model, *bare)
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("Alert", "Content"), *past])
    nulog("finetune", "--model", model, "--labels", folder / "labels.csv", "--output", model, *bare)
    templates = {alert: set() for alert in "01"}
    for (alert, _), record in zip(past, parse(past), strict=True):
        templates[alert].add(record["template_id"])
    records = parse(test)
    ids = [record["template_id"] for record in records]
    report("BGL, novelty", [record["novelty"] >= THRESHOLD for record in records], alerts)
    report("  our template unseen", [one not in templates["0"] for one in ids], alerts)
    report("BGL, anomaly", [record["anomaly"] >= THRESHOLD for record in records], alerts)
    report("  our template looked up", [one in templates["1"] for one in ids], alerts)


def hdfs(data, folder):
    with (data / "HDFS-blocks.csv").open(newline="") as file:
        is_odd = {row["BlockId"]: row["Label"] != "Normal" for row in csv.DictReader(file)}
    with gzip.open(data / "HDFS.log.gz", "rt") as file:
        lines = [(re.search(BLOCK, line)[0], line.rstrip("\n")) for line in file]
    blocks = list(dict.fromkeys(block for block, _ in lines))
    normal = {block for block in blocks[: len(blocks) // 2] if not is_odd[block]}
    test = dict.fromkeys(blocks[len(blocks) // 2 :])
    alerts = [is_odd[block] for block in test]
    past = write(folder / "normal.log", (line for block, line in lines if block in normal))
    checked = write(folder / "test.log", (line for block, line in lines if block in test))
    for name, options in {"HDFS, odd traces": [], "  with --complete": ["--complete"]}.items():
        reports = nulog("traces", checked, "--normal", past, "--pattern", BLOCK, "--json", *options)
        odd = {one["trace"] for one in reports}
        report(name, [block in odd for block in test], alerts)

    nulog("train", past, "--output", folder / "model")
    events = {block: ["start"] for block in blocks}
    for record in nulog("parse", past, checked, "--model", folder / "model", "--no-learn"):
        events[re.search(BLOCK, record["message"])[0]].append(record["template_id"])
    pairs = {block: set(pairwise([*events[block], "end"])) for block in blocks}
    seen = set().union(*(pairs[block] for block in normal))
    report("  unseen pair of our templates", [not pairs[block] <= seen for block in test], alerts)


def main():
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("data", nargs="?", type=Path, default=DATA / "anomaly")
    options = command.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bgl(options.data, Path(folder))
        hdfs(options.data, Path(folder))


if __name__ == "__main__":
    main()
