"""Where objects keep the message, the time, the level and the names. Add a shipper's keys here.

Each list has the best first. A dot is a nested object, or part of a key.
"""

from nulog_stream.inputs import levels

MESSAGE = """
    record.message message msg log MESSAGE Message short_message @m @message RenderedMessage @mt
    MessageTemplate textPayload jsonPayload properties.log properties.message fields.message
    event payload body
""".split()
TIME = """
    log_time timestamp @timestamp time ts t.$date t @t asctime datetime date Timestamp timeMillis
    instant.epochSecond __REALTIME_TIMESTAMP timereported
""".split()
# These are as often a count or a duration, so only a written date counts.
TIME_AS_TEXT = ("t",)
# With the scale of a number under that key. None takes only a word.
LEVEL: dict[str, levels.Scale | None] = {
    "error_severity": None,
    "level": levels.PINO | levels.MONOLOG,
    "severity": levels.SYSLOG | levels.GOOGLE,
    **dict.fromkeys("log.level levelname level_name lvl loglevel log_level".split()),
    **dict.fromkeys("severity_text Level LogLevel @l @level syslog.severity_label".split()),
    "levelno": levels.PYTHON,
    "severity_number": levels.OPENTELEMETRY,
    **dict.fromkeys(["PRIORITY", "syslogseverity", "log.syslog.severity.code"], levels.SYSLOG),
    "pri": levels.PRIORITY,
    "s": None,
}
_APP_LABELS = "app", "app.kubernetes.io/name", "app_kubernetes_io/name", "k8s-app"
_LABELS = "kubernetes.labels.", "kubernetes.pod_labels.", "labels.k8s-pod/", "k8s.pod.label."
NAMES = {
    "service": [
        *(labels + label for label in _APP_LABELS for labels in _LABELS),
        *"""service.name kubernetes.container_name kubernetes.container.name k8s.container.name
        resource.labels.container_name resource.labels.service_name resource.labels.function_name
        container_name container.name CONTAINER_NAME service service_name app SYSLOG_IDENTIFIER
        appname app-name programname ident log.syslog.appname logGroup""".split(),
    ],
    "host": "host.name host hostname kubernetes.host kubernetes.node.name _HOSTNAME".split(),
    "logger": "logger logger_name loggerName log.logger Category SourceContext @module".split(),
}
# Azure's name for the service, which is an ordinary key anywhere else.
CATEGORY, BESIDE_CATEGORY = "category", {"properties", "resourceId", "operationName"}
TRACE_ID = "trace_id traceId trace.id traceID TraceId @tr".split()
STACK_TRACE = "exc_info exception exception.stacktrace stack_trace stacktrace stack @x".split()
STACK_TRACE += ["Exception", "error.stack_trace", "err.stack"]

# As objects, Filebeat's `log` describes the file, and an `event` is metadata too.
ONLY_AS_TEXT = ("log", "event")
# Fluent Bit merges a program's keys with its own, which say nothing about the event.
SHIPPERS = frozenset("kubernetes docker stream logtag _p @version".split())
# With one of these, a level is the carrier's, and the message is one line of perhaps several.
CARRIERS = frozenset("facility pri ident appname PRIORITY textPayload syslogseverity".split())
# "P" for a piece of a line that the container runtime split, and "F" for its last piece.
PARTIAL = "_p", "logtag"
# What differs between the lines of one event, besides the time.
PER_LINE = frozenset(
    """offset id insertId receiveTimestamp timestamp_end timegenerated __CURSOR __SEQNUM
    __MONOTONIC_TIMESTAMP _SOURCE_REALTIME_TIMESTAMP _SOURCE_MONOTONIC_TIMESTAMP event""".split()
)
