"""One wrapping around a message: an envelope, a header or a structured line."""

import re
from dataclasses import dataclass, field
from typing import Any

from nulog_stream.inputs.levels import LEVEL_PATTERN

# A shipper may add a level of its own to a line that still has a time and then a level or stream.
_FULL_HEADER = re.compile(
    rf"(?=.{{0,24}}\d:\d\d:\d\d)(?:[IWEF]\d{{4}} |.{{8,80}}?\b(?:{LEVEL_PATTERN}|stdout|stderr)\b)"
)

# A value, and the key to drop from `fields` if the record takes it. That is None for a nested one.
Role = tuple[Any, str | None]


class RefusedError(Exception):
    """A line is past a stated limit. The message is the reason, and never quotes the line."""


@dataclass(slots=True)
class Layer:
    # What it wraps: text, or an object that is a layer in turn.
    inner: str | dict[str, Any]
    # All else that it carried.
    fields: dict[Any, Any]
    # By role (time, level, service, host, logger, trace_id).
    roles: dict[str, Role] = field(default_factory=dict)
    # A program writes its own header once for each event. A carrier wraps every line.
    is_header: bool = False
    # Nothing in `inner` is a further layer.
    is_last: bool = False
    continues: bool = False
    # JSON or logfmt.
    is_object: bool = False

    def may_hold_header(self, text: str) -> bool:
        """A program has one header. What looks like a second is part of its message."""
        return not self.is_header and (not self.is_whole_event or has_full_header(text))

    @property
    def is_whole_event(self) -> bool:
        """A program's own JSON or logfmt, unlike a shipper's envelope around one line of many."""
        has_own_level = "level" in self.roles and "facility" not in self.fields
        return not self.is_header and (self.is_last or has_own_level)


def has_full_header(text: str) -> bool:
    return _FULL_HEADER.match(text) is not None


ROLES = frozenset(["time", "level", "service", "host", "logger", "trace_id"])


def header_layer(parts: dict[str, str | None], inner: str, *, is_header: bool = True) -> Layer:
    """From a pattern's groups. `pid__2` is another place for `pid`, and `-` means absent."""
    fields: dict[str, Any] = {}
    roles: dict[str, Role] = {}
    for name, part in parts.items():
        if part and part != "-":
            name = name.partition("__")[0] if "__" in name else name
            fields[name] = part
            if name in ROLES:
                roles[name] = part, name
    return Layer(inner, fields, roles, is_header)
