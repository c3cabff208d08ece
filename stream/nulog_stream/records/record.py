"""A record as a typed Python object."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypedDict

import msgspec

from nulog_model.text.wildcard import WILDCARD


class ExceptionInfo(TypedDict):
    type: str
    message: str
    root_type: str
    fingerprint: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One event. `schemas/record.json` describes each attribute. An absent one is None or empty."""

    id: str
    received: int | None = None
    timestamp: str | None = None
    level: str | None = None
    service: str | None = None
    message: str = ""
    template: str = ""
    template_id: str
    params: list[str] = field(default_factory=list)
    param_names: list[str] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    model: str = ""
    novelty: float = 0.0
    anomaly: float | None = None
    host: str | None = None
    logger: str | None = None
    trace_id: str | None = None
    detail: str | None = None
    exception: ExceptionInfo | None = None
    continues: bool = False
    stands_for: int = 1

    def __post_init__(self) -> None:
        if not self.message:
            object.__setattr__(self, "message", filled(self.template, self.params))

    @property
    def parameters(self) -> dict[str, str]:
        """The parameters by name."""
        return dict(zip(self.param_names, self.params, strict=False))

    @classmethod
    def from_json(cls, value: bytes | str) -> Self:
        """Keys that a later release has added are left out. Raises `ValueError` for no record."""
        try:
            try:
                return msgspec.json.decode(value, type=cls)
            except ValueError:
                # A field may hold a number that no float can.
                return msgspec.convert(json.loads(value, parse_int=_int_or_text), cls)
        except (ValueError, RecursionError):
            raise ValueError("the value is not a record") from None


def _int_or_text(digits: str) -> int | str:
    """Python refuses an integer of thousands of digits."""
    try:
        return int(digits)
    except ValueError:
        return digits


class RawRecord(msgspec.Struct, kw_only=True, gc=False):
    """A `Record` whose fields are still JSON. It is read in a third of the time, and exactly."""

    id: str
    received: int | None = None
    timestamp: str | None = None
    level: str | None = None
    service: str | None = None
    message: str = ""
    template: str = ""
    template_id: str
    params: tuple[str, ...] = ()
    param_names: tuple[str, ...] = ()
    fields: msgspec.Raw = msgspec.Raw(b"{}")
    model: str | None = None
    novelty: float | None = None
    anomaly: float | None = None
    host: str | None = None
    logger: str | None = None
    trace_id: str | None = None
    detail: str | None = None
    exception: ExceptionInfo | None = None
    continues: bool = False
    stands_for: int = 1


# Raises `ValueError` for no record.
raw_record = msgspec.json.Decoder(RawRecord).decode


def filled(template: str, params: Sequence[str]) -> str:
    """The template with the parameters in its slots. A slot that has none stays."""
    first, *pieces = template.split(WILDCARD, len(params))
    return first + "".join(map(str.__add__, params, pieces))
