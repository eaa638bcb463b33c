"""Tasks whose best return is known, and the means to train on them without a workflow."""

from contextlib import closing

import gymnasium
import numpy as np
from gymnasium import spaces

from seedbed.study.loading import load_study
from seedbed.study.resolving import resolve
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


for task in (Detour, ContinuousDetour, SeenDetour):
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
