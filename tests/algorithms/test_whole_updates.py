"""Whole iterations of PPO and DQN on a pack, against plain torch on one seed at a time.

The plain versions get the first weights, each rollout, and the random generator as the rollout left
it. All else they compute themselves, in double precision, and they are never set back on track.
"""

import copy
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Categorical, Independent, Normal

from small_tasks import trainer_for

SEEDS = [1, 2, 3]
SHORT_EPISODES = {"kwargs": {"max_episode_steps": 14}}


def plain_network(network, index, activation):
    weights, layers = network.weights[index].detach().double(), []
    for fan_in, fan_out in pairwise(network.sizes):
        matrix, bias, weights = weights.tensor_split([fan_in * fan_out, (fan_in + 1) * fan_out])
        layer = nn.Linear(fan_in, fan_out, dtype=torch.float64)
        layer.load_state_dict({"weight": matrix.view(fan_in, fan_out).T, "bias": bias})
        layers += [layer, activation()]
    return nn.Sequential(*layers[:-1])


def flat_weights(network):
    return torch.cat([part.t().flatten() for part in network.parameters()])


def clipped_step(optimiser, loss, limit):
    """Returns whether the gradient was clipped."""
    optimiser.zero_grad()
    loss.backward()
    norm = nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], limit)
    optimiser.step()
    return bool(norm > limit)


class PlainPPO:
    def __init__(self, ppo, index):
        self.settings, self.budget, self.steps = ppo.settings, ppo.pack.steps, 0
        self.actor = plain_network(ppo.model.actor, index, nn.Tanh)
        self.critic = plain_network(ppo.model.critic, index, nn.Tanh)
        self.log_std = nn.Parameter(torch.zeros(self.actor[-1].out_features, dtype=torch.float64))
        self.discrete = ppo.pack.spaces.discrete
        parameters = [*self.actor.parameters(), *self.critic.parameters(), self.log_std]
        self.optimiser = torch.optim.Adam(parameters, self.settings.learning_rate, eps=1e-5)
        self.seen = Counter()

    def weights(self):
        networks = [flat_weights(self.actor), flat_weights(self.critic)]
        return networks if self.discrete else [*networks, self.log_std]

    def policy(self, observations):
        if self.discrete:
            return Categorical(logits=self.actor(observations))
        return Independent(Normal(self.actor(observations), self.log_std.exp()), 1)

    @torch.no_grad()
    def batch(self, observations, actions, rewards, following, terminated, ended):
        gamma, gae_lambda = self.settings.gamma, self.settings.gae_lambda
        values, next_values = self.critic(observations)[..., 0], self.critic(following)[..., 0]
        advantages, later = torch.zeros_like(values), 0
        for t in reversed(range(len(rewards))):
            error = rewards[t] + gamma * next_values[t] * ~terminated[t] - values[t]
            advantages[t] = later = error + gamma * gae_lambda * later * ~ended[t]
        log_probs = self.policy(observations).log_prob(actions)
        return [x.flatten(0, 1) for x in (observations, actions, log_probs, advantages, values)]

    def iterate(self, rollout, generator):
        settings, batch, history = self.settings, self.batch(*rollout), []
        if settings.anneal_lr:
            left = 1 - self.steps / self.budget
            self.optimiser.param_groups[0]["lr"] = settings.learning_rate * left
        self.steps += len(batch[0])
        for _ in range(settings.update_epochs):
            order = torch.tensor(generator.permutation(len(batch[0])))
            for rows in order.tensor_split(settings.num_minibatches):
                policy_loss, value_loss, entropy = self.losses(*(x[rows] for x in batch))
                loss = policy_loss + settings.vf_coef * value_loss - settings.ent_coef * entropy
                self.seen["gradient"] += clipped_step(self.optimiser, loss, settings.max_grad_norm)
                history.append(torch.stack([policy_loss, value_loss, entropy]))
        means = torch.stack(history).mean(0)
        return dict(zip(["policy_loss", "value_loss", "entropy"], means, strict=True))

    def losses(self, observations, actions, old_log_probs, advantages, old_values):
        clip, returns = self.settings.clip_coef, advantages + old_values
        policy, values = self.policy(observations), self.critic(observations)[:, 0]
        if self.settings.norm_adv:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        ratio = (policy.log_prob(actions) - old_log_probs).exp()
        gains = torch.min(advantages * ratio, advantages * ratio.clamp(1 - clip, 1 + clip))
        errors = (values - returns) ** 2
        if self.settings.clip_vloss:
            clipped = old_values + (values - old_values).clamp(-clip, clip)
            errors = torch.max(errors, (clipped - returns) ** 2)
        self.seen["ratio"] += int(((ratio - 1).abs() > clip).sum())
        self.seen["value"] += int(((values - old_values).abs() > clip).sum())
        return -gains.mean(), 0.5 * errors.mean(), policy.entropy().mean()


