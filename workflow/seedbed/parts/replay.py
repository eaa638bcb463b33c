"""A replay buffer for agents."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from seedbed.errors import SeedbedError


class ReplayBuffer:
    """The last `capacity` rows of any columns. Only filled rows take memory, or checkpoint space.

    The system gives an array of zeros its memory when it is first written to.
    """

    def __init__(self, capacity: int, device: torch.device | str = "cpu") -> None:
        self.capacity, self.device = capacity, torch.device(device)
        self.columns: list[Any] = []
        self.added = 0

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, *columns: Any) -> None:
        """Arrays with a row for each env. They keep their types, but float64 becomes float32."""
        arrays = [np.asarray(column) for column in columns]
        if not self.columns:
            self._allocate(arrays)
        start, count = self.added % self.capacity, len(arrays[0])
        rows: Any = slice(start, start + count)
        if start + count > self.capacity:
            rows = np.arange(start, start + count) % self.capacity
        for stored, column in zip(self.columns, arrays, strict=True):
            # NumPy would repeat what is too small, and round fractions to fit whole numbers.
            if column.shape != (shape := (count, *stored.shape[1:])):
                raise SeedbedError(f"ReplayBuffer.add got the shape {column.shape}, not {shape}")
            if stored.dtype.kind != "f" and not np.can_cast(column.dtype, stored.dtype):
                raise SeedbedError(f"ReplayBuffer.add got {column.dtype} after {stored.dtype}")
            stored[rows] = column
        self.added += count

    def sample(self, batch_size: int) -> list[Tensor]:
        """A tensor for each column, of rows that are drawn uniformly and with replacement."""
        if not self.added:
            raise SeedbedError("ReplayBuffer.sample was called before anything was added")
        rows = np.random.randint(len(self), size=batch_size)
        return [torch.from_numpy(x.take(rows, 0)).to(self.device) for x in self.columns]

    def resize(self, capacity: int) -> None:
        """The latest rows stay."""
        rows = np.roll(np.arange(len(self)), -self.added)[-capacity:]
        kept = [column[rows] for column in self.columns]
        self.capacity, self.columns, self.added = capacity, [], 0
        if kept:
            self.add(*kept)

    def _allocate(self, like: list[Any]) -> None:
        self.columns = [
            np.zeros((self.capacity, *x.shape[1:]), np.float32 if x.dtype == float else x.dtype)
            for x in like
        ]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"columns": [torch.from_numpy(x[: len(self)]) for x in self.columns]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        filled = [column.numpy() for column in self.columns]
        self._allocate(filled)
        for stored, column in zip(self.columns, filled, strict=True):
            stored[: len(column)] = column
