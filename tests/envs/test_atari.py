"""Atari's preprocessing, against the emulator itself."""

import pickle
from contextlib import closing

import gymnasium
import numpy as np
import pytest

from seedbed.envs.gym import GymEnvs
from seedbed.envs.making import make_env
from seedbed.envs.workers import WorkerEnvs
from seedbed.errors import SeedbedError
from small_tasks import finish, grid_for, outcome, trainer_for

pytest.importorskip("ale_py")

GAME = "ALE/SpaceInvaders-v5"
FIRE = 1


def spec_of(env=GAME, **on_env):
    return grid_for("ppo", env, on_env=on_env).cells[0].spec


def area_mean(screen):
    """210 x 160 to 84 x 84, by way of a grid that both divide."""
    fine = screen.repeat(2, axis=0).repeat(21, axis=1)
    return fine.reshape(84, 5, 84, 40).mean(axis=(1, 3))


def test_an_observation_is_the_last_four_pooled_and_shrunk_frames():
    spec = spec_of(wrappers=[{"uses": "Atari", "kwargs": {"noop_max": 0}}])
    with (
        make_env(spec.env, spec.kwargs, spec.wrappers) as ours,
        gymnasium.make(GAME, frameskip=1, obs_type="grayscale") as raw,
    ):
        ours.reset(seed=1)
        raw.reset(seed=1)
        pooled = []
        for step in range(60):
            observation, *_ = ours.step(step % 6)
            screens = [raw.step(step % 6)[0] for _ in range(4)]
            pooled.append(np.maximum(*screens[2:]))
    assert (observation.shape, observation.dtype) == ((4, 84, 84), np.uint8)
    assert (observation[-1] != observation[-2]).any()
    np.testing.assert_allclose(observation, [area_mean(x) for x in pooled[-4:]], atol=0.501)


def test_training_sees_signs_while_scores_are_those_of_the_whole_game():
    spec, rewards, scores = spec_of(), [], []
    with closing(GymEnvs(spec, 1)) as envs:
        envs.reset(0, seed=1)
        while True:
            step = envs.step(np.array([FIRE]), np.array([True]))
            rewards.append(step.rewards[0])
            scores.append(step.scores[0])
            if step.terminated[0]:
                break
    assert max(scores) >= 10
    assert rewards == np.sign(scores).tolist()

    with make_env(spec.env, spec.kwargs, spec.wrappers) as env:
        _, first = env.reset(seed=1)
        steps = [env.step(FIRE) for _ in scores]
    assert [reward for _, reward, *_ in steps] == scores
    assert (first["lives"], steps[-1][4]["lives"]) == (3, 0)


def test_a_game_in_a_worker_process_gives_the_same_bytes():
    seen = []
    for envs in (GymEnvs(spec_of(), 2), WorkerEnvs(spec_of(), 2, processes=2)):
        with closing(envs):
            for copy in range(2):
                envs.reset(copy, seed=copy)
            seen.append(envs.step(np.array([FIRE, FIRE]), np.array([True, True])).observations)
    np.testing.assert_array_equal(*seen, strict=True)
    assert seen[0].dtype == np.uint8


def test_games_start_after_one_to_thirty_idle_frames():
    spec = spec_of("SpaceInvadersNoFrameskip-v4")
    with make_env(spec.env, spec.kwargs, spec.wrappers) as env:
        frames = {env.reset(seed=seed)[1]["episode_frame_number"] for seed in range(6)}
    assert len(frames) > 2 and frames <= set(range(1, 31))


def test_preprocessing_is_part_of_a_runs_identity():
    assert [wrapper.uses for wrapper in spec_of().wrappers] == ["Atari"]
    assert spec_of(wrappers=["Atari"]).digest == spec_of().digest
    assert spec_of(kwargs={"obs_type": "ram"}).wrappers == []
    assert spec_of().code == {}


def test_a_second_frame_skip_is_refused():
    with pytest.raises(SeedbedError, match="has a `frame_skip` of its own"):
        spec_of(kwargs={"frameskip": 4})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "params"),
    [
        ("ppo", {"num_envs": 1, "num_steps": 20, "num_minibatches": 1, "update_epochs": 1}),
        ("a2c", {"num_envs": 1, "num_steps": 20}),
        ("a3c", {"num_workers": 2, "num_steps": 10, "asynchronous": False}),
        ("dqn", {"learning_starts": 60, "batch_size": 4, "train_frequency": 10}),
    ],
)
def test_a_game_with_sticky_actions_resumes_exactly(algorithm, params):
    study = {
        "steps": 160,
        "params": params | {"hidden_sizes": [32]},
        # Games of about 45 steps, so that the checkpoint falls into a later one.
        "on_env": {"kwargs": {"max_num_frames_per_episode": 200}},
        "evaluation": {"points": 1, "episodes": 1},
    }
    straight = trainer_for(algorithm, GAME, [1], **study)
    while straight.steps < 120:
        straight.advance()
    saved = pickle.dumps(straight.seed_state(0))
    assert straight.sampler.episodes[0].returns
    (expected,) = finish(straight)

    resumed = trainer_for(algorithm, GAME, [1], **study)
    resumed.restore([pickle.loads(saved)])
    (metrics,) = finish(resumed)
    assert metrics.exact
    assert outcome(metrics) == outcome(expected)
