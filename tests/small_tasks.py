"""Tasks whose best return is known, and the means to train on them without a workflow."""

import os
import time
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from seedbed.planning.resolving import resolve
from seedbed.study.loading import load_study
from seedbed.training.trainer import Trainer


class Detour(gymnasium.Env):
    """Two steps. The first pays 0.3 for straying from the cue, the second 1 for having followed it.

    So the best return, 1, takes both reading the observation and looking past the next reward.
    A policy that does only the first gets 0.3, and the best one that is blind 0.65.
    """

    observation_space = spaces.Box(-1, 1, (3,), np.float32)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.followed = int(self.np_random.integers(2)), None
        return self.observe(), {}

    def step(self, action):
        if self.followed is None:
            self.followed = self.closeness(action)
            return self.observe(), 0.3 * (1 - self.followed), False, False, {}
        return self.observe(), self.followed, True, False, {}

    def closeness(self, action):
        return float(action == self.cue)

    def observe(self):
        if self.followed is None:
            return np.array([2 * self.cue - 1, 0, 0], np.float32)
        return np.array([0, 1, 2 * self.followed - 1], np.float32)


class ContinuousDetour(Detour):
    """The cue asks for 0 or 2, inside bounds that are neither -1 to 1 nor centred on 0."""

    action_space = spaces.Box(-1, 3, (1,), np.float32)

    def closeness(self, action):
        return max(0.0, 1 - abs(float(action[0]) - 2 * self.cue) / 2)


class SeenDetour(Detour):
    """The observation is a colour image with a bright band for each positive entry."""

    observation_space = spaces.Box(0, 255, (36, 40, 3), np.uint8)

    def observe(self):
        bands = np.where(super().observe() > 0, 255, 0).astype(np.uint8).repeat(12)
        return np.tile(bands[:, None, None], (1, 40, 3))


class Reach(gymnasium.Env):
    """Push a point in three dimensions towards the origin, for nine steps."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float32)
    action_space = spaces.Box(np.float32([-1, -2, 0]), np.float32([1, 0.5, 3]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point, self.age = self.np_random.standard_normal(3, np.float32), 0
        return self.point, {}

    def step(self, action):
        self.point, self.age = self.point + action / 4, self.age + 1
        return self.point, -float(self.point @ self.point), False, self.age == 9, {}


class Logged(Detour):
    """Logs each seeding and each step. A step hangs while the file `<log>.hang-<pid>` exists."""

    def __init__(self, log):
        self.log = Path(log)

    def write(self, event):
        with self.log.open("a") as file:
            print(os.getpid(), event, file=file)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.write(f"seed {seed}")
        return super().reset(seed=seed)

    def step(self, action):
        self.write("step")
        while Path(f"{self.log}.hang-{os.getpid()}").exists():
            time.sleep(0.01)
        return super().step(action)


class Brittle(Detour):
    """Raises in the copy that was given `bad_seed`."""

    def __init__(self, bad_seed):
        self.bad_seed = bad_seed

    def step(self, action):
        if self.np_random_seed == self.bad_seed:
            raise RuntimeError("the simulator broke")
        return super().step(action)


for task in (Detour, ContinuousDetour, SeenDetour, Reach, Logged, Brittle):
    gymnasium.register(f"{task.__name__}-v0", task)


def grid_for(algorithm, env, *, params=None, on_env=None, **study):
    entries = {"envs": {env: on_env}, "algorithms": {algorithm: {"params": params}}}
    evaluation = {"points": 1, "episodes": 2, "max_episode_steps": 20}
    return resolve(load_study([], {"evaluation": evaluation} | entries | study))


def trainer_for(algorithm, env, seeds, **study):
    return Trainer(grid_for(algorithm, env, **study).cells[0].spec, seeds)


def finish(trainer):
    """Each seed's metrics."""
    with closing(trainer):
        while not trainer.is_done:
            trainer.advance()
        return [trainer.metrics(index, {}) for index in range(len(trainer.roster.seeds))]


def outcome(metrics):
    """All that a seed must reproduce."""
    timings = {"eval": {"__all__": {"wall_s"}}, "train": {"wall_s"}}
    kept = {"eval", "train", "counters", "gauges", "steps", "status", "weights_digest"}
    return metrics.model_dump(include=kept, exclude=timings)
