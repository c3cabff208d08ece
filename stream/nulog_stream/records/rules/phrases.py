"""The text by which a rule names a template. It goes on finding its lines after a retrain."""

import re
from contextlib import suppress
from functools import lru_cache

from nulog_model.errors import ModelError
from nulog_model.templates.pins import Pin
from nulog_model.templates.template import Template
from nulog_model.text.wildcard import WILDCARD
from nulog_stream.records.quantities import unit_after
from nulog_stream.records.record import filled
from nulog_stream.records.rules.values import Row, Value

_WORD = re.compile(r"[^\W\d]+")
# They stand around each parameter. A message with its white space collapsed has neither.
_OPENS, _CLOSES = "\n", "\r"


# Each rule asks in turn.
@lru_cache(maxsize=64)
def _words_of(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))


class Phrase:
    """A template or a part of one. As in a pinned template, `<name>` is a slot with a name."""

    def __init__(self, text: str) -> None:
        self._pin: Pin | None = None
        # Such as `<*>` alone, which can only be a part of a template.
        with suppress(ModelError):
            self._pin = Pin(text)
        template = self._pin.template if self._pin else Template.of(text)
        self.names = template.param_names
        self._text = template.text
        self._spellings = {text.casefold(), template.text.casefold()}
        self._words = _words_of(template.text)
        marks = f"[{_OPENS}{_CLOSES}]*+"
        pieces = (marks.join(map(re.escape, piece)) for piece in template.text.split(WILDCARD))
        slot = f"{_CLOSES}?{_OPENS}([^{_CLOSES}]*+){_CLOSES}{_OPENS}??"
        self._pattern = re.compile(slot.join(pieces), re.IGNORECASE)
        plain = (word for word in self._words if word.isascii())
        self._longest_word = max(plain, key=len, default="").encode()

    def is_in(self, template: Template) -> bool:
        text = template.text.casefold()
        return any(spelling in text for spelling in self._spellings)

    def is_near(self, template: Template) -> bool:
        """Whether a retrain may have made this of it: half of its words are still constant."""
        shared = self._words & _words_of(template.text)
        return bool(shared) and 2 * len(shared) >= len(self._words)

    def slots(self, row: Row) -> list[Value] | None:
        """The values in its slots, if the line has the phrase.

        Some of its words may have become parameters. Or it is all of the line, and then it does
        not matter where the line's template has its slots.
        """
        if self._longest_word not in row.json.lower():
            return None
        record = row.record
        marked = [f"{_OPENS}{' '.join(value.split())}{_CLOSES}" for value in record.params]
        if found := self._pattern.search(text := filled(record.template, marked)):
            starts = (found.start(group + 1) for group in range(len(self.names)))
            places = (text.count(_OPENS, 0, start) - 1 for start in starts)
            return [(record.params[slot], unit_after(record.template, slot)) for slot in places]
        message = record.message or filled(record.template, record.params)
        if not self._pin or (values := self._pin.params(message)) is None:
            return None
        return [(value, unit_after(self._text, slot)) for slot, value in enumerate(values)]
