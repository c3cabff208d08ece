"""Find a value by a path such as `kubernetes.labels.app`, opening only the objects on the way."""

from collections.abc import Container, Iterable
from typing import Any

from nulog_stream.inputs.exact_json import Members, load_value, members_of


def head_of(path: str, keys: Container[str]) -> str:
    """The key of the object itself under which the path lies."""
    return path if path in keys else path.partition(".")[0]


def possible(paths: Iterable[str], keys: Container[str]) -> list[str]:
    return [path for path in paths if path and head_of(path, keys) in keys]


def text_at(members: Members, path: str) -> str | None:
    """A string's text, or a number as it is written."""
    while path not in members:
        head, _, path = path.partition(".")
        if not (nested := path and members_of(members.get(head))):
            return None
        members = nested
    try:
        value = load_value(members[path])
    except (ValueError, TypeError):
        return None
    return value if type(value) is str else str(value) if type(value) is int else None


def opened(members: Members, path: str) -> tuple[Members, str] | None:
    """The object that holds the path's last key, and that key. It is opened in its place."""
    holder: dict[str, Any] = members
    while path not in holder:
        head, _, path = path.partition(".")
        if not (nested := path and members_of(holder.get(head))):
            return None
        holder[head] = nested
        holder = nested
    return holder, path
