import pytest

from nulog_stream.alert_labels import read_alerts
from nulog_stream.errors import UserError


@pytest.mark.parametrize(
    "saved",
    [
        b'Alert,Content\n0,"caf\xc3\xa9, open"\n1,disk lost\n',
        "Labels\r\n\r\ncontent;Note;ALERT\r\ncafé, open;;0,00\r\ndisk lost;x;1,00\r\n;;\r\n".encode(
            "utf-8-sig"
        ),
        "Alert\tContent\r\nFALSE\tcafé, open\r\nTRUE\tdisk lost\r\n".encode("utf-16"),
    ],
)
def test_a_spreadsheets_file_reads_as_a_clean_one(tmp_path, saved):
    (tmp_path / "labels.csv").write_bytes(saved)
    assert read_alerts("labels.csv") == (["café, open", "disk lost"], [False, True])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Alert,Content\n0,a\n0,b\n", "only one class: every row has Alert = 0"),
        ("Alert,Line\n0,a\n1,b\n", "columns Alert and Content"),
        ("Alert,Content\n0,a\nmaybe,b\n", "line 3: Alert must be 1 or 0.*'maybe'"),
        ("Alert,Content\n1,a\n,b\n", "line 3: Alert must be"),
        ("Alert,Content\n1,\n", "line 2: Content is empty"),
        ("Alert,Content\n", "no rows"),
    ],
)
def test_bad_labels_name_their_cause(tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_alerts("labels.csv")
