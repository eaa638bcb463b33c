"""Trying a study's encoder before any job starts. Only a study that names one imports this."""

from typing import Any

import torch
from gymnasium import spaces
from torch import nn

from seedbed.errors import SeedbedError, described, listed
from seedbed.kernels.encoders import SeedEncoder, examples

# The weights of up to five networks, with their gradients and Adam's moments.
FLOATS_PER_PARAMETER = 20


def inspect_encoder(name: str, space: spaces.Space[Any]) -> tuple[int, str | None]:
    """How many more numbers a seed keeps in memory for it, and what its author should know."""
    try:
        encoder = SeedEncoder(name, space, 0)
        _refuse_unrepeatable(encoder, SeedEncoder(name, space, 0))
    except SeedbedError:
        raise
    except Exception as error:
        raise SeedbedError(
            f"{described(error)}. It is built as Encoder(observation_space), and then called "
            f"with a batch of {space}"
        ) from error
    idle = sorted({type(layer).__name__ for layer in encoder.module.modules() if _is_idle(layer)})
    caveat = (
        f"runs {name} in eval mode, in training too, so its {listed(idle)} will drop nothing and "
        "update no statistics. LayerNorm and GroupNorm work as usual"
    )
    floats = FLOATS_PER_PARAMETER * len(encoder.initial_weights())
    return floats, caveat if idle else None


def _refuse_unrepeatable(encoder: SeedEncoder, twin: SeedEncoder) -> None:
    batch, weights = examples(encoder.space, 5), encoder.initial_weights().requires_grad_()
    features = encoder(batch, weights)
    if features.requires_grad:
        features.sum().backward()
    if not _alike(features, encoder(batch, weights)):
        raise SeedbedError(
            "it returns different features for the same observations, even in eval mode. It must "
            "neither draw random numbers nor keep state between calls"
        )
    if not _alike(features, twin(batch, twin.initial_weights())):
        raise SeedbedError(
            "it starts differently under the same seed. Draw its weights from the global "
            "generator of torch, NumPy or `random`"
        )
    if not _alike(features[2:3], encoder(batch[[0, 0, 2, 2, 2]], weights)[2:3]):
        raise SeedbedError(
            "an observation's features depend on the rest of its batch, so acting and learning "
            "would disagree. Use LayerNorm or GroupNorm in place of batch statistics"
        )
    if encoder(batch[:1], weights).shape != features[:1].shape:
        raise SeedbedError("it must return the shape [batch, features] for a batch of 1 too")


def _alike(a: torch.Tensor, b: torch.Tensor) -> bool:
    return torch.allclose(a, b, atol=1e-6, rtol=1e-4, equal_nan=True)


def _is_idle(layer: nn.Module) -> bool:
    """Whether it would do more in training mode."""
    if isinstance(layer, nn.modules.dropout._DropoutNd):
        return layer.p > 0
    if isinstance(layer, nn.RNNBase | nn.MultiheadAttention):
        return layer.dropout > 0
    return bool(getattr(layer, "track_running_stats", False))
