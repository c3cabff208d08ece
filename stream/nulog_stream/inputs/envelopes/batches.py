"""Values that hold many events: CloudWatch subscriptions, Azure diagnostics and OTLP requests.

Each event becomes a line of its own, with a copy of what all of them share.
"""

from collections.abc import Iterable, Iterator

import msgspec

from nulog_stream.inputs.envelopes import otlp
from nulog_stream.inputs.exact_json import Members, dumps, members_of
from nulog_stream.inputs.lines import Line, check_growth

# The key of the list, and a key that each event in it has.
_LISTS = {"logEvents": "message", "records": "time"}
KEYS = frozenset([*_LISTS, *otlp.REQUEST_KEYS])
_events = msgspec.json.Decoder(list[msgspec.Raw]).decode


def events_in(value: Line, members: Members) -> Iterable[Line]:
    """The value itself, if it is something else. Raises `RefusedError`."""
    for key, mark in _LISTS.items():
        # A program's own event may have a list of records too.
        if key not in members or (key == "records" and len(members) > 1):
            continue
        try:
            events = _events(members[key])
        except msgspec.ValidationError:
            continue
        if events and all(mark in (members_of(event) or ()) for event in events):
            shared = {name: part for name, part in members.items() if name != key}
            check_growth(len(dumps(shared)) * len(events), len(value.text))
            return _lines(value, shared, events)
    return otlp.from_json(value, members) or [value]


def _lines(value: Line, shared: Members, events: list[msgspec.Raw]) -> Iterator[Line]:
    shared_bytes = len(dumps(shared))
    for event, line in zip(events, value.events(), strict=False):
        line.members, line.text = shared | (members_of(event) or {}), str(event, "utf-8")
        line.extra_bytes += shared_bytes
        yield line
