"""Headers are read by their parts from the first line, and a message keeps all its words."""

from random import Random
from unittest.mock import patch
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nulog_model.memo import Memo
from nulog_stream.config.settings import InputSettings
from nulog_stream.inputs.headers import prefixes
from nulog_stream.inputs.lines import Line
from nulog_stream.inputs.unwrapping import Unwrapper
from strategies import lines

D, T = "2026-02-27 08:00:01", "2026-02-27T08:00:01"
TRACE, SPAN = "7a1c09e55b2d4f6e8c3b1a0d9f8e7c6b", "5e1f0a9c3b7d2e48"
MESSAGE = "cart 7 was not found"
# A header, its level, and other keys of the record or of its fields.
HEADERS = [
    (f"{D}.120 INFO (MainThread) [home.core] ", "INFO", {"logger": "home.core"}),
    (f"{D},120 WARN  [org.shop.auth] (main) ", "WARN", {"thread": "main"}),
    (f"{D},120 [myid:1] - INFO  [main:Peer@123] - ", "INFO", {"tag": "myid:1"}),
    (f"{D},120 INFO [main] org.shop.Node: ", "INFO", {"logger": "org.shop.Node"}),
    (f"INFO  [main] {D},120 Store.java:123 - ", "INFO", {"caller": "Store.java:123"}),
    (f"[{D}.120][14][warning][config] [src/stream.h:191] ", "WARN", {"pid": "14"}),
    (f"{T}.120456Z\terror\tads\t", "ERROR", {"logger": "ads"}),
    (f"{T}.120Z\tINFO\tsetup\tcmd/main.go:12\t", "INFO", {"caller": "cmd/main.go:12"}),
    ("27-Feb-2026 08:00:01.120 SEVERE [main] org.shop.Boot.start ", "ERROR", {}),
    (f"{T}.120Z [INFO]  agent.server: ", "INFO", {"logger": "agent.server"}),
    ("[2026/02/27 08:00:01] [ warn] [engine] ", "WARN", {"tag": "engine"}),
    (f"{T}.120456Z  INFO shop::cart: ", "INFO", {"logger": "shop::cart"}),
    (f"{T}.120+0000 I NETWORK  ", "INFO", {"logger": "NETWORK"}),
    ("02-27 08:00:01.120  1702  2395 D Window: ", "DEBUG", {"pid": "1702", "thread": "2395"}),
    (f"WARN[{T}Z] ", "WARN", {}),
    (f"{T}Z INF cmd/main.go:12 > ", "INFO", {"caller": "cmd/main.go:12"}),
    (f"[{D} +0000] [7] [INFO] ", "INFO", {"pid": "7"}),
    (f"[{D},120] {{task.py:1159}} INFO - ", "INFO", {"caller": "task.py:1159"}),
    ("2026/02/27 08:00:01 main.go:12: ", None, {"caller": "main.go:12"}),
    (f"{D}.120456 E | raft: ", "ERROR", {"logger": "raft"}),
    (f"{T}Z E! [inputs.cpu] ", "ERROR", {"logger": "inputs.cpu"}),
    ("[1] 2026/02/27 08:00:01.120456 [INF] ", "INFO", {"pid": "1"}),
    ("2026.02.27 08:00:01.120456 [ 1 ] {} <Information> CartStore: ", "INFO", {}),
    ("[Nest] 1  - 02/27/2026, 8:00:01 AM     LOG [Router] ", "INFO", {}),
    (f"{T}.120Z [error]: ", "ERROR", {}),
    (f"{T}.120Z error: ", "ERROR", {}),
    ("08:00:01.120 request_id=F7abc [info] ", "INFO", {"request_id": "F7abc"}),
    (f"{D},120 - util.py[DEBUG]: ", "DEBUG", {"logger": "util.py"}),
    (f"{D}.120+0000: 1234: error : netRead:1806 : ", "ERROR", {"pid": "1234"}),
    (f"{D}.120+0000 [id=30]\tINFO\tshop.Boot$1#start: ", "INFO", {"logger": "shop.Boot$1"}),
    ("[08:00:01] [Server thread/WARN]: ", "WARN", {}),
    (f"[W {D}.120 ServerApp] ", "WARN", {"logger": "ServerApp"}),
    (f"{D},120 root ERROR ", "ERROR", {"logger": "root"}),
    (f"{D},120 INFO [shop,{TRACE},{SPAN}] 81 --- [x-1] c.s.Cart : ", "INFO", {"trace_id": TRACE}),
    (f"{T}Z  INFO 81 --- [shop] [ main] [     ] c.s.Cart   : ", "INFO", {"service": "shop"}),
    (f"{D},120 INFO [a.py:1] [trace_id={TRACE} span_id={SPAN}] - ", "INFO", {"trace_id": TRACE}),
    (f"{D} WARN c.s.Cart#9 traceId={TRACE} spanId={SPAN} ", "WARN", {"span_id": SPAN}),
    (f"{D} ERROR {TRACE} c.s.Cart - ", "ERROR", {"trace_id": TRACE}),
    (f"{D}.1200|INFO|Shop.Cart|", "INFO", {"logger": "Shop.Cart"}),
    (f"{T}Z|00031|relay(pump0)|WARN|", "WARN", {"logger": "relay(pump0)"}),
    (f"{D},120 | WARNING | cart | 12 | ", "WARN", {"logger": "cart"}),
    (f"{D},120 - INFO - cart - ", "INFO", {"logger": "cart"}),
    (f"{D},120:INFO:cart:", "INFO", {"logger": "cart"}),
    (f"{D},120:cart.store:ERROR:", "ERROR", {"logger": "cart.store"}),
    (f"{D},120 [INFO ] [cart.store          ] ", "INFO", {"logger": "cart.store"}),
    (f"{D},120 [12345] [INFO] [] [] ", "INFO", {"pid": "12345"}),
    (f"{D},120 WARN  [pool-1] c.s.Cart (Cart.java:12) - ", "WARN", {"caller": "Cart.java:12"}),
    (f"{D} INFO BlockStore: ", "INFO", {"logger": "BlockStore"}),
    (f"[{D},120] ERROR in app: ", "ERROR", {"logger": "app"}),
    (f"{D}.120 [notice] <0.551.0> ", "INFO", {"pid": "0.551.0"}),
    (f"{T}+0000 mgr.node-1 (mgr.14) 38 : audit [DBG] ", "DEBUG", {}),
    (f"{D}.120 12 INFO migrate [None req-{TRACE} - - -] ", "INFO", {"logger": "migrate"}),
    (f"[ERROR]\t{T}.120Z\t{TRACE[:8]}-0817-4d5c-9f37-7ed2755a72e0\t", "ERROR", {}),
    ("E20260227 08:00:01.120000     7 sync.cc:88] ", "ERROR", {"caller": "sync.cc:88"}),
    ("1772179201.120 INFO ", "INFO", {}),
    ("[1772179201] ", None, {}),
]
# What supervisors and runtimes put before a program's own header.
SUPERVISORS = [f"{T}.5Z [api] ", f"{T}.123456789Z ", "Feb 27 08:00:01 node api[7]: "]


