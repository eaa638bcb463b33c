"""The convolutional network of Mnih et al. (2015), for image observations."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional

from seedbed.kernels.networks import MLP, Initialiser, Network, initial_weights
from seedbed.kernels.streams import Streams
from seedbed.study.settings import CONVOLUTIONS, Image


class ConvNet(Network):
    """From flat images of bytes, `[seeds, batch, pixels]`, through ReLU layers to the outputs.

    A seed's row of weights holds the convolutions, each as a dense layer on one patch, and then
    the dense layers. Seeds are convolved one after another, so that no bit depends on the pack.
    """

    not_state = ("image", "sizes")

    def __init__(self, image: Sequence[int], sizes: Sequence[int], weights: Tensor) -> None:
        """`sizes` are the dense layers', from the convolutions' features to the outputs."""
        self.image = Image(*image)
        self.sizes = list(sizes)
        self.weights = weights

    @classmethod
    def create(
        cls,
        image: Image,
        sizes: Sequence[int],
        initialiser: Initialiser,
        random: Streams,
        device: torch.device,
    ) -> Self:
        sizes = [image.features, *sizes]
        layers = [*image.patch_layers, *pairwise(sizes)]
        return cls(image, sizes, initial_weights(layers, initialiser, random, device))

    def __call__(self, x: Tensor) -> Tensor:
        lengths = [n for i, o in self.image.patch_layers for n in (i * o, o)]
        *parts, dense = self.weights.split([*lengths, self.weights.shape[1] - sum(lengths)], dim=1)
        features = [self._features(*own) for own in zip(x, *parts, strict=True)]
        # Whole rows are contiguous whatever the pack's size, as the kernels need them to be.
        dense_layers = [MLP(self.sizes, "relu", row.unsqueeze(0)) for row in dense]
        return torch.cat([mlp(own[None]) for mlp, own in zip(dense_layers, features, strict=True)])

    def _features(self, pixels: Tensor, *parts: Tensor) -> Tensor:
        # With the channels last in memory, a CPU convolves fastest.
        x = pixels.reshape(-1, *self.image).permute(0, 2, 3, 1, 4).flatten(3).contiguous()
        x = x.permute(0, 3, 1, 2) / 255
        for (width, side, stride), matrix, bias in zip(
            CONVOLUTIONS, parts[::2], parts[1::2], strict=True
        ):
            filters = matrix.view(side, side, -1, width).permute(3, 2, 0, 1)
            filters = filters.contiguous(memory_format=torch.channels_last)
            x = functional.conv2d(x, filters, bias, stride).relu()
        return x.permute(0, 2, 3, 1).flatten(1)

    def layout(self) -> dict[str, Any]:
        return {"image": list(self.image), "sizes": self.sizes}
