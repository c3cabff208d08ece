"""Finished events: each one's record as far as the input fills it, and the text for the model."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from nulog_model.templates.template import Template
from nulog_model.text.grammars import SQL_WITHIN, holds_sql
from nulog_stream.inputs import exact_json, stack_traces
from nulog_stream.inputs.continuations import Phase
from nulog_stream.inputs.headers.header import blur_digits, composed
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.samples import FINAL, SampledLine
from nulog_stream.inputs.stack_traces import Kind
from nulog_stream.inputs.times import from_milliseconds

_PREAMBLE = re.compile(r"# \S+: |SET timestamp=\d+;$|use \S+;$")
_PREAMBLE_PAIR = re.compile(r"(?<!\S)(\w+): +([^\s:]+)(?!\S)")
_holds_sql = lru_cache(maxsize=4096)(holds_sql)


class HalfRecord(msgspec.Struct, omit_defaults=True, gc=False):
    """A record as far as the input fills it."""

    id: str
    timestamp: str | None
    level: str | None
    service: str | None
    fields: dict[str, Any]
    message: str
    received: int | None = None
    host: str | None = None
    logger: str | None = None
    trace_id: str | None = None
    detail: str | None = None
    exception: dict[str, str] | None = None
    continues: bool = False
    # The template, and after it the model's other keys, which are written once for each shape.
    template: msgspec.Raw | None = None


class Events:
    """A batch of events, from any number of files or partitions."""

    def __init__(self) -> None:
        self.lines: list[Line] = []
        # What the model reads.
        self.messages: list[str] = []
        # The lines of stack traces, by place. Rules parse them, and the model sees them as empty.
        self.trace_lines: dict[int, tuple[Template, list[str]]] = {}
        # The lines that make no record, with their ids.
        self.refused: list[tuple[str, Line]] = []
        self.records: list[HalfRecord] = []

    def add(self, prefix: str, lines: Sequence[Line], service: str) -> None:
        """An id is `prefix` and the line's place. `service` is for an event that names none."""
        for line in lines:
            if line.refusal:
                self.refused.append((f"{prefix}{line.number}{line.id_end}", line))
                continue
            line.service = line.service or service or None
            record = HalfRecord(
                f"{prefix}{line.number}{line.id_end}",
                line.timestamp
                or (None if line.received is None else from_milliseconds(line.received)),
                line.level,
                line.service,
                line.fields,
                line.text.lstrip() if line.has_header else line.text,
                line.received,
                line.host,
                line.logger,
                line.trace_id,
            )
            if not (message := record.message).isascii():
                message = record.message = composed(message)
            if line.kind or line.tail or line.trace or line.is_numbered or "\n" in message:
                message = self._complete(record, line)
            self.lines.append(line)
            self.records.append(record)
            self.messages.append(message)

    def finish(self, parsed: Iterable[bytes]) -> list[bytes]:
        """Each record's JSON, given the text that follows `"template":` in it."""
        for record, rest in zip(self.records, map(msgspec.Raw, parsed), strict=True):
            record.template = rest
        return list(map(exact_json.dumps, self.records))

    def sampled(self, index: int) -> SampledLine:
        line, message = self.lines[index], self.messages[index]
        if not message.strip():
            return SampledLine("")
        is_headed = line.headed_text is not None and not line.headed_text.startswith(FINAL)
        if is_headed and (first := str(line.headed_text).partition("\n")[0]):
            head, newline, more = message.partition("\n")
            if head.strip() in first:
                return SampledLine.of(first.rstrip("\r") + newline + more, line.service)
        return SampledLine.of(FINAL + message, line.service)

    def _complete(self, record: HalfRecord, line: Line) -> str:
        """Share an event's lines between its message and its detail. Returns the model's text."""
        lines = [part.rstrip("\r") for part in record.message.lstrip("\r\n").split("\n")]
        message, rest = _message_and_rest(lines + (line.tail.lines if line.tail else []), line)
        record.message = message
        record.detail = "\n".join(rest).lstrip("\n").rstrip() or None
        if record.detail or line.trace or line.kind is Kind.CRASH:
            trace = rest if record.detail else (line.trace or "").split("\n")
            record.exception = stack_traces.exception_of([message, *trace])
        record.continues = _continues(line, bool(rest)) and bool(message.strip())
        if record.continues and (ruled := stack_traces.trace_template(message, line.kind)):
            self.trace_lines[len(self.messages)] = ruled
            return ""
        return message


def _message_and_rest(lines: list[str], line: Line) -> tuple[str, list[str]]:
    message, *rest = lines
    comments: list[str] = []
    if rest and (not message.strip() or line.kind is Kind.PREAMBLE):
        # The header stood on a line of its own, as in .NET's console and in slow query logs.
        start = next((index for index, text in enumerate(lines) if _is_message(text)), 0)
        message, rest, comments = lines[start].lstrip(), lines[start + 1 :], lines[:start]
        for key, value in _PREAMBLE_PAIR.findall(" ".join(comments)):
            line.keep(key, value)
    if not rest:
        return message, comments
    is_statement = line.tail is not None and line.tail.phase is Phase.OVER and any(comments)
    start_of_it = blur_digits("\n".join([message, *rest[:8]])[:SQL_WITHIN]).decode()
    if is_statement or _holds_sql(start_of_it, len(message) + 8):
        kinds = map(stack_traces.kind_of, rest)
        end = next(
            (index for index, kind in enumerate(kinds) if kind in stack_traces.OF_TRACE), len(rest)
        )
        message, rest = message + "\n".join(["", *rest[:end]]).rstrip(), rest[end:]
    return message, comments + rest


def _is_message(text: str) -> bool:
    return any(map(str.isalnum, text)) and not _PREAMBLE.match(text)


def _continues(line: Line, has_rest: bool) -> bool:
    """Whether the event's first line is the middle of an event that went out before it."""
    if line.is_whole:
        return False
    # After a header or a syslog tag, a few spaces are padding.
    is_indented = not line.has_own_header and (
        line.kind is Kind.INDENTED
        or (line.kind is Kind.SPACED and not line.is_tagged and not line.has_header)
    )
    is_cut_short = line.kind is Kind.TRACEBACK and not has_rest
    return is_indented or is_cut_short or line.is_numbered or line.kind in (Kind.FRAME, Kind.CAUSE)
