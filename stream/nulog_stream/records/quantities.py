"""Read a parameter as a number. Durations are in seconds and sizes in bytes, however written."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from nulog_model.text.wildcard import WILDCARD


class Quantity(NamedTuple):
    value: float
    # "s", "B", "%" or none.
    unit: str


_SECONDS = {
    1e-9: "ns nsec nanos nanosecond",
    1e-6: "us µs μs usec micros microsecond",
    1e-3: "ms msec millis millisecond",
    1: "s sec second",
    60: "min minute",
    3600: "h hr hour",
    86_400: "d day",
}
_UNITS = {
    **{name: Quantity(size, "s") for size, names in _SECONDS.items() for name in names.split()},
    **{f"{prefix}b": Quantity(1000**power, "B") for power, prefix in enumerate("kmgtp", 1)},
    **{
        f"{prefix}{ending}": Quantity(1024**power, "B")
        for power, prefix in enumerate("kmgtp", 1)
        for ending in ("i", "ib")
    },
    **dict.fromkeys(["b", "byte"], Quantity(1, "B")),
    **dict.fromkeys(["%", "percent"], Quantity(1, "%")),
}
_UNITS |= {f"{name}s": unit for name, unit in _UNITS.items() if len(name) > 2 or name == "hr"}
_NUMBER = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?"
# Go writes `1h2m3.5s`. Alone, `5m` may as well be millicores.
_QUANTITY = re.compile(rf"([-+]?)(?:(\d+)h(?=\d))?(?:(\d+)m(?=\d))?({_NUMBER}) ?([^\W\d_]+|%|)")
_UNIT_AFTER = re.compile(r" ?([^\W\d_]+|%)(?![\w=/'-]|: | =)")
_UNIT_BEFORE = re.compile(r"(?:[_.(\[-]([^\W\d_]+)[)\]]?|[a-z]([A-Z][a-z]+))\"? ?[=:] ?\"?$")
_LONGEST = 40


def quantity(text: str) -> Quantity | None:
    """None if the text is no finite number, or has a unit that we do not know."""
    if len(text) > _LONGEST or not (found := _QUANTITY.fullmatch(text)):
        return None
    sign, hours, minutes, number, name = found.groups()
    unit = _UNITS.get("min" if hours and name == "m" else name.lower()) if name else Quantity(1, "")
    if unit is None or ((hours or minutes) and unit.unit != "s"):
        return None
    value = float(number.replace(",", "")) * unit.value + 3600 * int(hours or 0)
    value += 60 * int(minutes or 0)
    return Quantity(-value if sign == "-" else value, unit.unit) if math.isfinite(value) else None


def slot_quantity(template: str, slot: int, text: str) -> Quantity | None:
    """A parameter's value, with the unit that its template gives it if it has none of its own."""
    return quantity(text + unit_after(template, slot)) or quantity(text)


@lru_cache(maxsize=1 << 14)
def unit_after(template: str, slot: int) -> str:
    """The unit that the template has for a slot, as in `<*> ms` or `duration_ms=<*>`, or none."""
    before, after = template.split(WILDCARD, slot + 2)[slot : slot + 2]
    following, key = _UNIT_AFTER.match(after), _UNIT_BEFORE.search(before[-_LONGEST:])
    names = following and following[1], key and (key[1] or key[2])
    return next((name for name in names if name and name.lower() in _UNITS), "")
