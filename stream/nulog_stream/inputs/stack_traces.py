"""Stack traces: their lines, and what was thrown. Java, Python, Go, Node, .NET, Ruby, PHP, Rust."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, cast

from nulog_model.templates.pins import Pin
from nulog_model.templates.template import Template
from nulog_model.text.wildcard import WILDCARD

# What a line's first words say of its place in an event. A plain line's kind is empty.
Kind = Literal[
    "",
    "blank",
    # By up to three spaces, and by more.
    "spaced",
    "indented",
    # A frame, or one of the fixed lines between frames.
    "frame",
    # It leads from one exception of a chain to the next.
    "cause",
    # It names an exception, which a message may have announced.
    "thrown",
    "traceback",
    # A runtime's report of an exception that nothing caught.
    "crash",
    # What could be anything, but ends or fills a trace when it stands in one.
    "trailer",
    # A comment above a statement in a slow query log.
    "preamble",
]
OF_TRACE = ("frame", "cause", "thrown", "traceback", "crash")

_TYPE = r"(?:[A-Za-z_]\w*+(?:\.|::|\\))*+[A-Z][\w$]*+"
_ENDS_LIKE_ONE = r"(?:(?<=Exception)|(?<=Error)|(?<=Throwable))"
# Node puts a code after the type, and .NET a number.
_MESSAGE = r"(?: [\[(]\w+[\])])?(?::\s?(?P<message>.*)|$)"
_AT_FRAME = (
    r"at (?:async |new )?(?:(?P<call>[^\s(]*[./][^\s(]*+)\("
    r"|(?P<function>[^\s(]++)(?: \[as \S+\])? \((?:\S+:\d|<anon|index |native)"
    r"|(?P<script>\S+):\d+:\d+)"
)
_PYTHON_FRAME = r'File "(?P<file>[^"]++)", line \d+(?:, in (?P<function>\S++))?'
# A bare `a.b()` could be any program's message, so one mark of Go is needed.
_GO_FRAME = (
    r"(?:created by |(?=(?:main|runtime)\.\S+\(\)|\S*\((?:0x|\{0x|\*|\.\.\.)))"
    r"(?P<call>[\w./\[\]%-]++(?:\(\*[\w.\[\]]++\)[\w.-]++)?)(?:\([^()]*+\)?| in goroutine \d+)?$"
)
_RUBY_PLACE = r"(?P<file>[^\s:]++):\d+:in [`'](?P<function>[^']*+)'"
_RUBY_FRAME = rf"(?:from )?{_RUBY_PLACE}"
_PHP_FRAME = r"#\d+ (?:(?P<file>\S+)\(\d+\): |\[internal function\]: |\{main\})(?P<function>[^(]*)"
_RUST_FRAME = r"\d+: +(?:0x\w+ - )?(?P<call>\S*::.*?)(?:::h[0-9a-f]{16})?$"
_RUST_PANIC = r"thread '[^']*'(?: \(\d+\))? panicked at "
_TRACEBACK = r"(?:\+ Exception Group )?Traceback \(most recent call last\):"

_KINDS = {
    "blank": r"\s*$",
    "traceback": rf"\s*+{_TRACEBACK}",
    "cause": r"\s*+(?:Caused by: |---> |\[cause\]: |During handling of the above\b"
    rf"|The above exception was|Next {_TYPE}{_ENDS_LIKE_ONE}:)",
    "crash": rf"panic: |fatal error: |{_RUST_PANIC}|Exception in thread |{_RUBY_PLACE}: "
    r"|Unhandled [eE]xception[.:] |(?:PHP )?Fatal error: +Uncaught ",
    "frame": rf'\s*+(?:{_AT_FRAME}|File "|{_GO_FRAME}|{_RUBY_FRAME}$|{_PHP_FRAME}|Suppressed: '
    r"|\.\.\. \d+ (?:more\b|common frames)|goroutine \d+ .*\]:$|coroutine \d+:$"
    r"|\[signal SIG|--- End of "
    r"|(?:PHP )?[sS]tack (?:trace|traceback|backtrace):$|\[stacktrace\]|note: .*RUST_BACKTRACE)",
    "thrown": rf"(?:Uncaught )?{_TYPE}{_ENDS_LIKE_ONE}(?:{_MESSAGE}| \(.*\):$)",
    "indented": r"\t| {4}",
    "spaced": r"\s",
    "trailer": r'(?:[\]})]+,?|"|exit status \d+|Node\.js v\S+|[^\s(.]*+\.[^\s(]++\(\S*\))$',
    "preamble": r"# (?:Time|User@Host): ",
}
_KIND = re.compile(
    "|".join(
        f"(?P<{kind}>{re.sub(r'[(][?]P<[a-z]+>', '(?:', start)})" for kind, start in _KINDS.items()
    )
)
_NAMED = re.compile(rf"(?P<type>[A-Za-z_](?:[\w.$<>\\`+]|::)*+){_MESSAGE}")
_THROWN = re.compile(rf"(?<![\w.:\\])(?P<type>{_TYPE}{_ENDS_LIKE_ONE}){_MESSAGE}")
_CAUSE = re.compile(r"^Caused by: |^\s*\[cause\]: | ---> (?:\(Inner Exception #0\) )?")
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


def kind_of(text: str) -> Kind:
    """It is the same with the digits blurred, and with the text cut after its first quote."""
    return cast("Kind", found.lastgroup) if (found := _KIND.match(text)) else ""


def names_exception(text: str) -> bool:
    """Whether it can be the last line of a Python traceback."""
    return _NAMED.match(text) is not None


def trace_template(message: str, kind: Kind) -> tuple[Template, list[str]] | None:
    """For a line of a trace that came on its own: one of a few templates, at any depth."""
    for pin in _TEMPLATES:
        if (params := pin.params(message)) is not None:
            return pin.template, params
    is_code = kind == "frame" or message.startswith(("    ", "\t/"))
    return (_SOURCE_LINE, [message.strip()]) if is_code else None


class _Thrown(NamedTuple):
    type: str
    message: str


def _thrown(matches: Iterable[re.Match[str] | None]) -> list[_Thrown]:
    return [_Thrown(found["type"], found["message"] or "") for found in matches if found]


def _python_chain(lines: Sequence[str]) -> list[_Thrown]:
    """Python prints the root first, and each exception unindented after its frames."""
    chain, in_frames = [], False
    for line in lines:
        # An exception group draws a bar down its left side.
        line = line.lstrip(" ")[2:] if line.lstrip(" ").startswith("| ") else line
        if line.lstrip().startswith('File "'):
            in_frames = True
        elif in_frames and (found := _NAMED.match(line)):
            chain.append(found)
            in_frames = False
    return _thrown(reversed(chain))


def _at_chain(lines: Sequence[str]) -> list[_Thrown]:
    """Java, .NET and Node print the outermost first, above frames that begin with `at`."""
    first_frame = next(index for index, line in enumerate(lines) if line.lstrip().startswith("at "))
    heads = [_CAUSE.split(line)[0] for line in reversed(lines[:first_frame])]
    named = [found for head in heads if (found := _NAMED.match(head))]
    dotted = [found for found in reversed(named) if re.search(r"\.[A-Z]", found["type"])]
    outermost = _thrown([*dotted, *map(_THROWN.search, heads), *named])[:1]
    unframed = [line for line in lines if not line.lstrip().startswith("at ")]
    causes = (cause for line in unframed for cause in _CAUSE.split(line)[1:])
    return outermost + _thrown(map(_NAMED.match, causes))


def _go_chain(lines: Sequence[str]) -> list[_Thrown]:
    panic = re.compile(r"(?P<type>panic|fatal error)(?: serving \S+)?: (?P<message>.*)")
    is_dump = any(line.startswith("goroutine ") for line in lines)
    return _thrown(map(panic.search, lines))[:1] or [_Thrown("goroutine dump", lines[0])] * is_dump


def _ruby_chain(lines: Sequence[str]) -> list[_Thrown]:
    """The interpreter puts the type last, and Rails and loggers put it first."""
    last = re.compile(rf"(?:{_RUBY_PLACE}: |^)(?P<message>.*) \((?P<type>{_TYPE})\)$")
    first = re.compile(rf"\s*(?P<type>{_TYPE})(?: \(|: )(?P<message>.*?)(?:\):)?$")
    return _thrown(last.match(line) or first.match(line) for line in lines)


def _php_chain(lines: Sequence[str]) -> list[_Thrown]:
    """PHP prints the root first, each with its place. Monolog prints the outermost first."""
    place = r"(?: (?:in|at) \S+:\d+\)?)?$"
    logged = re.compile(rf"\((?P<type>{_TYPE})\(code: \w+\): (?P<message>.*?){place}")
    own = re.compile(rf"(?:Uncaught |^Next |^)(?P<type>{_TYPE}): (?P<message>.*?){place}")
    return _thrown(map(logged.search, lines)) or _thrown(map(own.search, reversed(lines)))


def _rust_chain(lines: Sequence[str]) -> list[_Thrown]:
    """Since Rust 1.73 the message stands on the next line."""
    panic = re.compile(rf"{_RUST_PANIC}(?:'(?P<quoted>.*)', )?")
    return [
        _Thrown("panic", found["quoted"] or following)
        for line, following in zip(lines, [*lines[1:], ""], strict=True)
        if (found := panic.search(line))
    ][:1]


# Each language's frames, and what finds its exceptions, outermost first.
_LANGUAGES: list[tuple[re.Pattern[str], Callable[[Sequence[str]], list[_Thrown]]]] = [
    (re.compile(rf"[\s|]*+{_PYTHON_FRAME}"), _python_chain),
    (re.compile(rf"{_RUST_PANIC}(?:.* )?(?P<file>\S+?):\d+:\d+|\s++{_RUST_FRAME}"), _rust_chain),
    (re.compile(rf"\s*+{_AT_FRAME}"), _at_chain),
    (re.compile(rf"\s*+{_RUBY_FRAME}"), _ruby_chain),
    (re.compile(rf".*?\bUncaught .* in (?P<script>\S+):\d+$|\s*+{_PHP_FRAME}"), _php_chain),
    (re.compile(rf"\s*+{_GO_FRAME}"), _go_chain),
]
# No frame or exception needs more of its line, and no pattern is then slow on a long one.
_LONGEST_LINE = 2000
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def exception_of(lines: Sequence[str]) -> dict[str, str] | None:
    """From an event's message and the lines after it."""
    lines = [line[:_LONGEST_LINE] for line in lines]
    by_line = [_frames_in(line.encode().translate(_DIGITS_TO_ZERO)) for line in lines]
    for (_, chain_of), names in zip(_LANGUAGES, zip(*by_line, strict=True), strict=True):
        if any(names) and (chain := chain_of(lines)):
            stable = "".join(filter(None, names)).removesuffix("\n")
            return {
                "type": chain[0].type,
                "message": chain[0].message,
                "root_type": chain[-1].type,
                "fingerprint": hashlib.sha256(stable.encode()).hexdigest()[:16],
            }
    return None


@lru_cache(maxsize=4096)
def _frames_in(blurred: bytes) -> tuple[str, ...]:
    """For each language, the line's part of a fingerprint. It is empty if the line is no frame."""
    matches = (frame.match(blurred.decode()) for frame, _ in _LANGUAGES)
    # Generated classes and lambdas are numbered.
    return tuple(
        re.sub(r"\d+", "", _frame_name(found)) + "\n" if found else "" for found in matches
    )


def _frame_name(frame: re.Match[str]) -> str:
    """A file's folder differs between installs."""
    parts = frame.groupdict()
    file = (parts.get("file") or parts.get("script") or "").rpartition("/")[2]
    return parts.get("call") or f"{file} {parts.get('function')}"
