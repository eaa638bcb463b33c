"""The parts of the newer algorithms' updates, each against plain torch."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Categorical, Normal, TanhTransform

from seedbed.algorithms.a2c import policy_gradient
from seedbed.kernels import objectives
from seedbed.kernels.convolutions import ConvNet
from seedbed.kernels.networks import uniform
from seedbed.kernels.optimiser import RMSprop
from seedbed.kernels.squashing import squashed_gaussian
from seedbed.kernels.streams import Streams
from seedbed.study.settings import CONVOLUTIONS, Image
from seedbed.telemetry import Telemetry
from small_tasks import trainer_for


@pytest.mark.parametrize("fused", [True, False])
def test_squashed_gaussian_has_the_density_and_slope_of_torch_distributions(fused, monkeypatch):
    monkeypatch.setattr(objectives, "fusable", lambda tensor: fused)
    random = Streams([1, 2])
    outputs = torch.tensor(1.5 * random.normal(50, 6), requires_grad=True)
    noise, pull = torch.tensor(random.normal(50, 3)), torch.tensor(random.normal(50, 3))
    assert (outputs[..., 3:] > 2).any()

    means, log_stds = outputs.double().chunk(2, dim=2)
    normal = Normal(means, log_stds.clamp(-20, 2).exp())
    drawn = means + normal.scale * noise
    log_slopes = TanhTransform().log_abs_det_jacobian(drawn, drawn.tanh())
    expected = drawn.tanh().float(), (normal.log_prob(drawn) - log_slopes).sum(2).float()

    def with_slope(actions, log_probs):
        total = (actions * pull).sum() + (log_probs * pull[..., 0]).sum()
        return actions, log_probs, *torch.autograd.grad(total, outputs)

    ours = with_slope(*squashed_gaussian(outputs, noise))
    torch.testing.assert_close(ours, with_slope(*expected), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("path", ["_in_kernels", "_in_torch"])
def test_rmsprop_steps_as_torchs_does(path, monkeypatch):
    monkeypatch.setattr(RMSprop, "_in_kernels", getattr(RMSprop, path))
    random = Streams([1, 2])
    ours = torch.tensor(random.normal(37))
    theirs = nn.Parameter(ours.clone())
    optimiser = RMSprop([ours], Telemetry(), 0.01, eps=1e-5)
    reference = torch.optim.RMSprop([theirs], 0.01, eps=1e-5)
    for _ in range(20):
        theirs.grad = torch.tensor(random.normal(37))
        optimiser.apply([theirs.grad])
        reference.step()
    torch.testing.assert_close(ours, theirs.detach())


@pytest.mark.parametrize("image", [Image(4, 84, 84, 1), Image(1, 40, 52, 3), Image(2, 36, 44, 3)])
def test_convolutional_network_matches_torch_modules(image):
    random = Streams([1, 2])
    network = ConvNet.create(image, [16, 3], uniform, random, torch.device("cpu"))
    pixels = torch.tensor(random.integers(256, 5, np.prod(image)), dtype=torch.uint8)
    outputs = network(pixels)
    (gradient,) = torch.autograd.grad(outputs.square().sum(), network.weights)

    row = network.weights[1].detach().clone().requires_grad_()
    layers = [*image.patch_layers, (image.features, 16), (16, 3)]
    parts = iter(row.split([n for i, o in layers for n in (i * o, o)]))
    x = pixels[1].view(5, *image).movedim(4, 2).flatten(1, 2) / 255
    for filters, side, stride in CONVOLUTIONS:
        weight = next(parts).view(side, side, -1, filters).permute(3, 2, 0, 1).contiguous()
        x = torch.conv2d(x, weight, next(parts), stride).relu()
    x = x.movedim(1, 3).flatten(1)
    x = (x @ next(parts).view(-1, 16) + next(parts)).relu()
    x = x @ next(parts).view(16, 3) + next(parts)

    torch.testing.assert_close(outputs[1], x)
    torch.testing.assert_close(gradient[1], torch.autograd.grad(x.square().sum(), row)[0])


def test_atari_frames_leave_the_published_number_of_features():
    assert Image(4, 84, 84, 1).features == 3136


def test_actor_critic_gradient_is_that_of_n_step_returns():
    params = {"num_envs": 1, "num_steps": 60, "gamma": 0.9, "ent_coef": 0.3}
    a2c = trainer_for("a2c", "CartPole-v1", [1], params=params).algorithm
    model, rollout = a2c.model, a2c.model.collect(a2c.pack)
    observations, actions, rewards, following, terminated, _ = map(torch.tensor, rollout.flat())
    assert terminated.any()
    returns = [model.critic.in_torch(following)[0, -1, 0].detach()]
    for step in reversed(range(60)):
        returns.insert(0, rewards[0, step] + 0.9 * ~terminated[0, step] * returns[0])
    errors = torch.stack(returns[:-1]) - model.critic.in_torch(observations).squeeze(2)
    policy = Categorical(logits=model.actor.in_torch(observations))
    loss = -errors.detach() * policy.log_prob(actions) + 0.25 * errors**2 - 0.3 * policy.entropy()

    gradients, _ = policy_gradient(model, rollout, a2c.pack)

    expected = torch.autograd.grad(loss.mean(), model.parameters)
    torch.testing.assert_close(gradients, expected, atol=1e-4, rtol=1e-4)


def replayed_batch(algorithm, **params):
    """An algorithm on Pendulum, whose actions reach 2, and a batch in which some steps are last."""
    params |= {"learning_starts": 40, "hidden_sizes": [16], "gamma": 0.9, "tau": 0.25}
    trainer = trainer_for(algorithm, "Pendulum-v1", [1], steps=1000, params=params)
    while trainer.steps < 50:
        trainer.advance()
    batch = trainer.algorithm.buffer.sample(trainer.random, 32)
    batch.terminated[:, ::3] = True
    return trainer.algorithm, batch


def value(critic, observations, actions):
    return critic.in_torch(torch.cat([observations, actions], 2)).squeeze(2)


def expect_gradients(monkeypatch, optimiser, loss):
    """Replaces the optimiser's step by a comparison with the gradient of `loss`."""
    expected, seen = torch.autograd.grad(loss, optimiser.parameters), []
    monkeypatch.setattr(optimiser, "apply", seen.append)
    return lambda: torch.testing.assert_close(seen, [expected], atol=1e-4, rtol=1e-4)


