"""OpenTelemetry's log export requests, as protobuf or as JSON. Each holds many records."""

import base64
import math
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, LogsData

from nulog_stream.errors import RefusedError
from nulog_stream.inputs import exact_json, levels
from nulog_stream.inputs.envelopes import keys
from nulog_stream.inputs.exact_json import Members
from nulog_stream.inputs.lines import Line, check_growth
from nulog_stream.inputs.times import read_time

# The tag of the request's one field.
FIRST_BYTE = 0x0A
REQUEST_KEYS = ("resourceLogs", "resource_logs")
_ID_KEYS = ("traceId", "spanId")
_NAMES = {
    "service": ["service.name", "k8s.pod.labels.app", *keys.NAMES["service"]],
    "host": ["host.name"],
}


def from_protobuf(value: Line, request: bytes) -> list[Line]:
    """None at all means that the value is something else. Raises `RefusedError`."""
    try:
        return _lines(value, LogsData.FromString(request)) if request[0] == FIRST_BYTE else []
    except DecodeError:
        return []


def from_json(value: Line, members: Members) -> list[Line]:
    lists = {key: members[key] for key in REQUEST_KEYS if key in members}
    if not any(bytes(part).startswith(b"[") for part in lists.values()):
        return []
    try:
        data = _ids_as_base64(msgspec.json.decode(exact_json.dumps(lists)))
        request = json_format.ParseDict(data, LogsData(), ignore_unknown_fields=True)
    except (json_format.ParseError, ValueError, TypeError):
        raise RefusedError("it has resourceLogs, but is not valid OTLP JSON") from None
    return _lines(value, request)


def _lines(value: Line, request: LogsData) -> list[Line]:
    records: list[tuple[LogRecord, dict[str, Any], dict[str, Any], str]] = []
    copied = 0
    for by_resource in request.resource_logs:
        resource, size = (
            _attributes(by_resource.resource.attributes),
            by_resource.resource.ByteSize(),
        )
        for by_scope in by_resource.scope_logs:
            scope = by_scope.scope
            copied += (size + scope.ByteSize()) * len(by_scope.log_records)
            own = _attributes(scope.attributes)
            own |= {"otel.scope.version": scope.version} if scope.version else {}
            records += [(record, resource, own, scope.name) for record in by_scope.log_records]
    check_growth(copied, request.ByteSize())
    lines = value.parts(len(records))
    for line, (record, resource, own, logger) in zip(lines, records, strict=True):
        line.fields, line.logger = resource | own, logger or None
        _open(line, record)
    return lines


def _open(line: Line, own: LogRecord) -> None:
    """Give the line what the record says, and leave it with the body."""
    attributes = _attributes(own.attributes)
    attributes |= {"span_id": own.span_id.hex()} if own.span_id else {}
    attributes |= {"event.name": own.event_name} if own.event_name else {}
    line.keep_all(
        {
            key: attribute
            for key, attribute in attributes.items()
            if line.fields.get(key, ...) != attribute
        }
    )
    line.source, line.is_enveloped = exact_json.dumps(line.fields), True
    line.trace = str(attributes.get("exception.stacktrace", ""))
    line.trace_id = own.trace_id.hex() or None
    line.level = levels.OPENTELEMETRY.get(own.severity_number) or levels.normalise(
        own.severity_text
    )
    line.is_whole = line.level is not None
    if moment := read_time(str(own.time_unix_nano or own.observed_time_unix_nano), line.calendar):
        line.set_time(moment, None)
        line.seen = line.timestamp
    for role, names in _NAMES.items():
        if name := next(
            (candidate for candidate in names if isinstance(line.fields.get(candidate), str)), None
        ):
            line.set_name(role, line.fields.pop(name))
    body = _value(own.body)
    if own.body.HasField("bytes_value"):
        line.text = own.body.bytes_value.decode(errors="backslashreplace")
    elif body is not None:
        line.text = body if isinstance(body, str) else exact_json.dumps(body).decode()


def _ids_as_base64(data: Any) -> Any:
    """OTLP writes ids in hex, where protobuf's own JSON has base64. Null is a missing value."""
    if isinstance(data, list):
        return list(map(_ids_as_base64, data))
    if not isinstance(data, dict):
        return data
    return {
        key: base64.b64encode(bytes.fromhex(value)).decode()
        if key in _ID_KEYS
        else _ids_as_base64(value)
        for key, value in data.items()
        if value is not None
    }


def _attributes(pairs: Any) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return list(map(_value, value.array_value.values))
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "double_value" if not math.isfinite(value.double_value):
            return str(value.double_value)
        case kind:
            return getattr(value, kind)
