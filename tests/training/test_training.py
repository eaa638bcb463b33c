"""The ways in which training and evaluation go silently wrong."""

import json
from contextlib import closing

import numpy as np
import pytest
import torch

import seedbed
from seedbed.envs import factory
from seedbed.envs.factory import TWIN_STEPS, TWINS
from seedbed.envs.workers import WorkerEnvs
from seedbed.kernels.networks import MLP
from seedbed.kernels.streams import Streams, evaluation_env_seed
from seedbed.planning.resolving import resolve
from seedbed.study.loading import load_study
from seedbed.training.batches import estimate_advantages, minibatch_positions
from seedbed.training.evaluation import evaluate
from seedbed.training.trainer import Trainer
from toy_envs import Counting
from workspace import outcome

SMALL = {
    "ppo": {"num_steps": 16, "num_minibatches": 2, "update_epochs": 2, "hidden_sizes": [16]},
    "dqn": {"learning_starts": 50, "batch_size": 16, "hidden_sizes": [16]},
}


def spec_of(env, algorithm="ppo", params=(), on_env=None, **study):
    entry = {"params": SMALL[algorithm] | dict(params)}
    content = {"steps": 400, "evaluation": {"points": 2, "episodes": 2}} | study
    content |= {"envs": {env: on_env}, "algorithms": {algorithm: entry}}
    return resolve(load_study([], content)).cells[0].spec


def finish(trainer):
    with closing(trainer), np.errstate(all="ignore"):
        while not trainer.is_done:
            trainer.advance()
    return trainer


def trained(spec, seeds=(1,), **options):
    trainer = finish(Trainer(spec, seeds, **options))
    return [trainer.metrics(index, {}) for index in range(len(seeds))]


def comparable(metrics):
    return outcome(metrics.model_dump())


def collect(steps, **kwargs):
    spec = spec_of("toy_envs:Counting-v0", params={"num_envs": 1}, on_env={"kwargs": kwargs})
    return Trainer(spec, [1]).sampler.collect(steps, lambda *_: np.zeros((1, 1), int))


def linear_critic(per_step, constant):
    return MLP([2, 1], "tanh", torch.tensor([[per_step, 0.0, constant]]))


@pytest.mark.parametrize(("truncates", "last_target"), [(True, 10), (False, 1)])
def test_a_time_limit_is_not_the_end_of_the_task(truncates, last_target):
    rollout = collect(6, truncates=truncates)
    advantages, values = estimate_advantages(rollout, linear_critic(0, 10), 0.9, 1.0)
    before = 1 + 0.9 * last_target
    assert (advantages + values)[0] == pytest.approx([1 + 0.9 * before, before, last_target] * 2)


def test_the_value_at_a_time_limit_is_that_of_the_final_observation():
    advantages, values = estimate_advantages(
        collect(6, truncates=True), linear_critic(1, 0), 0.9, 1
    )
    assert (advantages + values)[0, 2] == pytest.approx(1 + 0.9 * 3)


@pytest.mark.parametrize(("truncates", "last_target"), [(True, 10), (False, 1)])
def test_dqn_bootstraps_through_a_time_limit(truncates, last_target):
    on_env = {"kwargs": {"length": 1, "truncates": truncates}}
    params = {"gamma": 0.9, "hidden_sizes": [], "learning_starts": 0}
    dqn = Trainer(spec_of("toy_envs:Counting-v0", "dqn", params, on_env), [1]).algorithm
    dqn.q.weights.detach()[:] = 0
    dqn.target.weights[:] = torch.tensor([0, 0, 0, 0, 10, 10])
    assert dqn.iterate()["td_loss"].item() == pytest.approx(last_target**2)


def test_no_transition_spans_a_reset():
    rollout = collect(9)
    assert rollout.observations[0, :, 0, 0].tolist() == [0, 1, 2] * 3
    assert rollout.next_observations[0, :, 0, 0].tolist() == [1, 2, 3] * 3
    assert (rollout.observations[..., 1] == rollout.next_observations[..., 1]).all()


@pytest.mark.parametrize("algorithm", SMALL)
def test_counted_steps_are_real_steps(algorithm):
    spec = spec_of("toy_envs:Counting-v0", algorithm)
    Counting.steps_taken = 0
    (metrics,) = trained(spec)
    assert set(metrics.train.returns) == set(metrics.train.lengths) == {3}
    in_evaluation = sum(sum(point.lengths) for point in metrics.eval)
    assert metrics.counters["num_steps_sampled"] == metrics.steps
    assert metrics.steps == Counting.steps_taken - in_evaluation - (TWINS + 1) * TWIN_STEPS


