"""Choosing how a run's envs are stepped."""

import time
from contextlib import closing
from copy import deepcopy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from seedbed.envs.base import Envs, boxed
from seedbed.envs.classic import ClassicEnvs
from seedbed.envs.gym import GymEnvs, content_of
from seedbed.envs.masks import MASK, random_action
from seedbed.envs.workers import WorkerEnvs
from seedbed.study.spec import Spec

ROUND_TRIP_S = 300e-6
TIMED_STEPS = 20
TWINS, TWIN_STEPS, EPISODES = 4, 10, 3
UNSEEDED = (
    "copies of the env differ under the same seed and actions, so they may be different tasks; "
    "let it draw from `self.np_random`, and only from its first `reset` on"
)
CONSTANT_SEED = (
    "the env ignores its seed and draws the same numbers under every seed, so all runs and "
    "evaluations may play the same episodes; let it draw from `self.np_random`, and pass the "
    "seed on with `super().reset(seed=seed)`"
)


class _Play(NamedTuple):
    episodes: list[bytes]
    """All that the env showed in the first steps of each."""
    seconds: list[float]
    generators: frozenset[bytes]
    """The states of those that it has drawn from or seeded."""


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

    def seed_fault(self) -> str | None:
        """How the env fails to follow the seed of its `reset`, if it does."""
        if self.spec.backend == "batched":
            return None
        twins = {self._opening(seed=0) for _ in range(TWINS)}
        if len(twins) > 1:
            return UNSEEDED
        if not all(self._opening(seed) in twins for seed in range(1, TWINS)):
            return None
        # All seeds begin alike. So do those of an env without chance, which draws no numbers.
        plays = [self._play(seed, EPISODES) for seed in range(TWINS)]
        if len({tuple(play.episodes) for play in plays}) > 1:
            return None
        drawn = frozenset.intersection(*(play.generators for play in plays))
        return CONSTANT_SEED if drawn or len(set(plays[0].episodes)) > 1 else None

    def _opening(self, seed: int) -> bytes:
        return self._play(seed).episodes[0]

    @cached_property
    def _step_seconds(self) -> float:
        return float(np.median(self._play(seed=0, steps=TIMED_STEPS).seconds))

    def _play(self, seed: int, episodes: int = 1, steps: int = TWIN_STEPS) -> _Play:
        """On a new copy. Every episode gets the same actions, as far as they are legal."""
        with closing(GymEnvs(self.spec.replace(native_spaces=True), 1)) as envs:
            space, shown, seconds = deepcopy(envs.spaces.action), [], []
            unused = envs.generator_states(0)
            for episode in range(episodes):
                space.seed(0)
                seen: list[Any] = [envs.reset(0, seed=None if episode else seed)]
                for _ in range(steps):
                    mask = envs.infos()[0].get(MASK) if self.spec.action_mask else None
                    action, start = random_action(space, mask), time.perf_counter()
                    outcome = envs.step(boxed([action])[None], np.ones(1, np.bool_))
                    seconds.append(time.perf_counter() - start)
                    seen += outcome
                    if outcome.terminated[0] or outcome.truncated[0]:
                        seen.append(envs.reset(0))
                shown.append(content_of(seen))
            return _Play(shown, seconds, envs.generator_states(0) - unused)
