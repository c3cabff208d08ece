"""Remember each shape's verdict, in bounded memory."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Generic, TypeVar, cast

Verdict = TypeVar("Verdict")

# An estimate of what one entry holds besides text, and per byte of its shape.
_ENTRY_BYTES, _BYTES_PER_SHAPE_BYTE = 600, 6


class Memo(Generic[Verdict]):
    """Two generations. When the young one is full the old is dropped; a hit there is promoted."""

    def __init__(self, max_bytes: int) -> None:
        self._generation_bytes = max_bytes // 2
        self._young: dict[bytes, Verdict] = {}
        self._old: dict[bytes, Verdict] = {}
        self._young_bytes = 0

    def __len__(self) -> int:
        return len(self._young) + len(self._old)

    def verdicts(
        self, shapes: Sequence[bytes], decide: Callable[[list[bytes]], list[Verdict]]
    ) -> tuple[list[Verdict], list[bytes]]:
        """Each shape's verdict, and the shapes that went to `decide`: together, and each once."""
        found = list(map(self._young.get, shapes))
        if all(found):
            return cast("list[Verdict]", found), []
        missed = dict.fromkeys(s for s, hit in zip(shapes, found, strict=True) if hit is None)
        fresh = {shape: self._old[shape] for shape in missed if shape in self._old}
        if unseen := [shape for shape in missed if shape not in fresh]:
            fresh.update(zip(unseen, decide(unseen), strict=True))
        for shape, verdict in fresh.items():
            self._remember(shape, verdict)
        return [
            fresh[s] if hit is None else hit for s, hit in zip(shapes, found, strict=True)
        ], unseen

    def first_in_use(self, count: int) -> list[bytes]:
        """Common shapes are the first to enter a generation."""
        return list(islice(self._young.copy(), count))

    def _remember(self, shape: bytes, verdict: Verdict) -> None:
        size = _ENTRY_BYTES + _BYTES_PER_SHAPE_BYTE * len(shape)
        if size > self._generation_bytes:
            return
        if self._young_bytes + size > self._generation_bytes:
            self._old, self._young, self._young_bytes = self._young, {}, 0
        self._young[shape] = verdict
        self._young_bytes += size
