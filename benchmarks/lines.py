"""Lines for the speed benchmarks: real ones, and real ones with fresh values.

It needs only the standard library, so that the model's benchmark can use it.
"""

import csv
import gzip
import json
import re
import sys
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from random import Random

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# A number of its own. `0x`, and the 2 of `ssh2`, are not values.
NUMBER = re.compile(r"(?<![A-Za-z0-9])(?!0x)[0-9][0-9a-f]*(?![A-Za-z0-9])|(?<=0x)[0-9a-f]+")
HEX_ID = re.compile(r"\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b")


@cache
def real_messages():
    """The messages of the `large` suite, shuffled."""
    lines = []
    for path in sorted((DATA / "large").glob("*.csv.gz")):
        with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
            lines += [" ".join(row["Content"].split()) for row in csv.DictReader(file)]
    if not lines:
        sys.exit(f"no label files in {DATA / 'large'}: see docs/accuracy.md for the data")
    Random(0).shuffle(lines)
    return lines


def with_fresh_values(line, random):
    """Each number keeps its length and its first digit, and gets others after it."""

    def redrawn(found):
        digits = "0123456789" if found[0].isdigit() else "0123456789abcdef"
        return found[0][0] + "".join(random.choices(digits, k=len(found[0]) - 1))

    return NUMBER.sub(redrawn, line)


def _redrawn_hex(text, random):
    return "".join(one if one == "-" else random.choice("0123456789abcdef") for one in text)


def fresh_messages(count, seed):
    random = Random(seed)
    return [with_fresh_values(line, random) for line in islice(cycle(real_messages()), count)]


def enveloped(count, seed):
    """The raw lines of `loghub-2k`, headers and all, as Fluent Bit ships them from Kubernetes."""
    random = Random(seed)
    sources = []
    for path in sorted((DATA / "loghub-2k").glob("*.log")):
        raw = path.read_text(encoding="utf-8", errors="replace").splitlines()
        with path.with_suffix(".csv").open(encoding="utf-8", newline="") as file:
            messages = [row["Content"] for row in csv.DictReader(file)]
        starts = (max(line.find(text[:12]), 0) for line, text in zip(raw, messages, strict=True))
        cut = [(line[:at], line[at:]) for line, at in zip(raw, starts, strict=True)]
        sources.append((path.stem.lower(), cycle(cut)))
    values = []
    for number, (name, source) in enumerate(random.choices(sources, k=count)):
        header, message = next(source)
        moment = 1772360102 + number / 5000
        envelope = {
            "@timestamp": round(moment + random.random() / 5000, 6),
            "time": f"2026-03-01T10:15:{number // 5000 % 60:02}.{random.randrange(10**9):09}Z",
            "stream": "stdout",
            "_p": "F",
            "log": HEX_ID.sub(lambda found: _redrawn_hex(found[0], random), header)
            + with_fresh_values(message, random),
            "kubernetes": {
                "pod_name": f"{name}-7d9f8c6b5-x{number % 4}k2p",
                "namespace_name": "prod",
                "labels": {"app": name},
                "host": f"node-{number % 4}",
                "container_name": name,
            },
        }
        values.append(json.dumps(envelope, separators=(",", ":"), ensure_ascii=False).encode())
    return values


def coined(random):
    return "".join(random.choices("ghijklmnopqrstuvwxyz", k=7))


def never_seen(count, seed):
    """Real messages, each with its first word replaced by one that no other line has."""
    random = Random(seed)
    real = random.choices(real_messages(), k=count)
    return [f"{coined(random)} {line.partition(' ')[2]}".strip() for line in real]


def many_templates(count):
    """Formats with two values each, in the words of the real messages."""
    random = Random(0)
    found = (word for line in real_messages() for word in line.split())
    words = sorted({word for word in found if word.isalpha() and word.islower()})
    return ["{} {} {} {{}} {} {} {} {{}}".format(*random.sample(words, 6)) for _ in range(count)]