def critic_loss(critics, batch, next_values):
    targets = (batch.rewards + 0.9 * ~batch.terminated * next_values).detach()
    values = [value(q, batch.observations, batch.actions / 2) for q in critics.online]
    return sum(nn.functional.mse_loss(each, targets) for each in values)


@pytest.mark.parametrize("name", ["ddpg", "td3"])
def test_deterministic_updates_follow_the_papers(name, monkeypatch):
    algorithm, batch = replayed_batch(name)
    actor, critics, following = algorithm.actor, algorithm.critics, batch.next_observations
    noise = 10 * Streams([7]).normal(32, 1)
    monkeypatch.setattr(algorithm.pack.random, "normal", lambda *shape: noise)
    next_actions = actor.target.in_torch(following).tanh()
    if name == "td3":
        next_actions = (next_actions + (0.2 * torch.tensor(noise)).clamp(-0.5, 0.5)).clamp(-1, 1)
    next_values = torch.stack([value(q, following, next_actions) for q in critics.targets]).amin(0)
    actions = actor.online.in_torch(batch.observations).tanh()
    actor_loss = -value(critics.online[0], batch.observations, actions).mean()
    checks = [
        expect_gradients(monkeypatch, critics.optimiser, critic_loss(critics, batch, next_values)),
        expect_gradients(monkeypatch, actor.optimiser, actor_loss),
    ]
    pairs = list(
        zip([actor.target, *critics.targets], [actor.online, *critics.online], strict=True)
    )
    moved = [target.weights.lerp(online.weights, 0.25) for target, online in pairs]

    algorithm.update(batch)

    for check in checks:
        check()
    torch.testing.assert_close([target.weights for target, _ in pairs], moved)


def test_td3_delays_its_actor_and_its_targets():
    algorithm, _ = replayed_batch("td3")
    assert (algorithm.critics.optimiser.updates, algorithm.actor.optimiser.updates) == (10, 5)
    assert algorithm.pack.telemetry.counters["num_target_updates"] == 5


def test_sac_update_follows_the_paper(monkeypatch):
    sac, batch = replayed_batch("sac", alpha=0.3)
    noise, alpha = Streams([7]).normal(32, 1), sac.log_alpha.detach().exp()
    monkeypatch.setattr(sac.pack.random, "normal", lambda *shape: noise)

    def soft_values(critics, observations):
        outputs = sac.actor.in_torch(observations)
        actions, log_probs = squashed_gaussian(outputs, torch.tensor(noise))
        lowest = torch.stack([value(q, observations, actions) for q in critics]).amin(0)
        return lowest - alpha * log_probs, log_probs.detach()

    critics = sac.critics
    next_values, _ = soft_values(critics.targets, batch.next_observations)
    values, log_probs = soft_values(critics.online, batch.observations)
    checks = [
        expect_gradients(monkeypatch, critics.optimiser, critic_loss(critics, batch, next_values)),
        expect_gradients(monkeypatch, sac.optimiser, -values.mean()),
        expect_gradients(
            monkeypatch, sac.alpha_optimiser, -(sac.log_alpha * (log_probs - 1)).mean()
        ),
    ]

    sac.update(batch)

    for check in checks:
        check()
