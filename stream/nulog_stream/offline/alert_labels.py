"""Read the lines that a user labelled as alerts or normal."""

import re

from nulog_stream.errors import UserError
from nulog_stream.inputs.documents import lines_of
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.reader import EventReader
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.offline.tables import read_columns

# A spreadsheet may format 1 as 1.00 or 1,00.
_ALERT = re.compile(r"1(?:[.,]0*)?|true|yes|y", re.IGNORECASE)
_NORMAL = re.compile(r"0(?:[.,]0*)?|false|no|n", re.IGNORECASE)


def read_alerts(path: str) -> tuple[list[str], list[bool]]:
    """Each row's line, and whether it is an alert. Raises `UserError` unless both kinds occur."""
    lines, alerts = [], []
    for row in read_columns(path, ["Alert", "Content"]):
        label, line = (cell.strip() for cell in row.cells)
        if not (label or line):
            continue
        if not line:
            raise UserError(f"{path}, line {row.line}: Content is empty")
        if not (_ALERT.fullmatch(label) or _NORMAL.fullmatch(label)):
            raise UserError(
                f"{path}, line {row.line}: Alert must be 1 or 0 (or true, false, yes, no), "
                f"not {label[:40]!r}"
            )
        lines.append(line)
        alerts.append(bool(_ALERT.fullmatch(label)))
    if not lines:
        raise UserError(f"{path} has no rows under its header")
    if len(set(alerts)) == 1:
        raise UserError(
            f"{path} has only one class: every row has Alert = {alerts[0]:d}. "
            "The head needs both alerts and normal lines"
        )
    return lines, alerts


def message_in(line: str, unwrapper: Unwrapper) -> str:
    """The message that the line's record would have."""
    if unwrapper.is_bare:
        return line
    reader = EventReader(unwrapper, "")
    reader.feed(lines_of(Line(0, line, received=0), is_bare=False))
    reader.read()
    reader.close(events := Events())
    for _, refused in events.refused:
        raise UserError(f"a labelled line is refused: {refused.refusal}")
    return events.messages[0] or events.lines[0].text
