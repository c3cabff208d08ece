"""Events that are over: each one's message and detail, and the text for the model."""

import re
from collections.abc import Iterable
from functools import lru_cache

import msgspec

from nulog_model.templates.template import Template
from nulog_model.text.grammars import SQL_WITHIN, holds_sql
from nulog_model.training.sample import SampledLine
from nulog_stream.inputs import stack_traces
from nulog_stream.inputs.exact_json import dumps
from nulog_stream.inputs.headers.header import blur_digits, composed
from nulog_stream.inputs.layers import Layer
from nulog_stream.inputs.lines import FINAL, Line

_PREAMBLE = re.compile(r"# \S+: |SET timestamp=\d+;$|use \S+;$")
_PREAMBLE_PAIR = re.compile(r"(?<!\S)(\w+): +([^\s:]+)(?!\S)")
_holds_sql = lru_cache(maxsize=4096)(holds_sql)


class Details(msgspec.Struct, omit_defaults=True):
    """A record's keys for an event of several lines."""

    detail: str | None = None
    exception: dict[str, str] | None = None
    continues: bool = False


class Events:
    """A batch of events, from any number of files or partitions."""

    def __init__(self) -> None:
        # Each event's first line, whose text is its message.
        self.lines: list[Line] = []
        self.ids: list[str] = []
        # By place, of the events that have any.
        self.details: dict[int, Details] = {}
        # What the model reads.
        self.messages: list[str] = []
        # The lines of stack traces, by place. Rules parse them, and the model sees them as empty.
        self.trace_lines: dict[int, tuple[Template, list[str]]] = {}
        # The lines that make no record, with their ids.
        self.refused: list[tuple[str, Line]] = []

    def add(self, prefix: str, lines: Iterable[Line], service: str) -> None:
        """An id is `prefix` and the line's place. `service` is for an event that names none."""
        for line in lines:
            event_id, text = f"{prefix}{line.number}{line.id_end}", line.text
            if line.refusal:
                self.refused.append((event_id, line))
                continue
            if not text.isascii():
                line.text = text = composed(text.lstrip() if line.plan.has_header else text)
            if line.kind or line.tail or line.trace or line.is_numbered or "\n" in text:
                text = self._complete(line)
            line.service = line.service or line.sent_as or service or None
            self.lines.append(line)
            self.ids.append(event_id)
            self.messages.append(text)

    def sampled(self, index: int) -> SampledLine:
        return SampledLine.of(self.sampled_text(index), self.lines[index].service)

    def sampled_text(self, index: int) -> str:
        line, message = self.lines[index], self.messages[index]
        if not message.strip():
            return ""
        is_headed = line.headed_text is not None and not line.headed_text.startswith(FINAL)
        if is_headed and (first := str(line.headed_text).partition("\n")[0]):
            head, newline, more = message.partition("\n")
            if head.strip() in first:
                return first.rstrip("\r") + newline + more
        return FINAL + message

    def _complete(self, line: Line) -> str:
        """Share an event's lines between its message and its detail. Returns the model's text."""
        text = line.text.lstrip() if line.plan.has_header else line.text
        lines = [part.rstrip("\r") for part in text.lstrip("\r\n").split("\n")]
        message, rest = _message_and_rest(lines + (line.tail.lines if line.tail else []), line)
        line.text, detail, exception = message, "\n".join(rest).lstrip("\n").rstrip(), None
        if detail or line.trace or line.kind == "crash":
            trace = rest if detail else (line.trace or "").split("\n")
            exception = stack_traces.exception_of([message, *trace])
        continues = _continues(line, bool(rest)) and bool(message.strip())
        if detail or exception or continues:
            self.details[len(self.lines)] = Details(detail or None, exception, continues)
        if continues and (ruled := stack_traces.trace_template(message, line.kind)):
            self.trace_lines[len(self.lines)] = ruled
            return ""
        return message


def _message_and_rest(lines: list[str], line: Line) -> tuple[str, list[str]]:
    message, *rest = lines
    comments: list[str] = []
    if rest and (not message.strip() or line.kind == "preamble"):
        # The header stood on a line of its own, as in .NET's console and in slow query logs.
        start = next((index for index, text in enumerate(lines) if _is_message(text)), 0)
        message, rest, comments = lines[start].lstrip(), lines[start + 1 :], lines[:start]
        if pairs := dict(_PREAMBLE_PAIR.findall(" ".join(comments))):
            line.add(Layer("addition", tuple(pairs)), *map(dumps, pairs.values()))
    if not rest:
        return message, comments
    is_statement = line.tail is not None and line.tail.phase == "over" and any(comments)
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
    if line.plan.is_whole:
        return False
    # After a header or a syslog tag, a few spaces are padding.
    is_indented = not line.plan.has_own_header and (
        line.kind == "indented"
        or (line.kind == "spaced" and not line.is_tagged and not line.plan.has_header)
    )
    is_cut_short = line.kind == "traceback" and not has_rest
    return is_indented or is_cut_short or line.is_numbered or line.kind in ("frame", "cause")
