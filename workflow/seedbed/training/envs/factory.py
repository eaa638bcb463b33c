"""Choosing how a run's envs are stepped."""

import time
from contextlib import closing
from functools import cached_property

import numpy as np

from seedbed.study.spec import Spec
from seedbed.training.envs.base import Envs
from seedbed.training.envs.classic import ClassicEnvs
from seedbed.training.envs.gym import GymEnvs
from seedbed.training.envs.workers import WorkerEnvs

ROUND_TRIP_S = 300e-6
TIMED_STEPS = 20
TWINS, TWIN_STEPS = 4, 10


class EnvFactory:
    def __init__(self, spec: Spec, threads: int) -> None:
        self.spec = spec
        self.threads = threads

    def make(self, copies: int) -> Envs:
        if self.spec.backend == "batched":
            return ClassicEnvs(self.spec.env, copies)
        processes = min(self.threads, copies)
        if processes > 1:
            # A matter of speed alone: every copy gives the same bits wherever it runs.
            processes = min(processes, int(copies * self._step_seconds / ROUND_TRIP_S))
        if processes > 1:
            return WorkerEnvs(self.spec, copies, processes)
        return GymEnvs(self.spec, copies)

    def follows_its_seed(self) -> bool:
        """Whether new copies of the env answer the same seed and actions alike."""
        if self.spec.backend == "batched":
            return True
        with closing(GymEnvs(self.spec, TWINS)) as envs:
            spaces, generator = envs.spaces, np.random.default_rng(0)
            seen = [np.array([envs.reset(copy, 0) for copy in range(TWINS)])]
            for step in range(TWIN_STEPS):
                size = spaces.action_size
                action = step % size if spaces.discrete else generator.uniform(-1, 1, size)
                outcome = envs.step(np.array([action] * TWINS), np.ones(TWINS, np.bool_))
                seen += outcome
                for copy in np.flatnonzero(outcome.terminated | outcome.truncated).tolist():
                    envs.reset(copy)
        return all(row.tobytes() == rows[0].tobytes() for rows in seen for row in rows)

    @cached_property
    def _step_seconds(self) -> float:
        with closing(GymEnvs(self.spec, 1)) as envs:
            shape = (1,) if envs.spaces.discrete else (1, envs.spaces.action_size)
            envs.reset(0, seed=0)
            times = []
            for _ in range(TIMED_STEPS):
                start = time.perf_counter()
                outcome = envs.step(np.zeros(shape), np.ones(1, np.bool_))
                times.append(time.perf_counter() - start)
                if outcome.terminated[0] or outcome.truncated[0]:
                    envs.reset(0)
            return float(np.median(times))
