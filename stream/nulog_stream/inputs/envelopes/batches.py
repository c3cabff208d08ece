"""Values that hold many events: CloudWatch subscriptions, Azure diagnostics and OTLP requests.

Each event becomes an object of its own, with a copy of what all of them share.
"""

import msgspec

from nulog_stream.errors import RefusedError
from nulog_stream.inputs.exact_json import Members, dumps

MAX_GROWTH = 200
# The key of the list, and a key that each event in it has.
LISTS = {"logEvents": "message", "records": "time"}
_events = msgspec.json.Decoder(list[Members]).decode


def events_in(members: Members) -> list[Members]:
    """None at all means that the object is something else."""
    for key, mark in LISTS.items():
        # A program's own event may have a list of records too.
        if key not in members or (key == "records" and len(members) > 1):
            continue
        try:
            events = _events(members[key])
        except msgspec.ValidationError:
            continue
        if all(mark in event for event in events):
            shared = {name: value for name, value in members.items() if name != key}
            check_growth(len(dumps(shared)) * len(events), len(dumps(members)))
            return [shared | event for event in events]
    return []


def check_growth(copied_bytes: int, own_bytes: int) -> None:
    if copied_bytes > MAX_GROWTH * own_bytes:
        raise RefusedError(f"its shared attributes would make it over {MAX_GROWTH} times as large")
