"""The standard headers. Each pattern is bounded, so a long line costs no more than a short one."""

import re

from nulog_model.grammars import ACCESS_LOG
from nulog_stream.inputs.layer import Layer, header_layer
from nulog_stream.inputs.levels import LEVEL_PATTERN
from nulog_stream.inputs.patterns import one_of
from nulog_stream.inputs.times import ANY_TIME, TIME_PATTERNS

LONGEST_HEADER = 1024
_RFC3339 = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:?\d\d)"
_BSD_TIME = r"[A-Z][a-z]{2} +\d\d? (?:\d{4} )?\d\d:\d\d:\d\d(?:\.\d+)?"
_NOT_LEVEL = rf"(?!\[?(?i:{LEVEL_PATTERN})\b[^-.])"
_HOST = rf"{_NOT_LEVEL}(?P<host>\w[\w.:-]*(?<!:))"
_LIKE_A_HOST = r"(?=localhost |[a-z][\w.-]*[-.\d][\w.-]* |\d+\.\d+\.\d+\.\d+ )"
_TAG = r"(?P<service>[^\s\[\]:]+(?: [^\s\[\]:]+){0,3}?(?=\[\d)|[^\s\[\]:]+)(?:\[(?P<pid>\d+)\])?"
_AFTER_TAG = (
    # rsyslog writes no colon after a tag that reached it in RFC 5424 form.
    r"(?:(?: \((?P<sender>[^()]*)\))?:|(?<=\]))(?: |$)"
    r"(?:\[(?P<sequence>\d+)-(?P<part>\d+)\] )?"
)
_PRIORITY = r"(?:<(?P<priority>\d{1,3})>)?"
_DOTTED = r"[A-Za-z_][\w$-]*(?:\.[\w$-]+)+(?::\d+)?"
_BRACKETS = r"(?:[^\[\]]|\[[^\[\]]*\])*+"
_OSLO_CONTEXT = r"\[(?:-|(?:None )?req-[^\]]*)\]"

