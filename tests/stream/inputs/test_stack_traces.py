"""Every language's trace is one event with its exception, however its lines arrive."""

import json

import pytest

HEADER = "2026-02-27 08:00:01,120 ERROR [main] shop.api - "
# The trace, with {n} for a line number; its type, root type and message.
TRACES = {
    "Java, uncaught": (
        """Exception in thread "main" java.lang.IllegalStateException: no card
\tat com.shop.Pay.charge(Pay.java:{n})
Caused by: java.io.IOException: gone
\tat com.shop.Net.read(Net.java:4) ~[shop.jar:1.0]
\t... 1 more""",
        *("java.lang.IllegalStateException", "java.io.IOException", "no card"),
    ),
    "Python, with carets": (
        """Traceback (most recent call last):
  File "/srv/pay.py", line {n}, in charge
    return cards[key]
           ~~~~~^^^^^
KeyError: 4

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "/srv/api.py", line 4, in <module>
    charge()
shop.errors.Declined: no card""",
        *("shop.errors.Declined", "KeyError", "no card"),
    ),
    "Python, a group": (
        """  + Exception Group Traceback (most recent call last):
  |   File "/srv/api.py", line {n}, in serve
  |     async with tasks:
  | ExceptionGroup: no card
  +-+---------------- 1 ----------------
    | ValueError: 4
    +------------------------------------""",
        *("ExceptionGroup", "ExceptionGroup", "no card"),
    ),
    "Go": (
        """panic: no card

goroutine 1 [running]:
shop/pay.Charge({{0x1, 0x2}})
\t/src/pay.go:{n} +0x1d
shop/pay.Run()
\t/src/pay.go:3 +0x1d
exit status 2""",
        *("panic", "panic", "no card"),
    ),
    "Node": (
        """Error: no card
    at charge (/app/pay.js:{n}:14)
    at /app/server.js:31:5
    at new Promise (<anonymous>) {{
  code: 'E_CARD',
  [cause]: TypeError [ERR_INVALID_URL]: Invalid URL
      at new URL (node:internal/url:775:36)
}}""",
        *("Error", "TypeError", "no card"),
    ),
    ".NET": (
        """Unhandled exception. System.InvalidOperationException: no card
 ---> System.Net.Sockets.SocketException (111): Connection refused
   at Shop.Net.Open(String host, Int32 port) in /src/Net.cs:line {n}
   --- End of inner exception stack trace ---
   at Shop.Pay.<>c.<Charge>b__0_0() in /src/Pay.cs:line 31
--- End of stack trace from previous location ---
   at Program.<Main>$(String[] args)""",
        *("System.InvalidOperationException", "System.Net.Sockets.SocketException", "no card"),
    ),
    "Ruby": (
        """/app/pay.rb:{n}:in 'Pay#charge': no card (Shop::Declined)
\tfrom /app/main.rb:2:in '<main>'
/app/cards.rb:3:in 'Hash#fetch': key not found: 4 (KeyError)
\tfrom /app/main.rb:2:in '<main>'""",
        *("Shop::Declined", "KeyError", "no card"),
    ),
    "Rails": (
        """NoMethodError (no card):

app/models/cart.rb:{n}:in `total'
app/controllers/carts_controller.rb:3:in `show'""",
        *("NoMethodError", "NoMethodError", "no card"),
    ),
    "PHP": (
        """PHP Fatal error:  Uncaught PDOException: gone in /app/Db.php:{n}
Stack trace:
#0 /app/Pay.php(12): Shop\\Db->open('cards')
#1 {{main}}

Next Shop\\PayException: no card in /app/Pay.php:14
Stack trace:
#0 [internal function]: Shop\\Pay::charge(Object(Card))
#1 {{main}}
  thrown in /app/Pay.php on line 14""",
        *("Shop\\PayException", "PDOException", "no card"),
    ),
    "Rust": (
        """thread 'main' panicked at src/pay.rs:{n}:5:
no card
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace""",
        *("panic", "panic", "no card"),
    ),
    "Rust, with frames": (
        """thread 'worker' panicked at 'no card', src/pay.rs:{n}:5
stack backtrace:
   0: std::panicking::begin_panic
             at /rustc/abc/library/std/src/panicking.rs:616:12
   1: shop::pay::charge
             at ./src/pay.rs:9:5""",
        *("panic", "panic", "no card"),
    ),
}
WRAPPERS = {
    "bare": lambda line: line,
    "CRI": lambda line: f"2026-02-27T08:00:01.5Z stderr F {line}",
    "syslog": lambda line: f"Feb 27 08:00:01 node shop[7]: {line}",
    "supervisor": lambda line: f"2026-02-27T08:00:01.5Z [shop] {line}",
    "Fluent Bit": lambda line: json.dumps({"log": line, "kubernetes": {"pod_name": "shop-1"}}),
    "journald": lambda line: json.dumps({"MESSAGE": line, "PRIORITY": "6", "_PID": "7"}),
}


