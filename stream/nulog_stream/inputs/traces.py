"""Stack traces of Java, Python and Go: which lines belong to one, and what was thrown."""

import hashlib
import re
from typing import Any

from nulog_model.pins import Pin
from nulog_model.template import Template
from nulog_model.tokenizer import WILDCARD

PYTHON_START = "Traceback (most recent call last):"
_JAVA_TYPE = r"(?:[a-zA-Z_]\w*+\.)++[A-Z][\w$]*+"
_JAVA_FRAME = r"at (?P<java>[\w$./@<>-]++)\([^()]*+\)"
_PYTHON_FRAME = r'File "(?P<file>[^"]++)", line \d+(?:, in (?P<python>\S++))?'
# A bare `a.b()` could be any program's message, so one mark of Go is needed.
_GO_CALL = (
    r"(?:created by |(?=(?:main|runtime)\.\S+\(\)|\S*\((?:0x|\{|\*|\.\.\.)))"
    r"(?P<go>[\w./\[\]%-]++(?:\(\*[\w.\[\]]++\)[\w.-]++)?)(?:\([^()]*+\)| in goroutine \d+)?$"
)
_THROWN = (
    rf"(?P<type>{_JAVA_TYPE}(?:(?<=Exception)|(?<=Error)|(?<=Throwable)))"
    r"(?::\s?(?P<message>.*)|$)"
)

TRACE_LINE = re.compile(
    rf"\s*+(?:{_JAVA_FRAME}|{_PYTHON_FRAME}|\.\.\. \d+ (?:more\b|common frames)"
    r"|Caused by: |Suppressed: "
    rf"|{re.escape(PYTHON_START)}|During handling of the above\b|The above exception was"
    rf"|goroutine \d+ .*\]:$|\[signal SIG|stack traceback:|{_GO_CALL})"
)
EXCEPTION_LINE = re.compile(rf"{_THROWN}|[A-Z]\w*(?:Error|Exception)(?::|$)")
_FRAME = re.compile(rf"\s*+(?:{_JAVA_FRAME}|{_PYTHON_FRAME}|{_GO_CALL})")
_JAVA_THROWN = re.compile(rf"(?<![\w.]){_THROWN}")
_NAMED = re.compile(r"(?P<type>[A-Za-z_][\w.$<>]*+)(?::\s?(?P<message>.*))?$")
_GO_PANIC = re.compile(r"(?P<type>panic|fatal error): (?P<message>.*)")
_TEMPLATES = [
    Pin(text)
    for text in (
        "at <*>",
        'File "<*>", line <*>',
        "... <*> more",
        "... <*> common frames omitted",
        "Caused by: <*>",
        "Suppressed: <*>",
        "goroutine <*> [<*>]:",
        "created by <*>",
    )
]
_SOURCE_LINE = Template.of(WILDCARD)


def is_trace_line(message: str) -> bool:
    """A frame, or one of the fixed lines between frames."""
    return TRACE_LINE.match(message) is not None


def is_exception_line(message: str) -> bool:
    return EXCEPTION_LINE.match(message) is not None


def trace_template(message: str) -> tuple[Template, list[str]] | None:
    """For a line of a trace that came on its own: one of a few templates, at any depth."""
    for pin in _TEMPLATES:
        if (params := pin.params(message)) is not None:
            return pin.template, params
    is_code = message.startswith(("    ", "\t/")) or _FRAME.match(message)
    return (_SOURCE_LINE, [message.strip()]) if is_code else None


def exception_of(lines: list[str]) -> dict[str, Any] | None:
    """From an event's message and the lines after it."""
    frames = [found for line in lines if (found := _FRAME.match(line))]
    if any(frame["file"] for frame in frames):
        kind, chain = "file", _python_chain(lines)
    elif any(frame["java"] for frame in frames):
        kind, chain = "java", _java_chain(lines)
    else:
        kind, chain = "go", [found for line in lines if (found := _GO_PANIC.search(line))][:1]
    frames = [frame for frame in frames if frame[kind]]
    if not frames or not (chain or any(line.startswith("goroutine ") for line in lines)):
        return None
    # Generated classes and lambdas are numbered, and a file's folder differs between installs.
    names = (
        frame["java"] or frame["go"] or f"{frame['file'].rpartition('/')[2]} {frame['python']}"
        for frame in frames
    )
    stable = re.sub(r"\d+", "", "\n".join(names))
    return {
        "type": chain[0]["type"] if chain else "goroutine dump",
        "message": (chain[0]["message"] or "") if chain else lines[0],
        "root_type": chain[-1]["type"] if chain else "goroutine dump",
        "fingerprint": hashlib.sha256(stable.encode()).hexdigest()[:16],
    }


def _java_chain(lines: list[str]) -> list[re.Match[str]]:
    """Outermost first. An indented cause belongs to a suppressed exception."""
    first_frame = next(at for at, line in enumerate(lines) if _FRAME.match(line))
    heads = lines[:first_frame]
    at_start = (_NAMED.match(line) for line in heads if re.match(_JAVA_TYPE, line))
    anywhere = (_JAVA_THROWN.search(line) or _NAMED.match(line) for line in reversed(heads))
    causes = (_NAMED.match(line, 11) for line in lines if line.startswith("Caused by: "))
    return [*[*filter(None, at_start), *filter(None, anywhere)][:1], *filter(None, causes)]


def _python_chain(lines: list[str]) -> list[re.Match[str]]:
    """Python prints the root first, and each exception unindented after its frames."""
    chain, in_frames = [], False
    for line in lines:
        if _FRAME.match(line):
            in_frames = True
        elif in_frames and (found := _NAMED.match(line)):
            chain.append(found)
            in_frames = False
    return chain[::-1]
