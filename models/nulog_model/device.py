"""Choose where the network lives, and bring it work in passes that suit the device."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nulog_model.errors import ModelError

Item = TypeVar("Item")
Result = TypeVar("Result")

# The most tokens in a pass, and the padding that costs about as much as starting another pass.
# A CPU is quickest while a pass fits its cache; a GPU needs large ones to be kept busy.
_PASSES = {"cpu": (2048, 64), "cuda": (131_072, 16_384)}


def resolve_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one. Asking for a GPU that is absent is an error."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise ModelError(f"unknown device {name!r}: use auto, cpu, cuda or cuda:N")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ModelError(f"device {name} was asked for, but PyTorch finds no such GPU")
    return device


def on_device(array: NDArray[np.integer], device: torch.device) -> Tensor:
    """A GPU copies from pinned memory while the host goes on. PyTorch reuses those buffers."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def in_batches(
    work: Callable[[Sequence[Item]], list[Result]],
    items: Sequence[Item],
    lengths: Sequence[int],
    device: torch.device,
) -> list[Result]:
    """`work` on batches of like length, so that little time goes to padding. Order is kept."""
    results: dict[int, Result] = {}
    for batch in _buckets(lengths, *_PASSES[device.type]):
        results.update(zip(batch, shrinking(work, [items[at] for at in batch]), strict=True))
    return [results[at] for at in range(len(items))]


def _buckets(lengths: Sequence[int], most_tokens: int, free_padding: int) -> Iterator[list[int]]:
    batch: list[int] = []
    tokens = 0
    for at in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded = len(batch) * lengths[at]
        if batch and (padded + lengths[at] > most_tokens or padded - tokens > free_padding):
            yield batch
            batch, tokens = [], 0
        batch.append(at)
        tokens += lengths[at]
    if batch:
        yield batch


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