class PlainDQN:
    def __init__(self, dqn, index):
        self.settings, self.steps = dqn.settings, 0
        self.q = plain_network(dqn.q, index, nn.ReLU)
        self.target = copy.deepcopy(self.q)
        self.optimiser = torch.optim.Adam(self.q.parameters(), self.settings.learning_rate)
        self.replay = {}
        self.seen = Counter()

    def weights(self):
        return [flat_weights(self.q), flat_weights(self.target)]

    def iterate(self, rollout, generator):
        settings, target_is_due = self.settings, False
        for transition in zip(*(x.flatten(0, 1) for x in rollout[:5]), strict=True):
            self.replay[self.steps % settings.buffer_size] = transition
            self.steps += 1
            target_is_due |= self.steps % settings.target_network_frequency == 0
        if self.steps <= settings.learning_starts:
            return {}
        for _ in range(settings.gradient_steps):
            rows = generator.random(settings.batch_size) * len(self.replay)
            loss = self.loss(*torch.utils.data.default_collate([self.replay[int(x)] for x in rows]))
            limit = settings.max_grad_norm or np.inf
            self.seen["gradient"] += clipped_step(self.optimiser, loss, limit)
        if target_is_due:
            self.seen["target"] += 1
            for target, online in zip(self.target.parameters(), self.q.parameters(), strict=True):
                target.data = settings.tau * online.data + (1 - settings.tau) * target.data
        return {"td_loss": loss}

    def loss(self, observations, actions, rewards, following, terminated):
        rows = torch.arange(len(actions))
        with torch.no_grad():
            chooser = self.q if self.settings.double_q else self.target
            next_values = self.target(following)[rows, chooser(following).argmax(1)]
            targets = rewards + self.settings.gamma * next_values * ~terminated
            choices = [network(following).argmax(1) for network in (self.q, self.target)]
        self.seen["disagreement"] += int((choices[0] != choices[1]).sum())
        return nn.functional.mse_loss(self.q(observations)[rows, actions], targets)


def assert_close(ours, plain):
    torch.testing.assert_close(ours, plain, atol=2e-5, rtol=1e-4, check_dtype=False)


def train_side_by_side(trainer, plain_class, weights, monkeypatch):
    """Compares losses and `weights` after each iteration. Returns the cases that came up."""
    algorithm, collect, collected = trainer.algorithm, trainer.sampler.collect, []
    plains, seen = [plain_class(algorithm, index) for index in range(len(SEEDS))], Counter()

    def recorded_collect(*arguments):
        rollout = collect(*arguments)
        collected.append(copy.deepcopy((rollout, trainer.random.generators)))
        return rollout

    monkeypatch.setattr(trainer.sampler, "collect", recorded_collect)
    while trainer.steps < algorithm.pack.steps:
        losses = algorithm.iterate()
        rollout, generators = collected.pop()
        seen["termination"] += rollout.terminated.sum()
        seen["truncation"] += (rollout.ended & ~rollout.terminated).sum()
        for index, plain in enumerate(plains):
            own = [torch.tensor(column[index]) for column in rollout]
            own = [x.double() if x.is_floating_point() else x for x in own]
            expected = plain.iterate(own, generators[index])
            assert_close({name: loss[index] for name, loss in losses.items()}, expected)
            assert_close([tensor[index] for tensor in weights], plain.weights())
    return set(sum((plain.seen for plain in plains), seen))


# No two numbers are alike and none is a default, so that one cannot stand in for another.
PPO = {
    "num_envs": 2,
    "num_steps": 25,
    "num_minibatches": 3,
    "update_epochs": 4,
    "hidden_sizes": [16, 8],
    "learning_rate": 0.01,
    "gamma": 0.9,
    "gae_lambda": 0.8,
    "clip_coef": 0.1,
    "ent_coef": 0.05,
    "vf_coef": 0.7,
    "max_grad_norm": 0.6,
}
DQN = {
    "num_envs": 2,
    "train_frequency": 5,
    "gradient_steps": 3,
    "batch_size": 16,
    "buffer_size": 64,
    "learning_starts": 20,
    "target_network_frequency": 35,
    "hidden_sizes": [16, 8],
    "learning_rate": 0.01,
    "gamma": 0.9,
}


@pytest.mark.parametrize(
    ("env", "on_env", "endings"),
    [
        ("CartPole-v1", SHORT_EPISODES, {"termination", "truncation"}),
        ("small_tasks:Reach-v0", None, {"truncation"}),
    ],
    ids=["discrete", "continuous"],
)
@pytest.mark.parametrize("switched_off", [None, "anneal_lr", "norm_adv", "clip_vloss"])
def test_ppo_learns_as_plain_torch_does(env, on_env, endings, switched_off, monkeypatch):
    params = PPO | ({switched_off: False} if switched_off else {})
    trainer = trainer_for("ppo", env, SEEDS, steps=150, params=params, on_env=on_env)
    seen = train_side_by_side(trainer, PlainPPO, trainer.algorithm.model.parameters, monkeypatch)
    assert seen == {"ratio", "value", "gradient", *endings}


@pytest.mark.parametrize("double_q", [False, True])
@pytest.mark.parametrize(("tau", "max_grad_norm"), [(1, None), (0.3, 0.5)])
def test_dqn_learns_as_plain_torch_does(double_q, tau, max_grad_norm, monkeypatch):
    params = DQN | {"double_q": double_q, "tau": tau, "max_grad_norm": max_grad_norm}
    trainer = trainer_for(
        "dqn", "CartPole-v1", SEEDS, steps=150, params=params, on_env=SHORT_EPISODES
    )
    dqn = trainer.algorithm
    seen = train_side_by_side(trainer, PlainDQN, [dqn.q.weights, dqn.target.weights], monkeypatch)
    assert seen >= {"termination", "truncation", "target", "disagreement"}
    assert ("gradient" in seen) == bool(max_grad_norm)
