"""Records in the columns of LogPAI's logparser, safe to open in a spreadsheet."""

import csv
import io
import sys
from collections.abc import Iterable

from nulog_stream.records.messages import RecordDict
from nulog_stream.runtime.terminal import printable

_COLUMNS = ("LineId", "Content", "EventId", "EventTemplate", "ParameterList")
_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def write_csv(batches: Iterable[list[RecordDict]]) -> None:
    # Without the BOM, Excel reads the file in the machine's legacy encoding.
    sys.stdout.buffer.write(_rows([_COLUMNS]).encode("utf-8-sig"))
    for records in batches:
        sys.stdout.buffer.write(_rows(map(_row, records)).encode())
        sys.stdout.buffer.flush()


def _row(record: RecordDict) -> list[str]:
    line = record["id"].rpartition(":")[2]
    cells = record["message"], record["template_id"], record["template"], repr(record["params"])
    return [line, *map(_as_text, cells)]


def _as_text(cell: str) -> str:
    is_formula = cell.startswith(_STARTS_A_FORMULA) or cell.lstrip().startswith(_STARTS_A_FORMULA)
    return "'" * is_formula + (printable(cell) if sys.stdout.isatty() else cell)


def _rows(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    # Quoted throughout, so that a spreadsheet that splits at semicolons finds no cell of its own.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
