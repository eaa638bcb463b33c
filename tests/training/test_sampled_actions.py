"""Asked not to be deterministic, a saved policy samples from the distribution that it learnt."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from seedbed.errors import SeedbedError
from seedbed.kernels.streams import Streams
from seedbed.runs.store import read_metrics
from seedbed.training.acting import Situation
from seedbed.training.loading import read_policy
from seedbed.training.policy import PackPolicy
from small_tasks import trainer_for

DRAWS = 20_000
RELEASED = Path(__file__).parents[1] / "released/format-1/results/runs"


def actions(policy, size, deterministic=False, seeds=(5,)):
    observations = np.ones((len(seeds), DRAWS, size), np.float32)
    situation = Situation(observations, list, None, Streams(seeds), deterministic)
    return policy.decide(situation).actions[-1]


def untrained(algorithm, env):
    trainer = trainer_for(algorithm, env, [1, 2], params={"hidden_sizes": [8]})
    with closing(trainer):
        return trainer.algorithm


def saved(algorithm, folder):
    (folder / "policy.pt").write_bytes(algorithm.policy().serialise(1))
    return read_policy(folder / "policy.pt", algorithm.pack.spec)


def test_discrete_actions_follow_the_softmax(tmp_path):
    ppo = untrained("ppo", "Acrobot-v1")
    ppo.model.actor.weights.detach()[1, -3:] = torch.tensor([1.0, -1.0, 0.0])
    expected = ppo.model.actor(torch.ones(2, 1, 6))[1, 0].softmax(0).detach()
    drawn = actions(saved(ppo, tmp_path), 6)
    assert np.bincount(drawn) / DRAWS == pytest.approx(expected.numpy(), abs=0.01)
    assert (drawn == actions(ppo.policy(), 6, seeds=(9, 5))).all()


def test_continuous_actions_have_the_learnt_deviation_which_is_not_in_the_digest(tmp_path):
    ppo = untrained("ppo", "small_tasks:Reach-v0")
    digest = ppo.policy().digest(1)
    ppo.model.distribution.log_std.detach()[1] = torch.tensor([0.1, 0.5, 2.0]).log()
    policy = saved(ppo, tmp_path)
    errors = actions(policy, 3) - actions(policy, 3, deterministic=True)
    assert np.sqrt((errors**2).mean(0)) == pytest.approx([0.1, 0.5, 2.0], rel=0.02)
    assert policy.digest(0) == digest


def test_sac_samples_as_it_does_in_training(tmp_path):
    sac = untrained("sac", "small_tasks:Reach-v0")
    sac.pack.random.generators[1] = Streams([5]).generators[0]
    expected = sac.pack.spaces.bounds.stretch(
        sac._sample(torch.ones(2, DRAWS, 3))[0].detach().numpy()
    )
    np.testing.assert_allclose(actions(saved(sac, tmp_path), 3), expected[1], atol=1e-5)


@pytest.mark.parametrize(
    ("algorithm", "task"), [("dqn", "Detour"), ("ddpg", "Reach"), ("td3", "Reach")]
)
def test_a_policy_without_a_distribution_acts_the_same(algorithm, task, tmp_path):
    policy = saved(untrained(algorithm, f"small_tasks:{task}-v0"), tmp_path)
    assert (actions(policy, 3) == actions(policy, 3, deterministic=True)).all()


def released_policy(algorithm):
    (folder,) = RELEASED.glob(f"{algorithm}/*/*/seed-*")
    return read_policy(folder / "policy.pt", read_metrics(folder / "metrics.json").spec)


def test_a_released_policy_samples_if_its_file_holds_enough():
    sac, ppo = (released_policy(x) for x in ("sac", "ppo"))
    assert actions(sac, 3).std() > 0.1
    with pytest.raises(SeedbedError, match="stored without the distribution"):
        actions(ppo, 3)


def test_a_plug_in_that_names_no_distribution_is_not_guessed_at():
    policy = PackPolicy(untrained("dqn", "CartPole-v1").q, "argmax")
    with pytest.raises(SeedbedError, match="give its PackPolicy a `distribution`"):
        actions(policy, 4, seeds=(1, 2))
