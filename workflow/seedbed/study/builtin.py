"""The settings of the built-in algorithms. Defaults are CleanRL's.

A released default never changes, since it is part of every stored run's identity. A new parameter
is annotated with `AddedLater`.
"""

from typing import Any, ClassVar, Self

from pydantic import model_validator

from seedbed.study.settings import Actions, EnvShape, LayerSizes, Settings, network_floats
from seedbed.study.values import Count, Fraction, NonNegative, Positive, Whole


class PPOSettings(Settings):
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

    learning_rate: NonNegative = 2.5e-4
    """Adam's step size."""
    anneal_lr: bool = True
    """Lower the learning rate linearly to zero."""
    num_envs: Count = 4
    """Copies of the env that each seed steps together."""
    num_steps: Count = 128
    """Steps per env in one rollout."""
    num_minibatches: Count = 4
    """Minibatches per epoch."""
    update_epochs: Count = 4
    """Passes over each rollout."""
    gamma: Fraction = 0.99
    """Discount."""
    gae_lambda: Fraction = 0.95
    """Lambda of generalised advantage estimation."""
    clip_coef: Positive = 0.2
    """Clipping range of the probability ratio."""
    clip_vloss: bool = True
    """Clip the value's change by `clip_coef` too."""
    norm_adv: bool = True
    """Standardise advantages in each minibatch."""
    ent_coef: NonNegative = 0.01
    """Weight of the entropy bonus."""
    vf_coef: NonNegative = 0.5
    """Weight of the value loss."""
    max_grad_norm: Positive = 0.5
    """Limit of the gradient's norm."""
    hidden_sizes: LayerSizes = [64, 64]
    """Widths of the tanh layers of the actor and of the critic."""
    normalize_observations: bool = False
    """Standardise observations by running statistics, and clip them to 10."""
    normalize_rewards: bool = False
    """Scale training rewards by the running deviation of returns, and clip them to 10."""

    @model_validator(mode="after")
    def _minibatches_hold_samples(self) -> Self:
        if self.num_envs * self.num_steps < self.num_minibatches * (2 if self.norm_adv else 1):
            raise ValueError("num_minibatches is too large for a rollout of num_envs x num_steps")
        return self

    def floats_per_seed(self, shape: EnvShape, steps: int) -> int:
        batch = self.num_envs * self.num_steps
        rollout = 4 * batch * (shape.observation_size + shape.action_size + 4)
        return rollout + 2 * network_floats(shape, self.hidden_sizes, batch)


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

    def floats_per_seed(self, shape: EnvShape, steps: int) -> int:
        transition = 2 * shape.observation_size + shape.action_size + 2
        # A checkpoint copies the buffer.
        buffer = 2 * min(self.buffer_size, steps) * transition
        return buffer + 3 * network_floats(shape, self.hidden_sizes, self.batch_size)


class DQNSettings(ReplaySettings):
    """Deep Q-learning, for discrete actions."""

    action_spaces: ClassVar[tuple[Actions, ...]] = ("discrete",)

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
    gradient_steps: Count = 1
    """Updates per round."""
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


BUILTIN: dict[str, type[Settings]] = {"ppo": PPOSettings, "dqn": DQNSettings}
