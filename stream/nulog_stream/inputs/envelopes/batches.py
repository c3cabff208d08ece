"""Values that hold many events: CloudWatch subscriptions, Azure diagnostics and OTLP requests.

Each event becomes a line of its own, with a copy of what all of them share.
"""

import msgspec

from nulog_stream.inputs.envelopes import otlp
from nulog_stream.inputs.exact_json import Members, dumps
from nulog_stream.inputs.lines import Line, check_growth

# The key of the list, and a key that each event in it has.
_LISTS = {"logEvents": "message", "records": "time"}
KEYS = frozenset([*_LISTS, *otlp.REQUEST_KEYS])
_events = msgspec.json.Decoder(list[Members]).decode


def events_in(value: Line, members: Members) -> list[Line]:
    """The value itself, if it is something else. Raises `RefusedError`."""
    for key, mark in _LISTS.items():
        # A program's own event may have a list of records too.
        if key not in members or (key == "records" and len(members) > 1):
            continue
        try:
            events = _events(members[key])
        except msgspec.ValidationError:
            continue
        if events and all(mark in event for event in events):
            shared = {name: part for name, part in members.items() if name != key}
            check_growth(len(dumps(shared)) * len(events), len(value.text))
            lines = value.parts(len(events))
            for line, event in zip(lines, events, strict=True):
                line.members, line.text = shared | event, dumps(event).decode()
            return lines
    return otlp.from_json(value, members) or [value]
