"""The algorithms of Stable-Baselines3 and sb3-contrib, through `uses`."""

import pickle

import gymnasium
import numpy as np
import pytest
import torch

import seedbed
from seedbed.errors import SeedbedError
from seedbed.training.trainer import Trainer
from small_tasks import finish, grid_for, outcome, trainer_for

SMALL = {"policy_kwargs": {"net_arch": [8]}}
ON = SMALL | {"n_steps": 16, "batch_size": 16, "num_envs": 2}
OFF = SMALL | {"learning_starts": 40, "batch_size": 8, "buffer_size": 500, "train_freq": 8}
HER = {"replay_buffer_class": "HerReplayBuffer"}
NORMALIZED = {"normalize_observations": True, "normalize_rewards": True}
TAXI = {"action_mask": "action_mask", "kwargs": {"max_episode_steps": 20}}
SHORT = {"kwargs": {"max_episode_steps": 20}}
CASES = [
    ("stable_baselines3:PPO", "Pendulum-v1", ON | NORMALIZED | {"n_epochs": 1}, SHORT),
    ("stable_baselines3:A2C", "small_tasks:SeenDetour-v0", SMALL | {"n_steps": 30}, {}),
    ("stable_baselines3:DQN", "CartPole-v1", OFF, {}),
    ("stable_baselines3:DDPG", "Pendulum-v1", OFF | {"exploration_noise": 0.1}, SHORT),
    ("stable_baselines3:TD3", "Pendulum-v1", OFF, SHORT),
    ("stable_baselines3:SAC", "Pendulum-v1", OFF | {"use_sde": True}, SHORT),
    ("sb3_contrib:TQC", "test_stable_baselines:Goal-v0", OFF | HER, {}),
    ("sb3_contrib:CrossQ", "Pendulum-v1", OFF, SHORT),
    ("sb3_contrib:QRDQN", "CartPole-v1", OFF, {}),
    ("sb3_contrib:TRPO", "CartPole-v1", ON | {"n_critic_updates": 1}, {}),
    ("sb3_contrib:ARS", "CartPole-v1", {"n_delta": 2, "zero_policy": False}, {}),
    ("sb3_contrib:MaskablePPO", "Taxi-v4", ON | {"n_epochs": 1}, TAXI),
    (
        "sb3_contrib:RecurrentPPO",
        "CartPole-v1",
        ON | {"n_epochs": 1, "policy_kwargs": {"lstm_hidden_size": 4}},
        {},
    ),
]


class Goal(gymnasium.Env):
    action_space = gymnasium.spaces.Box(-1, 1)
    observation_space = gymnasium.spaces.Dict(
        dict.fromkeys(["observation", "achieved_goal", "desired_goal"], gymnasium.spaces.Box(-9, 9))
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = np.zeros(1, "f"), self.np_random.random(1, "f")
        return self.observe(), {}

    def step(self, action):
        self.place = self.place + action
        return self.observe(), self.compute_reward(self.place, self.goal, {}), False, False, {}

    def observe(self):
        return {"observation": self.place, "achieved_goal": self.place, "desired_goal": self.goal}

    def compute_reward(self, achieved, desired, info):
        return -np.abs(achieved - desired).sum(-1)


gymnasium.register("Goal-v0", Goal, max_episode_steps=5)


def start(uses, env, params, on_env):
    return trainer_for(uses, env, [1], steps=120, params=params, on_env=on_env)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_it_trains_resumes_with_the_same_bits_and_loads(case, tmp_path):
    straight = start(*case)
    untrained = straight.policy().digest(0)
    while straight.steps < 50:
        straight.advance()
    resumed = Trainer(straight.spec, [1])
    resumed.restore([pickle.loads(pickle.dumps(straight.seed_state(0)))])
    (metrics,) = finish(resumed)
    assert outcome(metrics) == outcome(finish(straight)[0])
    assert metrics.exact and metrics.weights_digest != untrained
    assert metrics.steps == resumed.algorithm.agent.model.num_timesteps
    assert {"sample", "learn"} <= metrics.timers.keys()

    (tmp_path / "metrics.json").write_text(metrics.model_dump_json())
    (tmp_path / "policy.pt").write_bytes(resumed.policy().serialise(0))
    policy = seedbed.load_policy(tmp_path)
    env = policy.make_env()
    assert env.action_space.contains(policy(*env.reset(seed=0)))
    if case[1] == "Taxi-v4":
        assert min(metrics.train.returns + metrics.eval[0].returns) >= -20, "an illegal action"


@pytest.mark.parametrize("case", [CASES[0], CASES[2], CASES[3]], ids=lambda case: case[0])
def test_training_in_iterations_equals_one_call_of_learn(case):
    stepwise, whole = start(*case), start(*case).algorithm
    finish(stepwise)
    with whole._generators.in_use():
        whole.agent.model.learn(120, log_interval=None)
    weights = [x.agent.policy.state_dict() for x in (stepwise.algorithm, whole)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_a_time_limit_reaches_the_library_as_one():
    trainer = start(*CASES[4])
    finish(trainer)
    buffer = trainer.algorithm.agent.model.replay_buffer
    assert buffer.timeouts.nonzero()[0].tolist() == list(range(19, 120, 20))
    assert not np.array_equal(buffer.next_observations[19], buffer.observations[20])


def test_params_are_checked_and_only_the_given_ones_identify_a_run():
    with pytest.raises(SeedbedError, match="Did you mean 'batch_size'"):
        grid_for("sb3_contrib:TQC", "Pendulum-v1", params={"batchsize": 1})
    with pytest.raises(SeedbedError, match="not applicable to CartPole-v1"):
        grid_for("sb3_contrib:TQC", "CartPole-v1")
    spec = grid_for("sb3_contrib:TQC", "Pendulum-v1", params={"tau": 0.1, "gamma": 0.99}).specs[0]
    assert (spec.params, spec.code) == ({"tau": 0.1}, {})
