"""Collecting experience from a pack's training envs, and keeping the record of their episodes."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from seedbed.envs.base import Envs
from seedbed.envs.classic import ClassicEnvs
from seedbed.envs.leaving import Leaving
from seedbed.envs.masks import masks_in
from seedbed.kernels import rollouts
from seedbed.kernels.networks import is_compiled
from seedbed.kernels.normalisers import RewardScaler, RunningMoments
from seedbed.kernels.overrides import is_unchanged
from seedbed.kernels.state import Array, PerSeed
from seedbed.kernels.streams import training_env_seed
from seedbed.runs.model import Training
from seedbed.telemetry import Telemetry
from seedbed.training.distributions import NoisyActor
from seedbed.training.roster import Roster


class Rollout(NamedTuple):
    """Arrays of the shape `[seeds, steps, envs, ...]`. No transition spans a reset."""

    observations: Array
    actions: Array
    rewards: Array
    next_observations: Array
    """Where an episode ended, its final observation."""
    terminated: Array
    """The task ended, so nothing follows."""
    ended: Array
    """The task ended, or the episode was cut off."""

    def flat(self) -> "Rollout":
        """With the shape `[seeds, steps x envs, ...]`."""
        return Rollout(*(array.reshape(len(array), -1, *array.shape[3:]) for array in self))


class MaskedRollout(Rollout):
    """Its masks are attributes and not fields, since plug-ins unpack a rollout into six."""

    masks: Array
    """The legal choices, as `[seeds, steps x envs, choices]`."""
    next_masks: Array
    """Those that go with `next_observations`."""


Episode = tuple[int, float, int]
"""The step at which it ended, its return and its length."""


class Sampler(PerSeed):
    not_state = (
        "envs",
        "telemetry",
        "episodes",
        "first_step",
        "restarted",
        "shape",
        "infos",
        "step_infos",
        "outcome",
        "_step_masks",
    )

    def __init__(
        self,
        envs: Envs,
        num_envs: int,
        roster: Roster,
        telemetry: Telemetry,
        clock: Callable[[], float],
        first_env: int = 0,
        first_step: int = 0,
    ) -> None:
        """`first_env` sets the envs' seeds apart from those of a run's other samplers."""
        self.envs = envs
        self.num_envs = num_envs
        self.roster = roster
        self.telemetry = telemetry
        self.clock = clock
        self.steps = self.first_step = first_step
        self.shape = (len(roster.seeds), num_envs)
        self.episodes = [Training() for _ in roster.seeds]
        self.restarted: set[int] = set()
        """Seeds, by index, whose episode a resume could not bring back."""
        self.moments: RunningMoments | None = None
        self.reward_scaler: RewardScaler | None = None
        self.infos: list[dict[str, Any]] | None = None
        """After `watch_infos`, those that go with `observations`, a copy after another."""
        self.step_infos: list[dict[str, Any]] = []
        """And those of the last step, from before any reset."""
        self.masks: Array | None = None
        """After `watch_masks`, the legal choices that go with `observations`."""
        self._step_masks = np.empty(0, np.bool_)
        """And those of the last step, from before any reset."""
        self._scores = np.zeros(self.shape)
        self._began = np.full(self.shape, first_step, np.int64)
        self._earlier_lives = np.zeros(self.shape, np.int64)
        """The steps of a game from before the life that began at `_began`."""
        numbers = range(first_env, first_env + num_envs)
        seeds = [training_env_seed(seed, env) for seed in roster.seeds for env in numbers]
        first = [envs.reset(copy, seed) for copy, seed in enumerate(seeds)]
        self.observations = np.array(first).reshape(*self.shape, -1)
        roster.drop_crashed(envs, num_envs)

    def watch_infos(self) -> None:
        self.infos = self.envs.infos()

    def watch_masks(self) -> None:
        """For an env with `action_mask`. From now on `collect` returns a `MaskedRollout`."""
        self.masks = self._read_masks()

    def _read_masks(self) -> Array:
        return masks_in(self.envs.infos(), self.envs.spaces.action_size).reshape(*self.shape, -1)

    @property
    def starts(self) -> Array:
        """Which of `observations` are the first of their episode."""
        return np.asarray(self._began == self.steps)

    def normalise_observations(self, exempt: Array | None = None) -> None:
        self.moments = RunningMoments(self.shape[0], self.observations.shape[2])
        self.moments.exempt = exempt

    def normalise_rewards(self, gamma: float) -> None:
        self.reward_scaler = RewardScaler(*self.shape, gamma)

    def collect(self, steps: int, act: Callable[[Array, int], Array]) -> Rollout:
        """Step every env `steps` times. `act` gets `[seeds, envs, size]` and the step's index."""
        telemetry, sampled = self.telemetry, steps * self.num_envs
        with telemetry.timer("sample", sampled):
            if (rollout := self._collect_compiled(steps, act)) is not None:
                return rollout
            inference, env_step = telemetry.timer("inference"), telemetry.timer("env_step", sampled)
            rows, masks = [], []
            for index in range(steps):
                observations, legal = self.observations, self.masks
                if self.moments:
                    self.moments.update(observations)
                    observations = self.moments.standardise(observations)
                with inference:
                    actions = act(observations, index)
                with env_step:
                    rows.append((observations, actions, *self.step(actions)))
                if legal is not None:
                    masks.append((legal, self._step_masks))
            telemetry.count_sampled(sampled)
            columns = (np.array(column).swapaxes(0, 1) for column in zip(*rows, strict=True))
            if not masks:
                return Rollout(*map(np.ascontiguousarray, columns))
            rollout = MaskedRollout(*map(np.ascontiguousarray, columns))
            rollout.masks, rollout.next_masks = (np.hstack(x) for x in zip(*masks, strict=True))
            return rollout

    def _collect_compiled(self, steps: int, act: object) -> Rollout | None:
        """What `collect` does, to the bit, in one call. None unless all its parts are compiled."""
        envs, moments, roster = self.envs, self.moments, self.roster
        if not (
            type(envs) is ClassicEnvs
            and type(act) is NoisyActor
            and is_compiled(act.network)
            and act.fits(steps, self.shape, envs.spaces)
            and rollouts.can_standardise(moments)
            and (self.infos is None and self.masks is None)
            and is_unchanged(self, Sampler, "step", "start_episode")
            and is_unchanged(envs, ClassicEnvs, "step", "reset")
        ):
            return None
        self.observations = np.array(self.observations, np.float32)
        played = rollouts.play(
            envs.copies, act.network, act.noise, moments, self.observations, roster.active
        )
        roster.drop_non_finite(played.actions, "an action")
        rewards, sampled = played.rewards, steps * self.num_envs
        self._record_played(rewards, played.ended)
        if self.reward_scaler:
            rewards = self.reward_scaler.scale(rewards, played.ended)
        for name, seconds, units in zip(
            ("inference", "env_step"), played.seconds.tolist(), (0, sampled), strict=True
        ):
            span = {"total": seconds, "count": steps, "units": units}
            self.telemetry.current.merge({name: span | {"is_parallel": False, "children": {}}})
        self.telemetry.count_sampled(sampled)
        actions = played.actions.astype(np.int64) if act.chooses else played.actions[..., None]
        following = (played.next_observations, played.terminated, played.ended)
        return Rollout(played.observations, actions, rewards.astype(np.float32), *following)

    def _record_played(self, rewards: Array, ended: Array) -> None:
        """The episodes of `[seeds, steps, envs]` that a kernel has played."""
        before, scores = self.steps, rollouts.scores_so_far(self._scores, rewards, ended)
        for index, step, env in zip(*(axis.tolist() for axis in ended.nonzero()), strict=True):
            self.steps = before + (step + 1) * self.num_envs
            self._record_episode(index, env, float(scores[index, step, env]))
            self._began[index, env] = self.steps
        self.steps = before + rewards[0].size

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array]:
        """The rewards, the observations before any reset, `terminated` and `ended`."""
        shape, roster = self.shape, self.roster
        if actions.dtype.kind == "f":
            roster.drop_non_finite(actions, "an action")
        self.outcome = outcome = self.envs.step(
            actions.reshape(-1, *actions.shape[2:]), roster.active.repeat(self.num_envs)
        )
        self.steps += self.num_envs
        self._scores += outcome.scores.reshape(shape)
        self.observations = following = outcome.observations.reshape(*shape, -1)
        ended = outcome.terminated | outcome.truncated
        if self.infos is not None:
            self.infos = self.step_infos = self.envs.infos()
        if self.masks is not None:
            self.masks = self._step_masks = self._read_masks()
        if finished := ended.nonzero()[0].tolist():
            # An env may clear the same dict when it resets.
            self.step_infos = deepcopy(self.step_infos)
            self.observations = following.copy()
            leaving = self.envs if isinstance(self.envs, Leaving) else None
            self.envs = leaving.leave() if leaving else self.envs
            for copy in finished:
                if not (leaving or self.envs.goes_on(copy)):
                    score = float(self._scores.flat[copy])
                    self._record_episode(*divmod(copy, self.num_envs), score)
                self.start_episode(*divmod(copy, self.num_envs))
            if self.infos is not None:
                self.infos = self.envs.infos()
            if self.masks is not None:
                self.masks = self._read_masks()
        if self.envs.errors:
            roster.drop_crashed(self.envs, self.num_envs)
        rewards, ended = outcome.rewards.reshape(shape), ended.reshape(shape)
        if self.reward_scaler:
            rewards = self.reward_scaler.scale(rewards, ended)
        if self.moments:
            following = self.moments.standardise(following)
        return rewards.astype(np.float32), following, outcome.terminated.reshape(shape), ended

    def _record_episode(self, index: int, env: int, score: float) -> None:
        if not math.isfinite(score):
            self.roster.drop(index, not_finite="a training return")
            return
        steps = self.steps - int(self._began[index, env] - self._earlier_lives[index, env])
        self._append(index, self.steps, score, steps // self.num_envs)

    def _append(self, index: int, step: int, score: float, length: int) -> None:
        episodes = self.episodes[index]
        episodes.steps.append(step - self.first_step)
        episodes.returns.append(score)
        episodes.lengths.append(length)
        episodes.wall_s.append(round(self.clock(), 4))

    def start_episode(self, index: int, env: int) -> None:
        if self.envs.goes_on(copy := index * self.num_envs + env):
            self._earlier_lives[index, env] += self.steps - self._began[index, env]
        else:
            self._scores[index, env] = self._earlier_lives[index, env] = 0
        self.observations[index, env], self._began[index, env] = self.envs.reset(copy), self.steps

    def restart_episodes(self) -> None:
        """Those that are under way are abandoned, and not recorded."""
        for index, env in np.argwhere(self._began < self.steps).tolist():
            self.start_episode(index, env)
        self.roster.drop_crashed(self.envs, self.num_envs)
        if self.infos is not None:
            self.watch_infos()
        if self.masks is not None:
            self.watch_masks()

    def hand_over(self) -> tuple[int, list[list[Episode]]]:
        """In a worker: the steps and each seed's episodes so far. Counting starts afresh."""
        steps, finished = self.steps, []
        for own in self.episodes:
            finished.append(list(zip(own.steps, own.returns, own.lengths, strict=True)))
            del own.steps[:], own.returns[:], own.lengths[:], own.wall_s[:]
        self._began -= steps
        self.steps = 0
        return steps, finished

    def take_over(self, steps: int, finished: Sequence[Sequence[Episode]]) -> None:
        """Count what a worker has handed over as if it had just been sampled here."""
        for index, episodes in enumerate(finished):
            for step, score, length in episodes:
                self._append(index, self.steps + step, score, length)
        self.steps += steps
        self.telemetry.count_sampled(steps)

    def seed_state(self, index: int, pack_size: int) -> Any:
        own = super().seed_state(index, pack_size)
        envs = [self.envs.save(index * self.num_envs + env) for env in range(self.num_envs)]
        return own, self.episodes[index].model_dump(), envs

    def load_seed_state(self, index: int, state: Any) -> None:
        own, episodes, envs = state
        super().load_seed_state(index, own)
        self.episodes[index] = Training(**episodes)
        for env, saved in enumerate(envs):
            if not self.envs.restore(index * self.num_envs + env, saved):
                self.restarted.add(index)
                self.start_episode(index, env)
                if self.masks is not None:
                    self.masks[index, env] = self._read_masks()[index, env]
