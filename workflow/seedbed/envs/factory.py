"""Choosing how a run's envs are stepped."""

import time
from contextlib import closing
from functools import cached_property

import numpy as np

from seedbed.envs.base import Envs
from seedbed.envs.classic import ClassicEnvs
from seedbed.envs.gym import GymEnvs
from seedbed.envs.workers import WorkerEnvs
from seedbed.study.spec import Spec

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
        return self.spec.backend == "batched" or len({self._opening() for _ in range(TWINS)}) == 1

    def _opening(self) -> bytes:
        """All that a new copy shows in its first steps."""
        with closing(GymEnvs(self.spec, 1)) as envs:
            size, generator = envs.spaces.action_size, np.random.default_rng(0)
            seen = [envs.reset(0, seed=0)]
            for step in range(TWIN_STEPS):
                action = step % size if envs.spaces.discrete else generator.uniform(-1, 1, size)
                outcome = envs.step(np.array([action]), np.ones(1, np.bool_))
                seen += outcome
                if outcome.terminated[0] or outcome.truncated[0]:
                    envs.reset(0)
        return b"".join(array.tobytes() for array in seen)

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
