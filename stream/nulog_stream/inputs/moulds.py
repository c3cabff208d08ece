"""A short cut for lines that are each a whole event. It changes speed, and never a record.

Lines with one header's mask, in envelopes of one kind, differ only in what their records copy. So a
few probes go the long way, and what comes out is a mould: a record's JSON with holes to fill.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, count
from operator import add, call, getitem, mod, not_
from typing import Any, NamedTuple

from nulog_stream.inputs.casting import DECLINED, Mould, cast, header_key
from nulog_stream.inputs.envelopes import open_envelopes
from nulog_stream.inputs.exact_json import dump_each
from nulog_stream.inputs.masks import Masked
from nulog_stream.inputs.times import Calendar, read_times
from nulog_stream.inputs.unwrapping import Unwrapper

_LONGEST_LINE = 2048
# Casting costs about as much as this many lines that go the long way.
_SIGHTINGS = 5
_MOST_SIGHTED = 100_000
_MOST_BYTES = 48 << 20
_ENTRY_BYTES = 100


class Filled(NamedTuple):
    """A value for each line, as `Events` has them. An empty opening means: go the long way."""

    openings: list[bytes]
    messages: list[str]
    sources: list[str]
    services: list[str | None]
    levels: Sequence[str | None]
    stand_alone: Sequence[bool]
    are_carried: Sequence[bool]


class Moulds:
    def __init__(self, unwrapper: Unwrapper) -> None:
        self._unwrapper = unwrapper
        # By an envelope's kind and then a line's mask, or a blank line and its `header_key`.
        self._kept: dict[bytes, Mould] = {}
        self._kept_bytes = 0
        self._sighted: Counter[int] = Counter()

    def fill(
        self,
        texts: Sequence[str],
        heads: Sequence[bytes],
        fallbacks: Sequence[str | None],
        calendars: Sequence[Calendar],
    ) -> Filled:
        """A head is a record's JSON before its timestamp. A fallback is for a line with no time."""
        opened = open_envelopes(texts, self._unwrapper.structured, calendars)
        inners = opened.inners
        if max(map(len, inners)) > _LONGEST_LINE:
            inners = [text if len(text) <= _LONGEST_LINE else "" for text in inners]
        masked = Masked(inners)
        moulds = self._moulds(opened.kinds, masked.masks, inners)
        columns: Any = Mould(*zip(*moulds, strict=True))

        forms, picks = list(columns.form), list(columns.pick)
        timestamps = _either(opened.timestamps, fallbacks)
        times = masked.fill(columns.time)
        moments = read_times(map(bytes.decode, filter(None, times)), compress(calendars, times))
        for at, moment in zip(compress(count(), times), moments, strict=False):
            if moment:
                timestamps[at] = moment[0]
            else:
                forms[at] = moulds[at].untimed_form
                picks[at] = picks[at] if forms[at].text else DECLINED.pick

        messages: list[Any] = list(map(getitem, inners, columns.message))
        own = zip(heads, dump_each(timestamps), dump_each(messages), strict=True)
        values = map(call, picks, map(add, own, opened.cells))
        services = _either(list(map(bytes.decode, masked.fill(columns.service))), opened.services)
        return Filled(
            list(map(mod, masked.fill(forms), values)),
            messages,
            list(map(add, columns.source_mark, map(getitem, inners, columns.source))),
            _either(services, [self._unwrapper.settings.service or None] * len(texts)),
            columns.level,
            columns.stands_alone,
            columns.is_carried,
        )

    def _moulds(self, kinds: list[bytes], masks: list[bytes], inners: list[str]) -> list[Mould]:
        keys = list(map(b"\n".join, zip(kinds, masks, strict=True)))
        found: list[Any] = list(map(self._kept.get, keys))
        missed = list(compress(count(), map(not_, found)))
        if len(self._sighted) > _MOST_SIGHTED:
            self._sighted.clear()
        inner_of = {keys[at]: inners[at] for at in missed}
        counts = Counter(map(keys.__getitem__, missed))
        fresh = {key: self._meet(key, inner_of[key], lines) for key, lines in counts.items()}
        for at in missed:
            found[at] = fresh[keys[at]]
        return found

    def _meet(self, key: bytes, inner: str, lines: int) -> Mould:
        """For `lines` lines of a key that has no mould yet. `inner` is one of them."""
        kind, mask = key.split(b"\n")
        shared = b"%b\n\n%b" % (kind, header_key(self._unwrapper, kind, mask, inner))
        if not (mould := self._kept.get(shared)):
            self._sighted[hash(shared)] += lines
            if self._sighted[hash(shared)] < _SIGHTINGS:
                return DECLINED
            mould = cast(self._unwrapper, kind, mask)
            self._keep(shared, mould, mould.size)
        self._keep(key, mould, 0)
        return mould

    def _keep(self, key: bytes, mould: Mould, size: int) -> None:
        if self._kept_bytes > _MOST_BYTES:
            self._kept, self._kept_bytes = {}, 0
        self._kept[key] = mould
        self._kept_bytes += _ENTRY_BYTES + len(key) + size


def _either(first: Sequence[str | None], second: Sequence[str | None]) -> list[str | None]:
    if all(first) or not any(first):
        return list(first if first[0] else second)
    return [one or other for one, other in zip(first, second, strict=True)]


@lru_cache(maxsize=1)
def moulds_of(unwrapper: Unwrapper) -> Moulds:
    return Moulds(unwrapper)
