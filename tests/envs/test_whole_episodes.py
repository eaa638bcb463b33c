"""Scores are of whole episodes, and an env that repeats one episode for all seeds is named."""

import gymnasium
import numpy as np
import pytest

from seedbed.training.trainer import Trainer
from small_tasks import finish, trainer_for


class ThreeLives(gymnasium.Env):
    """A life lasts 4 steps, and each step pays 1."""

    observation_space, action_space = (
        gymnasium.spaces.Box(0, 12, (1,)),
        gymnasium.spaces.Discrete(2),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return np.float32([0]), {}

    def step(self, action):
        self.age += 1
        return np.float32([self.age]), 1.0, self.age == 12, False, {}


class EndsAtEachLife(gymnasium.Wrapper):
    is_over = True

    def reset(self, **options):
        return self.env.reset(**options) if self.is_over else (self.seen, {})

    def step(self, action):
        self.seen, reward, self.is_over, truncated, info = self.env.step(action)
        return self.seen, reward, self.unwrapped.age % 4 == 0, truncated, info


gymnasium.register("ThreeLives-v0", ThreeLives)


def test_a_wrapper_of_ones_own_that_ends_episodes_at_lost_lives():
    on_env = {"wrappers": [f"{__name__}:EndsAtEachLife"]}
    trainer = trainer_for("random", f"{__name__}:ThreeLives-v0", [1], steps=200, on_env=on_env)
    (metrics,) = finish(trainer)
    assert {*metrics.train.returns, *metrics.train.lengths, *metrics.eval[-1].returns} == {12}


@pytest.mark.slow(forks=True)
def test_atari_under_episodic_life(project):
    pytest.importorskip("ale_py")
    grid = project.case("atari-episodic-life").grid()
    for spec in grid.specs:
        (metrics,) = finish(Trainer(spec, [1]))
        assert min(metrics.eval[-1].lengths) > 100


@pytest.mark.slow(forks=True)
@pytest.mark.parametrize(
    "generator", ["np.random.default_rng(7)", "__import__('random').Random(7)"]
)
def test_an_env_with_a_constant_seed_is_named_in_the_terminal(project, generator):
    project.case("env-fixed-generator").edit("lab.py", "np.random.default_rng(7)", generator)
    assert "seed" in next(x for x in project.snakemake("-n").splitlines() if "Coin-v0" in x)
