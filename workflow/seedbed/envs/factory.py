"""Choosing how a run's envs are stepped."""

import time
from collections.abc import Iterator
from contextlib import closing
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np

from seedbed.envs.base import Envs, boxed
from seedbed.envs.classic import ClassicEnvs
from seedbed.envs.gym import GymEnvs, content_of
from seedbed.envs.masks import MASK, random_action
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
        return content_of([seen for seen, _ in self._wander(TWIN_STEPS)])

    @cached_property
    def _step_seconds(self) -> float:
        return float(np.median([seconds for _, seconds in self._wander(TIMED_STEPS)]))

    def _wander(self, steps: int) -> Iterator[tuple[Any, float]]:
        """What a new copy shows after each of some seeded, legal actions, and how long it took."""
        with closing(GymEnvs(self.spec.replace(native_spaces=True), 1)) as envs:
            space = deepcopy(envs.spaces.action)
            space.seed(0)
            seen = envs.reset(0, seed=0)
            for _ in range(steps):
                mask = envs.infos()[0].get(MASK) if self.spec.action_mask else None
                action, start = random_action(space, mask), time.perf_counter()
                outcome = envs.step(boxed([action])[None], np.ones(1, np.bool_))
                yield [seen, *outcome], time.perf_counter() - start
                if outcome.terminated[0] or outcome.truncated[0]:
                    seen = envs.reset(0)
