"""Choose where the network lives, and make do with the memory there."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from nulog_model.errors import ModelError

Item = TypeVar("Item")
Result = TypeVar("Result")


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
