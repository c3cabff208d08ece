"""A header that the user spells out, as in LogPAI's logparser: `<Date> <Level>: <Content>`."""

import re

from nulog_stream.inputs.layer import Layer

_FIELD = re.compile(r"<([A-Za-z_]\w*)>")
_PIECE = re.compile(rf"{_FIELD.pattern}|\\.| +|\[(?=<)|.", re.DOTALL)
_TIME_FIELDS = ("year", "month", "date", "day", "time", "timestamp")
_ROLES = {
    "level": "level",
    "component": "logger",
    "logger": "logger",
    "host": "host",
    "service": "service",
}


class LineFormat:
    """Raises `ValueError`, with the cause, for a format that cannot work."""

    def __init__(self, text: str) -> None:
        names = _FIELD.findall(text)
        if "Content" not in names:
            raise ValueError("expected auto, message, or a layout that holds <Content>")
        try:
            self._pattern = re.compile(_as_regex(text), re.DOTALL)
        except re.error as error:
            raise ValueError(
                f"the text between fields is a regular expression: {error.msg}"
            ) from None
        self._time_fields = [name for name in names if name.lower() in _TIME_FIELDS]
        self._roles = {_ROLES[name.lower()]: name for name in names if name.lower() in _ROLES}

    def header(self, text: str) -> Layer | None:
        if not (found := self._pattern.fullmatch(text.strip())):
            return None
        fields = {name: part for name, part in found.groupdict().items() if part is not None}
        layer = Layer(fields.pop("Content", ""), fields, is_header=True, is_last=True)
        layer.roles = {
            role: (fields[key], key) for role, key in self._roles.items() if key in fields
        }
        if time := " ".join(fields.get(name, "") for name in self._time_fields):
            layer.roles["time"] = (time, None)
        return layer


def _as_regex(text: str) -> str:
    """A field ends at the first place where what follows it fits, and is never tried again.

    Logparser does try again, which takes minutes on a long line that does not fit.
    """
    regex, depth = "(?>", 0
    for piece in _PIECE.finditer(text):
        if piece[1]:
            regex += ")(?>" * (depth == 0) + f"(?P<{piece[1]}>.*?)"
        elif piece[0].isspace():
            regex += r"\s++"
        else:
            depth += (piece[0] == "(") - (piece[0] == ")")
            # Typed without a backslash, these two can only be meant as themselves.
            is_literal = (piece[0] == "|" and depth == 0) or text.startswith("[<", piece.start())
            regex += "\\" * is_literal + piece[0]
    return regex + r"\Z)"
