"""Every program's words for severity, as our six."""

from functools import lru_cache

LEVELS = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")
_WORDS = {
    "TRACE": "trace trc verbose finest finer v t",
    "DEBUG": "debug dbg dbug fine config debug1 debug2 debug3 debug4 debug5 d",
    "INFO": "info inf information informational notice note log system i",
    "WARN": "warn warning wrn w",
    "ERROR": "error err eror severe e",
    "FATAL": "fatal ftl critical crit alert emerg emergency panic dpanic f",
}
_BY_WORD = {word: level for level, words in _WORDS.items() for word in words.split()}
_SYSLOG = ("FATAL", "FATAL", "FATAL", "ERROR", "WARN", "INFO", "INFO", "DEBUG")
# The words that are taken for a level even where no layout says that one stands.
LEVEL_PATTERN = (
    "(?:TRACE|DEBUG|INFO|NOTICE|WARNING|WARN|ERROR|SEVERE|CRITICAL|CRIT|FATAL|PANIC|FINEST|FINER"
    "|FINE|TRC|DBG|INF|WRN|ERR|FTL)"
)


@lru_cache(maxsize=256, typed=True)
def normalise(level: object) -> str | None:
    """A word, a syslog severity (0 to 7), or pino's and Bunyan's number (10 to 60)."""
    text = str(level).strip().lower()
    if len(text) <= 2 and text.isdecimal():
        number = int(text)
        if number < len(_SYSLOG):
            return _SYSLOG[number]
        return LEVELS[number // 10 - 1] if number in range(10, 61, 10) else None
    return _BY_WORD.get(text)
