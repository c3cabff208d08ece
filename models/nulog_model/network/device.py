"""Choose where the network lives, and bring arrays there."""

import logging
import re
import warnings
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nulog_model.errors import ModelError


def resolve_device(name: str) -> torch.device:
    """`auto` is CUDA where it works. Asking for a GPU that is absent or unusable is an error."""
    if name == "auto":
        return _best_device()
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise ModelError(f"unknown device {name!r}: use auto, cpu, cuda or cuda:N")
    device = torch.device(name)
    if device.type == "cuda" and (trouble := _trouble_with(device)) is not None:
        cause = f"cannot use it: {trouble}" if trouble else "finds no such GPU"
        raise ModelError(f"device {name} was asked for, but PyTorch {cause}")
    return device


@cache
def _best_device() -> torch.device:
    if (trouble := _trouble_with(torch.device("cuda"))) is None:
        return torch.device("cuda")
    if trouble:
        message = "PyTorch %s cannot use the GPU, so the CPU is used: %s"
        logging.getLogger("nulog").warning(message, torch.__version__, trouble)
    return torch.device("cpu")


def _trouble_with(gpu: torch.device) -> str | None:
    """None if it works, and empty if there is no such GPU.

    Of an old driver PyTorch only warns. An old card counts as available, and fails at work.
    """
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            if torch.cuda.is_available() and (gpu.index or 0) < torch.cuda.device_count():
                ones = torch.ones(8, 8, device=gpu)
                (ones @ ones).sum().item()
                return None
        except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
            return str(error).strip().partition("\n")[0] or type(error).__name__
    return " ".join(str(warned[0].message).split()) if warned else ""


def on_device(array: NDArray[np.number], device: torch.device) -> Tensor:
    """A GPU copies from pinned memory while the host goes on. PyTorch reuses those buffers."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
