import json
from datetime import date

import pytest

from harness import as_messages, check_record
from nulog_stream import offline, pipeline
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.inputs.values import Values
from nulog_stream.settings import InputSettings


def _finished(events):
    records = [json.loads(record) for record in pipeline.encode(events)]
    for record in records[:50]:
        check_record(record)
    return records


@pytest.fixture(scope="session")
def from_kafka(base):
    """The records and dead letters that the worker makes of some values."""

    def read(*values, parser=base, **settings):
        made = Values(
            as_messages(values), Unwrapper(InputSettings(**settings), parser.bundle.layouts)
        )
        pipeline.enrich(parser, made.events)
        return _finished(made.events) + [json.loads(letter) for letter in made.dead]

    return read


@pytest.fixture
def from_file(base, tmp_path):
    def read(content, name="a.log", day=date(2026, 2, 27), parser=base, **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with offline.LogFiles([name], day) as files:
            batches = offline.records(parser, files, InputSettings(**settings))
            return _finished([record for batch in batches for record in batch])

    return read
