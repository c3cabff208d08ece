"""Read named columns from a CSV file, as a spreadsheet saves one."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nulog_stream.errors import UserError
from nulog_stream.inputs.limits import MAX_LINE_BYTES
from nulog_stream.offline.reading import read_chunks

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_columns(path: str, names: Sequence[str]) -> Iterator[Row]:
    """The header is the first line that names every column, in any case. It shows the delimiter."""

    def refuse(place: str, reason: str) -> None:
        raise UserError(f"{place}: {reason}")

    text = "\n".join(line for chunk in read_chunks(path, refuse) for line in chunk.lines)
    # Excel for Mac ends rows with a lone CR.
    lines = io.StringIO(text, newline="").readlines()
    skipped, delimiter, header = _header(path, lines, names)
    columns = [header.index(_plain(name)) for name in names]
    csv.field_size_limit(MAX_LINE_BYTES)
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise csv.Error(
                    f"it has more cells than the header: quote text that holds {delimiter!r}"
                )
            cells += [""] * (len(header) - len(cells))
            if [_plain(cell) for cell in cells] != header:
                yield Row(skipped + reader.line_num, [cells[column] for column in columns])
    except csv.Error as error:
        raise UserError(f"{path}, line {skipped + reader.line_num}: {error}") from None


def _header(path: str, lines: Sequence[str], names: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_HEADER_WITHIN], 1):
        for delimiter in _DELIMITERS:
            header = [_plain(cell) for cell in line.split(delimiter)]
            if all(_plain(name) in header for name in names):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                return number, delimiter, [_plain(cell) for cell in cells]
    raise UserError(f"{path} needs a header with the columns {' and '.join(names)}")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
