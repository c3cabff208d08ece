import gzip
import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from harness import as_messages, events_of
from nulog_stream.config.settings import InputSettings
from nulog_stream.inputs import exact_json
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.records import enrichment
from strategies import lines

LINE = "Took 9 seconds to create VM web-3"
TIME = "2026-02-27T08:00:01.250Z"
RECEIVED = "2026-03-01T10:15:02.480Z"
POD = {"pod_name": "compute-7d9f-x2", "container_name": "compute", "labels": {"tier": "a"}}
OTLP_JSON = {
    "resourceLogs": [
        {
            "resource": {
                "attributes": [{"key": "service.name", "value": {"stringValue": "compute"}}]
            },
            "scopeLogs": [
                {
                    "logRecords": [
                        {"timeUnixNano": "1772179201250000000", "body": {"stringValue": LINE}}
                    ]
                }
            ],
        }
    ]
}
GOOGLE = {"type": "k8s_container", "labels": {"container_name": "vm", "pod_name": "vm-1"}}


def cloudwatch(*lines):
    events = [{"id": "37", "timestamp": 1772179201250, "message": line} for line in lines]
    return {"messageType": "DATA_MESSAGE", "logGroup": "/ecs/vm", "logEvents": events}


def azure(*lines):
    shared = {"time": TIME, "category": "kube-scheduler"}
    return {"records": [shared | {"properties": {"log": line, "pod": "a"}} for line in lines]}


# The value, and the timestamp and service that it gives.
ENVELOPES = {
    "Fluent Bit": (
        {"@timestamp": 1772179201.25, "log": LINE + "\n", "kubernetes": POD},
        "2026-02-27T08:00:01.25Z",
        "compute",
    ),
    "Fluent Bit, merged": ({"time": TIME, "msg": LINE, "kubernetes": POD}, TIME, "compute"),
    "Fluentd": ({"message": LINE, "logtag": "F", "kubernetes": POD}, RECEIVED, "compute"),
    "Filebeat": (
        {
            "@timestamp": TIME,
            "log": {"offset": 5, "file": {"path": "/a.log"}},
            "message": LINE,
            "kubernetes": {"container": {"name": "compute"}, "pod": {"name": "compute-7d9f-x2"}},
        },
        TIME,
        "compute",
    ),
    "Vector": ({"timestamp": TIME, "message": LINE, "kubernetes": POD}, TIME, "compute"),
    "Logstash text": (f"{TIME} node-4 {LINE}", TIME, None),
    "Logstash text, no host": (f"{TIME} %{{host}} {LINE}", TIME, None),
    "Logstash JSON": ({"@timestamp": TIME, "@version": "1", "message": LINE}, TIME, None),
    "OTLP JSON": (OTLP_JSON, "2026-02-27T08:00:01.250000000Z", "compute"),
    "OTLP JSON, indented": (
        json.dumps(OTLP_JSON, indent=2),
        "2026-02-27T08:00:01.250000000Z",
        "compute",
    ),
    "a JSON string": (json.dumps(LINE), RECEIVED, None),
    "rsyslog": (
        f"2026-02-27T09:00:01.250000+01:00 node compute[12]: {LINE}\n",
        "2026-02-27T08:00:01.250000Z",
        "compute",
    ),
    "Kafka Connect": ({"schema": {"type": "string"}, "payload": LINE}, RECEIVED, None),
    "Docker": ({"log": LINE + "\n", "stream": "stdout", "time": TIME}, TIME, None),
    "CRI": (f"{TIME} stdout F {LINE}", TIME, None),
    "journald": (
        {"MESSAGE": LINE, "__REALTIME_TIMESTAMP": "1772179201250000", "SYSLOG_IDENTIFIER": "vm"},
        "2026-02-27T08:00:01.250000Z",
        "vm",
    ),
    "journald, bytes": ({"MESSAGE": list(f"\x1b[1m{LINE}\x1b[0m".encode())}, RECEIVED, None),
    "Google, text": ({"textPayload": LINE, "timestamp": TIME, "resource": GOOGLE}, TIME, "vm"),
    "Google, JSON": (
        {"jsonPayload": {"message": LINE}, "timestamp": TIME, "resource": GOOGLE},
        TIME,
        "vm",
    ),
    "CloudWatch": (cloudwatch(LINE), TIME, "/ecs/vm"),
    "CloudWatch, gzip": (gzip.compress(json.dumps(cloudwatch(LINE)).encode()), TIME, "/ecs/vm"),
    "gzip in many members": (
        gzip.compress(b"") * 5000 + gzip.compress(LINE.encode()),
        RECEIVED,
        None,
    ),
    "Azure": (azure(LINE), TIME, "kube-scheduler"),
    "Serilog": ({"@t": TIME, "@m": LINE}, TIME, None),
    "hclog": ({"@timestamp": TIME, "@message": LINE, "@level": "warn"}, TIME, None),
    "syslog as JSON": ({"time": TIME, "ident": "vm", "pri": "30", "message": LINE}, TIME, "vm"),
}


