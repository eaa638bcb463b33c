"""Other people's agents and scripts, and what may befall them, cost no run and bend no result."""

from unittest.mock import Mock

import pytest
from numba.core import event

from seedbed.kernels.jit import kernel
from seedbed.runs import checkpoints, provenance
from seedbed.runs.store import Run
from seedbed.study.spec import RESULTS
from seedbed.telemetry import clock
from workspace import wait_until

slow = pytest.mark.slow(forks=True)


@slow
@pytest.mark.parametrize("agent", ["Thread", "Pool", "Chdir"])
def test_an_agent_that_leaves_something_behind_is_stored_and_its_job_ends(project, agent):
    project.case("unruly-agents").study(
        f"{{seeds: 1, steps: 500, envs: [CartPole-v1], algorithms: ['agents:{agent}']}}"
    )
    project.call(project.job(), timeout=60)
    assert len(project.files()) == 1
    assert not (project.folder / "out/results").exists()


@slow
def test_trials_that_call_exit_fail_with_a_reason(project):
    project.case("unruly-agents").study((project.folder / "sys-exit.yaml").read_text())
    project.tables_only()
    trials = project.table("tuning").query("status == 'failed'")
    assert len(trials) >= 2 and trials.reason.str.contains("exit").all()
    assert "missing" not in set(project.table("tuning").status)


@slow
@pytest.mark.parametrize("name", ["model.pt", "saved/model.pt"])
def test_each_seed_has_its_own_copy_of_a_file_that_it_overwrites(project, name):
    project.case("write-through").edit("train.py", "model.pt", name)
    original = project.write(name, "0\n" + "x" * 2_000_000)
    assert project.scores() == {"mine": [100, 100, 100]}
    assert original.read_text().startswith("0\n")


@slow
def test_a_change_to_a_file_too_large_to_copy_fails_the_runs_and_is_named(project):
    project.case("write-through").edit("train.py", '"w"', '"r+"')
    with project.write("model.pt", "0\n").open("r+") as file:
        file.truncate(10**9)
    project.tables_only(ok=False)
    runs = project.table("runs")
    assert (runs.status == "failed").all() and runs.reason.str.contains("model.pt").all()


def chosen(project):
    project.tables_only()
    return set(project.table("runs").lr)


@slow
def test_a_trial_that_lacked_memory_or_disk_is_run_again(project):
    project.case("passing-mishaps").environment["SHORT"] = str(flag := project.write("short", ""))
    project.tables_only(ok=False)
    flag.unlink()
    assert chosen(project) == {0.001}


@slow
def test_a_trial_during_which_the_code_was_edited_is_run_again(project):
    project.case("passing-mishaps").study((project.folder / "edited.yaml").read_text())
    script = (project.folder / "fake.py").read_text()
    call = project.start(["env", "FAKE_SLEEP=2", *project.snakemake_command("aggregate")])
    wait_until(lambda: list(project.folder.glob("results/runs/**/output.log")))
    project.write("fake.py", f"{script}x = 1\n")
    assert call.wait(120)
    project.write("fake.py", script)
    assert chosen(project) == {0.001}


@pytest.mark.parametrize("package", ["stable-baselines3", "gymnasium"])
def test_a_checkpoint_is_not_resumed_under_another_version(project, monkeypatch, package):
    import stable_baselines3  # noqa: F401

    grid = project.study("{envs: [CartPole-v1], algorithms: ['stable_baselines3:PPO']}").grid()
    checkpoints.save(run := Run.of(grid.specs[0], 1, RESULTS), 120, "state")
    assert not checkpoints.why_unusable(run)
    installed = provenance.installed_version
    monkeypatch.setattr(
        provenance, "installed_version", lambda x: "99" if x == package else installed(x)
    )
    assert f"{package} ({installed(package)} to 99) changed" in checkpoints.why_unusable(run)


def test_compiling_is_in_no_runs_times(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(clock, "time", Mock(perf_counter=lambda: now[0], process_time=lambda: 0))
    monkeypatch.setattr(clock, "stood_s", 0.0)
    monkeypatch.setattr(clock, "stood_cpu_s", 0.0)
    listener = Mock(event.Listener, notify=lambda _: now.__setitem__(0, now[0] + 30))
    uncached = eval("lambda x: x + 1")
    with event.install_listener("numba:compile", listener):
        assert kernel()(uncached)(1) == 2
    assert now[0] > 0 == clock.now()
