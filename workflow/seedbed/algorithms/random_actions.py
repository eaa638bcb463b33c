"""Uniformly random actions among the legal ones: the baseline that any method must beat."""

from typing import Any

from gymnasium.spaces import Discrete

from seedbed.envs.masks import MASK, random_action
from seedbed.study.builtin import RandomSettings
from seedbed.training.agents.agent import Agent
from seedbed.training.agents.envs import AgentEnvs, batched

STEPS_PER_ITERATION = 100


class RandomActions(Agent):
    """It takes the whole budget of steps too, so that it has a score by training episodes."""

    settings_class = RandomSettings

    def __init__(self, settings: RandomSettings, envs: AgentEnvs) -> None:
        super().__init__(settings, envs)
        _, self.infos = envs.reset()

    def iterate(self) -> None:
        for _ in range(STEPS_PER_ITERATION):
            actions, _ = self.act(None, self.infos, None)
            *_, self.infos = self.envs.step(actions)
            if self.progress == 1:
                break

    def act(self, observations: Any, infos: dict[str, Any], memory: Any) -> tuple[Any, None]:
        space, count = self.envs.single_action_space, self.envs.num_envs
        if isinstance(space, Discrete) and not self.envs.is_masked:
            return space.start + space.np_random.integers(
                space.n, size=count, dtype=space.dtype
            ), None
        masks = infos[MASK] if self.envs.is_masked else [None] * count
        actions = [random_action(space, mask) for mask in masks]
        return batched(space, actions), None
