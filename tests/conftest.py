import gc
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from seedbed.processes import limit_threads

# Before NumPy is loaded, as in a job.
limit_threads(1)

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import fork_server  # noqa: E402
from seedbed.kernels import overrides  # noqa: E402
from slurm_cluster import CLIENTS, queued, slurm  # noqa: E402
from workspace import Project  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    # Most of what is allocated is libraries and Numba's compiler, searched for garbage in vain.
    gc.set_threshold(200_000)
    if "PYTEST_XDIST_WORKER" not in os.environ:
        stack = ExitStack()
        stack.enter_context(fork_server.running())
        config.add_cleanup(stack.close)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Tests on the cluster wait a lot, so they are spread among the first that compute."""
    waiting = [item for item in items if "cluster" in item.fixturenames]
    items[:] = [item for item in items if item not in waiting]
    for place, item in enumerate(waiting):
        items.insert(8 * place, item)


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels(tmp_path_factory):
    if "PYTEST_XDIST_WORKER" in os.environ:
        # A fault in training should fail its own tests, not all of them.
        with suppress(Exception):
            from warm_kernels import compile_once

            compile_once(tmp_path_factory.getbasetemp().parent)


@pytest.fixture(autouse=True)
def forget_patched_classes():
    """Otherwise a method that one test replaces would switch off the kernels for later tests."""
    overrides._is_as_released.cache_clear()


@pytest.fixture
def project(tmp_path, monkeypatch, request):
    """An empty working directory, which the test's own process enters too."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    slow = request.node.get_closest_marker("slow")
    return Project(folder, forks=not slow or slow.kwargs.get("forks", False))


@pytest.fixture
def data():
    if "SEEDBED_TEST_DATA" not in os.environ:
        pytest.skip("SEEDBED_TEST_DATA does not name the folder of reference data")
    return Path(os.environ["SEEDBED_TEST_DATA"])


@pytest.fixture
def cluster(project):
    if not CLIENTS.exists():
        assert "SEEDBED_REQUIRE_SLURM" not in os.environ, "the test cluster is not running"
        pytest.skip("no SLURM: start it with tests/slurm_cluster.sh start")
    project.environment["PATH"] = f"{CLIENTS}:{project.environment['PATH']}"
    yield project
    for job in queued(project):
        slurm("scancel", job)
