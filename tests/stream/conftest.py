import json
from datetime import date

import pytest

from harness import as_messages, check_record, events_of
from nulog_stream.config.settings import InputSettings
from nulog_stream.offline import parsing
from nulog_stream.records import enrichment
from nulog_stream.records.masks import Masks
from nulog_stream.worker.dead_letters import dead_letters


def _finished(made):
    records = [json.loads(record) for record in made]
    for record in records[:50]:
        check_record(record)
    return records


@pytest.fixture(scope="session")
def from_kafka(base):
    """The records and dead letters that the worker makes of some values."""

    def read(*values, parser=base, apart_ms=0, **settings):
        events = events_of(as_messages(values, apart_ms), parser.bundle.layouts, **settings)
        records, _ = enrichment.enrich(parser, events, masks := Masks(InputSettings(**settings)))
        return _finished(records) + [
            json.loads(letter) for (letter,) in dead_letters(events, masks)
        ]

    return read


@pytest.fixture
def from_file(base, tmp_path):
    def read(content, name="a.log", day=date(2026, 2, 27), parser=base, **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with parsing.LogFiles([name], day) as files:
            batches = parsing.json_records(parser, files, InputSettings(**settings))
            return _finished([record for batch in batches for record in batch])

    return read
