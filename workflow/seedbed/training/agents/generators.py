"""A seed's own state of the global generators of `random`, NumPy and torch."""

import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


class GlobalGenerators:
    def __init__(self, source: np.random.Generator, device: torch.device) -> None:
        python, numpy, on_cpu, on_gpu = source.integers(2**32, size=4).tolist()
        self._uses_cuda = device.type == "cuda"
        self._states: list[Any] = [
            random.Random(python).getstate(),
            np.random.MT19937(numpy),
            torch.Generator().manual_seed(on_cpu).get_state(),
        ]
        if self._uses_cuda:
            self._states.append(torch.Generator(device).manual_seed(on_gpu).get_state())

    @contextmanager
    def in_use(self) -> Iterator[None]:
        outer = self._exchange(self._states)
        try:
            yield
        finally:
            self._states = self._exchange(outer)

    def states(self) -> dict[str, Any]:
        """In a form that `==` can compare."""
        python, numpy, on_cpu = self._states[:3]
        return {"random": python, "NumPy": pickle.dumps(numpy.state), "torch": on_cpu.tolist()}

    def _exchange(self, states: list[Any]) -> list[Any]:
        numpy: Any = np.random
        before = [random.getstate(), numpy.get_bit_generator(), torch.get_rng_state()]
        random.setstate(states[0])
        numpy.set_bit_generator(states[1])
        torch.set_rng_state(states[2])
        if self._uses_cuda:
            before.append(torch.cuda.get_rng_state())
            torch.cuda.set_rng_state(states[3])
        return before
