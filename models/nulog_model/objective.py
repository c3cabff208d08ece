"""The training loss, shared by pre-training and fine-tuning."""

import torch
from torch import Tensor
from torch.nn import functional

from nulog_model.features import CLS, PAD, masked
from nulog_model.network import Network

CHOSEN_SHARE = 0.15


def losses(
    network: Network,
    features: Tensor,
    classes: Tensor,
    targets: Tensor,
    random: torch.Generator,
    share: Tensor | float = CHOSEN_SHARE,
) -> tuple[Tensor, Tensor]:
    """The masked-token loss and the parameter head's loss on one batch.

    As in BERT, a `share` of tokens is chosen; of those 80% become [MASK], 10% another token and 10%
    stay. `targets` [lines, tokens] is each token's probability of being a parameter. `random`
    lives on the CPU, so that a seed draws the same masks for every device.
    """
    real = (features[..., 0] != PAD) & (features[..., 0] != CLS)
    draw = torch.rand(real.shape, generator=random).to(real.device) / share
    chosen = real & (draw < 1)
    swapped = chosen & (draw >= 0.9)
    corrupted = masked(features, chosen & (draw < 0.8))
    donors = torch.randint(int(real.sum()), (int(swapped.sum()),), generator=random)
    corrupted[swapped] = features[real][donors.to(real.device)]

    hidden = network(corrupted)
    naming = functional.cross_entropy(
        network.generator(hidden[chosen]), classes[chosen], reduction="sum"
    )
    judged = real & ~swapped
    tagging = functional.binary_cross_entropy_with_logits(
        network.parameter_head(hidden[judged])[:, 0], targets[judged], reduction="sum"
    )
    return naming / chosen.sum().clamp(min=1), tagging / judged.sum().clamp(min=1)
