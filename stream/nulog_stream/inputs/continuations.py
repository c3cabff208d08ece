"""Which lines belong to the event before them: the lines of its trace, dump or statement."""

import re
from datetime import datetime
from enum import Enum, auto

from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.stack_traces import Kind, names_exception

# By the shipper's own clock, a line that comes this much later is no part of an event.
_LONGEST_PAUSE_SECONDS = 5
_STARTS_WITH_TIME = re.compile(r".{0,24}\d:\d\d:\d\d")


class Phase(Enum):
    """How far an event has come."""

    MESSAGE = auto()
    # It has further lines that are no trace.
    DUMP = auto()
    # An exception has been named. Its message may go on, and its frames are yet to come.
    THROWN = auto()
    # One exception of a chain is over, and the next has been announced.
    CAUSE = auto()
    FRAMES = auto()
    # Python names the exception last, so the event is surely unfinished until it has.
    TRACEBACK = auto()
    RAISED = auto()
    # Among the comments of a slow query log, or in the statement under them.
    PREAMBLE = auto()
    OVER = auto()


_IN_TRACE = (Phase.THROWN, Phase.CAUSE, Phase.FRAMES, Phase.TRACEBACK, Phase.RAISED)
_OPENS = {
    Kind.THROWN: Phase.THROWN,
    Kind.CRASH: Phase.THROWN,
    Kind.CAUSE: Phase.CAUSE,
    Kind.FRAME: Phase.FRAMES,
    Kind.TRACEBACK: Phase.TRACEBACK,
}


def first_phase(line: Line) -> Phase:
    if "\n" in line.text or line.is_whole:
        return Phase.OVER
    is_slow_query = line.kind is Kind.PREAMBLE or (line.headed_text or "").startswith("# Time: ")
    return Phase.PREAMBLE if is_slow_query else _OPENS.get(line.kind, Phase.MESSAGE)


def next_phase(phase: Phase, line: Line) -> Phase:
    """After the event has taken the line."""
    if phase is Phase.PREAMBLE:
        is_statement = not line.text.startswith(("#", "SET timestamp=", "use "))
        return Phase.OVER if is_statement and line.text.rstrip().endswith(";") else phase
    if phase is Phase.TRACEBACK:
        is_last = line.kind in (Kind.PLAIN, Kind.THROWN) or line.text.lstrip().startswith("+--")
        return Phase.RAISED if is_last else phase
    return _OPENS.get(line.kind, Phase.DUMP if phase is Phase.MESSAGE else phase)


def belongs(line: Line, event: Line, phase: Phase, rest: list[str]) -> bool:
    """`event` is the last of the line's source, and `rest` are the lines that it has taken."""
    if line.is_whole or event.is_whole or phase is Phase.OVER:
        return False
    if line.is_numbered:
        return True
    if line.has_own_header:
        return _belongs_with_header(line, event, phase)
    return _continues(line, event, phase, rest) and not _is_long_after(event, line)


def _belongs_with_header(line: Line, event: Line, phase: Phase) -> bool:
    """Some loggers repeat their header on each line of a trace, and mostly its time too."""
    if (line.level, line.logger) != (event.level, event.logger) or not event.has_own_header:
        return False
    if line.kind is Kind.FRAME:
        return True
    if phase is Phase.TRACEBACK:
        return line.kind is not Kind.TRACEBACK and (bool(line.kind) or names_exception(line.text))
    if line.kind in (Kind.THROWN, Kind.TRACEBACK) and phase is Phase.MESSAGE:
        return line.header_time == event.header_time
    if line.kind in (Kind.THROWN, Kind.TRACEBACK):
        return phase is Phase.CAUSE
    is_filling = line.kind in (Kind.BLANK, Kind.SPACED, Kind.INDENTED, Kind.TRAILER)
    is_same_time = is_filling and line.header_time == event.header_time
    return phase in _IN_TRACE and (line.kind in (Kind.CAUSE, Kind.BLANK) or is_same_time)


def _continues(line: Line, event: Line, phase: Phase, rest: list[str]) -> bool:
    if phase is Phase.PREAMBLE:
        return not line.has_header and (line.kind is not Kind.PREAMBLE or not (rest or event.text))
    has_frames = phase in (Phase.FRAMES, Phase.RAISED, Phase.TRACEBACK)
    match line.kind:
        case Kind.FRAME | Kind.CAUSE | Kind.INDENTED:
            return True
        case Kind.SPACED:
            # Programs that write to syslog or to a supervisor often begin with a space or two.
            is_wrapped = line.has_header or (line.is_tagged and not event.has_own_header)
            return not is_wrapped or phase is not Phase.MESSAGE
        case Kind.BLANK:
            # Some loggers leave a line free before a trace.
            return phase is not Phase.MESSAGE or _is_failure(event) or _announces_more(event)
        case Kind.THROWN:
            return phase is Phase.TRACEBACK or not has_frames
        case Kind.TRACEBACK:
            return not has_frames
        case Kind.CRASH:
            return _is_cause(line, event, phase) or (phase is Phase.MESSAGE and _is_failure(event))
        case Kind.TRAILER if phase is not Phase.MESSAGE:
            return True
        case Kind.PREAMBLE:
            return False
    if phase is Phase.TRACEBACK:
        return names_exception(line.text)
    if phase is Phase.RAISED:
        return line.text.startswith(("[", "(")) and not _has_time(line)
    if phase is Phase.THROWN and (rest[-1] if rest else event.text).endswith(":"):
        return not _STARTS_WITH_TIME.match(line.text)
    # Where each event has a header, a line without one is more of a dump that has begun.
    has_begun = event.has_header and phase in (Phase.DUMP, Phase.THROWN, Phase.CAUSE) and bool(rest)
    return ((has_begun and any(map(str.strip, rest[-2:]))) or _announces_more(event, phase)) and (
        not _has_time(line)
    )


def _is_cause(line: Line, event: Line, phase: Phase) -> bool:
    """Ruby prints a cause as it prints the exception, straight after that one's frames."""
    is_rubys = line.text.endswith(")") and ":in " in line.text
    return is_rubys and phase is Phase.FRAMES and line.text.split()[-1] not in event.text


def _is_failure(event: Line) -> bool:
    return event.has_own_header and event.level in ("WARN", "ERROR", "FATAL")


def _announces_more(event: Line, phase: Phase = Phase.MESSAGE) -> bool:
    is_open = event.text.rstrip()[-1:] in ":" or event.kind is Kind.THROWN
    return is_open and event.has_header and phase in (Phase.MESSAGE, Phase.DUMP, Phase.THROWN)


def _has_time(line: Line) -> bool:
    return line.has_header or _STARTS_WITH_TIME.match(line.text) is not None


def _is_long_after(event: Line, line: Line) -> bool:
    if not event.seen or not line.seen or event.seen[:19] == line.seen[:19]:
        return False
    pause = datetime.fromisoformat(line.seen) - datetime.fromisoformat(event.seen)
    return pause.total_seconds() > _LONGEST_PAUSE_SECONDS
