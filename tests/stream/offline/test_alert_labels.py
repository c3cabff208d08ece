import pytest

from nulog_stream.config.settings import InputSettings
from nulog_stream.errors import UserError
from nulog_stream.inputs.unwrapping import Unwrapper
from nulog_stream.offline.alert_labels import message_in, read_alerts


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


@pytest.mark.parametrize(
    ("line", "line_format"),
    [
        ('{"ts": 1772360102, "level": "info",\n "msg": "disk 3 lost"}', "auto"),
        ('level=info msg="disk 3 lost"', "auto"),
        ("Mar  1 10:15:02 web-1 mdadm[4]: disk 3 lost", "auto"),
        ("ERROR disk 3 lost\n\tat a.B.c(B.java:1)", "auto"),
        ("node7|disk 3 lost", "<Host>|<Content>"),
        ("disk 3 lost", "message"),
    ],
)
def test_a_raw_line_is_labelled_by_its_message(line, line_format):
    assert message_in(line, Unwrapper(InputSettings(format=line_format))) == "disk 3 lost"
