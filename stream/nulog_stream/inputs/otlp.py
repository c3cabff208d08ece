"""OpenTelemetry's log export requests, as protobuf or as JSON. Each holds many records."""

import base64
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

from nulog_stream.inputs import exact_json
from nulog_stream.inputs.layer import Layer, RefusedError, Role
from nulog_stream.inputs.levels import LEVELS

# The tag of the request's one field.
FIRST_BYTE = 0x0A
REQUEST_KEYS = ("resourceLogs", "resource_logs")
# Each record gets a copy of its resource's attributes.
MAX_GROWTH = 200
_ID_KEYS = ("traceId", "spanId")


def from_protobuf(value: bytes) -> list[Layer]:
    """A layer for each record. None at all means that the value is something else."""
    if not value or value[0] != FIRST_BYTE:
        return []
    try:
        return list(_layers(LogsData.FromString(value)))
    except DecodeError:
        return []


def from_json(data: dict[str, Any]) -> list[Layer]:
    if list not in map(type, map(data.get, REQUEST_KEYS)):
        return []
    try:
        request = json_format.ParseDict(
            _ids_as_base64(data), LogsData(), ignore_unknown_fields=True
        )
    except (json_format.ParseError, ValueError, TypeError):
        raise RefusedError("it has resourceLogs, but is not valid OTLP JSON") from None
    return list(_layers(request))


def _ids_as_base64(data: Any) -> Any:
    """OTLP writes ids in hex, where protobuf's own JSON has base64."""
    if isinstance(data, list):
        return list(map(_ids_as_base64, data))
    if isinstance(data, Decimal) and not math.isfinite(data):
        # protobuf would spend minutes on making 1e9999999 an integer.
        raise ValueError
    if not isinstance(data, dict):
        return data
    return {
        key: base64.b64encode(bytes.fromhex(value)).decode()
        if key in _ID_KEYS
        else _ids_as_base64(value)
        for key, value in data.items()
    }


def _layers(request: LogsData) -> Iterator[Layer]:
    repeated = sum(
        (resource_size + by_scope.scope.ByteSize()) * len(by_scope.log_records)
        for by_resource in request.resource_logs
        for resource_size in [by_resource.resource.ByteSize()]
        for by_scope in by_resource.scope_logs
    )
    if repeated > MAX_GROWTH * request.ByteSize():
        raise RefusedError(f"its shared attributes would make it over {MAX_GROWTH} times as large")
    for by_resource in request.resource_logs:
        resource = _attributes(by_resource.resource.attributes)
        for by_scope in by_resource.scope_logs:
            scope = by_scope.scope
            shared = _attributes(scope.attributes)
            if scope.version:
                shared["otel.scope.version"] = scope.version
            for record in by_scope.log_records:
                yield _layer(record, resource, shared, scope.name)


def _layer(record: Any, resource: dict[str, Any], scope: dict[str, Any], logger: str) -> Layer:
    own = _attributes(record.attributes)
    own |= {"span_id": record.span_id.hex()} if record.span_id else {}
    own |= {"event.name": record.event_name} if record.event_name else {}
    outer = resource | scope
    fields = outer | own
    if clashes := {key: outer[key] for key in own.keys() & outer.keys() if outer[key] != own[key]}:
        fields["envelope"] = clashes
    number = record.severity_number
    values = {
        "time": record.time_unix_nano or record.observed_time_unix_nano,
        "level": LEVELS[(number - 1) // 4] if 1 <= number <= 24 else record.severity_text,
        "logger": logger,
        "trace_id": record.trace_id.hex(),
    }
    roles: dict[str, Role] = {role: (value, None) for role, value in values.items() if value}
    for role, key in (
        ("service", "service.name"),
        ("service", "k8s.container.name"),
        ("host", "host.name"),
    ):
        if isinstance(fields.get(key), str):
            roles.setdefault(role, (fields[key], key))
    body = _value(record.body)
    if record.body.HasField("bytes_value"):
        body = record.body.bytes_value.decode(errors="backslashreplace")
    elif not isinstance(body, str | dict):
        body = "" if body is None else exact_json.dumps(body).decode()
    return Layer(body, fields, roles)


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
