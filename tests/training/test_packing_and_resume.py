"""A seed gives the same bits alone or in a pack, and straight through or resumed."""

import pickle
from contextlib import closing
from functools import cache

import numpy as np
import pytest

import seedbed
from seedbed.kernels.streams import evaluation_env_seed
from seedbed.runs.paths import POLICY_FILE
from seedbed.study.builtin import BUILTIN
from small_tasks import finish, outcome, trainer_for

# Odd sizes put each seed's row at another alignment, and the buffers wrap round.
REPLAY = {"learning_starts": 50, "batch_size": 13, "buffer_size": 101, "train_frequency": 3}
PARAMS = {
    "ppo": {"num_envs": 3, "num_steps": 11, "num_minibatches": 2, "update_epochs": 2},
    "a2c": {"num_envs": 3},
    "a3c": {"num_workers": 3, "num_envs": 2, "num_steps": 7, "asynchronous": False},
    "dqn": REPLAY | {"target_network_frequency": 20, "double_q": True},
    "ddpg": REPLAY,
    "td3": REPLAY,
    "sac": REPLAY | {"num_envs": 2},
}
ENVS = {
    "discrete": ["CartPole-v1", "small_tasks:SeenDetour-v0"],
    "continuous": ["Pendulum-v1", "small_tasks:Reach-v0"],
}
every_case = pytest.mark.parametrize(
    ("algorithm", "env"),
    [
        (algorithm, env)
        for algorithm, settings in BUILTIN.items()
        for actions in settings.action_spaces
        for env in ENVS[actions]
    ],
)


def start(algorithm, env, seeds):
    return trainer_for(
        algorithm,
        env,
        seeds,
        steps=150,
        params=PARAMS[algorithm] | {"hidden_sizes": [19, 7]},
        evaluation={"points": 2, "episodes": 2},
    )


@cache
def alone(algorithm, env, seed):
    return outcome(finish(start(algorithm, env, [seed]))[0])


def checkpoints(trainer, step):
    while trainer.steps < step:
        trainer.advance()
    return [pickle.dumps(trainer.seed_state(i)) for i in range(len(trainer.roster.seeds))]


@every_case
def test_a_seed_gives_the_same_bits_alone_and_packed(algorithm, env):
    packed = finish(start(algorithm, env, [1, 3, 2]))
    assert outcome(packed[0]) == alone(algorithm, env, 1)
    assert outcome(packed[2]) == alone(algorithm, env, 2)
    assert len({metrics.weights_digest for metrics in packed}) == 3
    assert all(metrics.exact for metrics in packed)


@every_case
def test_seeds_from_different_packs_resume_together_as_if_never_stopped(algorithm, env):
    first = start(algorithm, env, [3, 1])
    saved_1 = checkpoints(first, 110)[1]
    assert outcome(finish(first)[1]) == alone(algorithm, env, 1), "saving changed the run"
    with closing(start(algorithm, env, [2])) as second:
        (saved_2,) = checkpoints(second, 110)

    resumed = start(algorithm, env, [1, 2])
    resumed.restore([pickle.loads(saved_1), pickle.loads(saved_2)])

    for metrics in finish(resumed):
        assert outcome(metrics) == alone(algorithm, env, metrics.seed)
        assert metrics.exact
        assert 110 <= metrics.resumes[0].step < 150


@every_case
def test_the_saved_policy_earns_what_the_last_evaluation_recorded(algorithm, env, tmp_path):
    trainer = start(algorithm, env, [3, 1])
    metrics = finish(trainer)[1]
    (tmp_path / "metrics.json").write_text(metrics.model_dump_json())
    (tmp_path / POLICY_FILE).write_bytes(trainer.algorithm.policy().serialise(1))

    policy, total, ended = seedbed.load_policy(tmp_path), 0.0, False
    with policy.make_env() as copy:
        observation, _ = copy.reset(seed=evaluation_env_seed(1, 150, episode=0))
        while not ended:
            action = policy(observation)
            assert copy.action_space.contains(action)
            observation, reward, terminated, truncated, _ = copy.step(action)
            total, ended = total + reward, terminated or truncated
    assert total == pytest.approx(metrics.eval[-1].returns[0], rel=1e-3)


@pytest.mark.parametrize("algorithm", BUILTIN)
def test_a_diverging_seed_leaves_its_pack_mates_unharmed(algorithm):
    env = ENVS[BUILTIN[algorithm].action_spaces[0]][0]
    trainer = start(algorithm, env, [3, 1])
    trainer.algorithm.policy().network.weights.detach()[0] = np.nan
    with np.errstate(all="ignore"):
        broken, sound = finish(trainer)
    assert broken.status == "diverged"
    assert outcome(sound) == alone(algorithm, env, 1)


@pytest.mark.parametrize("algorithm", BUILTIN)
def test_every_algorithm_keeps_the_standard_counters_and_timers(algorithm):
    (metrics,) = finish(start(algorithm, ENVS[BUILTIN[algorithm].action_spaces[0]][0], [1]))

    def names(timers):
        return {name for key, node in timers.items() for name in (key, *names(node["children"]))}

    assert names(metrics.timers) >= {"sample", "learn", "load", "compute_grads", "apply_grad"}
    assert metrics.counters["num_steps_sampled"] == metrics.steps
    assert metrics.counters["num_steps_trained"] > 0
    assert ("num_target_updates" in metrics.counters) == ("buffer_size" in metrics.spec.params)
