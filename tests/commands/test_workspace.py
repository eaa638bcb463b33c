"""A command sees its input files whatever their names, and is credited only with what it wrote."""

import pytest

from seedbed import processes
from seedbed.commands import mirror
from seedbed.commands.attempt import run_command
from seedbed.planning.plan import Capacity, make_plan
from seedbed.runs.store import Run

EARLIER = "step,return\n50,999\n100,999\n"
WRITE = r"printf 'step,return\n50,1\n100,2\n'"


@pytest.fixture(autouse=True)
def spare_other_tests_processes(monkeypatch):
    monkeypatch.setattr(processes, "end_descendants", lambda grace_s: None)


def run_of(project, script, reads="{}", score="eval"):
    project.write("x.sh", f"set -e\n{script}")
    entry = f"algorithms: {{x: {{command: sh x.sh, reads: {reads}}}}}"
    grid = project.study(f"seeds: 1\nsteps: 100\nscore: {score}\nenvs: [A]\n{entry}").grid()
    (pack,) = make_plan(grid, Capacity(1)).packs
    run = Run.of(pack.spec, 1, grid.results)
    run.folder.mkdir(parents=True, exist_ok=True)
    run_command([run], pack)
    return run


def evaluations(run):
    return [point.mean_return for point in run.read().eval]


@pytest.mark.parametrize(
    "name",
    ["prices.csv", "expert/0.monitor.csv", "evaluations.npz", "a.tfevents.1", "seedbed_log.jsonl"],
)
@pytest.mark.parametrize("reads", ["{}", "{file: '*.csv'}"])
def test_an_input_named_like_a_log_is_there_and_is_not_read_as_one(project, name, reads):
    project.write(name, EARLIER)
    assert evaluations(run_of(project, f"grep 999 {name}\n{WRITE} > log.csv", reads)) == [1, 2]


@pytest.mark.parametrize("script", ["true", "mv log.csv old.csv", "cp -p log.csv $SEEDBED_OUT"])
def test_an_earlier_log_does_not_stand_in_for_a_missing_one(project, script):
    project.write("log.csv", EARLIER)
    assert "no file matches" in run_of(project, script, "{file: '*.csv'}").failure().reason


@pytest.mark.parametrize("redirect", [">", ">>"])
@pytest.mark.parametrize(
    ("name", "reads"), [("log.csv", "{file: log.csv}"), ("log.out", "{file: '*.out'}")]
)
def test_a_large_earlier_log_is_neither_changed_nor_counted(
    project, monkeypatch, redirect, name, reads
):
    monkeypatch.setattr(mirror, "MAX_COPIED_MB", 0)
    earlier = project.write(name, EARLIER)
    run = run_of(project, f"{WRITE} {redirect} {name}", reads)
    assert (evaluations(run), run.read().notices) == ([1, 2], [])
    assert earlier.read_text() == EARLIER


def test_a_monitor_that_is_appended_to_keeps_only_the_new_episodes(project):
    project.write("monitor.csv", '#{"t_start": 1}\nr,l,t\n999,100,1\n')
    run = run_of(project, "echo 3,100,1 >> monitor.csv", score="train")
    assert run.read().train.returns == [3]


def test_rows_that_may_be_an_earlier_runs_are_pointed_out(project):
    project.write("log.csv", "step,return\n10,999\n")
    (notice,) = run_of(project, "echo 100,2 >> log.csv").read().notices
    assert "begins with the rows of log.csv" in notice
