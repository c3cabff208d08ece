"""Put a parameter's value in a bucket, or leave it alone.

Buckets are the same everywhere, so summaries merge by adding counts, and a count in a bucket can
be tested like any other. A number's bucket is DDSketch's: a fixed step on a scale of logarithms.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from http import HTTPStatus

from nulog_model.text.credentials import MARK, announces_credential, find_credentials
from nulog_model.text.value_types import type_of
from nulog_stream.records.quantities import Quantity, quantity

# A bucket's kind is one of these, or else a number's unit.
TEXT = "text"
# Lines whose value is not kept.
REST = "rest"
# Not lines: a mark on a parameter that is left alone, and the squares of a sample's weights.
IGNORED, SQUARES = "ignored", "squares"
BucketKey = tuple[str, str | float]

FEW_VALUES = 40
# Smaller whole numbers keep their value. Others come within 8% of it.
EXACT_BELOW = 20
_STEPS_A_DECADE = 20
_LONGEST_VALUE = 80
_ENOUGH_TO_TELL = 16
# Past this a parameter has shown what it is.
_MOST_EXAMINED = 400
_SHORTEST_FRAGMENT = 3

_REST: BucketKey = REST, ""
_STATUSES = frozenset(str(status.value) for status in HTTPStatus)
_ID_TYPES = frozenset({"uuid", "mac", "ip", "endpoint", "hex", "time", "email"})
# Kubernetes ends a pod's name with five characters of an alphabet that has no vowels.
_GENERATED = re.compile(r"-[b-df-hj-np-tv-xz24-9]{5}\b|\d{6}|[0-9a-f]{8}")
_ID_IN_PATH = re.compile(r"(?<=/)(?!v\d+(?:[a-z]+\d*)?(?:/|$))[^/]*\d[^/]*")


def _names(words: str) -> re.Pattern[str]:
    """Names that end in one of the words, and then perhaps in the number of a repeated name."""
    return re.compile(rf"(?:.*[_.])?(?:{'|'.join(words.split())})(?:_\d+)?")


_ID_NAME = _names(
    "[ptu]?id [ug]uid ids port seq sequence serial offset index position line version revision "
    "generation epoch term ts timestamp date at uptime pod thread hash"
)
_CODE_NAME = _names("status code errno rc signal")
_MEASURE_NAME = _names(r"\w+s size length len count total duration latency elapsed time")


def holds_secret(value: str, secrets: Sequence[str]) -> bool:
    is_fragment = len(value) >= _SHORTEST_FRAGMENT and any(value in text for text in secrets)
    return is_fragment or any(text in value for text in secrets)


# Each of a line's values asks.
@lru_cache(maxsize=2)
def secrets_in(text: str) -> list[str]:
    return [text[start:end] for start, end in find_credentials(text)]


@lru_cache(maxsize=1 << 12)
def _at_step(step: int) -> float:
    return float(f"{10 ** (step / _STEPS_A_DECADE):.2g}")


def rounded(number: Quantity) -> float:
    value, unit = number
    if not value or (not unit and abs(value) < EXACT_BELOW and value % 1 == 0):
        return value + 0.0
    step = round(_STEPS_A_DECADE * min(max(math.log10(abs(value)), -12), 24))
    return math.copysign(_at_step(step), value)


class Slot:
    """What one parameter of one service has shown of itself. It keeps no text."""

    __slots__ = (
        "_admitted",
        "_id_width",
        "_is_code",
        "_numbers",
        "_rest",
        "_rises",
        "_runs",
        "_seen",
        "_unit",
        "is_ignored",
    )

    def __init__(self, name: str, unit: str = "") -> None:
        """`unit` is for numbers that have none."""
        self._unit = unit
        self._is_code = not unit and bool(_CODE_NAME.fullmatch(name))
        self.is_ignored = announces_credential(name) or bool(_ID_NAME.fullmatch(name) and not unit)
        self._admitted: set[int] = set()
        self._seen = self._rest = self._numbers = self._rises = 0
        # The last number of each rising run, least first: a counter has one run for each writer.
        self._runs: list[float] = []
        # The width that all its numbers have had, while they could be ids.
        self._id_width: int | None = None if unit or _MEASURE_NAME.fullmatch(name) else 0

    def bucket(self, value: str, message: str) -> BucketKey:
        """`message` is the line, which tells whether the value is a credential."""
        self._seen += 1
        if hash(value) in self._admitted:
            return TEXT, value
        is_label = self._is_code or (value in _STATUSES and not self._unit)
        if not is_label and (number := quantity(value + self._unit) or quantity(value)):
            if self._numbers < _MOST_EXAMINED:
                self._examine(number, value, message)
            return number.unit, rounded(number)
        if value[:1] == "/":
            value = _ID_IN_PATH.sub("*", value[: 4 * _LONGEST_VALUE].partition("?")[0])
        if hash(value) in self._admitted or self._admit(value, message, is_label):
            return TEXT, value
        self._rest += 1
        self.is_ignored |= _ENOUGH_TO_TELL <= self._rest > 0.9 * (self._seen - FEW_VALUES) > 0
        return _REST

    def _admit(self, value: str, message: str, is_label: bool) -> bool:
        if len(self._admitted) >= FEW_VALUES or len(value) > _LONGEST_VALUE or MARK in value:
            return False
        if type_of(value) in _ID_TYPES or (not is_label and _GENERATED.search(value)):
            return False
        self.is_ignored |= holds_secret(value, secrets_in(message) + secrets_in(value))
        self._admitted.add(hash(value))
        return not self.is_ignored

    def _examine(self, number: Quantity, text: str, message: str) -> None:
        """Leave alone a credential, an id and a counter."""
        self._numbers += 1
        if self._numbers == 1:
            self.is_ignored |= holds_secret(text, secrets_in(message))
        could_be_id = len(text) >= 5 and text.isdecimal() and self._id_width in (0, len(text))
        self._id_width = len(text) if could_be_id else None
        if run := bisect_right(self._runs, number.value):
            self._rises += self._runs[run - 1] < number.value
            self._runs[run - 1] = number.value
        else:
            self._runs.insert(0, number.value)
        # Numbers in no order make about twice the square root of their count in runs.
        grows = self._rises >= _ENOUGH_TO_TELL and len(self._runs) <= math.sqrt(self._rises) - 1.5
        self.is_ignored |= grows or (could_be_id and self._numbers >= _ENOUGH_TO_TELL)