@pytest.mark.parametrize(("header", "level", "others"), HEADERS)
def test_a_header_is_read_by_its_parts(from_file, header, level, others):
    (record,) = from_file(header + MESSAGE)
    assert (record["message"], record["level"]) == (MESSAGE, level)
    assert record["timestamp"].startswith(T)
    assert others.items() <= (record["fields"] | record).items()


@pytest.mark.parametrize("supervisor", [*SUPERVISORS, "web_1  | ", "[pod/cart-1/server] "])
def test_one_header_may_stand_behind_another(from_file, supervisor):
    headers = [one for one in HEADERS if one[0].startswith(("2026", "[2026")) and one[1]]
    if supervisor in SUPERVISORS:
        headers = [one for one in HEADERS if one[1] and not one[0].startswith("177")]
    records = from_file("".join(f"{supervisor}{header}{MESSAGE}\n" for header, _, _ in headers))
    found = [
        (one[0], record["message"], record["level"])
        for one, record in zip(headers, records, strict=True)
    ]
    assert found == [(header, MESSAGE, level) for header, level, _ in headers]


@pytest.mark.parametrize(
    ("header", "level"),
    [
        *[("INFO:     ", "INFO"), ("[main] WARN a.b.Cart - ", "WARN"), ("error: ", "ERROR")],
        *[("INFO[0000] ", "INFO"), ("10:15AM WRN ", "WARN"), ("[ 4931.803472] ", None)],
    ],
)
def test_a_header_needs_no_date(from_file, header, level):
    (record,) = from_file(header + MESSAGE)
    assert (record["message"], record["level"], record["timestamp"]) == (MESSAGE, level, None)