# Written by whatever carries the lines, so a trace has one on every line.
_CARRIERS = {
    "CRI": rf"(?P<time>{_RFC3339}) (?P<stream>stdout|stderr) (?P<logtag>[FP])(?: |$)",
    "RFC 5424": rf"<(?P<priority>\d{{1,3}})>1 (?P<time>{_RFC3339}|-) (?P<host>\S+) "
    r"(?P<service>\S+) (?P<pid>\S+) (?P<msgid>\S+) "
    r"(?P<structured_data>-|(?:\[(?:[^\]\\]|\\.)*+\])+)(?: \ufeff?|$)",
    "RFC 3164": rf"{_PRIORITY}(?P<time>{_BSD_TIME}) (?:{_HOST} )?{_NOT_LEVEL}{_TAG}{_AFTER_TAG}",
    "RFC 3164, no tag": rf"{_PRIORITY}(?P<time>{_BSD_TIME}) {_LIKE_A_HOST}{_HOST} ",
    # Without the look-ahead, "Connection failed:" after a time would read as host and tag.
    "rsyslog": rf"{_PRIORITY}(?P<time>{_RFC3339}) "
    rf"(?:{_LIKE_A_HOST}|(?=\S+ \S+\[\d+\])|(?<=\.\d{{6}}[-+]\d\d:\d\d )(?![A-Z][a-z]+ ))"
    rf"{_HOST} {_NOT_LEVEL}{_TAG}{_AFTER_TAG}",
    "Logstash": r"(?P<time>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}(?:\d{3}){0,2}Z) "
    rf"(?:%\{{host\}}|\{{(?P<host__2>[^{{}}\"]*=[^{{}}]*)\}}"
    rf"|(?:{_LIKE_A_HOST}|(?=[a-z]\w* (?:\[?{ANY_TIME}|\{{\"))){_HOST}) ",
}
_PROGRAMS = {
    "klog": r"(?P<level>[IWEF])(?P<month>\d\d)(?P<time>\d\d \d\d:\d\d:\d\d\.\d+) +(?P<thread>\d+) "
    r"(?P<caller>\S+:\d+)\](?: |$)",
    "nginx": r"(?P<time>\d{4}/\d\d/\d\d \d\d:\d\d:\d\d) \[(?P<level>[a-z]+)\] "
    r"(?P<pid>\d+)#(?P<thread>\d+): (?:\*(?P<connection>\d+) )?",
    "Apache": rf"\[(?P<time>{TIME_PATTERNS['month first']})\] "
    r"\[(?:(?P<logger>\w*):)?(?P<level>[a-z]+\d?)\] "
    r"(?:\[pid (?P<pid>\d+)(?::tid (?P<thread>\d+))?\] (?:\[client (?P<client>\S+)\] )?)?",
    # log_line_prefix is free-form. The level and its two spaces end it.
    "PostgreSQL": rf"(?P<time>{TIME_PATTERNS['iso']})[ :]*(?:\[(?P<pid>\d+)\]:? ?)?"
    r"(?P<prefix>.{0,200}?)(?::\[(?P<pid__2>\d+)\])?[ :]?\b"
    r"(?:(?P<level>LOG|INFO|NOTICE|WARNING|ERROR|FATAL|PANIC|DEBUG\d?):  "
    r"|(?=(?:DETAIL|HINT|CONTEXT|STATEMENT|QUERY):  ))",
    "MySQL": rf"(?P<time>{TIME_PATTERNS['iso']}) +(?P<thread>\d+) "
    r"\[(?P<level>Note|Warning|ERROR|System)\] (?:\[(?P<code>MY-\d+)\] \[(?P<logger>\w+)\] )?",
    "MySQL 5": r"(?P<year>\d\d)(?P<time>\d{4} +\d\d?:\d\d:\d\d) "
    r"(?:\[(?P<level>Note|Warning|ERROR)\] |(?=mysqld_safe |InnoDB: ))",
    "Redis": rf"(?P<pid>\d+):(?P<role>[MSCX]) (?P<time>{TIME_PATTERNS['day first']}) "
    r"(?P<mark>[-.*#]) ",
    "Redis signal": r"(?P<pid>\d+):signal-handler \((?P<time>\d+)\) ",
}
# log4j, logback, Spring Boot, Python's logging and oslo.log arrange the same few fields.
_LOGGING = {
    "time first": rf"(?P<open>\[)?(?P<time>{ANY_TIME})(?(open)\]\s*|\s+)"
    rf"(?:(?P<pid>\d+) +)?(?:\[(?P<thread>{_BRACKETS})\] *)??"
    rf"(?:- (?P<logger>\S+) (?=- )|(?P<logger__2>{_DOTTED}) +)?(?:[-|] +)?"
    rf"(?:\[ *(?P<level>(?i:{LEVEL_PATTERN})) *\]|"
    rf"(?:(?P<channel>[a-z]+)\.)?"
    rf"(?P<level__2>{LEVEL_PATTERN}(?![^\s:])|(?i:{LEVEL_PATTERN})(?=[:\t]))):?"
    r"(?:\t(?P<caller>\S+\.go:\d+)(?=\t))?"
    rf"(?:\s*[-|](?= ))?\s*(?:(?P<pid__2>\d+) --- (?:\[(?P<service>[^\[\]]*)\] (?=\[))?)?"
    rf"(?:(?:\[ *(?P<thread__2>{_BRACKETS})\] +)?"
    rf"(?:(?P<logger__3>{_DOTTED})(?: *:| +[-|])|(?P<logger__4>[A-Za-z_]\S*) +[-|]"
    rf"|(?(pid)(?P<logger__5>{_DOTTED}|[a-z_]+(?= {_OSLO_CONTEXT}))"
    rf"(?: (?P<context>{_OSLO_CONTEXT}))?|(?!)))"
    r"(?: |$))?",
    "Celery, env_logger, Serilog": rf"\[(?P<time>{ANY_TIME}):? +"
    rf"(?P<level>{LEVEL_PATTERN})(?:/(?P<process>[\w-]+)| +(?P<logger>[\w:.]+))? *\] ",
    "Ruby": rf"[DIWEF], \[(?P<time>{ANY_TIME}) #(?P<pid>\d+)\] +(?P<level>[A-Z]+) -- "
    r"(?P<logger>\S*): ",
    "level first": rf"\[?(?P<level>{LEVEL_PATTERN})\]?:? +(?:\[(?P<thread>[^\]\d][^\]]*)\] )?"
    rf"\[?(?P<time>{ANY_TIME})\]?:? ",
    "Python's default": rf"(?P<level>{LEVEL_PATTERN}):(?P<logger>[\w.]+):",
    "level alone": rf"(?:\[(?P<level>{LEVEL_PATTERN}) ?\]:?|(?P<level__2>{LEVEL_PATTERN}):?) +",
    "PostgreSQL through syslog": r"(?P<level>LOG):  ",
    "time alone": rf"(?P<open>\[)?(?P<time>{ANY_TIME})(?(open)\]):?(?: -)?\s",
}
_MAY_HAVE_HEADER = re.compile(
    rf"[\[<]?(?:\d|[A-Z][a-z]{{2}},? +(?:\d|[A-Z][a-z]{{2}} )|[DIWEF][\d,]|LOG:|{LEVEL_PATTERN})"
)
_SPECIFIC = [
    (re.compile(pattern, re.ASCII), name in _PROGRAMS)
    for name, pattern in (_CARRIERS | _PROGRAMS).items()
]
_any_specific = re.compile(
    f"(?={_MAY_HAVE_HEADER.pattern})(?:{one_of(pattern for pattern, _ in _SPECIFIC)})"
).match
_GENERAL = [re.compile(pattern, re.ASCII) for pattern in _LOGGING.values()]
# Kafka's own layout puts the logger last.
_LOGGER_LAST = re.compile(r" \(([a-z]+(?:\.[\w$]+)+)\)$")
_ESCAPED = re.compile(r"(?<! )#(01[12])(?!\d)")
_REDIS_LEVELS = {".": "debug", "-": "debug", "*": "notice", "#": "warning"}


