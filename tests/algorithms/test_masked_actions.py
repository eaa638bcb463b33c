"""Masks and actions of several parts, in acting and in learning."""

import numpy as np
import pytest
import torch
from torch.distributions import Categorical

from harder_runs import SHORT, alone, checkpoint, masked, score, start
from harder_tasks import Menu
from seedbed.envs import factory
from seedbed.envs.gym import GymEnvs
from seedbed.envs.workers import WorkerEnvs
from seedbed.errors import SeedbedError
from seedbed.kernels.streams import Streams
from seedbed.training.acting import Situation
from seedbed.training.distributions import IMPOSSIBLE, MultiCategorical
from seedbed.training.trainer import Trainer
from small_tasks import finish, outcome, trainer_for


@pytest.mark.parametrize("actions", ["multi", "binary"])
def test_every_part_of_an_action_is_learnt(actions):
    on_env = {"kwargs": {"actions": actions, "strict": False}}
    assert score("ppo", "Menu", 3000, SHORT | {"gamma": 0}, on_env) == pytest.approx(3)


def test_parts_have_the_probabilities_and_slopes_of_torch_distributions():
    random, choices = Streams([1, 2]), [3, 2, 4]
    logits = torch.tensor(random.normal(20, 9), requires_grad=True)
    legal = torch.tensor(random.uniform(20, 9) < 0.5)
    legal[..., [0, 3, 5]] = True
    distribution = MultiCategorical(choices, torch.device("cpu"))
    actions = torch.tensor(distribution.action(np.where(legal, random.normal(20, 9), -np.inf)))
    parts = [Categorical(logits=x) for x in logits.masked_fill(~legal, -1e4).split(choices, 2)]
    expected = (
        sum(part.log_prob(picks) for part, picks in zip(parts, actions.unbind(2), strict=True)),
        sum(part.entropy() for part in parts),
    )
    ours = distribution.log_prob_and_entropy(logits.masked_fill(~legal, IMPOSSIBLE), actions)
    slopes = [torch.autograd.grad((a + 2 * b).sum(), logits) for a, b in (ours, expected)]
    torch.testing.assert_close((ours, slopes[0]), (expected, slopes[1]))


def test_a_masked_update_sees_only_the_legal_actions():
    trainer = trainer_for("ppo", "harder_tasks:Menu-v0", [1], on_env=masked())
    ppo, rollout = trainer.algorithm, trainer.algorithm.model.collect(trainer.algorithm.pack)
    _, _, _, _, _, _ = rollout
    observations, actions, log_probs, _, _, masks = ppo._batch(rollout)
    _, entropy, _ = ppo.model.evaluate_actions(observations, actions, masks)
    # An untrained actor is close to uniform.
    uniform = masks.sum(2).float().log()
    torch.testing.assert_close((-log_probs, entropy), (uniform, uniform), atol=0.02, rtol=0)


@pytest.mark.parametrize("double_q", [False, True])
def test_dqn_bootstraps_from_the_legal_actions_of_the_final_observation(double_q):
    trainer = start("dqn", [1], double_q=double_q, train_frequency=3)
    dqn, env, expected = trainer.algorithm, trainer.sampler.envs._copies[0].env.unwrapped, []
    step = env.step
    env.step = lambda action: (result := step(action), expected.append(result[4]["legal"]))[0]
    for _ in range(10):
        trainer.advance()
    assert (dqn.buffer.columns[-1][0, :30].numpy() == expected).all()

    dqn.target.weights.mul_(-3)
    batch = dqn.buffer.sample(trainer.random, 20)
    online, target = (q(batch.next_observations)[0].detach() for q in (dqn.q, dqn.target))
    errors = dqn.q(batch.observations)[0, range(20), batch.actions[0]] - batch.rewards[0]
    for row, legal in enumerate(batch.next_masks[0]):
        best = (online if double_q else target)[row, legal].argmax()
        errors[row] -= 0.99 * target[row, legal][best]
    torch.testing.assert_close(dqn._loss(batch)[0], errors.square().mean())


def test_dqn_explores_the_legal_actions_evenly():
    trainer = start("dqn", [1], num_envs=20, train_frequency=200)
    trainer.sampler.masks[:] = True, False, True, True
    act = trainer.algorithm.explorer()
    taken = np.ravel([act(trainer.sampler.observations, step) for step in range(200)])
    assert np.bincount(taken) / 4000 == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3], abs=0.025)


def test_sampled_actions_are_legal_too():
    policy, mask = start("ppo-multi", [1]).algorithm.policy(), np.arange(11) % 2 == 0
    seen, infos = np.ones((1, 200, 1), np.float32), [{"action_mask": mask}] * 200
    actions = policy.decide(Situation(seen, lambda: infos, None, Streams([1]), False)).actions[0]
    assert [set(part) for part in actions.T.tolist()] == [{0, 2}, {1}, {1}, {1, 3}]
    with pytest.raises(SeedbedError, match="the env gives none"):
        policy.decide(Situation(seen, lambda: [{}] * 200, None, Streams([1])))


def test_masks_come_from_worker_processes_too(monkeypatch):
    monkeypatch.setattr(factory, "ROUND_TRIP_S", 1e-9)
    trainer = Trainer(start("ppo-multi", [1]).spec, [1], threads=2)
    assert isinstance(trainer.sampler.envs, WorkerEnvs)
    assert outcome(finish(trainer)[0]) == alone("ppo-multi")


def test_an_episode_that_a_resume_restarts_gets_a_new_mask_and_no_memory(monkeypatch):
    state = checkpoint(start("lstm-multi", [1], num_steps=8), 0)
    monkeypatch.setattr(GymEnvs, "restore", lambda *_: False)
    resumed = start("lstm-multi", [1], num_steps=8)
    resumed.restore([state])
    assert resumed.sampler.starts.all()
    assert finish(resumed)[0].status == "completed"


def test_a_step_without_a_legal_action_fails_the_run(monkeypatch):
    trainer, deal = start("dqn", [1]), Menu.deal
    monkeypatch.setattr(Menu, "deal", lambda self: (deal(self)[0], {"legal": [0] * 4}))
    trainer.advance()
    assert "leaves no legal action" in trainer.roster.dropped[0].splitlines()[-1]
