"""An algorithm of your own: a plain policy gradient with a learnt baseline.

Every tensor has a leading seed axis, so one job trains all its seeds, with checkpoints and timers.
"""

from seedbed.algorithms import Algorithm, Losses, Pack, Settings
from seedbed.kernels.networks import orthogonal
from seedbed.kernels.optimiser import Adam
from seedbed.training.batches import estimate_advantages
from seedbed.training.distributions import Categorical
from seedbed.training.policy import PackPolicy


class PolicyGradientSettings(Settings):
    action_spaces = ("discrete",)

    learning_rate: float = 3e-3
    gamma: float = 0.99
    num_envs: int = 4
    num_steps: int = 32


class PolicyGradient(Algorithm[PolicyGradientSettings]):
    settings_class = PolicyGradientSettings

    def __init__(self, settings: PolicyGradientSettings, pack: Pack) -> None:
        super().__init__(settings, pack)
        self.actor = pack.network([32], pack.spaces.action_size, "tanh", orthogonal(0.01))
        self.critic = pack.network([32], 1, "tanh", orthogonal(1.0))
        self.distribution = Categorical()
        weights = [self.actor.weights, self.critic.weights]
        self.optimiser = Adam(weights, pack.telemetry, settings.learning_rate)

    @property
    def steps_per_iteration(self) -> int:
        return self.settings.num_envs * self.settings.num_steps

    def iterate(self) -> Losses:
        settings, pack = self.settings, self.pack
        steps, size = settings.num_steps, self.steps_per_iteration
        act = self.distribution.explorer(self.actor, pack.random, steps, settings.num_envs)
        rollout = pack.sampler.collect(steps, act)
        with pack.telemetry.timer("learn", size):
            estimates = estimate_advantages(rollout, self.critic, settings.gamma, gae_lambda=1)
            advantages, values = map(pack.tensor, estimates)
            observations, actions = map(pack.tensor, rollout.flat()[:2])
            log_probs, _ = self.distribution.log_prob_and_entropy(self.actor(observations), actions)
            policy_loss = -(log_probs * advantages).mean(1)
            value_loss = (
                (self.critic(observations).squeeze(2) - advantages - values).square().mean(1)
            )
            self.optimiser.apply(self.optimiser.gradients(policy_loss + value_loss))
            pack.telemetry.count_trained(size)
        return {"policy_loss": policy_loss, "value_loss": value_loss}

    def policy(self) -> PackPolicy:
        return PackPolicy(self.actor, "argmax")
