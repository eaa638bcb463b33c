"""The convolution of Young and Tian (2019), as an `encoder` for MinAtar's boards."""

from gymnasium import spaces
from torch import Tensor, nn


class Convolution(nn.Module):
    """16 filters of 3 x 3 on `[batch, height, width, channels]`."""

    def __init__(self, space: spaces.Box) -> None:
        super().__init__()
        self.filters = nn.Conv2d(space.shape[-1], 16, 3)

    def forward(self, boards: Tensor) -> Tensor:
        features: Tensor = self.filters(boards.permute(0, 3, 1, 2))
        return features.relu().flatten(1)
