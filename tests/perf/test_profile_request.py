"""What `seedbed profile` is asked for: the cell, its settings, and what it refuses."""

import pytest

from seedbed.errors import SeedbedError
from seedbed.perf.profile.request import Request
from seedbed.perf.side_runs.choosing import choose_cell, first_seeds
from seedbed.study.loading import validated
from seedbed.study.model import Profile

STUDY = """
    seeds: [2, 9]
    params: {gamma: 0.9, buffer_size: 500}
    envs: {CartPole-v1: {params: {ent_coef: 0.5}}, Pendulum-v1: {}}
    report: {order: [dqn]}
    algorithms:
      ppo: {sweep: {learning_rate: [0.1, 0.2]}, envs: {CartPole-v1: {steps: 777}}}
      dqn: {}
      paper: {import: scores.csv}
"""


def test_each_cell_is_profiled_with_the_settings_that_it_trains_with(project):
    grid = project.study(STUDY).grid()
    for cell in grid.cells:
        if cell.spec:
            assert Request.of(grid, cell, Profile()).pack.spec == cell.spec
    pack = Request.of(grid, grid.cells[0], Profile(steps=5, pack_size=4)).pack
    assert pack.spec == grid.cells[0].spec.replace(steps=5)
    assert pack.seeds == first_seeds(grid.study, 4) == [2, 9, 1, 3]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "dqm"}, "Did you mean 'dqn'"),
        ({"algorithm": "paper"}, "imported from files"),
        ({"algorithm": "ppo[learning_rate=0.1]"}, "choose one with --env"),
        ({"env": "Pendulum-v1"}, "not applicable"),
        ({"env": "CartPole"}, "Did you mean 'CartPole-v1'"),
        ({"functions": ["seedbed.algorithms.ppo.PPO.iterat"]}, "Did you mean 'PPO.iterate'"),
        ({"functions": ["DQN.iterate"]}, "does not start with a module"),
        ({"functions": ["seedbed"], "profiler": "cprofile"}, "for the line profiler"),
        ({"profiler": "perf"}, "'cprofile', 'line' or 'sampling'"),
        ({"steps": "lots"}, "expected a number"),
    ],
)
def test_a_bad_request_is_refused_before_anything_runs(project, settings, message):
    grid = project.study(STUDY).grid()
    with pytest.raises(SeedbedError, match=message):
        asked = validated(Profile, {"algorithm": "dqn"} | settings)
        Request.of(grid, choose_cell(grid, asked.algorithm, asked.env), asked)