@pytest.mark.parametrize("before", [[], [f"{HEADER}charge failed"]], ids=["alone", "announced"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("language", TRACES)
def test_a_trace_is_one_event(from_file, from_kafka, language, wrapper, before):
    trace, *wanted = TRACES[language]
    exceptions = []
    for number, read in enumerate([lambda *lines: from_file("\n".join(lines)), from_kafka]):
        lines = [*before, *trace.format(n=number).split("\n")]
        event, after = read(*map(WRAPPERS[wrapper], [*lines, "Listening on port 8080"]))
        assert after["message"] == "Listening on port 8080"
        assert [event["exception"][key] for key in ("type", "root_type", "message")] == wanted
        assert "continues" not in event
        kept = f"{event['message']} {event['detail']}".split()
        assert kept == " ".join(lines).removeprefix(HEADER).split()
        exceptions.append(event["exception"])
    assert exceptions[0] == exceptions[1]


def test_different_traces_have_different_fingerprints(from_kafka):
    records = from_kafka(
        *({"message": "failed", "exception": trace.format(n=1)} for trace, *_ in TRACES.values())
    )
    assert len({record["exception"]["fingerprint"] for record in records}) == len(TRACES)


@pytest.mark.parametrize("language", ["Python, with carets", "Node", "Go", "PHP", "Rust"])
def test_two_traces_in_a_row_are_two_events(from_file, language):
    trace = TRACES[language][0].format(n=1)
    assert ["exception" in record for record in from_file(f"{trace}\n{trace}\n")] == [True, True]


def test_a_logger_that_stamps_each_frame_anew_still_gives_one_event(from_file):
    lines = TRACES["Java, uncaught"][0].format(n=1).split("\n")
    text = "".join(
        f"2026-02-27 08:00:01,12{n} ERROR [stderr] {one}\n" for n, one in enumerate(lines)
    )
    (record,) = from_file(text)
    assert record["exception"]["root_type"] == "java.io.IOException"


def test_a_header_on_a_line_of_its_own_gives_the_next_line_its_level(from_kafka):
    first, second = from_kafka(
        "fail: Shop.Pay[4]",
        "      Charge 9 failed",
        "      System.TimeoutException: slow",
        "         at Shop.Pay.Send() in /src/Pay.cs:line 9",
        "info: Shop.Pay[0]",
        "      Ready",
    )
    assert (first["level"], first["message"]) == ("ERROR", "Charge 9 failed")
    assert first["exception"]["type"] == "System.TimeoutException"
    assert (second["level"], second["message"]) == ("INFO", "Ready")


def test_a_slow_query_log_gives_one_event_for_each_statement(from_file):
    comments = "# User@Host: a[a] @ h []  Id: 7\n# Query_time: 2.5  Rows_sent: 1\n"
    first, second = from_file(
        f"# Time: 2026-02-27T08:00:01Z\n{comments}use shop;\nSET timestamp=1772179201;\n"
        f"select a\nfrom b\nwhere c = 4;\n{comments}SET timestamp=1772179201;\nCALL tidy();\n"
    )
    assert (first["message"], second["message"]) == (
        "select a\nfrom b\nwhere c = 4;",
        "CALL tidy();",
    )
    assert (first["timestamp"], first["fields"]["Query_time"]) == ("2026-02-27T08:00:01Z", "2.5")
    assert second["detail"].startswith("# User@Host")


def test_an_escaped_line_end_is_one_only_in_a_trace(from_file):
    (record,) = from_file("Feb 27 08:00:01 node shop[7]: opened C:\\new\\table\n")
    assert record["message"] == "opened C:\\new\\table"


def test_by_the_shippers_clock_a_late_line_is_no_part_of_an_event(from_file):
    lines = [("08:00:01", f"{HEADER}settings:"), ("08:00:01", "a = 1"), ("08:20:00", "Booted")]
    text = "\n".join(json.dumps({"log": log, "time": f"2026-02-27T{at}Z"}) for at, log in lines)
    assert [record.get("detail") for record in from_file(text)] == ["a = 1", None]