@pytest.mark.parametrize("shipper", ENVELOPES)
def test_each_shippers_default(from_kafka, shipper):
    value, timestamp, service = ENVELOPES[shipper]
    (record,) = from_kafka(value)
    assert (record["message"], record["timestamp"], record["service"]) == (LINE, timestamp, service)
    assert record["template"] == "Took <*> seconds to create VM <*>"


@pytest.mark.parametrize("make", [cloudwatch, azure])
def test_a_value_of_many_events_gives_a_record_for_each(from_kafka, make):
    records = from_kafka(make("W0227 08:00:01.25 1 a.go:7] disk is full", '{"msg":"done"}', LINE))
    assert [(one["id"], one["message"], one["level"]) for one in records] == [
        ("t/0/0/0", "disk is full", "WARN"),
        ("t/0/0/1", "done", None),
        ("t/0/0/2", LINE, None),
    ]


@pytest.mark.parametrize(
    ("keys", "level"),
    [
        *[({"PRIORITY": "3"}, "ERROR"), ({"severity": "WARNING"}, "WARN"), ({"pri": 28}, "WARN")],
        *[({"@t": TIME}, "INFO"), ({"@t": TIME, "@l": "Fatal"}, "FATAL"), ({"level": 50}, "ERROR")],
        *[({"levelno": 30}, "WARN"), ({"level": 400}, "ERROR"), ({"severity": 400}, "WARN")],
        *[({"level": 3, "version": "1.1", "host": "a"}, "ERROR"), ({"level": 3}, None)],
    ],
)
def test_a_numbered_level_is_read_on_its_writers_scale(from_kafka, keys, level):
    (record,) = from_kafka({"message": LINE} | keys)
    assert record["level"] == level


@pytest.mark.parametrize("label", ["app", "app.kubernetes.io/name", "k8s-app"])
def test_the_service_is_the_app_label_and_then_the_container(from_kafka, label):
    pods = [{"container_name": "server", "labels": labels} for labels in ({label: "cart"}, {})]
    records = from_kafka(*({"log": LINE, "kubernetes": pod} for pod in pods))
    assert [record["service"] for record in records] == ["cart", "server"]
    assert [record["fields"]["kubernetes"] for record in records] == pods


def test_pieces_that_fluent_bit_marks_are_one_line_again(from_kafka):
    whole = json.dumps({"level": "error", "msg": LINE})
    pieces = [(POD, "P", whole[:9]), ({"pod_name": "b"}, "F", "other"), (POD, "F", whole[9:])]
    records = from_kafka(
        *({"log": log, "_p": flag, "kubernetes": pod} for pod, flag, log in pieces)
    )
    assert [(one["message"], one["level"]) for one in records] == [(LINE, "ERROR"), ("other", None)]


