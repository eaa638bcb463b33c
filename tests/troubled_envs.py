"""Envs that hang or fail in the ways that real simulators do."""

import time
from pathlib import Path

import gymnasium

from toy_envs import Fragile, Guessing


class Stuck(Fragile):
    """One seed never returns from `step`, for as long as a file named `broken` exists."""

    def step(self, action):
        self.age += 1
        while self.doomed and self.age > 40 and Path("broken").exists():
            Path("stuck").touch()
            time.sleep(0.1)
        return Guessing.step(self, action)


class Wordy(Guessing):
    def step(self, action):
        self.age = getattr(self, "age", 0) + 1
        if self.age > 40 and Path("broken").exists():
            raise RuntimeError(Path("broken").read_text())
        return super().step(action)


class Hungry(Guessing):
    """Cannot be unpickled while a file named `no-memory` exists."""

    def __setstate__(self, state):
        if Path("no-memory").exists():
            import torch

            torch.empty(2**60, dtype=torch.uint8)
        vars(self).update(state)


for env in (Stuck, Wordy, Hungry):
    gymnasium.register(f"{env.__name__}-v0", env)
