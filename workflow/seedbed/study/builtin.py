"""The settings of the built-in algorithms. Defaults are CleanRL's, where it has the algorithm.

A released default never changes, since it is part of every stored run's identity. A new parameter
is annotated with `AddedLater` and `YieldsName`.
"""

import math
import re
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, model_validator

from seedbed.study.settings import (
    Actions,
    AddedLater,
    EnvShape,
    LayerSizes,
    Settings,
    YieldsName,
    learns_nothing,
    network_floats,
)
from seedbed.study.values import Count, Fraction, NonNegative, Positive, Whole


def _class_name(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"\w+(\.\w+)*:\w+", name):
        raise ValueError(f"expected module:Class, such as nets:Encoder for nets.py, not '{name}'")
    return name


EncoderName = Annotated[str | None, AfterValidator(_class_name), AddedLater, YieldsName]
IMAGES_STAY_RAW = "`normalize_observations: false` on images"


class OnPolicySettings(Settings):
    """What PPO, A2C and A3C share."""

    learning_rate: NonNegative = 7e-4
    """RMSprop's step size."""
    anneal_lr: bool = True
    """Lower the learning rate linearly to zero."""
    num_steps: Count = 5
    """Steps per env in one rollout."""
    gamma: Fraction = 0.99
    """Discount."""
    gae_lambda: Fraction = 1.0
    """Lambda of generalised advantage estimation; 1 gives n-step returns."""
    norm_adv: bool = False
    """Standardise advantages in each batch."""
    ent_coef: NonNegative = 0.01
    """Weight of the entropy bonus."""
    vf_coef: NonNegative = 0.5
    """Weight of the value loss, which is half the squared error."""
    max_grad_norm: Positive = 0.5
    """Limit of the gradient's norm."""
    hidden_sizes: LayerSizes = [64, 64]
    """Widths of the tanh layers of actor and critic; on images, of their shared ReLU layers."""
    encoder: EncoderName = None
    """`module:Class` of your own `nn.Module`, which turns observations into features."""

    @property
    def rollout_size(self) -> int:
        return self.num_envs * self.num_steps

    @model_validator(mode="after")
    def _advantages_have_a_deviation(self) -> Self:
        if self.norm_adv and self.rollout_size < 2:
            raise ValueError("norm_adv needs a rollout of num_envs x num_steps of at least 2")
        return self

    def learning_warning(self, shape: EnvShape) -> str | None:
        if not shape.bounded or 0.1 <= shape.reach <= 5:
            return None
        return (
            f"it explores around 0 with a deviation of 1, but actions reach {shape.reach:g}. "
            "Wrap the env in {uses: RescaleAction, kwargs: {min_action: -1, max_action: 1}}"
        )

    def floats_per_seed(self, shape: EnvShape, steps: int) -> int:
        observation = shape.observation_size // (4 if shape.image else 1)
        rollout = 4 * self.rollout_size * (observation + shape.action_size + 4)
        networks = 1 if shape.image else 2
        return rollout + networks * network_floats(shape, self.hidden_sizes, self.rollout_size)


class SynchronousSettings(OnPolicySettings):
    """What PPO and A2C share: one process sees all experience, so it can keep statistics."""

    normalize_observations: bool = False
    """Standardise observations by running statistics, and clip them to 10. Not for images."""
    normalize_rewards: bool = False
    """Scale training rewards by the running deviation of returns, and clip them to 10."""

    def unmet_need(self, shape: EnvShape) -> str | None:
        return IMAGES_STAY_RAW if self.normalize_observations and shape.image else None


