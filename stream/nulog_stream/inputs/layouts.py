"""Learn the headers that no standard describes, from a sample of lines.

A layout is a list of column kinds. It holds no text of the lines, and bundles store it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import median

from nulog_stream.inputs.headers import LONGEST_HEADER, general_header
from nulog_stream.inputs.layer import Layer, header_layer
from nulog_stream.inputs.levels import LEVEL_PATTERN
from nulog_stream.inputs.times import TIME_PATTERNS

Layout = tuple[str, ...]

_END = r"[,:]?(?: *\| *|\s+(?:- +)?|$)"
_TIMES = {
    **{
        f"time: {name}": rf"\[?({form})\]?(?:{_END}|(?<=\]))"
        for name, form in TIME_PATTERNS.items()
    },
    "time: epoch": rf"\[?(1\d{{9}}(?:\d{{3}}|\.\d+)?)\]?{_END}",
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
_OPENING = re.compile(r"(?<![^\s|\]])([^\W\d]{2,})")
_PREPOSITIONS = frozenset("at on since until for from to is of by after before".split())

MAX_LAYOUTS = 32
_MOST_COLUMNS = 12
_LATEST_TIME_COLUMN = 6
_FEWEST_LINES = 8
_AGREEMENT = 0.95
# With fewer kinds of message, a header cannot be told from the words that they all begin with.
_FEWEST_OPENINGS = 3


class Layouts:
    def __init__(self, layouts: Iterable[Layout] = ()) -> None:
        self.layouts = tuple(layouts)
        longest_first = sorted(self.layouts, key=len, reverse=True)
        self.patterns = {_compile(layout): layout for layout in longest_first}

    def header(self, text: str) -> Layer | None:
        for columns, layout in self.patterns.items():
            if found := columns.match(text, 0, LONGEST_HEADER):
                return _layer(layout, found)
        return None

    def learn(self, lines: Iterable[str]) -> "Layouts":
        """These layouts, which never change, and new ones for the lines that they do not fit."""
        groups: dict[tuple[object, ...], list[str]] = defaultdict(list)
        for line in lines:
            if not self.header(line) and (key := _family(line[:LONGEST_HEADER])):
                groups[key].append(line[:LONGEST_HEADER])
        largest_first = sorted(groups.values(), key=len, reverse=True)
        found = (_layout_of(group) for group in largest_first if len(group) >= _FEWEST_LINES)
        return Layouts([*dict.fromkeys([*self.layouts, *filter(None, found)])][:MAX_LAYOUTS])


def _layer(layout: Layout, found: re.Match[str]) -> Layer:
    """As far as a standard header reaches, its names for the columns are the better ones."""
    text, end = found.string, found.end()
    known = general_header(text)
    reach = len(text) - len(known.inner) if known and "level" in known.fields else 0
    if known and 0 < reach <= end:
        parts = known.fields
        taken = (group for group, value in enumerate(found.groups(), 1) if value is not None)
        for name, group in zip(_names(layout), taken, strict=True):
            if found.start(group) >= reach:
                parts.setdefault(name, found[group])
    else:
        values = [value for value in found.groups() if value is not None]
        parts = dict(zip(_names(layout), values, strict=True))
    return header_layer(parts, text[end:])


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
    """Lines of one layout have their time in one column and form, and the same known fields."""
    at = 0
    for column in range(_LATEST_TIME_COLUMN):
        for kind in _TIMES:
            if _COLUMN[kind].match(line, at):
                known = general_header(line)
                return column, kind, line[at] == "[", *(known.fields if known else ())
        if not (word := _COLUMN[_WORD].match(line, at)):
            break
        at = word.end()
    return None


def _layout_of(lines: Sequence[str]) -> Layout | None:
    """Walk the columns that nearly all lines share, and keep them up to the last that is sure."""
    layout: list[str] = []
    places = [(line, 0) for line in lines]
    best: tuple[Layout, list[int]] | None = None
    # How many plain words have passed since the last column that is surely header.
    unsure = 0
    while len(layout) < _MOST_COLUMNS:
        for kind, column in _COLUMN.items():
            matches = [found for line, at in places if (found := column.match(line, at))]
            if len(matches) >= _AGREEMENT * len(lines) and not _is_prose(kind, matches):
                break
        else:
            break
        layout.append(kind)
        places = [(found.string, found.end()) for found in matches]
        has_time = any(kind in _TIMES for kind in layout)
        if has_time and _is_sure(kind, layout, unsure, places):
            best, unsure = (tuple(layout), [at for _, at in places]), 0
        else:
            unsure = 0 if kind in _TIMES or kind == "level" else unsure + (kind == _WORD)
    if best is None:
        return None
    known = (general_header(line) for line in lines)
    already = [
        len(line) - len(layer.inner) if layer else 0
        for line, layer in zip(lines, known, strict=True)
    ]
    return best[0] if median(best[1]) > median(already) else None


def _is_sure(
    kind: str, layout: Sequence[str], unsure: int, places: Sequence[tuple[str, int]]
) -> bool:
    first_of_its_kind = kind not in layout[:-1]
    if kind == "level" and first_of_its_kind and not unsure:
        return True
    if kind == _WORD or (unsure and kind != "level" and kind not in _TIMES):
        return False
    openings = {found[1] for line, at in places if (found := _OPENING.search(line, at))}
    return len(openings) >= _FEWEST_OPENINGS


def _is_prose(kind: str, matches: Sequence[re.Match[str]]) -> bool:
    """A time after `at` or `until` is a value in a sentence."""
    return kind == _WORD and 2 * sum(found[1] in _PREPOSITIONS for found in matches) > len(matches)