AFTER_A_TIME = [
    *["Setting log level to DEBUG now", "got ERROR from upstream", "job 7 ERROR in step"],
    *["error connecting to db", "3 files copied", "Server - starting", "I am here"],
    *["Error: no card", "-12 degrees in store 4", "+15 XP for ana", "POST /cart failed"],
]
AFTER_A_LEVEL = [
    *["config.yaml: no such file", "example.com resolved", "200 - ok", "Done - 3 rows"],
    *["[vm: 4f1c9a20] VM Started", "items [] are empty", "10.0.0.1 connected", "[1/3] copying"],
    *["GET /a | 200 | 3ms", "ERROR rate is low", "java.io.IOException: gone", "[1, 2] evicted"],
    *[f"{TRACE} was created", "3 - 2 is 1", "at 10:15:03 the job starts", "Worker: started"],
    *["PR#12 merged", "Cart.total is 7", "server.port: 8080", "Redis:6379 is up"],
    *[f"last run {D} ERROR count 3", "[getCart][No such cart]", "node : a@b", "(3/10) copying"],
]
AFTER_A_LOGGER = ["step - one", "a.b.c: x", "[] is empty", "main.go:12 has a fault", "[a] b"]
ALONE = [f"lease renewed until {D} INFO sent", "12 10:15:02 items", "info about the cart"]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        *((f"{D} ", message) for message in AFTER_A_TIME),
        *((f"{D} INFO ", message) for message in AFTER_A_LEVEL),
        *((f"{D} INFO c.s.Cart - ", message) for message in AFTER_A_LOGGER + AFTER_A_LEVEL),
        *(("", message) for message in [*ALONE, *AFTER_A_TIME, "[1] 23 apples"]),
        (f"{T}Z\tERROR\t", 'failed\t{"cart": 7}'),
    ],
)
def test_no_word_of_a_message_is_taken_for_a_header(from_file, header, message):
    (record,) = from_file(header + message)
    assert record["message"] == message


def test_an_id_that_is_left_empty_is_no_part(from_file):
    (record,) = from_file(f"{D} WARN c.s.Cart traceId= spanId= {MESSAGE}")
    assert (record["message"], "trace_id" in record) == (MESSAGE, False)


def test_any_ids_are_read_whatever_their_mix_of_digits_and_letters(from_file):
    random = Random(0)
    ids = [(random.randbytes(16).hex(), random.randbytes(8).hex()) for _ in range(300)]
    records = from_file(
        "".join(f"{D} WARN c.s.Cart TraceID: {a} SpanID: {b} {MESSAGE}\n" for a, b in ids)
    )
    assert [(one["trace_id"], one["fields"]["span_id"]) for one in records] == ids


def test_a_header_longer_than_the_remembered_window_is_read_whole(from_file):
    context = " ".join([TRACE] * 12)
    data = " ".join(f'k{n}="v"' for n in range(60))
    first, second = from_file(
        f"{D}.120 12 INFO shop.api [req-{context}] {MESSAGE}\n"
        f"<14>1 {T}Z node api 7 - [a@1 {data}] {MESSAGE}\n"
    )
    assert first["message"] == second["message"] == MESSAGE
    assert second["fields"]["structured_data"] == f"[a@1 {data}]"


def test_a_header_is_read_at_most_once_wherever_the_window_cuts_an_id():
    random, unwrapper = Random(0), Unwrapper(InputSettings())
    for length in range(120, 180, 7):
        ids = (UUID(bytes=random.randbytes(16)) for _ in range(200))
        lines = [Line(0, f"{D}.120 INFO shop.api - {'x' * length} {own} left") for own in ids]
        with patch.object(prefixes, "_prefix", wraps=prefixes._prefix) as worked_out:
            unwrapper.unwrap(lines)
        assert worked_out.call_count <= 1
        assert all(line.text.startswith("x" * length) for line in lines)


@st.composite
def _mistyped(draw):
    line = draw(st.sampled_from(["", *SUPERVISORS])) + draw(st.sampled_from(HEADERS))[0]
    for at in draw(st.lists(st.integers(0, len(line)), max_size=3)):
        line = line[:at] + draw(st.sampled_from([*'019af-: |[]"', "", "20"])) + line[at + 1 :]
    return line + draw(lines)


@settings(max_examples=300)
@given(st.lists(_mistyped(), min_size=2, max_size=6))
def test_what_is_remembered_changes_no_answer(texts):
    def read(text, unwrapper):
        unwrapper.unwrap([line := Line(0, text)])
        return line.text, line.kind, line.values, line.plan.layers

    warm = Unwrapper(InputSettings())
    for text in texts * 2:
        remembered = read(text, warm)
        with patch.object(prefixes, "_MEMO", Memo(0, len)):
            prefixes._cut.cache_clear()
            assert remembered == read(text, Unwrapper(InputSettings()))


def test_behind_syslog_a_clock_alone_is_part_of_the_message(from_kafka):
    texts = ["00:05:12 elapsed in the backup", "08:00:01 WARN the backup is late"]
    records = from_kafka(*(f"Feb 27 08:00:01 node-4 cron[7]: {text}" for text in texts))
    assert [record["message"] for record in records] == [texts[0], "the backup is late"]


@settings(max_examples=300)
@given(_mistyped())
def test_a_mistyped_header_loses_no_text_of_the_message(from_kafka, text):
    (record, *_) = from_kafka(text.replace("\n", " ") + " the end")
    assert record["message"].endswith("end")
