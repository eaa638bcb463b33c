"""A user's own `nn.Module` as the first part of a network."""

import pickle
import random as python_random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from seedbed.errors import SeedbedError
from seedbed.kernels.networks import MLP, Activation, Initialiser, Network, initial_weights
from seedbed.kernels.state import Array
from seedbed.kernels.streams import Streams
from seedbed.study.importing import load_object


class SeedEncoder:
    """One seed's module, always in eval mode. Its trained parameters are passed to each call."""

    def __init__(self, name: str, space: spaces.Space[Any], seed: int) -> None:
        self.name, self.space, self.seed = name, space, seed
        make = load_object(name)
        with _seeded(seed):
            self.module = make(deepcopy(space))
            if not isinstance(self.module, nn.Module):
                raise SeedbedError(f"expected an nn.Module, not {type(self.module).__name__}")
            # This also gives lazy layers their parameters.
            features = self.module.eval()(unflatten(space, examples(space, 3)))
        if not (isinstance(features, Tensor) and features.ndim == 2 and len(features) == 3):
            found = (
                list(features.shape) if isinstance(features, Tensor) else type(features).__name__
            )
            raise SeedbedError(
                f"it must return a tensor of the shape [batch, features], but for a batch of 3 it "
                f"returned {found}"
            )
        self.features = features.shape[1]
        self.trained = {name: x for name, x in self.module.named_parameters() if x.requires_grad}

    @property
    def shapes(self) -> list[tuple[str, list[int]]]:
        return [(name, list(parameter.shape)) for name, parameter in self.trained.items()]

    def constants(self) -> dict[str, Tensor]:
        """Its buffers and frozen parameters."""
        named = [*self.module.named_parameters(), *self.module.named_buffers()]
        return {name: x.detach() for name, x in named if name not in self.trained}

    def initial_weights(self) -> Tensor:
        return torch.cat([torch.empty(0), *(x.detach().flatten() for x in self.trained.values())])

    def __call__(self, observations: Tensor, weights: Tensor) -> Tensor:
        parts = weights.split([parameter.numel() for parameter in self.trained.values()])
        # Copies start at aligned addresses. In place, rounding would depend on the seed's row.
        parameters = {
            name: part.view(like.shape).to(like.dtype, copy=True)
            for (name, like), part in zip(self.trained.items(), parts, strict=False)
        }
        batch = unflatten(self.space, observations)
        features: Tensor = torch.func.functional_call(self.module, parameters, (batch,))
        return features.float()


