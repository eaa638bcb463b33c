"""A plug-in is tried before it trains."""

import threading
from itertools import count

import numpy as np
import pytest
import torch

import seedbed
from seedbed.algorithms.dqn import DQN
from seedbed.errors import SeedbedError
from seedbed.kernels.networks import MLP
from seedbed.training import preflight
from seedbed.training.policy import PackPolicy
from small_tasks import finish, grid_for, trainer_for


def check(name):
    spec = grid_for(f"test_preflight:{name}", "CartPole-v1", steps=1000).cells[0].spec
    return preflight.check(spec, 1, lambda: False)


class Sound(seedbed.Agent):
    def __init__(self, settings, envs):
        super().__init__(settings, envs)
        self.net = torch.nn.Linear(4, 2)

    def iterate(self):
        self.envs.step(self.envs.action_space.sample())

    def act(self, observations, infos, memory):
        return self.net(torch.as_tensor(observations)).argmax(1), None


class WithLock(Sound):
    def iterate(self):
        self.guard = {"lock": threading.Lock()}
        super().iterate()


class WithoutMemory(Sound):
    def act(self, observations, infos, memory):
        return super().act(observations, infos, memory)[0]


class ActsForOne(Sound):
    def act(self, observations, infos, memory):
        return np.zeros(1, int), None


class OwnModule(DQN):
    def policy(self):
        network = torch.nn.Linear(4, 2)
        network.infer = self.q.infer
        return PackPolicy(network, "argmax")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("WithLock", r"WithLock.guard cannot be saved.*not_state = \('guard',\)"),
        ("WithoutMemory", "act must return two things"),
        ("ActsForOne", r"act returned actions of the shape \(1,\), but 2 envs"),
        ("OwnModule", "cannot be saved: .*no attribute .*subclass seedbed.Agent"),
    ],
)
def test_a_fault_that_would_cost_the_run_is_refused(name, message):
    with pytest.raises(SeedbedError, match=message):
        check(name)


CALLS = count()


class WithGlobal(Sound):
    def iterate(self):
        self.net.bias.data += next(CALLS)
        super().iterate()


class WithObject(DQN):
    def __init__(self, settings, pack):
        super().__init__(settings, pack)
        self.thing = object()


class Locked(MLP):
    not_state = (*MLP.not_state, "lock")


class WithLockedNetwork(DQN):
    def __init__(self, settings, pack):
        super().__init__(settings, pack)
        self.q = Locked(self.q.sizes, "relu", self.q.weights)
        self.q.lock = threading.Lock()


class Imitation:
    def __init__(self, real):
        self.outputs, self.actions, self.digest = real.outputs, real.actions, real.digest

    def serialise(self, index):
        return b"its own format"


class WithImitation(DQN):
    def policy(self):
        return Imitation(super().policy())


@pytest.mark.parametrize(
    ("name", "notice"),
    [
        ("WithObject", "it cannot be checkpointed: WithObject.thing"),
        ("WithLockedNetwork", "it cannot be loaded again: only its weights were saved"),
        ("WithImitation", "it cannot be loaded again"),
    ],
)
def test_a_plug_in_that_can_train_to_its_end_gets_a_notice(name, notice):
    (found,) = check(name).notices
    assert found.startswith(notice)
    (metrics,) = finish(trainer_for(f"test_preflight:{name}", "CartPole-v1", [1], steps=20))
    assert metrics.status == "completed"


def test_state_outside_the_attributes_is_found_and_left_untouched():
    assert not check("Sound").notices
    findings = check("WithGlobal")
    assert (findings.notices, findings.resumes_exactly) == ([preflight.OTHER_BITS], False)
    assert next(CALLS) == 0


class Args(seedbed.Settings):
    seed: int = 1


class SeedsItself(Sound):
    settings_class = Args

    def __init__(self, settings, envs):
        torch.manual_seed(settings.seed)
        np.random.seed(settings.seed)
        super().__init__(settings, envs)


def test_what_is_left_of_a_scripts_seeding_is_pointed_out():
    setting, seeding = check("SeedsItself").notices
    assert "`seed` does not follow the study" in setting
    assert "same random numbers from NumPy, torch, so" in seeding
