"""Lines as a retrain gets them: with their service, and with a header that it may learn more of."""

from collections.abc import Iterable, Sequence
from itertools import islice

from nulog_model.text.shape import Folded
from nulog_model.training.sample import Sample

# Starts a sampled line that is a bare message, in which no layout may find a header.
FINAL = "\0"
_BATCH_LINES = 4096


class SampledLine(str):
    service = ""

    @classmethod
    def of(cls, text: str, service: str | None) -> "SampledLine":
        line = cls(text)
        line.service = service or ""
        return line


def sample_key(service: str | None, shape: bytes) -> bytes:
    """A sample keeps a few lines of each key, so services with equal messages each get theirs."""
    return b"%b %b" % (service.encode(), shape) if service else shape


def sample_of(lines: Iterable[SampledLine]) -> Sample[SampledLine]:
    sample, remaining = Sample[SampledLine](), iter(lines)
    while batch := list(islice(remaining, _BATCH_LINES)):
        sample.add(batch, sample_keys([line.service for line in batch], Folded(batch).shapes))
    return sample


def sample_keys(services: Sequence[str | None], shapes: Sequence[bytes]) -> list[bytes]:
    return list(map(sample_key, services, shapes))