class Encoded(Network):
    """An encoder, then a perceptron on its features and on any inputs after the observation.

    A seed's row of weights holds the encoder's parameters, and then the perceptron's.
    """

    not_state = ("sizes",)

    def __init__(
        self,
        encoders: Sequence[SeedEncoder],
        sizes: Sequence[int],
        activation: Activation,
        weights: Tensor,
    ) -> None:
        self.encoders = np.fromiter(encoders, object)
        self.sizes = list(sizes)
        self.activation = activation
        self.weights = weights
        self.observation_size = spaces.flatdim(encoders[0].space)
        self.encoder_length = len(encoders[0].initial_weights())

    @classmethod
    def create(
        cls,
        name: str,
        space: spaces.Space[Any],
        sizes: Sequence[int],
        activation: Activation,
        initialiser: Initialiser,
        random: Streams,
        device: torch.device,
    ) -> Self:
        """`sizes` are those that a perceptron without the encoder would have."""
        encoders = [SeedEncoder(name, space, seed) for seed in random.integers(2**32).tolist()]
        sizes = [sizes[0] - spaces.flatdim(space) + encoders[0].features, *sizes[1:]]
        dense = initial_weights(pairwise(sizes), initialiser, random, device).detach()
        own = torch.stack([encoder.initial_weights() for encoder in encoders]).to(dense)
        for encoder in encoders:
            encoder.module.to(device)
        return cls(encoders, sizes, activation, torch.cat([own, dense], 1).requires_grad_())

    def __call__(self, x: Tensor) -> Tensor:
        observations = x[..., : self.observation_size].detach()
        own, dense = self.weights.tensor_split([self.encoder_length], dim=1)
        by_seed = zip(self.encoders, observations, own, strict=True)
        features = torch.stack([encoder(batch, row) for encoder, batch, row in by_seed])
        inputs = torch.cat([features, x[..., self.observation_size :]], 2)
        return MLP(self.sizes, self.activation, dense.contiguous())(inputs)

    def seed_state(self, index: int, pack_size: int) -> Any:
        return {"weights": self.weights[index].detach().cpu().numpy().copy()}

    def layout(self) -> dict[str, Any]:
        (encoder,) = self.encoders
        return {
            "encoder": encoder.name,
            "space": pickle.dumps(encoder.space),
            "seed": encoder.seed,
            "shapes": encoder.shapes,
            "constants": {name: x.cpu().clone() for name, x in encoder.constants().items()},
            "sizes": self.sizes,
            "activation": self.activation,
        }

    @classmethod
    def restore(cls, layout: dict[str, Any], weights: Tensor) -> Self:
        name, saved = layout["encoder"], layout["constants"]
        try:
            encoder = SeedEncoder(name, layout["space"], layout["seed"])
        except SeedbedError as error:
            raise SeedbedError(
                f"the policy needs its encoder {name}: {error}. "
                "Load it from the study's folder, or put that folder on PYTHONPATH."
            ) from None
        constants = encoder.constants()
        now, then = ({key: x.shape for key, x in each.items()} for each in (constants, saved))
        if (encoder.shapes, now) != (layout["shapes"], then):
            raise SeedbedError(f"{name} no longer has the layers that this policy was trained with")
        for key, constant in constants.items():
            constant.copy_(saved[key])
        return cls([encoder], layout["sizes"], layout["activation"], weights)


def unflatten(space: spaces.Space[Any], flat: Tensor) -> Any:
    """Undoes Gymnasium's `flatten` for a batch. Choices become int64, and all else float32."""
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return flat.to(torch.float32, copy=True).reshape(len(flat), *space.shape)
    if isinstance(space, spaces.Discrete):
        return flat.argmax(1) + int(space.start)
    if isinstance(space, spaces.MultiDiscrete):
        picks = torch.stack([x.argmax(1) for x in flat.split(space.nvec.ravel().tolist(), 1)], 1)
        return picks.view(len(flat), *space.shape) + picks.new_tensor(space.start)
    parts = _parts_of(space)
    pieces = flat.split([spaces.flatdim(part) for part in parts], 1)
    values = tuple(map(unflatten, parts, pieces))
    return (
        dict(zip(space.spaces, values, strict=True)) if isinstance(space, spaces.Dict) else values
    )


def whole_numbers(space: spaces.Space[Any]) -> Array:
    """Which entries of a flat observation are choices, flags, counts or pixels."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return np.concatenate([whole_numbers(part) for part in _parts_of(space)])
    return np.full(spaces.flatdim(space), np.dtype(space.dtype).kind != "f")


def examples(space: spaces.Space[Any], count: int) -> Tensor:
    """Flat observations, the same ones every time."""
    space = deepcopy(space)
    space.seed(0)
    flat = np.array([spaces.flatten(space, space.sample()) for _ in range(count)], np.float32)
    # Bounds near float32's maximum stand for none, and such values would overflow.
    return torch.from_numpy(flat).clamp(-1e6, 1e6)


def _parts_of(space: spaces.Space[Any]) -> list[spaces.Space[Any]]:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        raise SeedbedError(f"an encoder cannot be given {type(space).__name__} observations")
    return list(space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The global generators, which are left as they were."""
    python_state, numpy_state = python_random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            python_random.seed(seed)
            np.random.seed(seed)
            yield
    finally:
        python_random.setstate(python_state)
        np.random.set_state(numpy_state)
