"""Templates that an operator fixed. They win over anything learned."""

import re
from dataclasses import replace

from nulog_model.errors import ModelError
from nulog_model.templates.names import parameter_names
from nulog_model.templates.template import Template
from nulog_model.text.wildcard import WILDCARD

# `<name>` is a slot with a name, and `<_>` or `<*>` one without. `\<name>` is that very text.
_SLOT = re.compile(r"(\\?)<(\*|[^\W\d]\w*)>")
_UNNAMED = ("*", "_")


def escaped(text: str) -> str:
    """A pin in which only `<*>` is a slot."""
    return _SLOT.sub(lambda found: "\\" * (found[2] != "*") + found[0], text)


def unescaped(pin: str) -> str:
    """The pin's template."""

    def plain(found: re.Match[str]) -> str:
        return found[0][1:] if found[1] and found[2] != "*" else found[1] + WILDCARD

    return _SLOT.sub(plain, pin)


class Pin:
    """Unlike a learned template, a pin may hold a number, so it is matched against the line."""

    def __init__(self, text: str) -> None:
        self.text = " ".join(text.split())
        self.has_matched = False
        template = Template.of(unescaped(text))
        slots = [name for slash, name in _SLOT.findall(text) if name == "*" or not slash]
        given = [None if name in _UNNAMED else name for name in slots]
        if twice := next((name for name in given if name and given.count(name) > 1), None):
            raise ModelError(f"the pinned template {text!r} has two slots called {twice}")
        self.template = replace(template, given_names=parameter_names(template.text, given))
        self._pieces = template.text.split(WILDCARD)
        if not any(piece.strip() for piece in self._pieces):
            raise ModelError(f"the pinned template {text!r} has no constant text")
        # Folding touches nothing but hex digits and what follows `0x`.
        constant = " ".join(self._pieces)
        self._marks = re.sub(r"0[xX]\w*|[0-9a-fA-F]", " ", constant).encode().split()
        if any(piece[:1].isalnum() for piece in self._pieces[1:]):
            self._marks = []

    def may_match(self, shape: bytes) -> bool:
        """False only if no line of this shape can match."""
        return all(mark in shape for mark in self._marks)

    def params(self, line: str) -> list[str] | None:
        """The line's parameters, or None. Each takes as little as it can."""
        line = " ".join(line.split())
        first, *rest = self._pieces
        if not rest:
            return [] if line == first else None
        position, limit = len(first), len(line) - len(rest[-1])
        if position > limit or not line.startswith(first) or not line.endswith(rest[-1]):
            return None
        params = []
        for piece in rest[:-1]:
            if (found := line.find(piece, position, limit)) < 0:
                return None
            params.append(line[position:found])
            position = found + len(piece)
        return [*params, line[position:limit]]
