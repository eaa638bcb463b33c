"""Any algorithm of Stable-Baselines3 or sb3-contrib, as an agent. It needs the `sb3` extra."""

import contextlib
import copy
from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecMonitor, VecNormalize

from seedbed.envs.masks import MASK
from seedbed.training.agents.agent import Agent
from seedbed.training.agents.envs import TrainingEnvs, batched
from seedbed.training.agents.stable_baselines_settings import (
    StableBaselinesSettings,
    arguments_of,
    is_overridden,
    settings_for,
)
from seedbed.training.agents.stable_baselines_spaces import Translation

OF_TRAINING = ("env", "_vec_normalize_env", "replay_buffer", "rollout_buffer", "_setup_learn")


class _Envs(VecEnv):
    def __init__(self, envs: TrainingEnvs, translation: Translation) -> None:
        self.envs, self.translation = envs, translation
        self.masks: list[Any] = []
        super().__init__(envs.num_envs, translation.observation_space, translation.action_space)

    def reset(self) -> Any:
        self.envs.reset()
        return self._observe()

    def step_async(self, actions: Any) -> None:
        self.actions = self.translation.actions(actions)

    def step_wait(self) -> Any:
        rewards, terminated, truncated, final = self.envs.step_each(self.actions)
        infos = [dict(info) for info in self.envs.step_infos]
        for index, info in enumerate(infos):
            info["TimeLimit.truncated"] = truncated[index] and not terminated[index]
            if index in final:
                info["terminal_observation"] = self._translated(final[index])
        return self._observe(), rewards.astype(np.float32), terminated | truncated, infos

    def _observe(self) -> Any:
        self.masks = [info.get(MASK) for info in self.envs.infos]
        return self.translation.observations(self.envs.observations())

    def _translated(self, observation: Any) -> Any:
        batch = self.translation.observations(
            batched(self.envs.single_observation_space, [observation])
        )
        return {key: x[0] for key, x in batch.items()} if isinstance(batch, dict) else batch[0]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return self.env_method("get_wrapper_attr", attr_name, indices=indices)

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == "action_masks" or super().has_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self.env_method("set_wrapper_attr", attr_name, value, indices=indices)

    def env_method(
        self, method_name: str, *arguments: Any, indices: Any = None, **options: Any
    ) -> list[Any]:
        copies = self._get_indices(indices)
        if method_name == "action_masks" and self.envs.is_masked:
            return [self.masks[index] for index in copies]
        return [self.envs.call_one(index, method_name, *arguments, **options) for index in copies]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        pass


class _Normalize(VecNormalize):
    """The original leaves its env and its running returns out of a pickle."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class _Pause(Exception):
    pass


class _OneIteration(BaseCallback):
    """Leaves `learn` when its second rollout is about to start."""

    def __init__(self, agent: Agent, timers: contextlib.ExitStack) -> None:
        super().__init__()
        self._agent, self._timers, self._has_sampled = agent, timers, False

    def _on_rollout_start(self) -> None:
        if self._has_sampled:
            raise _Pause
        self._timers.enter_context(self._agent.timer("sample"))

    def _on_rollout_end(self) -> None:
        self._has_sampled = True
        self._timers.close()
        self._timers.enter_context(self._agent.timer("learn"))

    def _on_step(self) -> bool:
        return True


class _InEnvActions:
    """A policy whose `predict` gives the env's actions, as a subclass's own `predict` does."""

    def __init__(self, policy: Any, translation: Translation | None) -> None:
        self._policy, self._translation = policy, translation

    def __getattr__(self, name: str) -> Any:
        return getattr(self._policy, name)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._policy(*arguments, **options)

    def predict(self, *arguments: Any, **options: Any) -> Any:
        actions, memory = self._policy.predict(*arguments, **options)
        return self._translation.actions(actions) if self._translation else actions, memory


class StableBaselinesAgent(Agent):
    model_class: ClassVar[type[Any]]
    translation: Translation | None = None
    predictor: Any = None
    """Of a subclass with a `predict` of its own: the model, without its env and buffers."""

    def __init__(self, settings: StableBaselinesSettings, envs: TrainingEnvs) -> None:
        super().__init__(settings, envs)
        spaces = envs.single_observation_space, envs.single_action_space
        self.translation = translation = Translation(*spaces, settings.has_usual_network)
        env: VecEnv = VecMonitor(_Envs(envs, translation))
        arguments = arguments_of(settings, self.model_class, env)
        self.normalize = None
        if settings.normalize_observations or settings.normalize_rewards:
            flags = settings.normalize_observations, settings.normalize_rewards
            env = self.normalize = _Normalize(env, True, *flags, gamma=arguments.get("gamma", 0.99))
        self.model = model = self.model_class(env=env, device=self.device, **arguments)
        self.policy, wrapper = model.policy, model.env
        while isinstance(wrapper, VecEnvWrapper):
            wrapper.class_attributes = {}  # a cache for error messages, which cannot be pickled
            wrapper = wrapper.venv
        model.set_logger(Logger(None, []))
        self.options: dict[str, Any] = {}
        if settings.uses_action_masks:
            self.options["use_masking"] = envs.is_masked
        # The model counts a child's own steps, so that its schedules run over those.
        self.budget = envs.total_steps - envs.first_step
        if hasattr(model, "learning_starts"):
            model.learning_starts -= envs.first_step
        model._setup_learn(self.budget)
        # `learn` is entered once per iteration. Setting up again would restart schedules and noise.
        model._setup_learn = lambda steps, callback, *_: (steps, model._init_callback(callback))
        self._renew_predictor()

    def _renew_predictor(self) -> None:
        if is_overridden(self.model_class, "predict"):
            self.predictor = copy.copy(self.model)
            vars(self.predictor).update(dict.fromkeys(OF_TRAINING))

    def iterate(self) -> dict[str, float]:
        model, buffer = self.model, getattr(self.model, "replay_buffer", None)
        if getattr(buffer, "env", True) is None:
            buffer.set_env(model.env)  # type: ignore[union-attr]  # hindsight replay drops it in a pickle
        model.logger.name_to_value.clear()
        if self.envs.first_step:
            model.num_timesteps = self.envs.steps - self.envs.first_step
        with contextlib.suppress(_Pause), contextlib.ExitStack() as timers:
            callback = _OneIteration(self, timers)
            model.learn(self.budget, callback, log_interval=None, **self.options)
        self._renew_predictor()
        logged = model.logger.name_to_value.items()
        return {name[6:]: value for name, value in logged if name.startswith("train/")}

    def act(self, observations: Any, infos: dict[str, Any], memory: Any) -> tuple[Any, Any]:
        if self.translation:
            observations = self.translation.observations(observations)
        if self.normalize:
            observations = self.normalize.normalize_obs(observations)
        masks = {"action_masks": infos[MASK]} if self.options.get("use_masking") else {}
        predictor: Any = _InEnvActions(self.policy, self.translation)
        if self.predictor:
            predictor, policy = copy.copy(self.predictor), predictor
            predictor.policy, predictor.action_space = policy, self.envs.single_action_space
        actions, memory = predictor.predict(
            observations, state=memory, deterministic=self.deterministic, **masks
        )
        return actions, memory


def agent_for(model_class: type[Any]) -> type[Agent]:
    members = {"model_class": model_class, "settings_class": settings_for(model_class)}
    return type(model_class.__name__, (StableBaselinesAgent,), members)