@pytest.mark.parametrize("backend", ["auto", "gymnasium"])
def test_no_two_envs_start_alike(backend):
    trainer = Trainer(spec_of("CartPole-v1", params={"num_envs": 8}, backend=backend), range(10))
    starts = {row.tobytes() for row in trainer.sampler.observations.reshape(80, 4)}
    envs = trainer.factory.make(1)
    seeds = [evaluation_env_seed(seed, 400, episode) for seed in range(10) for episode in range(8)]
    in_evaluation = {envs.reset(0, seed).tobytes() for seed in seeds}
    assert (len(starts), len(in_evaluation), len(starts & in_evaluation)) == (80, 80, 0)


@pytest.mark.parametrize(
    ("algorithm", "env"), [("ppo", "CartPole-v1"), ("ppo", "Pendulum-v1"), ("dqn", "CartPole-v1")]
)
def test_evaluating_does_not_change_training(algorithm, env):
    (few,), (many,) = (
        trained(spec_of(env, algorithm, evaluation={"points": points, "episodes": 2}))
        for points in (2, 20)
    )
    assert (len(few.eval), len(many.eval)) == (2, 20)
    assert few.weights_digest == many.weights_digest
    assert few.eval[-1].returns == many.eval[-1].returns


def test_the_evaluation_grid_does_not_depend_on_the_batch():
    for envs, actual in ((1, 10_112), (4, 10_240)):
        params = {"num_envs": envs, "num_steps": 128, "update_epochs": 1}
        (metrics,) = trained(spec_of("CartPole-v1", params=params, steps=10_000, evaluation={}))
        assert [point.step for point in metrics.eval] == list(range(500, 10_001, 500))
        assert metrics.steps == metrics.eval[-1].trained_steps == actual
        assert all(0 <= p.step - p.trained_steps < 128 * envs for p in metrics.eval[:-1])


@pytest.mark.parametrize(
    ("algorithm", "env"), [("ppo", "CartPole-v1"), ("ppo", "Pendulum-v1"), ("dqn", "CartPole-v1")]
)
def test_a_huge_learning_rate_diverges_and_is_stored_as_strict_json(algorithm, env):
    (metrics,) = trained(spec_of(env, algorithm, {"learning_rate": 1e20}))
    stored = json.loads(metrics.model_dump_json(), parse_constant=pytest.fail)
    assert stored["status"] == "diverged"
    assert 0 < stored["diverged_at"] < 400


@pytest.mark.parametrize("algorithm", SMALL)
def test_a_diverging_seed_leaves_its_pack_mates_unharmed(algorithm, project):
    project.write("broken", "")
    on_env = {"kwargs": {"victim": 2, "how": "nan"}}
    spec = spec_of("toy_envs:Fragile-v0", algorithm, on_env=on_env)
    packed = trained(spec, [1, 2, 3])
    assert [metrics.status for metrics in packed] == ["completed", "diverged", "completed"]
    assert [comparable(packed[0]), comparable(packed[2])] == [
        *map(comparable, trained(spec, [1, 3]))
    ]


def test_reported_returns_are_the_envs_own():
    clip = {"uses": "ClipReward", "kwargs": {"min_reward": -0.1, "max_reward": 0.1}}
    on_env = {"kwargs": {"length": 5}, "wrappers": ["NormalizeReward", clip]}
    spec = spec_of("toy_envs:Counting-v0", params={"normalize_rewards": True}, on_env=on_env)
    rewards = Trainer(spec, [1]).sampler.collect(9, lambda *_: np.zeros((1, 4), int)).rewards
    assert not np.isclose(rewards, 1).any()
    (metrics,) = trained(spec)
    assert set(metrics.train.returns) == {point.mean_return for point in metrics.eval} == {5}


