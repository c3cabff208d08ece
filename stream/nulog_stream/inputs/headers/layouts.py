"""Learn the columns of a header that only many lines can show, such as a host or a plain word.

A layout is a list of column kinds. It holds no text of the lines, and bundles store it, so a kind
keeps its meaning in every release. The patterns read a line and its blurred text alike.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from statistics import median

from nulog_stream.inputs.headers.fixed import fixed_header
from nulog_stream.inputs.headers.header import LONGEST_HEADER, Header, Part, blur
from nulog_stream.inputs.headers.parts import header_by_parts
from nulog_stream.inputs.levels import LEVEL_PATTERN
from nulog_stream.inputs.times import TIME_PATTERNS

Layout = tuple[str, ...]
# By service. Those under the empty name are for the lines of every service that is not listed.
Layouts = Mapping[str, tuple[Layout, ...]]

_END = r"[,:]?(?: *\| *|\s+(?:- +)?|$)"
_TIMES = {
    **{
        f"time: {name}": rf"\[?({form})\]?(?:{_END}|(?<=\]))"
        for name, form in TIME_PATTERNS.items()
    },
    "time: epoch": rf"\[?([01]\d{{9}}(?:\d{{3}}|\.\d+)?)\]?{_END}",
}
# Kinds that are plainly no prose. Each captures its value and takes the separator after it.
_MARKED = {
    "level": rf"[\[<(]? *((?i:{LEVEL_PATTERN})|[VDIWEF](?=[ |\]]))(?: *[\]>)])?{_END}",
    "piped": r"(?<=\|)([^|]{0,64})\||(?<=\| )([^|]{0,64}?) *\| *",
    "brackets": r"(?:\[([^\]]*)\]|\(([^)]*)\)|<([^>]*)>|\{([^}\"]*)\})"
    rf"(?![,:])(?:{_END}|(?=\[))",
    "dashed": r"(\S+(?: \S+)?) (?:-|--|::|>|>>|=>) +",
    "logger": r"([A-Za-z_][^\s:]*(?::\d+)?) *:(?: |$)|([A-Za-z_][\w$-]*(?:\.[\w$-]+)+) +(?:- +)?",
    "padded": r"(\S+)(?: {2,}|\t)",
}
_NUMBER, _WORD = "number", "word"
_KINDS = {**_TIMES, **_MARKED, _NUMBER: rf"(-?\d+){_END}", _WORD: r"([^\s|]+)(?: *\| *|\s+)"}
_COLUMN = {kind: re.compile(pattern, re.ASCII) for kind, pattern in _KINDS.items()}
_FIRST_WORD = re.compile(r"(?<![^\s|\]])([^\W\d]{2,})")
_PREPOSITIONS = frozenset("at on since until for from to is of by after before".split())

MAX_LAYOUTS, MAX_SERVICES = 32, 5000
_MOST_COLUMNS = 12
_LATEST_TIME_COLUMN = 6
_FEWEST_LINES = 8
_AGREEMENT = 0.95
# With fewer kinds of message, a header cannot be told from the words that they all begin with.
_FEWEST_FIRST_WORDS = 3


def with_layout(known: Header | None, blurred: str, layouts: Iterable[Layout]) -> Header | None:
    """The header, longer if a layout fits. As far as it reached, its own names are the better."""
    for layout in sorted(layouts, key=len, reverse=True):
        if (found := _compile(layout).match(blurred)) and found.end() > (known.end if known else 0):
            spans = (
                found.span(position)
                for position, text in enumerate(found.groups(), 1)
                if text is not None
            )
            parts = [Part(name, *span) for name, span in zip(_names(layout), spans, strict=True)]
            if known and known.has("level"):
                more = [part for part in parts if part.start >= known.end]
                parts = [*known.parts, *(_beside(known, part) for part in more)]
            present = (part for part in parts if blurred[part.start : part.end] not in ("", "-"))
            return Header(tuple(present), found.end())
    return known


def _beside(known: Header, part: Part) -> Part:
    return part._replace(name="header") if known.has(part.name) else part


def learn(current: Layouts, lines: Mapping[str, Sequence[str]]) -> Layouts:
    """Each service's layouts, which never change, and new ones for its lines that they do not fit.

    A service with enough lines is listed from then on, so that no other's layouts reach it.
    """
    learned = dict(current)
    for service, own in sorted(lines.items()):
        if len(own) >= _FEWEST_LINES and (service in learned or len(learned) <= MAX_SERVICES):
            heads = [line[:LONGEST_HEADER] for line in own]
            kept = learned.get(service, _in_use(current.get("", ()), heads))
            learned[service] = tuple(dict.fromkeys([*kept, *_new(kept, heads)]))[:MAX_LAYOUTS]
    return learned


def _in_use(layouts: Iterable[Layout], lines: Sequence[str]) -> tuple[Layout, ...]:
    """A service keeps what it was read with before it was listed, and so its templates."""
    return tuple(layout for layout in layouts if any(map(_compile(layout).match, lines)))


def _new(layouts: Sequence[Layout], lines: Iterable[str]) -> Iterable[Layout]:
    groups: dict[tuple[object, ...], list[str]] = defaultdict(list)
    for line in lines:
        if not any(_compile(layout).match(line) for layout in layouts) and (key := _family(line)):
            groups[key].append(line)
    largest_first = sorted(groups.values(), key=len, reverse=True)
    return filter(
        None, (_layout_of(family) for family in largest_first if len(family) >= _FEWEST_LINES)
    )


@lru_cache(maxsize=1 << 14)
def _known(blurred: str) -> Header | None:
    return fixed_header(blurred) or header_by_parts(blurred)


@lru_cache(maxsize=1024)
def _compile(layout: Layout) -> re.Pattern[str]:
    return re.compile("".join(f"(?>{_KINDS[kind]})" for kind in layout), re.ASCII)


@cache
def _names(layout: Layout) -> list[str]:
    """The first level and logger take those roles, and so does the fullest time."""
    names = [f"header_{number}" for number in range(1, len(layout) + 1)]
    time = next(kind for kind in _TIMES if kind in layout)
    logger = "logger" if "logger" in layout else "dashed"
    for role, kind in (("time", time), ("level", "level"), ("logger", logger)):
        if kind in layout:
            names[layout.index(kind)] = role
    return names


def _family(line: str) -> tuple[object, ...] | None:
    """Lines of one layout have their time in one column and form, and a level or none."""
    position = 0
    for column in range(_LATEST_TIME_COLUMN):
        for kind in _TIMES:
            if _COLUMN[kind].match(line, position):
                known = _known(blur(line))
                if known and known.is_closed:
                    return None
                return column, kind, line[position] == "[", known is not None and known.has("level")
        if not (word := _COLUMN[_WORD].match(line, position)):
            break
        position = word.end()
    return None


def _layout_of(lines: Sequence[str]) -> Layout | None:
    """Walk the columns that nearly all lines share, and keep them up to the last that is sure."""
    layout: list[str] = []
    places = [(line, 0) for line in lines]
    best: Layout = ()
    best_reach = 0.0
    # How many plain words have passed since the last column that is surely header.
    unsure = 0
    while len(layout) < _MOST_COLUMNS:
        for kind, column in _COLUMN.items():
            matches = [
                found for line, position in places if (found := column.match(line, position))
            ]
            if len(matches) >= _AGREEMENT * len(lines) and not _is_prose(kind, matches):
                break
        else:
            break
        layout.append(kind)
        places = [(found.string, found.end()) for found in matches]
        has_time = any(kind in _TIMES for kind in layout)
        if has_time and _is_sure(kind, layout, unsure, places):
            best, best_reach, unsure = tuple(layout), median(position for _, position in places), 0
        else:
            unsure = 0 if kind in _TIMES or kind == "level" else unsure + (kind == _WORD)
    return best if best and best_reach > median(map(_reach, lines)) else None


def _reach(line: str) -> int:
    known = _known(blur(line))
    return len(line) - len(line[known.end :].lstrip()) if known else 0


def _is_sure(
    kind: str, layout: Sequence[str], unsure: int, places: Sequence[tuple[str, int]]
) -> bool:
    first_of_its_kind = kind not in layout[:-1]
    if kind == "level" and first_of_its_kind and not unsure:
        return True
    if kind == _WORD or (unsure and kind != "level" and kind not in _TIMES):
        return False
    first_words = {
        found[1] for line, position in places if (found := _FIRST_WORD.search(line, position))
    }
    return len(first_words) >= _FEWEST_FIRST_WORDS


def _is_prose(kind: str, matches: Sequence[re.Match[str]]) -> bool:
    """A time after `at` or `until` is a value in a sentence."""
    return kind == _WORD and 2 * sum(found[1] in _PREPOSITIONS for found in matches) > len(matches)
