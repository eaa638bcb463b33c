"""Random streams: one per seed and purpose, so that nothing depends on the pack."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from seedbed.kernels.state import Array, PerSeed


class _Purpose(IntEnum):
    ALGORITHM = 0
    TRAINING_ENV = 1
    EVALUATION_ENV = 2
    WORKER = 3


def _word(seed: int, *key: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1)[0])


def training_env_seed(seed: int, env: int) -> int:
    """Even, while evaluation's are odd, so that the two can never coincide."""
    return _word(seed, _Purpose.TRAINING_ENV, env) & ~1


def evaluation_env_seed(seed: int, step: int, episode: int) -> int:
    return _word(seed, _Purpose.EVALUATION_ENV, step, episode) | 1


class Streams(PerSeed):
    """Each draw has the shape `[seeds, *shape]`."""

    def __init__(self, seeds: Sequence[int], worker: int | None = None) -> None:
        purpose = [_Purpose.ALGORITHM] if worker is None else [_Purpose.WORKER, worker]
        keys = [np.random.SeedSequence(seed, spawn_key=purpose) for seed in seeds]
        self.generators = [np.random.default_rng(key) for key in keys]

    def draw(self, sample: Callable[[np.random.Generator], Any]) -> Array:
        return np.array([sample(generator) for generator in self.generators])

    def uniform(self, *shape: int) -> Array:
        return self.draw(lambda generator: generator.random(shape, dtype=np.float32))

    def normal(self, *shape: int) -> Array:
        return self.draw(lambda generator: generator.standard_normal(shape, dtype=np.float32))

    def integers(self, below: int, *shape: int) -> Array:
        # Scaling doubles costs a fraction of a call to `Generator.integers`.
        return (self.draw(lambda generator: generator.random(shape)) * below).astype(np.int64)

    def permutation(self, length: int) -> Array:
        return self.draw(lambda generator: generator.permutation(length))

    def seed_state(self, index: int, pack_size: int) -> Any:
        return self.generators[index].bit_generator.state

    def load_seed_state(self, index: int, state: Any) -> None:
        self.generators[index].bit_generator.state = state
