"""A header that the user spells out, as in LogPAI's logparser: `<Date> <Level>: <Content>`."""

import re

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
        self.time_fields = [name for name in names if name.lower() in _TIME_FIELDS]
        self.roles = {name: _ROLES[name.lower()] for name in names if name.lower() in _ROLES}

    def fields(self, text: str) -> dict[str, str] | None:
        """None if the line does not fit."""
        if not (found := self._pattern.fullmatch(text.strip())):
            return None
        return {name: part for name, part in found.groupdict().items() if part is not None}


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