@pytest.mark.parametrize("key", ["time", "ts", "timestamp", "t"])
def test_a_number_that_is_no_time_stays_a_field_as_it_was_spelled(base, key):
    events = events_of(as_messages([f'{{"msg":"done","{key}":1.10,"took":2.50e3}}']))
    (record,), _ = enrichment.enrich(base, events)
    assert f'"fields":{{"{key}":1.10,"took":2.50e3}}'.encode() in record
    assert json.loads(record)["timestamp"] == RECEIVED


def test_layers_nest_and_a_clash_moves_the_outer_value(from_kafka):
    inner = json.dumps({"level": "warning", "msg": LINE, "stream": "orders", "trace_id": "ab12"})
    text = f"{TIME} stderr F Feb 27 08:00:00 node-4 app[7]: {inner}"
    (record,) = from_kafka({"log": text, "level": "info", "kubernetes": POD})
    assert (record["message"], record["level"], record["timestamp"]) == (LINE, "WARN", TIME)
    assert (record["service"], record["host"], record["trace_id"]) == ("compute", "node-4", "ab12")
    assert record["fields"] == {
        "stream": "orders",
        "envelope": {"stream": "stderr"},
        "logtag": "F",
        "time": "Feb 27 08:00:00",
        "service": "app",
        "pid": "7",
        "level": "info",
        "kubernetes": POD,
    }


def test_an_otlp_request_gives_a_record_for_each_of_its_own(from_kafka):
    request = ExportLogsServiceRequest()
    by_resource = request.resource_logs.add()
    by_resource.resource.attributes.add(key="k8s.container.name").value.string_value = "compute"
    records = by_resource.scope_logs.add().log_records
    first = records.add(severity_number=17, observed_time_unix_nano=1772179201 * 10**9)
    first.body.string_value = LINE
    first.attributes.add(key="big").value.int_value = 2**63 - 1
    second = records.add(trace_id=bytes(range(16)))
    second.body.kvlist_value.values.add(key="msg").value.string_value = "hello"
    one, two = from_kafka(request.SerializeToString())
    assert (one["id"], one["level"], one["service"]) == ("t/0/0/0", "ERROR", "compute")
    assert (one["timestamp"], one["fields"]) == (
        "2026-02-27T08:00:01.000000000Z",
        {"big": 2**63 - 1},
    )
    assert (two["id"], two["message"], two["trace_id"]) == (
        "t/0/0/1",
        "hello",
        bytes(range(16)).hex(),
    )


def test_settings_name_the_fields(from_kafka):
    value = {"at": TIME, "who": {"app": "billing"}, "msg": "generic", "text": "a", "note": "b"}
    named = {"message_field": "text", "time_field": "at", "service_field": "who.app"}
    (record,) = from_kafka(value, **named)
    assert (record["message"], record["timestamp"], record["service"]) == ("a", TIME, "billing")
    assert from_kafka(value, **named, message_fields={"billing": "note"})[0]["message"] == "b"
    assert from_kafka("plain", service="given")[0]["service"] == "given"
    assert from_kafka(value, format="message")[0]["message"] == json.dumps(value)


def test_logfmt(from_kafka):
    (record,) = from_kafka(f'time={TIME} level=error msg="disk \\"a\\" is full" free=0 note=')
    assert (record["message"], record["level"]) == ('disk "a" is full', "ERROR")
    assert record["fields"] == {"free": "0", "note": ""}


def test_with_no_message_the_keys_make_the_template(from_kafka):
    first, second, pairs = from_kafka(
        {"level": "info", "user": "ana", "items": [1, {"a": "}"}], "kubernetes": POD},
        {"items": None, "user": "", "level": "info"},
        'level=info user=ana state="half done"',
    )
    assert first["template"] == second["template"] == '{"items":<*>,"user":"<*>"}'
    assert (first["params"], first["param_names"]) == (['[1,{"a":"}"}]', "ana"], ["items", "user"])
    assert pairs["template"] == 'user=<*> state="<*>"'


