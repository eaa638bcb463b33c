"""Adam in a form that compiles well: a few operations on tensors, and no Python numbers."""

from collections.abc import Iterable

import torch
from torch import Tensor


class Adam:
    """The steps of torch's Adam; with `weight_decay` of its AdamW, and if `rectified` of RAdam."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        rectified: bool = False,
    ) -> None:
        self.parameters = [weights for weights in parameters if weights.requires_grad]
        self.betas, self.eps, self.rectified = betas, eps, rectified
        self.sizes = [weights.numel() for weights in self.parameters]
        self.means = self.parameters[0].new_zeros(sum(self.sizes))
        self.squares = torch.zeros_like(self.means)
        self.steps = self.means.new_zeros((), dtype=torch.int64)
        self.factors = self._next_factors().to(self.means.dtype)

    def minimise(
        self,
        loss: Tensor,
        learning_rate: float | Tensor,
        max_grad_norm: float | Tensor | None = None,
        weight_decay: float | Tensor | None = None,
    ) -> None:
        """The backward pass and one step. Other networks in `loss` get no gradient."""
        gradients = torch.autograd.grad(loss, self.parameters, allow_unused=True)
        with torch.no_grad():
            pairs = zip(self.parameters, gradients, strict=True)
            flat = torch.cat([(torch.zeros_like(x) if g is None else g).ravel() for x, g in pairs])
            if max_grad_norm is not None:
                flat = flat * (max_grad_norm / (flat.norm() + 1e-6)).clamp(max=1)
            changes = self._changes(flat, learning_rate).split(self.sizes)
            for weights, change in zip(self.parameters, changes, strict=True):
                if weight_decay is not None:
                    weights.mul_(1 - learning_rate * weight_decay)
                weights.sub_(change.view_as(weights))

    def _changes(self, gradient: Tensor, learning_rate: float | Tensor) -> Tensor:
        self.means.lerp_(gradient, 1 - self.betas[0])
        self.squares.lerp_(gradient.square(), 1 - self.betas[1])
        gain, scale, floor = self.factors
        changes: Tensor = learning_rate * gain * self.means / (scale * self.squares.sqrt() + floor)
        self.steps.add_(1)
        # A step ahead, or the compiler would work the powers out anew for every weight.
        self.factors.copy_(self._next_factors())
        return changes

    def _next_factors(self) -> Tensor:
        step = self.steps.double() + 1
        first, second = (1 - beta**step for beta in self.betas)
        eps, one = torch.full_like(step, self.eps), torch.ones_like(step)
        if not self.rectified:
            return torch.stack([1 / first, second.rsqrt(), eps])
        # Liu et al. (2020): momentum alone, until enough steps lie behind the variance.
        most = 2 / (1 - self.betas[1]) - 1
        length = most - 2 * step * (1 - second) / second
        trust = (length - 4) * (length - 2) * most / ((most - 4) * (most - 2) * length)
        adaptive = torch.stack([(trust * second).sqrt() / first, one, eps])
        return torch.where(length > 5, adaptive, torch.stack([1 / first, 0 * one, one]))
