"""The fields of a request line. Its text stays whole, and the model knows its template."""

import re

from nulog_model.text.access_logs import request_line
from nulog_stream.inputs.headers.header import composed
from nulog_stream.inputs.lines import Field, Line
from nulog_stream.inputs.times import read_time

_ORIGIN = re.compile(r"\w+://[^/?]*")
_ABSENT = (None, "", "-")


def read_request(line: Line) -> bool:
    """False if the text has none of the layouts. What a layout lacks is null."""
    if not (found := request_line(composed(line.text))):
        return False
    parts = found.groupdict()
    method, _, rest = parts.pop("request", "").partition(" ")
    target, _, protocol = rest.rpartition(" ") if " " in rest else (rest, "", "")
    if target[:1] != "/":
        target = _ORIGIN.sub("", target, 1)
    parts["path"], _, parts["query"] = target.partition("?")
    parts["method"], parts["protocol"] = method, protocol
    if "client" not in parts:
        peer = parts.pop("peer", "").rpartition(":")[0].strip("[]")
        parts["client"] = peer or parts.get("forwarded_for", "").partition(",")[0]
        parts = {"referer": None, "user_agent": None, "status": None, "bytes": None} | parts
    parts.pop("ident", None)
    del parts["more"]
    moment = read_time(parts["time"], line.calendar)
    if moment and (moment.is_stated or not line.time_is_stated):
        line.set_time(moment, Field("time", parts.pop("time")))
    line.keep_all({name: None if part in _ABSENT else part for name, part in parts.items()})
    line.is_whole, line.headed_text = True, None
    return True