def test_values_pass_through_exactly(from_kafka):
    (record,) = from_kafka(f'{{"msg":"a\tb \\ud800","id":{2**127 + 1},"ratio":NaN}}')
    assert record["message"] == "a\tb \\ud800"
    assert record["fields"] == {"id": 2**127 + 1, "ratio": "NaN"}
    precise = '{"a":0.12345678901234567890123,"b":[-1e999]}'
    again = exact_json.dumps(exact_json.load_object(precise))
    assert json.loads(again, parse_float=Decimal) == json.loads(precise, parse_float=Decimal)


@pytest.mark.parametrize(("depth", "is_dead"), [(198, False), (201, True), (50_000, True)])
def test_nesting_past_the_limit_is_a_dead_letter(from_kafka, depth, is_dead):
    (made,) = from_kafka('{"msg":"deep","a":' + "[" * depth + "]" * depth + "}")
    assert ("nests deeper" in made.get("reason", "")) == is_dead


_STARTS = st.sampled_from(
    [
        *("", "", "\n", "\t", f"{TIME} ", f"{TIME} stdout P ", "<13>Feb 30 25:00:00 h a[1]: "),
        *("E0229 10:00:00.1 1 a.go:1] ", "0001-01-01 00:00:00 INFO ", "a=1 msg=", '{"a":', '"'),
        *("statement: SELECT ", '1 - - [1/Jan/2026:00:00:00 +9999] "', "\tat a.B(", "{\n"),
    ]
)
_TEXT = st.builds(str.__add__, _STARTS, lines)
_KEYS = st.sampled_from("msg log message time ts level envelope service resourceLogs a".split())
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _TEXT,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(_KEYS, inner, max_size=4)
        | inner.map(json.dumps)
    ),
    max_leaves=8,
)
_VALUES = st.binary(max_size=60) | st.lists(_TEXT | _JSON.map(json.dumps), max_size=3).map(
    "\n".join
)


@settings(max_examples=600)
@given(_VALUES)
def test_any_bytes_give_records_that_rebuild_or_a_dead_letter(from_kafka, value):
    ids = [made["id"] for made in from_kafka(value)]
    assert ids
    assert len(set(ids)) == len(ids)


def test_a_programs_own_message_is_not_searched_for_a_header(from_kafka):
    (record,) = from_kafka({"level": "error", "msg": "INFO command failed"})
    assert (record["level"], record["message"]) == ("ERROR", "INFO command failed")


@pytest.mark.parametrize(
    "text",
    [
        '{"level":"error","msg":"INFO command failed"}',
        "E0227 08:00:01.1 1 a.go:1] ERROR: twice",
        "[2026-02-27 08:00:01,120] INFO started (kafka.Server)",
        "\0INFO odd",
    ],
)
def test_the_trainer_finds_the_same_message_in_a_sampled_line(text):
    events = events_of(as_messages([text]))
    assert Unwrapper(InputSettings()).messages_of([events.sampled(0)]) == events.messages


def test_otlp_that_would_take_unbounded_time_or_memory_is_a_dead_letter(from_kafka):
    huge = '{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"timeUnixNano":1e9999999}]}]}]}'
    request = ExportLogsServiceRequest()
    by_resource = request.resource_logs.add()
    by_resource.resource.attributes.add(key="a").value.string_value = "x" * 20_000
    records = by_resource.scope_logs.add().log_records
    for _ in range(1000):
        records.add()
    invalid, growing = from_kafka(huge, request.SerializeToString())
    assert "not valid OTLP" in invalid["reason"]
    assert "times as large" in growing["reason"]


def test_a_value_of_nothing_but_colour_codes_is_an_empty_record(from_kafka):
    assert [record["message"] for record in from_kafka("\x1b[0m\n\x1b[0m")] == [""]
