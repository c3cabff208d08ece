"""A record as a typed Python object."""

import json
from dataclasses import dataclass, fields
from typing import Any, Self, TypedDict


class ExceptionInfo(TypedDict):
    type: str
    message: str
    root_type: str
    fingerprint: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One event. `schemas/record.json` describes each attribute. An absent one is None."""

    id: str
    received: int | None = None
    timestamp: str | None
    level: str | None
    service: str | None
    message: str
    template: str
    template_id: str
    params: list[str]
    param_names: list[str]
    fields: dict[str, Any]
    model: str
    novelty: float
    anomaly: float | None = None
    host: str | None = None
    logger: str | None = None
    trace_id: str | None = None
    detail: str | None = None
    exception: ExceptionInfo | None = None
    continues: bool = False

    @property
    def parameters(self) -> dict[str, str]:
        """The parameters by name."""
        return dict(zip(self.param_names, self.params, strict=True))

    @classmethod
    def from_json(cls, value: bytes | str) -> Self:
        """Keys that a later release has added are left out. Raises `ValueError` for no record."""
        try:
            # orjson would round an integer past 64 bits.
            record = cls(**{key: part for key, part in json.loads(value).items() if key in _KEYS})
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise ValueError("the value is not a record") from None
        if not record._is_well_typed():
            raise ValueError("the value is not a record")
        return record

    def _is_well_typed(self) -> bool:
        """As far as filtering and showing it depend on."""
        if not isinstance(self.params, list) or not isinstance(self.param_names, list):
            return False
        texts = self.id, self.message, self.template, self.template_id, *self.params
        return (
            all(isinstance(text, str) for text in (*texts, *self.param_names))
            and len(self.params) == len(self.param_names)
            and all(
                isinstance(text, str | None) for text in (self.timestamp, self.level, self.service)
            )
            and all(isinstance(score, int | float | None) for score in (self.novelty, self.anomaly))
        )


_KEYS = frozenset(field.name for field in fields(Record))
