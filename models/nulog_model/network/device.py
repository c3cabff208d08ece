"""Choose where the network lives, and bring arrays there."""

import re

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nulog_model.errors import ModelError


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
