"""The `params` of a Stable-Baselines3 algorithm: the arguments of its constructor, as YAML."""

import inspect
import operator
from functools import partial
from typing import Annotated, Any, ClassVar, get_args

import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from pydantic import AfterValidator, create_model
from pydantic_core import PydanticKnownError
from stable_baselines3.common import noise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.vec_env import VecEnv

from seedbed.envs.making import image_of
from seedbed.errors import SeedbedError
from seedbed.study.importing import LIBRARIES, load_object, package_of
from seedbed.study.settings import Actions, EnvShape, Settings, learns_nothing
from seedbed.study.values import NUMBER, Integer, NonNegative, Plain, Real, canonical

SET_BY_SEEDBED = {"self", "env", "seed", "device", "verbose", "tensorboard_log", "action_noise"}
ANY_ACTIONS: tuple[Actions, ...] = ("discrete", "continuous", "multi_discrete", "multi_binary")
ONLY_FOR: dict[tuple[Actions, ...], tuple[str, ...]] = {
    ("discrete",): ("DQN", "QRDQN"),
    ("continuous",): ("SAC", "TD3", "TQC", "CrossQ"),
    ("discrete", "continuous"): ("ARS",),
    ("discrete", "multi_discrete", "multi_binary"): ("MaskablePPO",),
}
LINEAR = "lin_"
"""RL Zoo's prefix for a value that falls linearly to 0."""
CHECKPOINT_COPIES = 4


class StableBaselinesSettings(Settings):
    model_class: ClassVar[type[Any]]

    normalize_observations: bool = False
    normalize_rewards: bool = False

    def identity(self) -> dict[str, Any]:
        """Without the library's defaults, so that its next release retrains nothing."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def has_usual_network(self) -> bool:
        given = self.identity()
        has_extractor = "features_extractor_class" in (given.get("policy_kwargs") or {})
        return not has_extractor and given.get("policy", "Cnn").startswith(("Cnn", "MultiInput"))

    def unmet_need(self, shape: EnvShape) -> str | None:
        return None if shape.bounded else "actions with finite bounds"

    def caveat(self, steps: int) -> str | None:
        if idle := learns_nothing(steps, getattr(self, "learning_starts", 0)):
            return idle
        if is_overridden(self.model_class, "learn"):
            return (
                "has a `learn` of its own, which is entered once for each rollout and left at the "
                "next. What it does before that is repeated, and what it does after never runs"
            )
        return None

    def floats_per_seed(self, shape: EnvShape, steps: int) -> int:
        # Bytes for an image, and otherwise up to 64 bits; each beside the next observation.
        observations = shape.observation_size // 2 if shape.image else 4 * shape.observation_size
        rows = min(getattr(self, "buffer_size", 0), steps)
        return CHECKPOINT_COPIES * rows * (observations + shape.action_size + 4)


def is_overridden(model_class: type[Any], method: str) -> bool:
    return package_of(getattr(model_class, method).__module__) not in LIBRARIES


def settings_for(model_class: type[Any]) -> type[Settings]:
    names = {kind.__name__ for kind in model_class.__mro__}
    actions = next((x for x, only in ONLY_FOR.items() if names.intersection(only)), ANY_ACTIONS)
    fields: dict[str, Any] = {"policy": (str | None, None)}
    for name, parameter in _parameters(model_class).items():
        if name not in {*SET_BY_SEEDBED, *fields} and not name.startswith("_"):
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[name] = (_field_type(parameter.annotation), default)
    if issubclass(model_class, OffPolicyAlgorithm) and "continuous" in actions:
        fields["exploration_noise"] = (NonNegative, 0)
    settings = create_model(model_class.__name__, __base__=StableBaselinesSettings, **fields)
    settings.model_class, settings.action_spaces = model_class, actions
    settings.uses_action_masks = "MaskablePPO" in names
    return settings


def _field_type(annotation: Any) -> Any:
    if annotation in (int, float):
        return Integer if annotation is int else Real
    options = get_args(annotation)
    if int in options and float not in options:
        return Annotated[Plain, AfterValidator(_whole)]
    return Annotated[Plain, AfterValidator(_schedule)] if Schedule in options else Plain


def _whole(value: Any) -> Any:
    if isinstance(value, float) and not value.is_integer():
        raise PydanticKnownError("int_from_float")
    return canonical(value)


def _schedule(value: Any) -> Any:
    if isinstance(value, str) and not (_falls_from(value) or ":" in value):
        raise ValueError(
            f"expected a number, {LINEAR}0.001 for one that falls linearly to 0, or "
            f"module:function of the share of training that is left, not '{value}'"
        )
    return value


def _falls_from(text: str) -> float | None:
    number = text.removeprefix(LINEAR)
    return float(number) if text.startswith(LINEAR) and NUMBER.fullmatch(number) else None


def _parameters(model_class: type[Any]) -> dict[str, inspect.Parameter]:
    """Those of its parents too, as far as it passes `**kwargs` on."""
    found: dict[str, inspect.Parameter] = {}
    passes_on = True
    for kind in model_class.__mro__:
        parameters = inspect.signature(kind.__init__).parameters.values()  # type: ignore[misc]
        named = {x.name: x for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)}
        # A subclass may repeat a parameter without its type.
        for name in found.keys() & named.keys():
            if found[name].annotation is inspect.Parameter.empty:
                found[name] = found[name].replace(annotation=named[name].annotation)
        found = named | found if passes_on else found
        passes_on &= any(x.kind == x.VAR_KEYWORD for x in parameters)
    return found


def arguments_of(settings: Settings, model_class: type[Any], env: VecEnv) -> dict[str, Any]:
    given = settings.model_dump(
        exclude_defaults=True, exclude={*StableBaselinesSettings.model_fields}
    )
    arguments: dict[str, Any] = _with_classes(given)
    if isinstance(arguments.get("train_freq"), list):
        arguments["train_freq"] = tuple(arguments["train_freq"])
    for name, parameter in _parameters(model_class).items():
        if Schedule in get_args(parameter.annotation) and isinstance(text := given.get(name), str):
            first = _falls_from(text)
            arguments[name] = partial(operator.mul, first) if first else load_object(text)
    if sigma := arguments.pop("exploration_noise", 0):
        zeros = np.zeros(env.action_space.shape or ())
        arguments["action_noise"] = noise.NormalActionNoise(zeros, zeros + sigma)
    arguments.setdefault("policy", _usual_policy(model_class, env.observation_space))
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
