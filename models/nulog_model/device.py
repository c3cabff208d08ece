"""Choose where the network lives."""

import re

import torch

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
