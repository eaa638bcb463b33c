"""The names that a plug-in of an earlier release may import, call or override."""

import importlib

import pytest

from seedbed.algorithms.actor_critic import ActorCritic
from seedbed.algorithms.ppo import PPO
from seedbed.study.builtin import PPOSettings
from small_tasks import finish, grid_for, trainer_for

RELEASED = {
    "algorithms": "Algorithm Losses Pack Settings algorithm_class",
    "algorithms.base": "Algorithm Losses Pack",
    "algorithms.control": "Critics DeterministicActor explorer_of",
    "analysis.aggregates": "aggregate",
    "analysis.distributions": "performance_profile probability_of_improvement",
    "log": "RunLog",
    "training.batches": "estimate_advantages ReplayBuffer",
    "training.convolutions": "ConvNet",
    "training.distributions": "Categorical Gaussian",
    "training.envs.atari": "Atari",
    "training.envs.base": "Bounds Spaces",
    "training.jit": "kernel",
    "training.networks": "MLP Network orthogonal uniform",
    "training.normalisers": "RunningMoments",
    "training.objectives": "clipped_surrogate",
    "training.optimiser": "Adam RMSprop",
    "training.policy": "PackPolicy",
    "training.squashing": "squashed_gaussian",
    "training.state": "Array Fixed PerSeed",
    "training.streams": "Streams",
}


@pytest.mark.parametrize("module", RELEASED)
def test_it_still_imports(module):
    assert set(RELEASED[module].split()) <= set(vars(importlib.import_module(f"seedbed.{module}")))


class OldSettings(PPOSettings):
    def handicap(self, shape):
        return f"overridden, and {super().handicap(shape)}"


class OldModel(ActorCritic):
    calls = 0

    def judge(self, observations, actions):
        OldModel.calls += 1
        return super().judge(observations, actions)


class Old(PPO):
    settings_class = OldSettings

    def __init__(self, settings, pack):
        super().__init__(settings, pack)
        self.model.__class__ = OldModel


def test_an_override_under_a_former_name_is_still_called():
    wide = {"wrappers": [{"uses": "RescaleAction", "kwargs": {"min_action": -9, "max_action": 9}}]}
    grid = grid_for("test_released_names:Old", "Pendulum-v1", on_env=wide)
    assert "overridden, and it explores around 0" in grid.notices[0]
    assert grid.cells[0].spec.but(steps=7).steps == 7
    finish(trainer_for("test_released_names:Old", "CartPole-v1", [1], steps=512))
    assert OldModel.calls == 16