def test_observation_statistics_are_saved_and_not_touched_by_evaluation(project):
    params = {"normalize_observations": True, "learning_rate": 0.02}
    on_env = {"kwargs": {"offset": 1000}}
    trainer = finish(
        Trainer(spec_of("toy_envs:Guessing-v0", "ppo", params, on_env, steps=3000), [1])
    )
    policy = trainer.algorithm.policy()
    before = policy.digest(0), policy.moments.count
    evaluate(policy, trainer.factory, trainer.roster, trainer.protocol, 1)
    assert (policy.digest(0), policy.moments.count) == before

    (project.folder / "policy.pt").write_bytes(policy.serialise(0))
    project.write("metrics.json", trainer.metrics(0, {}).model_dump_json())
    loaded = seedbed.load_policy(project.folder)
    observations = 1000 + np.array([[1, mark] for mark in (0.05, 0.2, 0.8, 0.95)], np.float32)
    assert [loaded(observation) for observation in observations] == [0, 0, 1, 1]
    assert policy.actions(policy.outputs(observations[None])).tolist() == [[0, 0, 1, 1]]


@pytest.mark.parametrize("episodes", [2, 10, 24])
def test_short_episodes_are_not_over_sampled(episodes):
    spec = spec_of("toy_envs:ShortAndLong-v0", evaluation={"points": 1, "episodes": episodes})
    (point,) = trained(spec)[0].eval
    assert (len(point.lengths), np.mean(point.lengths)) == (episodes, 50.5)


@pytest.mark.parametrize("actions", ["shifted", "matrix"])
def test_odd_spaces_and_endless_episodes(actions):
    evaluation = {"points": 1, "episodes": 1, "max_episode_steps": 30}
    on_env = {"kwargs": {"actions": actions}}
    (metrics,) = trained(spec_of("toy_envs:OddSpaces-v0", on_env=on_env, evaluation=evaluation))
    assert (metrics.status, metrics.eval[0].returns) == ("completed", [30])


def test_an_env_that_uses_numpys_global_stream_is_still_reproducible():
    spec = spec_of("toy_envs:GlobalNoise-v0")
    assert comparable(trained(spec, [1, 2])[1]) == comparable(trained(spec, [2])[0])


def test_envs_in_worker_processes_give_the_same_bits(monkeypatch):
    spec = spec_of("CartPole-v1", backend="gymnasium")
    monkeypatch.setattr(factory, "ROUND_TRIP_S", 1e-9)
    trainer = Trainer(spec, [1, 2], threads=3)
    assert isinstance(trainer.sampler.envs, WorkerEnvs)
    assert comparable(finish(trainer).metrics(1, {})) == comparable(trained(spec, [2])[0])


@pytest.mark.parametrize("drifts", [False, True])
def test_an_env_whose_pickle_forgets_is_replayed_or_marked(drifts):
    spec = spec_of("toy_envs:Forgetful-v0", on_env={"kwargs": {"drifts": drifts}})
    first, second = Trainer(spec, [1]), Trainer(spec, [1])
    first.advance()
    first.advance()
    second.restore([first.seed_state(0)])
    resumed = finish(second).metrics(0, {})
    assert resumed.exact == resumed.resumes[0].exact == (not drifts)
    assert (comparable(resumed) == comparable(trained(spec)[0])) == (not drifts)


def test_counters_and_timers_have_the_standard_names_and_meanings():
    ppo = trained(spec_of("CartPole-v1", steps=128), [1, 2])[0]
    assert ppo.counters == {
        "num_steps_sampled": 128,
        "num_agent_steps_sampled": 128,
        "num_steps_trained": 128,
        "num_agent_steps_trained": 128,
        "num_steps_trained_this_iter": 64,
    }
    learn = ppo.timers["learn"]
    assert (learn["count"], learn["children"]["apply_grad"]["count"]) == (2, 8)
    assert {"load", "compute_grads"} < learn["children"].keys()
    nested = sum(child["total"] for child in learn["children"].values())
    assert learn["self"] == pytest.approx(learn["total"] - nested)
    assert ppo.timers["sample"]["throughput"] == pytest.approx(128 / ppo.timers["sample"]["total"])
    assert ppo.pack.size == 2
    assert "timers" in ppo.pack.shared

    (dqn,) = trained(spec_of("CartPole-v1", "dqn", {"target_network_frequency": 150}))
    assert dqn.counters["num_steps_trained"] == 35 * 16
    assert (dqn.counters["num_target_updates"], dqn.counters["last_target_update_ts"]) == (2, 300)


@pytest.mark.parametrize(("length", "count"), [(12, 4), (14, 4), (5, 5), (7, 1)])
def test_minibatches_are_cut_as_numpy_would(length, count):
    expected = np.array_split(Streams([1, 2]).permutation(length), count, axis=1)
    found = minibatch_positions(Streams([1, 2]), length, count, epochs=1)
    assert [x.tolist() for x in found] == [x.tolist() for x in expected]
