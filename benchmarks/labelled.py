"""Find the labelled sets that the benchmarks read. They are not part of the project."""

import sys
from pathlib import Path

from nulog_stream.offline.evaluation import read_labels


def read_suite(folder):
    """Each set's name, its messages with white space collapsed, and their labels."""
    paths = sorted(Path(folder).glob("*.csv*"))
    if not paths:
        sys.exit(f"no label files in {folder}: see docs/accuracy.md for the data")
    for path in paths:
        messages, labels = read_labels(str(path))
        yield path.name.split(".")[0], [" ".join(text.split()) for text in messages], labels
