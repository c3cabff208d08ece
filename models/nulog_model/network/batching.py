"""Put items of like length together, so that little time goes to padding."""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import TypeVar

import torch

from nulog_model.errors import ModelError

Item = TypeVar("Item")
Result = TypeVar("Result")

# The most tokens in a pass, and the padding that costs about as much as starting another pass.
# A CPU is quickest while a pass fits its cache; a GPU needs large ones to be kept busy.
_PASSES = {"cpu": (2048, 64), "cuda": (131_072, 16_384)}


def by_length(
    items: Iterable[Item],
    length_of: Callable[[Item], int],
    most_items: float = inf,
    most_tokens: float = inf,
    most_padding: float = inf,
) -> list[list[Item]]:
    """Batches, shortest first. `most_tokens` counts the padding too."""
    batches: list[list[Item]] = []
    tokens = 0
    for item in sorted(items, key=length_of):
        length, count = length_of(item), len(batches[-1]) if batches else 0
        padded = count * length
        if (
            not 0 < count < most_items
            or padded + length > most_tokens
            or padded - tokens > most_padding
        ):
            batches.append([])
            tokens = 0
        batches[-1].append(item)
        tokens += length
    return batches


def in_batches(
    work: Callable[[Sequence[Item]], list[Result]],
    items: Sequence[Item],
    lengths: Sequence[int],
    device: torch.device,
) -> list[Result]:
    """`work` on batches that suit the device. The results are in the items' order."""
    results: dict[int, Result] = {}
    for batch in by_length(range(len(items)), lengths.__getitem__, inf, *_PASSES[device.type]):
        results.update(zip(batch, shrinking(work, [items[index] for index in batch]), strict=True))
    return [results[index] for index in range(len(items))]


def shrinking(
    work: Callable[[Sequence[Item]], list[Result]], batch: Sequence[Item]
) -> list[Result]:
    """`work(batch)`, in halves and halves again if the device runs out of memory."""
    try:
        return work(batch)
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise ModelError("the GPU has no memory left for a single line") from None
    # Only out here are the failed attempt's tensors free.
    middle = len(batch) // 2
    return shrinking(work, batch[:middle]) + shrinking(work, batch[middle:])