class PPOSettings(SynchronousSettings):
    """Proximal policy optimisation, for discrete and continuous actions."""

    continuous_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 3e-4,
        "num_envs": 1,
        "num_steps": 2048,
        "num_minibatches": 32,
        "update_epochs": 10,
        "ent_coef": 0.0,
        "normalize_observations": True,
        "normalize_rewards": True,
    }
    image_defaults: ClassVar[dict[str, Any]] = {
        "num_envs": 8,
        "num_steps": 128,
        "clip_coef": 0.1,
        "hidden_sizes": [512],
        "normalize_observations": False,
    }

    learning_rate: NonNegative = 2.5e-4
    """Adam's step size."""
    num_envs: Count = 4
    """Copies of the env that each seed steps together."""
    num_steps: Count = 128
    """Steps per env in one rollout."""
    num_minibatches: Count = 4
    """Minibatches per epoch."""
    update_epochs: Count = 4
    """Passes over each rollout."""
    gae_lambda: Fraction = 0.95
    """Lambda of generalised advantage estimation."""
    clip_coef: Positive = 0.2
    """Clipping range of the probability ratio."""
    clip_vloss: bool = True
    """Clip the value's change by `clip_coef` too."""
    norm_adv: bool = True
    """Standardise advantages in each minibatch."""
    lstm_size: Annotated[Count | None, AddedLater, YieldsName] = None
    """Gives actor and critic a memory: an LSTM of this width before their `hidden_sizes`."""

    @property
    def sequence_length(self) -> int:
        """With an LSTM, an env's steps are cut only as far as each minibatch needs a sequence."""
        return self.num_steps // math.ceil(self.num_minibatches / self.num_envs)

    @model_validator(mode="after")
    def _minibatches_hold_samples(self) -> Self:
        if self.rollout_size < self.num_minibatches * (2 if self.norm_adv else 1):
            raise ValueError("num_minibatches is too large for a rollout of num_envs x num_steps")
        pieces = math.ceil(self.num_minibatches / self.num_envs)
        if self.added("lstm_size") and self.num_steps % pieces:
            raise ValueError(
                f"with lstm_size, each env's steps are cut into {pieces} sequences to fill the "
                f"minibatches, so num_steps must be a multiple of {pieces}"
            )
        return self

    def floats_per_seed(self, shape: EnvShape, steps: int) -> int:
        size = self.added("lstm_size") or 0
        inputs = shape.image.features if shape.image else shape.observation_size
        lstm = 40 * size * (inputs + size + self.rollout_size)
        return super().floats_per_seed(shape, steps) + lstm


class A2CSettings(SynchronousSettings):
    """Advantage actor-critic, for discrete and continuous actions."""

    continuous_defaults: ClassVar[dict[str, Any]] = {
        "ent_coef": 0.0,
        "normalize_observations": True,
        "normalize_rewards": True,
    }
    image_defaults: ClassVar[dict[str, Any]] = {
        "num_envs": 16,
        "hidden_sizes": [512],
        "normalize_observations": False,
    }

    num_envs: Count = 8
    """Copies of the env that each seed steps together."""


class A3CSettings(OnPolicySettings):
    """Asynchronous advantage actor-critic, for discrete and continuous actions. CPU only."""

    continuous_defaults: ClassVar[dict[str, Any]] = {"ent_coef": 0.0}
    image_defaults: ClassVar[dict[str, Any]] = {"learning_rate": 1e-4, "hidden_sizes": [512]}
    devices: ClassVar[tuple[str, ...]] = ("cpu",)

    num_workers: Count = 4
    """Processes that compute gradients. Unless `threads` is set, a job asks for one CPU more."""
    num_envs: Count = 1
    """Copies of the env that each worker steps for each seed."""
    num_steps: Count = 20
    """Steps per env in the fragment from which a worker computes one gradient."""
    asynchronous: bool = True
    """Apply gradients as they arrive. If false, workers take turns and a seed reproduces."""
    normalize_observations: Annotated[bool, AddedLater, YieldsName] = False
    """Standardise observations by running statistics, and clip them to 10. Not for images."""

    def unmet_need(self, shape: EnvShape) -> str | None:
        return IMAGES_STAY_RAW if self.added("normalize_observations") and shape.image else None

    @property
    def worker_processes(self) -> int:
        return self.num_workers

    def floats_per_seed(self, shape: EnvShape, steps: int) -> int:
        return (self.num_workers + 1) * super().floats_per_seed(shape, steps)


class ReplaySettings(Settings):
    """What the off-policy algorithms share."""

    gamma: Fraction = 0.99
    """Discount."""
    buffer_size: Count = 1_000_000
    """Transitions kept for replay."""
    batch_size: Count = 256
    """Transitions per update."""
    hidden_sizes: LayerSizes = [256, 256]
    """Widths of the ReLU layers."""
    learning_starts: Whole = 25_000
    """Env steps of uniformly random actions before the first update."""
    train_frequency: Count = 1
    """Steps of each env between rounds of updates."""
    gradient_steps: Count = 1
    """Updates per round."""
    encoder: EncoderName = None
    """`module:Class` of your own `nn.Module`, which turns observations into features."""

    def caveat(self, steps: int) -> str | None:
        return learns_nothing(steps, self.learning_starts)

    def floats_per_seed(self, shape: EnvShape, steps: int) -> int:
        # An image's frames are bytes, and each is kept once. A checkpoint lists them all.
        new_frames = shape.observation_size // shape.stacked // 4 + 200
        observations = new_frames if shape.image else 2 * shape.observation_size
        # A resume copies the buffer, except for frames.
        copies = 1 if shape.image else 2
        buffer = copies * min(self.buffer_size, steps) * (observations + shape.action_size + 2)
        return buffer + 3 * network_floats(shape, self.hidden_sizes, self.batch_size)


