"""Read a time as programs write it, and complete it by the rules in docs/inputs.md."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from string import digits

_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()
# Abbreviations with one meaning. CST, IST and BST have several.
_ZONE_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12},
    **{"NZDT": 13, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})"
_CLOCK = (
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d?)[:.](?P<second>\d\d?)(?:[.,:](?P<fraction>\d{1,9}))?"
    r"(?: (?P<half>[AP]M)\b)?"
)
_ZONE = (
    r"(?: ?(?P<zone>Z\b|[-+][01]\d(?::?\d\d)?\b|UTC\b|GMT\b|MSK\b"
    rf"|(?:{'|'.join(zone for zone in _ZONE_HOURS if zone.endswith('T'))}|[ABCI][SD]T)\b))?"
)
_YEAR, _DAY = r"(?P<year>(?:19|20)\d\d)", r"(?P<day>\d\d?)"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?"
# Learned layouts name these forms, so a name keeps its meaning in every release.
_FORMS = {
    "iso": rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}(?:[T_-]|,? +){_CLOCK}{_ZONE}",
    "compact": rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)[-T ]{_CLOCK}{_ZONE}",
    "month first": rf"{_WEEKDAY}{_MONTH} +{_DAY},? (?:{_YEAR},? )?{_CLOCK}{_ZONE}"
    r"(?: (?P<late_year>(?:19|20)\d\d)\b)?",
    "day first": rf"{_WEEKDAY}{_DAY}[-/ ]{_MONTH}(?:[-/ ]{_YEAR})?[ :]{_CLOCK}{_ZONE}",
    "numeric": rf"(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.](?P<c>\d\d(?:\d\d)?),? {_CLOCK}{_ZONE}",
    "six digits": r"(?P<a>\d\d)(?P<b>\d\d)(?P<c>\d\d) +(?P<hour>\d\d?):?(?P<minute>\d\d):?"
    r"(?P<second>\d\d)\b",
    "yearless": rf"(?P<month>\d\d)-(?P<day>\d\d) {_CLOCK}",
    "yearless numeric": rf"(?P<a>\d\d)[./](?P<b>\d\d) {_CLOCK}",
    "clock": r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?",
}
TIME_PATTERNS = {name: re.sub(r"\(\?P<\w+>", "(?:", form) for name, form in _FORMS.items()}
ANY_TIME = rf"(?:{'|'.join(TIME_PATTERNS.values())})(?!\w|:\S)"
_READERS = [re.compile(form, re.ASCII) for form in _FORMS.values()]
_last_reader: dict[int, re.Pattern[str]] = {}
_TIME_TYPES = (str, int, float, Decimal)
_EPOCH = re.compile(r"(\d{9,10})(?:\.(\d+))?|(\d{10})(\d{3}|\d{6}|\d{9})", re.ASCII)
# How far a line may seem to be ahead of the clock that received it.
CLOCK_SKEW = timedelta(days=2)
DATE_ORDERS = ("ymd", "dmy", "mdy")


# RFC 3339 in UTC, and whether the source stated both its year and its zone.
Moment = tuple[str, bool]


@dataclass(frozen=True, eq=False)
class Calendar:
    """What completes a time. A missing year is the latest that keeps the day at most `latest`."""

    zone: tzinfo
    latest: date
    # The day of a time that has no date at all.
    day: date | None = None
    order: str = ""


def read_time(value: object, calendar: Calendar, *, with_zone: bool = False) -> Moment | None:
    """None if it is no time, could be read in two ways, or lacks the zone that was asked for."""
    if not isinstance(value, _TIME_TYPES) or len(text := str(value)) > 64:
        return None
    if found := _EPOCH.fullmatch(text):
        return from_epoch(int(found[1] or found[3]), found[2] or found[4]), True
    # The forms exclude each other, so the order of trying them changes only the speed.
    reader = _last_reader.get(len(text), _READERS[0])
    if not (found := reader.fullmatch(text)):
        if not (found := _in_any_form(text)):
            return None
        reader = _last_reader[len(text)] = found.re
    if with_zone and not ("<zone>" in reader.pattern and found["zone"]):
        return None
    # The fraction is cut out so that the lines of one second share the work.
    start, end = found.span("fraction") if "<fraction>" in reader.pattern else (-1, -1)
    if start < 0:
        whole, fraction = text, ""
    else:
        whole, fraction = text[: start - 1] + text[end:], text[start:end]
        # After a colon it counts milliseconds, and may lack its leading zeros.
        fraction = fraction.zfill(3) if text[start - 1] == ":" else fraction
    moment = _whole_seconds(reader.pattern, whole, calendar)
    return moment and (_finished(moment[0], fraction), moment[1])


def read_times(values: Iterable[object], calendars: Iterable[Calendar]) -> list[Moment | None]:
    """`read_time` for many. Those of one second, to a fraction after a dot, share the work."""
    moments: list[Moment | None] = []
    for value, calendar in zip(values, calendars, strict=True):
        before, _, rest = str(value).rpartition(".")
        after = rest.lstrip(digits)
        fraction = rest.removesuffix(after)
        if 0 < len(fraction) <= 9 and (second := before and _second(before, after, calendar)):
            moments.append((f"{second[0]}{fraction}Z", second[1]))
        else:
            moments.append(read_time(value, calendar))
    return moments


@lru_cache(maxsize=4096)
def _second(before: str, after: str, calendar: Calendar) -> Moment | None:
    """A moment up to its dot, if what stands between these texts is its fraction."""
    moment = read_time(f"{before}.{digits[1:]}{after}", calendar)
    return moment and (moment[0][:20], moment[1])


def is_stated(text: str) -> bool:
    """Whether a time has the form of one that states its year and zone, whatever its digits."""
    return _states_all(_parts(_in_any_form(text))) or bool(_EPOCH.fullmatch(text))


def _in_any_form(text: str) -> re.Match[str] | None:
    return next(filter(None, (one.fullmatch(text) for one in _READERS)), None)


def _parts(found: re.Match[str] | None) -> dict[str, str]:
    return {name: part for name, part in found.groupdict().items() if part} if found else {}


def _states_all(parts: dict[str, str]) -> bool:
    return "zone" in parts and not parts.keys().isdisjoint(("year", "late_year", "c"))


def from_epoch(seconds: int, fraction: str | None) -> str:
    return _finished(_epoch_seconds(seconds), fraction)


def from_milliseconds(milliseconds: int) -> str:
    return from_epoch(milliseconds // 1000, f"{milliseconds % 1000:03}")


@lru_cache(maxsize=1024)
def _epoch_seconds(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()[:19]


def _finished(seconds: str, fraction: str | None) -> str:
    return f"{seconds}.{fraction[:9]}Z" if fraction else f"{seconds}Z"


@lru_cache(maxsize=4096)
def _whole_seconds(form: str, text: str, calendar: Calendar) -> Moment | None:
    parts = _parts(re.fullmatch(form, text, re.ASCII))
    days = _possible_days(parts, calendar) if parts else set()
    if len(days) != 1:
        return None
    hour = int(parts["hour"])
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "PM")
    try:
        local = datetime(
            *days.pop().timetuple()[:3], hour, int(parts["minute"]), int(parts["second"])
        )
        instants = {
            one.astimezone(UTC) for one in _in_zone(local, parts.get("zone"), calendar.zone)
        }
    except (ValueError, OverflowError):
        return None
    stated = _states_all(parts)
    return (instants.pop().isoformat()[:19], stated) if len(instants) == 1 else None


def _in_zone(local: datetime, zone: str | None, default: tzinfo) -> list[datetime]:
    """Each instant that the wall-clock time may mean. An hour repeats when summer time ends."""
    if zone in _ZONE_HOURS:
        return [local.replace(tzinfo=timezone(timedelta(hours=_ZONE_HOURS[zone])))]
    if zone and zone[0] in "+-":
        return [datetime.fromisoformat(local.isoformat() + zone)]
    both = [local.replace(tzinfo=default, fold=fold) for fold in (0, 1)]
    return [instant for instant in both if zone in (None, instant.tzname())]


def _possible_days(parts: dict[str, str], calendar: Calendar) -> set[date]:
    if "a" in parts:
        numbers = [parts[name] for name in "abc" if name in parts]
        orders = [calendar.order] if calendar.order else DATE_ORDERS
        orders = [order if len(numbers) == 3 else order.replace("y", "") for order in orders]
        readings = [dict(zip(order, numbers, strict=True)) for order in orders]
    elif "month" in parts:
        month = parts["month"]
        number = month if month.isdigit() else str(_MONTHS.index(month) + 1)
        readings = [
            {"y": parts.get("year") or parts.get("late_year", ""), "m": number, "d": parts["day"]}
        ]
    else:
        return {calendar.day} if calendar.day else set()
    return {day for reading in readings if (day := _day(reading, calendar.latest))}


def _day(reading: dict[str, str], latest: date) -> date | None:
    year = reading.get("y")
    # Eight years back always holds a 29 February.
    years = (
        [int(year) + 2000 * (len(year) <= 2)] if year else range(latest.year, latest.year - 9, -1)
    )
    for candidate in years:
        try:
            day = date(candidate, int(reading["m"]), int(reading["d"]))
        except ValueError:
            continue
        if year or day <= latest:
            return day
    return None
