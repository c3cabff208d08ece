"""Name a template's parameters.

A name may never change for a template id, on any replica or in any version. So names are read
from the template's text alone, never from the values that happened to be seen.
"""

import re
from collections import Counter

from nulog_model.text import access_logs
from nulog_model.text.tokenizer import WILDCARD

_CONTEXT = 64
_KEY = re.compile(r"""([^\W\d][\w.-]*)["']?\s?(?:=>?|:|->)\s?["'(\[{<]?$""")
_WORDS_BEFORE = re.compile(r"""(?:([^\W\d][\w.-]*) )?([^\W\d][\w.-]*) ?["'(\[{<#]{0,2}$""")
_WORD_AFTER = re.compile(r"""["')\]}>]? ?([^\W\d]\w*|%)(?![\w=]| =)""")
_PIECE_BORDER = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|\W+")
_UNIT = re.compile(
    r"[kmgt]i?b|[mnuµ]?s|(?:milli|micro|nano)?sec(?:ond)?s?|millis|min(?:ute)?s?|hours?|days?"
    r"|bytes?|bits?|[kmg]?hz|percent"
)
_PLURAL = re.compile(r"[a-z]{2,}[^su]s")
# What the text implies of a value's type, where it gives no noun.
_IMPLIED = {
    "from": "source",
    "to": "target",
    "into": "target",
    "by": "actor",
    "took": "duration",
    "after": "duration",
    "at": "position",
    "since": "time",
    "until": "time",
}
_FILLER_WORD = re.compile(
    "|a|an|and|are|as|be|been|but|for|has|have|in|is|it|no|not|of|on|or|than|that|the|this|via|was"
    "|were|with"
)


def parameter_names(template: str) -> tuple[str, ...]:
    """One name for each `<*>`, unique within the template."""
    if given := access_logs.names_of(template):
        return given
    pieces = template.split(WILDCARD)
    names: dict[str, None] = {}
    uses: Counter[str] = Counter()
    stem = "value"
    for number in range(len(pieces) - 1):
        before, after = pieces[number][-_CONTEXT:], pieces[number + 1][:_CONTEXT]
        continues = number > 0 and not any(map(str.isalnum, before))
        stem = _name(before, after) or (stem if continues else "value")
        name = stem
        while name in names:
            uses[stem] += 1
            name = f"{stem}_{uses[stem] + 1}"
        names[name] = None
    return tuple(names)


def _name(before: str, after: str) -> str | None:
    if key := _KEY.search(before):
        return _snake_case(key[1])
    found = _WORD_AFTER.match(after)
    following = found[1].lower().replace("%", "percent") if found else ""
    if _UNIT.fullmatch(following):
        return following
    found = _WORDS_BEFORE.search(before)
    earlier, last = (_snake_case(word or "") for word in found.groups()) if found else ("", "")
    is_noun = not _FILLER_WORD.fullmatch(last) and last not in _IMPLIED
    counts_things = _PLURAL.fullmatch(following) and not _FILLER_WORD.fullmatch(following)
    if counts_things and (not is_noun or last.endswith(("ed", "ing"))):
        return following
    if is_noun:
        return last
    if last in _IMPLIED:
        return _IMPLIED[last]
    return None if _FILLER_WORD.fullmatch(earlier) else earlier


def _snake_case(word: str) -> str:
    return _PIECE_BORDER.sub("_", word).strip("_").lower() or word
