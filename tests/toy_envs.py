"""Envs whose right answers are known. Studies name them as `toy_envs:Id`."""

import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle

from seedbed.kernels.streams import training_env_seed


class Counting(gymnasium.Env):
    """Episodes of `length` steps with reward 1. It shows the step, and a number drawn at reset."""

    steps_taken = 0
    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    action_space = spaces.Discrete(2)

    def __init__(self, length=3, truncates=False, offset=0.0, pause=0.0):
        self.length, self.truncates, self.offset, self.pause = length, truncates, offset, pause

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.mark = 0, self.np_random.random()
        return self._observation(), {}

    def step(self, action):
        Counting.steps_taken += 1
        if self.pause:
            time.sleep(self.pause)
        self.t += 1
        is_over = self.t >= self.length
        ending = (False, is_over) if self.truncates else (is_over, False)
        return self._observation(), self._reward(action), *ending, {}

    def _reward(self, action):
        return 1.0

    def _observation(self):
        return np.array([self.t, self.mark], np.float32) + np.float32(self.offset)


class Guessing(Counting):
    """Pays for telling whether the drawn number is above one half."""

    def _reward(self, action):
        return float(action == (self.mark > 0.5))


class ShortAndLong(Counting):
    """Copies take turns to have episodes of 1 and of 100 steps."""

    made = 0

    def __init__(self):
        ShortAndLong.made += 1
        super().__init__(1 if ShortAndLong.made % 2 else 100)


class Fragile(Guessing):
    """Fails in the training of one seed, for as long as a file named `broken` exists."""

    def __init__(self, victim, how="raise"):
        super().__init__()
        self.victim, self.how, self.doomed, self.age = victim, how, False, 0

    def reset(self, *, seed=None, options=None):
        self.doomed |= seed == training_env_seed(self.victim, 0)
        return super().reset(seed=seed)

    def step(self, action):
        self.age += 1
        if self.doomed and self.age > 40 and Path("broken").exists():
            if self.how == "nan":
                return self._observation(), np.nan, False, False, {}
            if self.how == "segfault":
                os.kill(os.getpid(), signal.SIGSEGV)
            raise RuntimeError("the simulator caught fire")
        return super().step(action)


class Gated(Guessing):
    """Crawls while a file named `gate` exists, so that a test can catch a job in mid-run."""

    def step(self, action):
        self.age = getattr(self, "age", 0) + 1
        if self.age > 50 and Path("gate").exists():
            time.sleep(0.05)
        return super().step(action)


class Forgetful(Guessing, EzPickle):
    """Pickles only its constructor's arguments. With `drifts`, replaying cannot restore it."""

    def __init__(self, drifts=False):
        Guessing.__init__(self, length=7)
        EzPickle.__init__(self, drifts)
        self.drifts = drifts

    def reset(self, *, seed=None, options=None):
        self.offset += self.drifts
        return super().reset(seed=seed)


class GlobalNoise(Guessing):
    def reset(self, *, seed=None, options=None):
        self.t, self.mark = 0, np.random.random()
        return self._observation(), {}


class OddSpaces(gymnasium.Env):
    observation_space = spaces.Dict(place=spaces.Discrete(3), speed=spaces.Box(-1, 1, (2, 2)))

    def __init__(self, actions="shifted"):
        self.action_space = {
            "shifted": spaces.Discrete(3, start=-1),
            "matrix": spaces.Box(-0.5, 0.5, (2, 2)),
            "multi": spaces.MultiDiscrete([2, 2]),
        }[actions]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return {"place": 1, "speed": np.zeros((2, 2), np.float32)}, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.reset()[0], 1.0, False, False, {}


for env in (Counting, Guessing, ShortAndLong, Fragile, Gated, Forgetful, GlobalNoise, OddSpaces):
    gymnasium.register(f"{env.__name__}-v0", env)
for name in ("lab/Pole-v0", "lab_Pole-v0"):
    gymnasium.register(name, Guessing)
