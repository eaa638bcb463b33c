"""The `params` of a Stable-Baselines3 algorithm: the arguments of its constructor, as YAML."""

import inspect
from typing import Any

import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from pydantic import create_model
from stable_baselines3.common import noise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from seedbed.envs.making import image_of
from seedbed.errors import SeedbedError
from seedbed.study.importing import load_object
from seedbed.study.settings import Actions, EnvShape, Settings
from seedbed.study.values import Integer, NonNegative, Plain, Real
from seedbed.training.agents.envs import AgentEnvs

SET_BY_SEEDBED = {"self", "env", "seed", "device", "verbose", "tensorboard_log", "action_noise"}
_NUMBERS = {int: Integer, float: Real}
ONLY_FOR: dict[Actions, tuple[str, ...]] = {
    "discrete": ("DQN", "QRDQN"),
    "continuous": ("SAC", "TD3", "TQC", "CrossQ"),
}


class StableBaselinesSettings(Settings):
    normalize_observations: bool = False
    normalize_rewards: bool = False

    def identity(self) -> dict[str, Any]:
        """Without the library's defaults, so that its next release retrains nothing."""
        return self.model_dump(mode="json", exclude_defaults=True)


def settings_for(model_class: type[Any]) -> type[Settings]:
    fields: dict[str, Any] = {"policy": (str | None, None)}
    for name, parameter in _parameters(model_class).items():
        if name not in {*SET_BY_SEEDBED, *fields} and not name.startswith("_"):
            is_number = parameter.annotation in (int, float)
            default = parameter.default
            default = ... if default is parameter.empty else default
            fields[name] = (_NUMBERS[parameter.annotation] if is_number else Plain, default)
    if issubclass(model_class, OffPolicyAlgorithm):
        fields["exploration_noise"] = (NonNegative, 0)
    settings = create_model(model_class.__name__, __base__=StableBaselinesSettings, **fields)
    names = {kind.__name__ for kind in model_class.__mro__}
    for actions, algorithms in ONLY_FOR.items():
        if names.intersection(algorithms):
            settings.action_spaces = (actions,)
    if "MaskablePPO" in names:
        settings.uses_action_masks = True
        settings.unmet_need = _choices  # type: ignore[method-assign]
    return settings


def _choices(self: Settings, shape: EnvShape) -> str | None:
    return "actions that are choices" if shape.actions == "continuous" else None


def _parameters(model_class: type[Any]) -> dict[str, inspect.Parameter]:
    """Those of its parents too, as far as it passes `**kwargs` on."""
    found: dict[str, inspect.Parameter] = {}
    for kind in model_class.__mro__:
        parameters = inspect.signature(kind.__init__).parameters.values()  # type: ignore[misc]
        named = {x.name: x for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)}
        found = named | found
        if all(x.kind != x.VAR_KEYWORD for x in parameters):
            break
    return found


def arguments_of(settings: Settings, model_class: type[Any], envs: AgentEnvs) -> dict[str, Any]:
    given = settings.model_dump(
        exclude_defaults=True, exclude={*StableBaselinesSettings.model_fields}
    )
    arguments: dict[str, Any] = _with_classes(given)
    if isinstance(arguments.get("train_freq"), list):
        arguments["train_freq"] = tuple(arguments["train_freq"])
    if sigma := arguments.pop("exploration_noise", 0):
        zeros = np.zeros(envs.single_action_space.shape or ())
        arguments["action_noise"] = noise.NormalActionNoise(zeros, zeros + sigma)
    arguments.setdefault("policy", _usual_policy(model_class, envs.single_observation_space))
    return arguments


def _usual_policy(model_class: type[Any], space: spaces.Space[Any]) -> str:
    kind = "MultiInput" if isinstance(space, spaces.Dict) else "Cnn" if image_of(space) else "Mlp"
    return next((x for x in model_class.policy_aliases if x.startswith(kind)), f"{kind}Policy")


def _with_classes(value: Any, key: str = "") -> Any:
    """Where the library takes a class, a study names it: `Tanh`, or `module:Class`."""
    if isinstance(value, dict):
        return {name: _with_classes(item, name) for name, item in value.items()}
    if isinstance(value, str) and (key.endswith(("_class", "_fn")) or key == "policy"):
        if ":" in value:
            return load_object(value)
        for module in (stable_baselines3, torch.nn, torch.optim):
            if key != "policy" and hasattr(module, value):
                return getattr(module, value)
        if key != "policy":
            raise SeedbedError(f"{key}: there is no class '{value}'; write `module:Class`")
    return value
