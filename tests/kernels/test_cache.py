"""Where compiled kernels are kept, and who compiles them."""

import importlib.util
import multiprocessing
import shutil
import sys
from pathlib import Path

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from seedbed.kernels import jit
from small_tasks import finish, trainer_for

SOURCE = """
from seedbed.kernels.jit import kernel

@kernel()
def double(x):
    return 2 * x
"""


def load(path):
    spec = importlib.util.spec_from_file_location("own_kernels", path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def compilations(path):
    """In what stands for a new process."""
    double = load(path).double
    assert double(21) == 42
    return double.stats.cache_misses.total()


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (path := tmp_path / "installed/own_kernels.py").parent.mkdir()
    path.write_text(SOURCE)
    return path


@pytest.mark.parametrize("in_a_study", [True, False])
def test_a_read_only_installation_and_home_folder(source, monkeypatch, in_a_study):
    # A file in a folder's place stops root too.
    (blocked := source.with_name("__pycache__")).touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(blocked))
    if in_a_study:
        Path(".snakemake").mkdir()
    assert [compilations(source), compilations(source)] == [1, 0 if in_a_study else 1]
    assert Path(".snakemake").exists() == in_a_study


def test_a_full_disk_costs_only_time(source, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "save", refuse)
    assert compilations(source) == 1


def test_of_jobs_that_start_together_one_compiles(source):
    with multiprocessing.get_context("fork").Pool(4) as pool:
        assert sorted(pool.map(compilations, [source] * 4)) == [0, 0, 0, 1]


def test_a_job_does_not_wait_for_ever_for_another(source, monkeypatch):
    monkeypatch.setattr(jit, "LONGEST_WAIT_S", 0.1)
    name = load(source).double.py_func.__qualname__
    with jit.files.lock(source.parent / f"__pycache__/{name}.lock", wait=False):
        assert compilations(source) == 1


def test_an_edit_to_any_kernel_renames_them_all(tmp_path):
    def name():
        return load(folder / "jit.py").kernel()(lambda: 0).py_func.__qualname__

    unwanted = shutil.ignore_patterns("__pycache__")
    folder = shutil.copytree(Path(jit.__file__).parent, tmp_path / "kernels", ignore=unwanted)
    before = name()
    assert name() == before
    (folder / "products.py").write_text("")
    assert name() != before


def test_no_setting_compiles_a_second_variant():
    whole = {"learning_rate": 1, "gamma": 1, "hidden_sizes": [], "num_envs": 1}
    odd = {"learning_rate": 1e-3, "gamma": 0.5, "hidden_sizes": [3, 70, 5], "num_envs": 3}
    replay = {"learning_starts": 10, "batch_size": 1, "tau": 1}
    for algorithm, env, own in [
        ("ppo", "CartPole-v1", {"num_steps": 8, "clip_vloss": False}),
        ("ppo", "Pendulum-v1", {"num_steps": 8, "num_minibatches": 1}),
        ("a2c", "Acrobot-v1", {"num_steps": 1}),
        ("dqn", "CartPole-v1", replay),
        ("sac", "Pendulum-v1", replay),
    ]:
        for params, seeds in ((whole, [1]), (odd, [1, 2])):
            finish(trainer_for(algorithm, env, seeds, steps=24, params=params | own))
    modules = [module for name, module in sys.modules.items() if name.startswith("seedbed.")]
    kernels = {x for module in modules for x in vars(module).values() if type(x) is jit._Kernel}
    assert {len(kernel.signatures) for kernel in kernels} - {0} == {1}
