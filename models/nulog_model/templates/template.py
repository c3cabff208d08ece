"""A template as records carry it. All of it follows from its text."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from nulog_model.templates.names import parameter_names


@dataclass(frozen=True)
class Template:
    text: str
    id: str
    # A pin's or a record's own names, in place of those that the text gives.
    given_names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, text: str) -> "Template":
        text = " ".join(text.split())
        return cls(text, hashlib.sha256(text.encode()).hexdigest()[:16])

    @cached_property
    def param_names(self) -> tuple[str, ...]:
        """Naming costs most, and a retrain knows thousands of templates by their ids alone."""
        return parameter_names(self.text) if self.given_names is None else self.given_names
