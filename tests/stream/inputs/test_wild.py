"""Real logs, from ../shared. Records are pinned by digest, since the data stays out of here."""

import hashlib
import json
from collections import Counter
from datetime import date
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path

import pytest

from harness import SHARED, as_messages, check_record, needs_shared, nulog
from nulog_model import Parser, learning
from nulog_model.sample import Sample
from nulog_stream import offline, pipeline
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.inputs.values import Values
from nulog_stream.settings import InputSettings

pytestmark = needs_shared
WILD = SHARED / "data" / "wild"
# Events, those with no timestamp, and the digest of the first, middle and last whole record.
PINNED = json.loads((Path(__file__).parent / "wild.json").read_text())


@cache
def records_of(name):
    parser, settings = Parser("cpu"), InputSettings()
    with pytest.MonkeyPatch.context() as patch:
        # Merging and layouts are under test here. Fine-tuning 17 times would only take long.
        patch.setattr(learning, "finetune", lambda base, *_: base)
        patch.chdir(WILD)
        with offline.LogFiles([name], date(2024, 6, 1)) as files:
            offline.learn(parser, files, settings)
            made = chain.from_iterable(offline.json_records(parser, files, settings))
            return [json.loads(record) for record in made]


def summary(name):
    records = records_of(name)
    chosen = [records[at] | {"model": ""} for at in (0, len(records) // 2, -1)]
    for record in chosen:
        # Its last digit can differ between processors.
        del record["novelty"]
    digest = hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:12]
    return [len(records), sum(record["timestamp"] is None for record in records), digest], chosen


@pytest.mark.parametrize("name", PINNED)
def test_events_and_whole_records(name):
    found, chosen = summary(name)
    assert found == PINNED[name], json.dumps(chosen, indent=1, ensure_ascii=False)
    for record in records_of(name)[::20]:
        check_record(record)


@pytest.mark.parametrize("name", [name for name in PINNED if "json" not in name])
def test_no_line_is_missing(name):
    lines = (WILD / name).read_text().splitlines()
    starts = {int(record["id"].rpartition(":")[2]): record for record in records_of(name)}
    for number, line in enumerate(lines, 1):
        if number in starts:
            event = starts[number]
            assert event["message"].split("\n")[0] in line
            rest = event["message"].split("\n")[1:] + event.get("detail", "").split("\n")
        elif line.strip():
            endings = [part.rstrip() for part in rest if part.strip()]
            is_only_a_header = line.rstrip().endswith(event.get("logger", "\0"))
            assert is_only_a_header or line.rstrip().endswith(tuple(endings)), number


def test_access_log_counts_by_status():
    counts = Counter(record["fields"]["status"] for record in records_of("access.log"))
    assert counts == {"200": 1367, "301": 60, "404": 29, "304": 27, "206": 17}


def test_the_seven_pgbench_statements_are_seven_templates():
    client = [r for r in records_of("postgresql.log") if "gilles@pgbench" in str(r["fields"])]
    counts = Counter(record["template"] for record in client)
    assert len([template for template, count in counts.items() if count > 100]) == 7
    assert sum(count for count in counts.values() if count <= 100) < 10


def test_the_innermost_level_wins():
    assert Counter(record["level"] for record in records_of("zap-json.log"))["ERROR"] == 4


def test_five_failed_starts_have_two_root_exceptions():
    records = records_of("logback-chinese-error.log")
    failed = [record for record in records if record["message"] == "Application run failed"]
    assert len(failed) == 5
    assert len({record["exception"]["root_type"] for record in failed}) == 2


def test_a_traceback_is_part_of_its_event():
    records = records_of("python-traceback.log")
    assert not [record for record in records if "Traceback (most" in record["message"]]
    assert sum("exception" in record for record in records) == 7


def test_an_otlp_document_is_one_record():
    assert [record["service"] for record in records_of("otlp.json")] == ["my.service"]


def test_templates_shows_why_the_controller_crashes_and_what_a_level_filter_hid():
    path = WILD / "klog-controller.log"
    assert b"no configuration has been provided" in nulog("templates", path).stdout
    filtered = nulog("templates", path, "--level", "warn", "--no-learn")
    assert b"no configuration has been provided" not in filtered.stdout
    assert b"hid 140 lines that have no level" in filtered.stderr


def test_interleaved_in_one_topic_each_file_keeps_its_templates(from_kafka):
    def values_of(name):
        with offline.LogFiles([str(WILD / name)]) as files:
            return [value for _, batch in offline.values_to_send(files) for value in batch]

    def templates(topic, files):
        """What a worker that sampled `topic` and retrained gives each of the files."""
        made = Values(Unwrapper(InputSettings()))
        made.read(as_messages(topic))
        sample = Sample()
        sample.extend(made.sources)
        pipeline.learn(parser := Parser("cpu"), InputSettings(), sample.lines())
        return [[r["template"] for r in from_kafka(*file, parser=parser)] for file in files]

    files = [values_of(name) for name in PINNED]
    mixed = [value for row in zip_longest(*files) for value in row if value is not None]
    shares = {}
    for name, file, together in zip(PINNED, files, templates(mixed, files), strict=True):
        (alone,) = templates(file, [file])
        shares[name] = sum(a == b for a, b in zip(alone, together, strict=True)) / len(alone)
    print(shares)
    assert min(shares.values()) >= 0.95, shares
