"""Every program's words and numbers for severity, as our six."""

from typing import Literal, get_args

Level = Literal["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"]
LEVELS: tuple[Level, ...] = get_args(Level)
_WORDS: dict[Level, str] = {
    "TRACE": "trace trc trce verbose vrb finest finer v t",
    "DEBUG": "debug dbg dbug debu debg fine config d",
    "INFO": "info inf information informational notice note log system success i",
    "WARN": "warn warning wrn w",
    "ERROR": "error err erro eror severe fail e",
    "FATAL": "fatal fata ftl critical crit alert emerg emergency panic dpanic f",
}
_BY_WORD = {word: level for level, words in _WORDS.items() for word in words.split()}
# The words that are taken for a level even where nothing around them says that one stands.
LEVEL_PATTERN = (
    "(?:TRACE|DEBUG|INFO|NOTICE|WARNING|WARN|ERROR|SEVERE|CRITICAL|CRIT|FATAL|PANIC|FINEST|FINER"
    "|FINE|TRC|DBG|INF|WRN|ERR|FTL)"
)

# One number means different levels to different programs, so each has its scale.
Scale = dict[int, Level]
SYSLOG: Scale = dict(
    enumerate(["FATAL", "FATAL", "FATAL", "ERROR", "WARN", "INFO", "INFO", "DEBUG"])
)
PRIORITY: Scale = {number: SYSLOG[number % 8] for number in range(192)}
PINO: Scale = dict(zip(range(10, 61, 10), LEVELS, strict=True))
PYTHON: Scale = dict(zip([5, *range(10, 51, 10)], LEVELS, strict=True))
_HUNDREDS: Scale = {100: "DEBUG", 200: "INFO", 600: "FATAL"}
MONOLOG: Scale = _HUNDREDS | {250: "INFO", 300: "WARN", 400: "ERROR", 500: "FATAL", 550: "FATAL"}
GOOGLE: Scale = _HUNDREDS | {300: "INFO", 400: "WARN", 500: "ERROR", 700: "FATAL", 800: "FATAL"}
OPENTELEMETRY: Scale = {number: LEVELS[(number - 1) // 4] for number in range(1, 25)}


def normalise(level: str, scale: Scale = SYSLOG | PINO) -> Level | None:
    """A word, as in `warning` or `DEBUG2`, or a number on `scale`."""
    text = level.strip().lower()
    if len(text) <= 3 and text.isascii() and text.isdigit():
        return scale.get(int(text))
    return _BY_WORD.get(text if len(text) < 3 else text.rstrip("0123456789"))
