"""Name the columns of a header: as a key of the record, or else of its `fields`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from nulog_stream.inputs.headers.columns import THREAD, Column
from nulog_stream.inputs.headers.header import Part

_TRACE_ID = re.compile(r"(?<![0f])[0f]{32}(?![0f])")
_CODE = re.compile(r"[A-Z]{2,4}-0{4,}")
_BY_LOOK = {"time": "time", "caller": "caller", "context": "context", "number": "pid"}
_LOGGERS = ("dotted", "placed logger")
# These names have a meaning to whoever cuts the parts out, so no `key=value` may take one.
_RESERVED = ("time", "level", "priority", "mark", "part", "logtag")


def parts_of(columns: Sequence[Column]) -> Iterator[Part]:
    """A second number is the thread. Any other name that repeats is numbered."""
    uses: Counter[str] = Counter()
    for index, column in enumerate(columns):
        for name, start, end in _parts(columns, index):
            name = "thread" if name == "pid" and uses["pid"] else name
            uses[name] += 1
            numbered = f"{name}_{uses[name]}" if uses[name] > 1 else name
            yield Part(numbered, column.start + start, column.start + end)


def _parts(columns: Sequence[Column], index: int) -> list[Part]:
    """With their places in the column's text."""
    column = columns[index]
    look, text = column.look, column.text
    # Ruby's Logger begins with its level's initial.
    if look == "empty" or not text or (look == "level" and len(text) == 1 and column.after == ","):
        return []
    if look == "process" and "." not in text:
        numbers = zip(("pid", "thread"), re.finditer("0+", text), strict=False)
        return [Part(name, *found.span()) for name, found in numbers]
    if look == "placed logger" and (cut := text.rfind("#")) > 0:
        return [Part("logger", 0, cut), Part("caller", cut + 1, len(text))]
    if look == "context" and (found := _TRACE_ID.search(text)) and "req-" not in text:
        return [Part("context", 0, len(text)), Part("trace_id", *found.span())]
    if look == "pair" and not column.bracket and (key := text.partition("=")[0]) not in _RESERVED:
        return [Part(key, len(key) + 1, len(text))]
    if index and column.bracket and look == "word" and _CODE.fullmatch(columns[index - 1].text):
        return [Part("logger", 0, len(text))]
    return [Part(_name(column, columns[index + 1 :]), int(text[0] in "#*"), len(text))]


def _name(column: Column, later: Sequence[Column]) -> str:
    if column.is_level:
        return "level"
    if column.look == "keyed":
        return "trace_id" if "trace" in column.key.lower() else "span_id"
    if column.look == "id":
        return "trace_id" if _TRACE_ID.fullmatch(column.text) else "request_id"
    if column.look in _BY_LOOK or column.look == "process":
        return _BY_LOOK.get(column.look, "pid")
    if column.text.startswith("*"):
        return "connection"
    # Spring Boot names the application between "---" and the thread.
    if column.before == "---" and later and later[0].bracket:
        return "service"
    if _CODE.fullmatch(column.text):
        return "code"
    is_logger_later = any(other.look in _LOGGERS for other in later)
    if column.bracket and not column.is_inner and column.look not in _LOGGERS:
        return "thread" if is_logger_later or THREAD.fullmatch(column.text) else "tag"
    # What stands before the time is the name that a supervisor gave the program.
    return "tag" if is_logger_later or any(other.look == "time" for other in later) else "logger"
