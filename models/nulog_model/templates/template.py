"""A template as records carry it. All of it follows from its text."""

import hashlib
from dataclasses import dataclass

from nulog_model.templates.names import parameter_names


@dataclass(frozen=True, slots=True)
class Template:
    text: str
    id: str
    param_names: tuple[str, ...]

    @classmethod
    def of(cls, text: str) -> "Template":
        text = " ".join(text.split())
        return cls(text, hashlib.sha256(text.encode()).hexdigest()[:16], parameter_names(text))
