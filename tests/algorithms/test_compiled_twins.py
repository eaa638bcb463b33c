"""Whole runs in kernels against their definitions, and plug-ins that change those definitions."""

import copy
import pickle

import numpy as np
import pytest
import torch
from gymnasium import register, spaces
from torch.nn.functional import pad

from seedbed.algorithms import dqn, sac
from seedbed.algorithms.compiled_loss import CompiledLoss
from seedbed.envs.classic import ClassicEnvs
from seedbed.kernels import rollouts
from seedbed.kernels.networks import MLP
from seedbed.kernels.optimiser import Adam
from small_tasks import Detour, finish, outcome, trainer_for


class Menu(Detour):
    """An action of two parts, of which some choices are illegal."""

    action_space = spaces.MultiDiscrete([3, 2])

    def closeness(self, action):
        return float(np.ravel(action)[0] == self.cue)

    def legal(self):
        mask = np.ones(sum(getattr(self.action_space, "nvec", [3])), np.bool_)
        mask[1 - self.cue if self.followed is None else 2] = False
        return mask


class ShortMenu(Menu):
    action_space = spaces.Discrete(3)


register("Menu-v0", Menu)
register("ShortMenu-v0", ShortMenu)
MASKED = {"action_mask": "legal"}
ON_POLICY = {"num_envs": 2, "num_steps": 15, "ent_coef": 0.05, "vf_coef": 0.7}
PARAMS = {
    "ppo": ON_POLICY | {"num_minibatches": 4, "update_epochs": 2, "clip_coef": 0.05},
    "a2c": ON_POLICY | {"norm_adv": True},
    "sac": {"learning_starts": 60, "batch_size": 16, "gamma": 0.9, "tau": 0.1},
    "dqn": {"learning_starts": 10, "batch_size": 16, "target_network_frequency": 30},
}


def start(algorithm, env, on_env=None, steps=90, **params):
    params |= PARAMS.get(algorithm, {}) | {"hidden_sizes": [20, 9], "learning_rate": 3e-3}
    return trainer_for(algorithm, env, [1, 2], steps=steps, params=params, on_env=on_env)


def calls_of(owner, name, monkeypatch):
    calls, original = [], getattr(owner, name)

    def counted(*arguments):
        calls.append(name)
        return original(*arguments)

    monkeypatch.setattr(owner, name, counted)
    return calls


@pytest.mark.parametrize(
    ("algorithm", "env", "on_env", "params"),
    [
        *(
            (algorithm, env, on_env, {})
            for algorithm in ("ppo", "a2c")
            for env, on_env in [
                ("Acrobot-v1", None),
                ("small_tasks:Reach-v0", None),
                ("test_compiled_twins:Menu-v0", None),
                ("test_compiled_twins:Menu-v0", MASKED),
                ("test_compiled_twins:ShortMenu-v0", MASKED),
            ]
        ),
        ("sac", "small_tasks:Reach-v0", None, {"alpha": 0.3}),
        ("sac", "small_tasks:ContinuousDetour-v0", None, {"autotune": False}),
        ("dqn", "CartPole-v1", None, {}),
        ("dqn", "test_compiled_twins:ShortMenu-v0", MASKED, {}),
        ("dqn", "test_compiled_twins:ShortMenu-v0", MASKED, {"double_q": True}),
    ],
)
def test_compiled_updates_equal_those_in_torch(algorithm, env, on_env, params, monkeypatch):
    def history():
        trainer, steps = start(algorithm, env, on_env, **params), []
        while trainer.steps < 90:
            losses, weights = trainer.algorithm.iterate(), trainer.algorithm.optimiser.parameters
            steps.append([losses, [tensor.detach().clone() for tensor in weights]])
        return steps

    calls = calls_of(torch.autograd, "grad", monkeypatch)
    compiled = history()
    assert not calls
    monkeypatch.setattr(CompiledLoss, "suits", lambda _: False)
    for module in (dqn, sac):
        monkeypatch.setattr(module, "is_compiled", lambda _: False)
    torch.testing.assert_close(compiled, history(), atol=2e-5, rtol=1e-4)
    assert calls


