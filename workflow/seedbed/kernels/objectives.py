"""Terms of policy-gradient losses, on `[seeds, batch]` tensors."""

import math

import torch
from torch import Tensor


def fusable(tensor: Tensor) -> bool:
    """Whether kernels can work on it."""
    return tensor.is_cpu


def standardised(values: Tensor) -> Tensor:
    """Each seed's row to mean 0 and deviation 1, without gradients."""
    values = values.detach()
    return (values - values.mean(1, keepdim=True)) / (values.std(1, keepdim=True) + 1e-8)


def clipped_surrogate(log_probs: Tensor, old: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's policy loss: it gains nothing from moving the probability ratio past 1 +/- `clip`."""
    ratio = (log_probs - old.detach()).exp()
    advantages = advantages.detach()
    return -torch.minimum(advantages * ratio, advantages * ratio.clamp(1 - clip, 1 + clip)).mean(1)


def value_error(values: Tensor, old: Tensor, targets: Tensor, clip: float = math.inf) -> Tensor:
    """Half the squared error; it gains nothing from moving further than `clip` from `old`."""
    old, targets = old.detach(), targets.detach()
    clipped = old + (values - old).clamp(-clip, clip)
    return 0.5 * torch.maximum((values - targets).square(), (clipped - targets).square()).mean(1)


def categorical(logits: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """The actions' log-probabilities, and the entropies."""
    log_probs = logits.log_softmax(2)
    chosen = log_probs.gather(2, actions.unsqueeze(2)).squeeze(2)
    return chosen, -(log_probs.exp() * log_probs).sum(2)
