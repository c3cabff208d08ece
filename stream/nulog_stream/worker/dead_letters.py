"""What goes to the dead letters. Only input that is past a stated limit is cut."""

from nulog_stream.inputs import exact_json
from nulog_stream.inputs.events import Events
from nulog_stream.kafka.messages import Received
from nulog_stream.records.masks import Masks
from nulog_stream.records.messages import DEAD_VALUE_BYTES, dead_letter, whole_dead_letter
from nulog_stream.worker.faults import OUR_ERROR

# The messages of one dead letter.
Letter = list[bytes]


def dead_letters(events: Events, masks: Masks) -> list[Letter]:
    letters = []
    for event_id, line in events.refused:
        whole = line.message.value if line.message else None
        reason, value = str(line.refusal), line.text.encode() if line.is_part else whole
        if reason.startswith(OUR_ERROR):
            letters.append(whole_dead_letter(event_id, reason, masks.data(value) or b""))
        else:
            # Twice what is kept, so that the cut hides no value from the masks.
            start = masks.data(value and value[: 2 * DEAD_VALUE_BYTES])
            letters.append([dead_letter(event_id, reason, start, len(value or b""))])
    return letters


def letter_for_record(message: Received | None, record: bytes, reason: str, masks: Masks) -> Letter:
    """It holds the value of `message`, which was the event and no more, and else the record."""
    event_id: str = exact_json.reload(record)["id"]
    if masks or not message:
        return whole_dead_letter(event_id, reason, record, holds="record")
    return whole_dead_letter(event_id, reason, message.value or b"")