def any_header() -> str:
    """A pattern for every standard header but an access log's."""
    patterns = [*(pattern for pattern, _ in _SPECIFIC), *_GENERAL]
    return f"(?={_MAY_HAVE_HEADER.pattern})(?:{one_of(patterns)})"


def specific_header(text: str) -> Layer | None:
    """A header that names its program or carrier beyond doubt."""
    if '] "' in text and (found := ACCESS_LOG.match(text)):
        return _access_log(found)
    for pattern, is_header in _SPECIFIC if _any_specific(text, 0, LONGEST_HEADER) else ():
        if found := pattern.match(text, 0, LONGEST_HEADER):
            return _specific_layer(found.groupdict(), text[found.end() :], is_header)
    return None


def general_header(text: str) -> Layer | None:
    """A logging library's header. A learned layout, which may know more of it, goes first."""
    for pattern in _GENERAL if _MAY_HAVE_HEADER.match(text) else ():
        if found := pattern.match(text, 0, LONGEST_HEADER):
            parts, inner = found.groupdict(), text[found.end() :]
            bracketed = parts.pop("open", None)
            if bracketed and (last := _LOGGER_LAST.search(inner, max(len(inner) - 200, 0))):
                parts["logger__6"], inner = last[1], inner[: last.start()]
            return header_layer(parts, inner)
    return None


def _specific_layer(parts: dict[str, str | None], inner: str, is_header: bool) -> Layer:
    time = parts["time"] or ""
    if month := parts.pop("month", None):
        parts["time"] = f"{month}-{time}"
    if year := parts.pop("year", None):
        parts["time"] = f"20{year}-{time[:2]}-{time[2:]}"
    if mark := parts.pop("mark", None):
        parts["level"] = _REDIS_LEVELS[mark]
    if priority := parts.pop("priority", None):
        parts["facility"], parts["level"] = map(str, divmod(int(priority), 8))
    # Syslog daemons write a tab as #011 and a newline as #012.
    if not is_header and "#01" in inner and "logtag" not in parts:
        inner = _ESCAPED.sub(lambda found: chr(int(found[1], 8)), inner)
    layer = header_layer(parts, inner, is_header=is_header)
    layer.continues = parts.get("part") not in (None, "1")
    return layer


def _access_log(found: re.Match[str]) -> Layer:
    method, _, rest = found["request"].partition(" ")
    target, _, protocol = rest.rpartition(" ") if " " in rest else (rest, "", "")
    path, _, query = target.partition("?")
    parts = found.groupdict() | {"method": method, "path": path, "query": query}
    fields: dict[str, object] = {
        name: None if parts[name] in ("-", "") else parts[name]
        for name in "client user method path query status bytes referer user_agent time".split()
    }
    fields["protocol"] = protocol or None
    return Layer(found.string, fields, {"time": (found["time"], "time")}, True, is_last=True)
