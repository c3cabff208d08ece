"""Adam. Making any of PyTorch's optimisers imports its compiler, which takes longer than a tune."""

from collections.abc import Iterable

import torch
from torch import Tensor

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8


class Adam:
    def __init__(self, weights: Iterable[Tensor]) -> None:
        self._state = [(one, torch.zeros_like(one), torch.zeros_like(one)) for one in weights]
        self._steps = 0

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients, and clear them."""
        self._steps += 1
        spread = (1 - _SQUARE_DECAY**self._steps) ** 0.5
        size = rate * spread / (1 - _MEAN_DECAY**self._steps)
        for weights, mean, square in self._state:
            gradient, weights.grad = weights.grad, None
            assert gradient is not None
            mean.lerp_(gradient, 1 - _MEAN_DECAY)
            square.mul_(_SQUARE_DECAY).addcmul_(gradient, gradient, value=1 - _SQUARE_DECAY)
            weights.addcdiv_(mean, square.sqrt().add_(_EPSILON * spread), value=-size)