class DQNSettings(ReplaySettings):
    """Deep Q-learning, for discrete actions."""

    action_spaces: ClassVar[tuple[Actions, ...]] = ("discrete",)
    image_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-4,
        "buffer_size": 1_000_000,
        "batch_size": 32,
        "hidden_sizes": [512],
        "learning_starts": 80_000,
        "train_frequency": 4,
        "target_network_frequency": 1000,
        "end_e": 0.01,
        "exploration_fraction": 0.1,
    }

    learning_rate: NonNegative = 2.5e-4
    """Adam's step size."""
    buffer_size: Count = 10_000
    """Transitions kept for replay."""
    batch_size: Count = 128
    """Transitions per update."""
    hidden_sizes: LayerSizes = [120, 84]
    """Widths of the ReLU layers."""
    learning_starts: Whole = 10_000
    """Env steps before the first update."""
    train_frequency: Count = 10
    """Steps of each env between rounds of updates."""
    target_network_frequency: Count = 500
    """Env steps between updates of the target network."""
    tau: Fraction = 1.0
    """Share of the online network in a target update; 1 copies it."""
    start_e: Fraction = 1.0
    """Epsilon at the start."""
    end_e: Fraction = 0.05
    """Epsilon at the end of its decay."""
    exploration_fraction: Fraction = 0.5
    """Share of the steps over which epsilon decays."""
    double_q: bool = False
    """Double DQN: the online network picks the next action and the target network values it."""
    max_grad_norm: Positive | None = None
    """Limit of the gradient's norm."""


class ControlSettings(ReplaySettings):
    """What DDPG, TD3 and SAC share."""

    action_spaces: ClassVar[tuple[Actions, ...]] = ("continuous",)

    tau: Fraction = 0.005
    """Share of the online networks in a target update."""

    def unmet_need(self, shape: EnvShape) -> str | None:
        if not shape.bounded:
            return "actions with finite bounds"
        if shape.image and not self.added("encoder"):
            return "observations that are not images, or an `encoder`"
        return None


class DDPGSettings(ControlSettings):
    """Deep deterministic policy gradient, for bounded continuous actions."""

    learning_rate: NonNegative = 3e-4
    """Adam's step size, for actor and critic."""
    exploration_noise: NonNegative = 0.1
    """Deviation of the noise on training actions, as a share of half their range."""


class TD3Settings(DDPGSettings):
    """Twin delayed DDPG, for bounded continuous actions."""

    policy_frequency: Count = 2
    """Updates of the critics per update of the actor and the targets."""
    policy_noise: NonNegative = 0.2
    """Deviation of the noise on the target's actions, as a share of half their range."""
    noise_clip: NonNegative = 0.5
    """Limit of that noise."""


class SACSettings(ControlSettings):
    """Soft actor-critic, for bounded continuous actions."""

    learning_rate: NonNegative = 3e-4
    """Adam's step size for the actor."""
    q_learning_rate: NonNegative = 1e-3
    """Adam's step size for the critics and the temperature."""
    learning_starts: Whole = 5_000
    """Env steps of uniformly random actions before the first update."""
    alpha: Positive = 1.0
    """The temperature, which weighs entropy against reward; with `autotune`, its first value."""
    autotune: bool = True
    """Tune the temperature so that the entropy approaches minus the length of an action."""


class RandomSettings(Settings):
    """Uniformly random actions among the legal ones, for any action space."""

    uses_action_masks: ClassVar[bool] = True
    uses_batched_envs: ClassVar[bool] = True


BUILTIN: dict[str, type[Settings]] = {
    "ppo": PPOSettings,
    "a2c": A2CSettings,
    "a3c": A3CSettings,
    "dqn": DQNSettings,
    "ddpg": DDPGSettings,
    "td3": TD3Settings,
    "sac": SACSettings,
}
RANDOM = "random"
"""Built in too, but it learns nothing."""
ON_POLICY = ("ppo", "a2c", "a3c")
MASKED = (*ON_POLICY, "dqn")
"""They keep to the legal actions. A plug-in that only borrows their settings has to declare it."""