@pytest.mark.parametrize(
    ("algorithm", "env", "steps"),
    [
        ("ppo", "CartPole-v1", 300),
        ("ppo", "Pendulum-v1", 450),
        ("a2c", "Acrobot-v1", 1020),
        ("a2c", "MountainCar-v0", 420),
        ("a2c", "MountainCarContinuous-v0", 60),
        ("dqn", "CartPole-v1", 200),
    ],
)
def test_a_compiled_rollout_has_the_bits_of_single_steps(algorithm, env, steps, monkeypatch):
    def timers(metrics):
        nested = metrics.timers["sample"]["children"]
        assert 0 < sum(x["total"] for x in nested.values()) < metrics.timers["sample"]["total"]
        return {name: (timer["count"], timer["units"]) for name, timer in nested.items()}

    calls = calls_of(rollouts, "play", monkeypatch)
    compiled = finish(start(algorithm, env, steps=steps))
    assert calls
    calls.clear()
    monkeypatch.setattr(rollouts, "can_standardise", lambda _: False)
    stepped = finish(start(algorithm, env, steps=steps))
    assert not calls
    assert list(map(outcome, compiled)) == list(map(outcome, stepped))
    assert timers(compiled[0]) == timers(stepped[0])


@pytest.mark.parametrize("in_subclass", [True, False])
@pytest.mark.parametrize(
    ("algorithm", "part", "method"),
    [
        ("ppo", "algorithm", "_losses"),
        ("ppo", "algorithm", "_batch"),
        ("ppo", "algorithm.optimiser", "gradients"),
        ("ppo", "algorithm.optimiser", "apply"),
        ("ppo", "algorithm.model", "total_loss"),
        ("ppo", "algorithm.model", "batch_log_probs"),
        ("ppo", "algorithm.model", "draw_minibatches"),
        ("ppo", "algorithm.model.distribution", "action"),
        ("ppo", "algorithm.model.actor", "infer"),
        ("ppo", "sampler", "step"),
        ("ppo", "sampler.envs", "reset"),
        ("a2c", "algorithm.model", "evaluate_actions"),
        ("a2c", "algorithm.model.distribution", "log_prob_and_entropy"),
        ("sac", "algorithm.critics", "learn"),
        ("sac", "algorithm.critics", "values"),
        ("sac", "algorithm.optimiser", "gradients"),
        ("dqn", "algorithm", "_loss"),
        ("dqn", "algorithm.optimiser", "minimise"),
    ],
)
def test_no_kernel_passes_over_a_plug_ins_own_method(algorithm, part, method, in_subclass):
    trainer = owner = start(algorithm, "Pendulum-v1" if algorithm == "sac" else "CartPole-v1")
    for name in part.split("."):
        owner = getattr(owner, name)
    calls, original = [], getattr(owner, method)

    def own(*arguments, **keywords):
        calls.append(method)
        return original(*arguments[in_subclass:], **keywords)

    if in_subclass:
        owner.__class__ = type("Own", (type(owner),), {method: own})
    else:
        setattr(owner, method, own)
    while trainer.steps < 90:
        trainer.iterate()
    assert calls


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_of_batched_envs_draws_from_its_own_generators(copied):
    envs = ClassicEnvs("CartPole-v1", 1)
    envs.reset(0, seed=5)
    twin = copied(envs)
    assert np.array_equal(twin.reset(0), envs.reset(0))


@pytest.mark.parametrize("algorithm", ["ppo", "sac", "dqn"])
def test_kernels_follow_weights_that_a_plug_in_has_moved(algorithm):
    def digest(moves):
        trainer = start(algorithm, "CartPole-v1" if algorithm == "dqn" else "Pendulum-v1")
        optimiser = getattr(trainer.algorithm, "critics", trainer.algorithm).optimiser
        apply = optimiser.apply

        def moving(gradients):
            for weights in optimiser.parameters if moves else ():
                weights.data = weights.data.clone()
            apply(gradients)

        optimiser.apply = moving
        while trainer.steps < 90:
            trainer.iterate()
        return trainer.policy().digest(0)

    assert digest(moves=True) == digest(moves=False)


def test_sac_passes_over_further_outputs_of_a_plug_ins_actor():
    def losses(further):
        trainer = start("sac", "Pendulum-v1")
        algorithm, own = trainer.algorithm, trainer.algorithm.actor.weights.detach()
        # The last layer's 9 rows and its bias get columns of ones.
        last = pad(own[:, -20:].view(2, 10, 2), (0, further), value=1).flatten(1)
        weights = torch.cat([own[:, :-20], last], 1).requires_grad_()
        algorithm.actor = MLP([3, 20, 9, 2 + further], "relu", weights)
        algorithm.optimiser = Adam([weights], trainer.telemetry, 3e-3)
        return [algorithm.iterate() for _ in range(80)]

    torch.testing.assert_close(losses(further=1), losses(further=0), atol=2e-5, rtol=1e-4)


def test_sacs_kernels_refuse_a_batch_of_another_shape():
    trainer = start("sac", "Pendulum-v1")
    trainer.iterate()
    batch = trainer.algorithm.buffer.sample(trainer.random, 4)
    with pytest.raises(ValueError, match="do not fit the actor and the critics"):
        trainer.algorithm.update(batch._replace(rewards=batch.rewards[:, :3]))
