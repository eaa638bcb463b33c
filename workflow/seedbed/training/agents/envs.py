"""The Gymnasium vector env that an agent is given, over the sampler that every learner uses."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from seedbed.envs.base import boxed
from seedbed.errors import SeedbedError
from seedbed.kernels.state import Array
from seedbed.study.spec import Spec
from seedbed.telemetry import Telemetry
from seedbed.training.sampler import Sampler

SPACES = ("single_observation_space", "single_action_space", "observation_space", "action_space")


class RunEnded(BaseException):
    """The run has diverged or its env has crashed. No `except Exception` should hold it up."""


def batched(space: Space[Any], items: Any) -> Any:
    if isinstance(space, Box | Discrete):  # Gymnasium's way takes ten times as long.
        return np.array(list(items), space.dtype).reshape(len(items), *space.shape or ())
    empty: Any = create_empty_array(space, len(items))
    return concatenate(space, items, empty)


class AgentEnvs(VectorEnv[Any, Any, Any]):
    """On its own it only describes a batch of envs, which is all that `act` may ask of it."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(self, observations: Space[Any], actions: Space[Any], num_envs: int) -> None:
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = deepcopy((observations, actions))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.steps = 0
        """Taken so far, by all copies together."""
        self.first_step = 0
        """Where `steps` began, which is past 0 in a run that carries on from another."""
        self.total_steps = 1
        self.run_seed = 0
        self.is_masked = False
        """Whether the study gives the env an `action_mask`."""
        self.device = torch.device("cpu")
        self.telemetry = Telemetry()

    def seed_spaces(self, generator: np.random.Generator) -> None:
        for name in SPACES:
            getattr(self, name).seed(int(generator.integers(2**31)))

    def batch_observations(self, rows: Array) -> Any:
        """From a row for each copy: a Gymnasium env's one object, or a batched env's numbers."""
        if not rows.dtype.hasobject:
            return rows.copy()
        return batched(self.single_observation_space, rows[:, 0])

    def batch_infos(self, infos: Sequence[dict[str, Any]]) -> dict[str, Any]:
        batched: dict[str, Any] = {}
        for index, info in enumerate(infos):
            batched = self._add_info(batched, info, index)
        return batched

    def unbatch(self, actions: Any, given_to: str, as_objects: bool) -> tuple[Array, list[bool]]:
        """Each copy's action, as `Envs.step` takes them, and whether it is finite."""
        actions = actions.detach().cpu().numpy() if isinstance(actions, torch.Tensor) else actions
        if (shape := self.action_space.shape) is None:
            each = list(iterate(self.action_space, deepcopy(actions)))
            return boxed(each)[:, None], [True] * len(each)
        actions = np.array(actions)
        if actions.shape != shape:
            raise SeedbedError(
                f"{given_to} actions of the shape {actions.shape}, but {self.num_envs} envs with "
                f"actions in {self.single_action_space} take {shape}"
            )
        is_finite = [True] * self.num_envs
        if actions.dtype.kind not in "biu":
            is_finite = np.isfinite(actions).reshape(self.num_envs, -1).all(1).tolist()
        if as_objects:
            return boxed(list(actions))[:, None], is_finite
        # Gymnasium's envs check this themselves. A batched one would take it for a force.
        if self._choices and all(is_finite) and not self._choices.issuperset(actions.tolist()):
            space = self.single_action_space
            raise SeedbedError(f"{given_to} {actions.tolist()}, which are not all in {space}")
        return actions, is_finite

    @cached_property
    def _choices(self) -> set[int]:
        space = self.single_action_space
        return set(range(space.n)) if isinstance(space, Discrete) else set()


class TrainingEnvs(AgentEnvs):
    def __init__(self, sampler: Sampler, spec: Spec, device: torch.device) -> None:
        spaces = sampler.envs.spaces
        super().__init__(spaces.observation, spaces.action, sampler.num_envs)
        self.steps = self.first_step = spec.first_step
        self.total_steps, self.is_masked = spec.first_step + spec.steps, bool(spec.action_mask)
        self.device, self.telemetry = device, sampler.telemetry
        (self.run_seed,), self._sampler = sampler.roster.seeds, sampler
        self._has_objects = sampler.observations.dtype.hasobject
        sampler.watch_infos()

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """The run's seed decides the episodes, so `seed` is ignored."""
        if options:
            raise SeedbedError("envs.reset takes no options; give the env `kwargs` in the study")
        self._sampler.restart_episodes()
        self._check_run()
        return self.observations(), self.batch_infos(self.infos)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        rewards, terminated, truncated, final = self.step_each(actions)
        infos: dict[str, Any] = {}
        for index, info in enumerate(self.infos):
            if index in final:
                ending = {"final_obs": final[index], "final_info": self.step_infos[index]}
                infos = self._add_info(infos, ending, index)
            if info:
                infos = self._add_info(infos, info, index)
        return self.observations(), rewards, terminated, truncated, infos

    def step_each(self, actions: Any) -> tuple[Array, Array, Array, dict[int, Any]]:
        """Rewards, `terminated`, `truncated`, and the final observations of ended episodes."""
        sampler = self._sampler
        with self.telemetry.timer("env_step", self.num_envs):
            each, is_finite = self.unbatch(actions, "envs.step got", self._has_objects)
            if not all(is_finite):
                sampler.roster.drop(0, not_finite="an action")
            self._check_run()
            ended = sampler.step(each[None])[3]
            self.telemetry.count_sampled(self.num_envs)
            self.steps = sampler.steps
            self._check_run()
        outcome = sampler.outcome
        final = {}
        for index in ended.ravel().nonzero()[0].tolist():
            row = outcome.observations[index]
            final[index] = row[0] if self._has_objects else row
        return outcome.rewards, outcome.terminated, outcome.truncated, final

    @property
    def step_infos(self) -> list[dict[str, Any]]:
        return self._sampler.step_infos

    def call(self, name: str, *arguments: Any, **options: Any) -> tuple[Any, ...]:
        """Each copy's attribute or, if that is a method, its result."""
        return tuple(
            self.call_one(index, name, *arguments, **options) for index in range(self.num_envs)
        )

    get_attr = call

    def call_one(self, index: int, name: str, /, *arguments: Any, **options: Any) -> Any:
        return self._sampler.envs.call(index, name, arguments, options)

    @property
    def infos(self) -> list[dict[str, Any]]:
        return self._sampler.infos or []

    def observations(self) -> Any:
        return self.batch_observations(self._sampler.observations[0])

    def _check_run(self) -> None:
        if not self._sampler.roster.active[0]:
            raise RunEnded
