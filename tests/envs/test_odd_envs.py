"""Envs and wrappers that are legal, but would give a wrong number if they were taken on trust."""

import logging
import pickle
import weakref
from contextlib import closing

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

from seedbed.envs.gym import GymEnvs
from seedbed.envs.making import make_env
from small_tasks import finish, grid_for, outcome, trainer_for
from toy_envs import Counting, Forgetful, Guessing


class CountBonus(gymnasium.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.visits = {}

    def reward(self, reward):
        place = self.unwrapped.t
        self.visits[place] = self.visits.get(place, 0) + 1
        return reward + 1 / self.visits[place]


class OwnNoise(gymnasium.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.generator = np.random.default_rng(0)

    def reward(self, reward):
        return reward + self.generator.normal()


class Learns(gymnasium.RewardWrapper):
    """Its optimiser has to go on changing its own network."""

    def __init__(self, env):
        super().__init__(env)
        self.network = torch.nn.ParameterList([torch.ones(1)])
        self.optimiser = torch.optim.SGD(self.network.parameters(), lr=0.01, momentum=0.5)

    def reward(self, reward):
        self.optimiser.zero_grad()
        (loss := self.network[0].square().sum()).backward()
        self.optimiser.step()
        return reward + loss.item()


class Watches(gymnasium.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.clock, self.view = self.unwrapped.clock, self.unwrapped.clock["ticks"][:1]

    def reward(self, reward):
        return self.clock["ticks"][0] + self.view[0]


class Logs(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.log = logging.getLogger("mine")


class HoldsADeadProxy(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.proxy = weakref.proxy(Counting())


class Ticking(Forgetful):
    def __init__(self, drifts=False):
        super().__init__(drifts)
        self.clock = {"ticks": np.zeros(2)}

    def step(self, action):
        self.clock["ticks"] += 1
        return super().step(action)


class DrawsFromItsSpace(Guessing):
    observation_space = spaces.Box(0, 1, (2,))

    def _observation(self):
        return self.observation_space.sample()


class DrawsWhenMade(Guessing):
    def __init__(self):
        super().__init__()
        self.prize = self.np_random.random()

    def _reward(self, action):
        return self.prize * action


class ReusesItsArray(Counting):
    def __init__(self):
        super().__init__(length=9)
        self.array = np.zeros(2, np.float32)

    def _observation(self):
        self.array[:] = self.t
        return self.array


class FarActions(Counting):
    action_space = spaces.Box(100, 200, (1,))


for env in (Ticking, DrawsFromItsSpace, DrawsWhenMade, ReusesItsArray, FarActions):
    gymnasium.register(f"{env.__name__}-v0", env)


def spec_of(env, *wrappers):
    return grid_for("a2c", env, on_env={"wrappers": list(wrappers)}).cells[0].spec


def trained(env, seeds=(1,), **on_env):
    return finish(trainer_for("a2c", env, list(seeds), steps=80, on_env=on_env))


def play(envs, steps):
    rewards = []
    for _ in range(steps):
        step = envs.step(np.zeros(1, int), np.ones(1, bool))
        rewards.append(step.rewards[0])
        if step.terminated[0]:
            envs.reset(0)
    return rewards


@pytest.mark.parametrize("wrapper", ["CountBonus", "OwnNoise", "Learns"])
def test_a_replayed_resume_keeps_what_a_wrapper_gathered_and_is_not_called_exact(wrapper):
    spec = spec_of("toy_envs:Forgetful-v0", f"test_odd_envs:{wrapper}")
    with closing(GymEnvs(spec, 1)) as straight, closing(GymEnvs(spec, 1)) as resumed:
        straight.reset(0, seed=1)
        play(straight, 30)
        assert not resumed.restore(0, pickle.loads(pickle.dumps(straight.save(0))))
        assert play(resumed, 20) == play(straight, 20)


def test_what_a_wrapper_shares_with_its_env_stays_shared():
    spec = spec_of("test_odd_envs:Ticking-v0", "test_odd_envs:Watches")
    with closing(GymEnvs(spec, 1)) as straight, closing(GymEnvs(spec, 1)) as resumed:
        straight.reset(0, seed=1)
        play(straight, 30)
        assert not resumed.restore(0, straight.save(0))
        assert np.diff(play(resumed, 4)).tolist() == [2, 2, 2]


@pytest.mark.parametrize(("wrapper", "is_exact"), [("Logs", True), ("HoldsADeadProxy", False)])
def test_a_logger_is_no_state_and_an_unreadable_object_no_crash(wrapper, is_exact):
    spec = spec_of("toy_envs:Forgetful-v0", f"test_odd_envs:{wrapper}")
    with closing(GymEnvs(spec, 1)) as straight, closing(GymEnvs(spec, 1)) as resumed:
        straight.reset(0, seed=1)
        play(straight, 30)
        saved = straight.save(0)
        logging.getLogger("mine.made.later")
        assert resumed.restore(0, saved) == is_exact


def test_an_env_that_draws_from_its_classs_space_gives_the_same_bits_packed():
    env = "test_odd_envs:DrawsFromItsSpace-v0"
    [alone], [_, packed] = trained(env), trained(env, [2, 1])
    assert outcome(alone) == outcome(packed)
    assert (alone.exact, alone.notices) == (True, [])


def test_an_env_that_draws_before_it_is_seeded_is_pointed_out():
    [metrics] = trained("test_odd_envs:DrawsWhenMade-v0")
    assert not metrics.exact
    assert "copies of the env differ" in metrics.notices[0]


def test_frames_of_an_env_that_reuses_its_array_stack_up():
    stack = {"uses": "FrameStackObservation", "kwargs": {"stack_size": 3}}
    spec = spec_of("test_odd_envs:ReusesItsArray-v0", stack)
    with make_env(spec.env, spec.kwargs, spec.wrappers) as env:
        env.reset()
        seen = [env.step(0)[0][:, 0].tolist() for _ in range(3)]
    assert seen == [[0, 0, 1], [0, 1, 2], [1, 2, 3]]


def test_actions_beyond_a_gaussians_reach_are_pointed_out_with_a_cure():
    env = "test_odd_envs:FarActions-v0"
    [notice] = grid_for("ppo", env).notices
    assert "actions reach 200" in notice
    cure = {"uses": "RescaleAction", "kwargs": {"min_action": -1, "max_action": 1}}
    assert not grid_for("ppo", env, on_env={"wrappers": [cure]}).notices
    assert not grid_for("sac", env).notices


@pytest.mark.parametrize(
    ("kwargs", "is_cut"), [({}, True), ({"length": 20}, False), ({"max_episode_steps": 20}, False)]
)
def test_an_evaluation_that_seedbed_cuts_off_is_pointed_out(kwargs, is_cut):
    [metrics] = trained("toy_envs:Counting-v0", kwargs={"length": 30} | kwargs)
    assert any("cut an episode off at 20 steps" in x for x in metrics.notices) == is_cut
