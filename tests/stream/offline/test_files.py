import csv
import gzip
import io

import pytest

from harness import nulog
from nulog_stream.errors import UserError

CLEAN = "user José logged in from the café\nTook 9 seconds\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.log", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.log", CLEAN.replace("\n", "\r\n").encode("utf-16")),
        ("a.log", CLEAN.replace("\n", "\r")),
        ("a.log", CLEAN.replace("\n", "\r").encode("utf-16")),
        ("a.log", CLEAN.encode("utf-16-le")),
        ("a.log", CLEAN.encode("latin-1")),
        ("a.log", CLEAN.replace("\n", "\n\n \n").rstrip()),
        ("a.log", CLEAN.replace("Took", "\x1b[1;31mTook\x1b[0m")),
        ("a.log.gz", gzip.compress(CLEAN.encode())),
    ],
)
def test_a_file_as_people_have_it_reads_as_a_clean_one(from_file, name, content):
    def without_ids(records):
        return [record | {"id": ""} for record in records]

    assert without_ids(from_file(content, name)) == without_ids(from_file(CLEAN))


@pytest.mark.parametrize("good", ["订单 17 处理完成", "Zoë is in the café"])
def test_a_bad_byte_is_escaped_and_spoils_nothing_else(from_file, good):
    records = from_file(f"{good}\n".encode() * 5 + b"bad \xff byte\r\n")
    assert [record["message"] for record in records[-2:]] == [good, "bad \\xff byte"]


def test_a_carriage_return_within_a_line_does_not_end_it(from_file):
    records = from_file("copied 10%\rcopied 90%\ndone\r\r\nbye\n")
    assert [(record["id"].rpartition(":")[2], record["message"]) for record in records] == [
        ("1", "copied 10%\rcopied 90%"),
        ("2", "done"),
        ("3", "bye"),
    ]


def test_a_cut_gzip_file_is_named(from_file):
    with pytest.raises(UserError, match=r"cannot read a\.log\.gz"):
        from_file(gzip.compress(CLEAN.encode())[:-9], "a.log.gz")


def test_forty_values_and_special_characters_rebuild(from_file):
    (record,) = from_file(" ".join(map(str, range(40))) + " ( \\ $ * <*> end\n")
    assert record["params"][:40] == [str(number) for number in range(40)]
    assert "<*>" in record["params"]


@pytest.mark.slow
def test_csv_has_logparsers_columns_and_no_formula(tmp_path):
    (tmp_path / "a.log").write_text('Took 9 seconds\n=HYPERLINK("x")\n')
    text = nulog("parse", "a.log", "--csv", "--no-learn").stdout.decode("utf-8-sig")
    first, second = csv.DictReader(io.StringIO(text))
    assert first | {"EventId": ""} == {
        "LineId": "1",
        "Content": "Took 9 seconds",
        "EventId": "",
        "EventTemplate": "Took <*> seconds",
        "ParameterList": "['9']",
    }
    assert second["Content"] == '\'=HYPERLINK("x")'
    assert second["EventTemplate"].startswith("'=")
