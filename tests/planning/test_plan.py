"""Which runs are trained next, and in which packs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seedbed.errors import SeedbedError
from seedbed.planning.cells import WORKER_MB
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import make_plan
from seedbed.planning.resolving import resolve
from seedbed.runs.paths import metrics_paths
from seedbed.study.builtin import PPOSettings
from seedbed.study.loading import load_study
from seedbed.study.pack import DEFAULT_MEM_MB, seeds_text
from seedbed.study.spec import RESULTS

ENVS, PPO = "envs: [CartPole-v1]\n", "algorithms: [ppo]\n"


def store(spec, seeds):
    for path in metrics_paths(RESULTS, spec, seeds).values():
        path.parent.mkdir(parents=True)
        path.touch()


def test_an_upgrade_never_retrains_by_itself(project, monkeypatch):
    old = project.study(ENVS + PPO + "seeds: 2").grid().cells[0].spec
    store(old, [1, 2])
    monkeypatch.setattr(PPOSettings, "revision", 2)
    grid = project.grid()
    assert grid.cells[0].spec.digest == old.digest
    assert "revision 1" in grid.notices[0]
    with pytest.raises(SeedbedError, match=r"never mixed.*retrain_outdated"):
        project.study(ENVS + PPO + "seeds: 3").grid()
    grid = project.study(ENVS + PPO + "seeds: 3\nretrain_outdated: true").grid()
    (pack,) = make_plan(grid, Capacity(1, 10_000)).packs
    assert (pack.spec.revision, pack.seeds) == (2, [1, 2, 3])


@given(seeds=st.integers(1, 120), cores=st.integers(1, 40), envs=st.integers(1, 3))
def test_auto_packs_hold_each_seed_once_and_leave_no_core_idle(seeds, cores, envs):
    names = ["CartPole-v1", "Acrobot-v1", "MountainCar-v0"][:envs]
    study = {"seeds": seeds, "envs": names, "algorithms": ["ppo"], "steps": 123_457}
    packs = make_plan(resolve(load_study([], study)), Capacity(cores, 10**6)).packs
    runs = sorted((pack.spec.env, seed) for pack in packs for seed in pack.seeds)
    assert runs == sorted((env, seed) for env in names for seed in range(1, seeds + 1))
    assert min(cores, len(runs)) <= len(packs) <= max(3 * cores, envs * 4)
    assert all(len(pack.name) < 200 for pack in packs)


def test_auto_packs_fit_in_memory(project):
    text = f"{ENVS}seeds: 20\nsteps: 1e7\nalgorithms: {{dqn: {{params: {{buffer_size: 4e6}}}}}}"
    packs = make_plan(project.study(text).grid(), Capacity(2, 4_000)).packs
    buffer_mb = 4e6 * (2 * 4 * 4 + 8 + 4 + 1) / 1e6
    assert all(len(pack.seeds) * buffer_mb < pack.mem_mb <= 2_000 for pack in packs)
    assert max(len(pack.seeds) for pack in packs) > 1


def test_a_clusters_job_asks_for_its_workers_memory(project):
    text = f"{ENVS}seeds: 4\nalgorithms: {{a3c: {{params: {{num_workers: 16}}}}}}"
    (pack,) = make_plan(project.study(text).grid(), Capacity(100)).packs
    assert pack.mem_mb > 16 * WORKER_MB > DEFAULT_MEM_MB


@pytest.mark.parametrize(
    ("seeds", "text"), [([4], "4"), ([1, 2, 3, 7, 9, 10], "1-3+7+9-10"), (range(0, 99, 2), "0..98")]
)
def test_a_packs_name_says_its_seeds(seeds, text):
    assert seeds_text(seeds) == text
