"""A command with `{seeds}` trains a pack in one call, and each seed becomes a run of its own."""

import os
import shutil

import numpy as np
import pytest

from seedbed import processes
from seedbed.commands.attempt import run_command
from seedbed.commands.log_progress import command_progress
from seedbed.errors import SeedbedError
from seedbed.planning.plan import Capacity, make_plan
from seedbed.runs.store import Run

SCRIPT = """
    import os, sys
    from seedbed.log import RunLog

    for seed in map(int, sys.argv[1:]):
        if seed != 2 or os.path.exists("mended"):
            log = RunLog(seed=seed)
            log.evaluation(100, [10 * seed])
            log.metric(100, "success", [seed])
            log.loss(100, float("nan" if seed == 4 else 1))
"""
READS_OWN = "{file: 't{seed}*.csv'}"
ARRAY = "{file: a.npy, step_size: 50, first_step: 50}"


@pytest.fixture(autouse=True)
def spare_other_tests_processes(monkeypatch):
    monkeypatch.setattr(processes, "end_descendants", lambda grace_s=0: None)


def study(project, command, seeds, reads="{}", rest=""):
    entry = f"algorithms: {{x: {{command: '{command}', reads: {reads}}}}}"
    return project.study(f"seeds: {seeds}\nsteps: 100\nenvs: [A]\n{entry}\n{rest}")


def train(project, script, reads="{}", seeds=(2, 3, 30)):
    """The runs that were missing."""
    project.write("x.sh", f"set -e\n{script}")
    grid = study(project, "sh x.sh {seeds}", list(seeds), reads).grid()
    (pack,) = make_plan(grid, Capacity(4, 8000)).packs
    runs = [Run.of(pack.spec, seed, grid.results) for seed in pack.seeds]
    run_command(runs, pack)
    return runs


def results(runs):
    return [x.read().eval[-1].mean_return if x.is_finished else x.failure().reason for x in runs]


def saving(project, name, *array, **arrays):
    """A script that writes this file. It does not name it, or it would count as an input."""
    path = project.folder.parent / name
    (np.savez if arrays else np.save)(path, *array, **arrays)
    return f"cp {path.parent}/*.np? $SEEDBED_OUT"


def test_one_seed_fails_alone_and_only_it_is_passed_next_time(project):
    project.write("x.py", SCRIPT)
    study(project, "python x.py {seeds}", 4).tables_only(ok=False)
    runs = project.table("runs")
    assert runs.status.tolist() == ["completed", "failed", "completed", "diverged"]
    assert runs.score[[0, 2]].tolist() == [10, 30]
    assert "wrote nothing for seed 2" in runs.reason[1]
    assert runs.reason[3] == "loss became NaN or infinite at step 100"
    assert runs.share_s[0] == pytest.approx(runs.wall_s[0] / 4, rel=1e-3)
    before, (cell,) = project.stored(), project.grid().cells
    project.write("mended", "")
    project.call(project.job())
    assert before.items() < project.stored().items()
    second, third = (Run.of(cell.spec, x, project.folder / "results").read() for x in (2, 3))
    assert second.provenance["command"] == ["python", "x.py", "2"]
    assert (second.pack.seeds, third.pack.seeds) == ([2], [1, 2, 3, 4])
    assert [x.metrics["success"][0].values for x in (second, third)] == [[2], [3]]


def test_cleaning_keeps_the_seed_that_holds_the_files_of_the_others(project):
    train(project, "for s; do printf 'step,return\\n100,%s' $s > t$s.csv; done", READS_OWN)
    study(project, "sh x.sh {seeds}", [3], READS_OWN).tables_only()
    printed = project.seedbed("clean", "--configfile", "study.yaml", "--yes")
    assert "holds the files of those that were trained with it" in printed
    assert {path.parent.name for path in project.files()} == {"seed-2", "seed-3"}
    assert any(project.folder.glob("results/runs/*/*/*/seed-3/attempt-1/work/*/t3.csv"))


@pytest.mark.parametrize(
    ("script", "reads"),
    [
        ("echo seed,step,return > t.csv; for s in 30 2 3; do echo $s,100,$s; done >> t.csv", "{}"),
        ("for s; do mkdir seed_$s; printf 'step,return\\n100,%s' $s > seed_$s/t.csv; done", "{}"),
        ("for s; do printf 'step,return\\n100,%s' $s > t$s.csv; done", READS_OWN),
        ("printf 'step,r30,r3,r2\\n100,30,3,2' > t.csv", "{columns: {return: 'r{seed}'}}"),
    ],
)
def test_logs_that_name_their_seeds(project, script, reads):
    runs = train(project, script, reads)
    assert results(runs) == [2, 3, 30]
    os.utime(runs[0].folder / "attempt-1", (0, 0))  # as before its end, which writes there
    assert command_progress(runs[2], "eval")[0].curves["eval"] == [(100, 30)]


def test_the_rows_of_an_array_are_the_seeds_in_the_order_given(project):
    script = saving(project, "a.npy", [[0, 2], [np.nan, np.nan], [1, np.inf], [0, 7]])
    runs = train(project, script, ARRAY, seeds=(2, 3, 4, 7))
    assert [(x.step, x.mean_return) for x in runs[3].read().eval] == [(50, 0), (100, 7)]
    assert results(runs[:1]) == [2]
    assert "no returns" in runs[1].failure().reason
    assert (runs[2].read().diverged_at, runs[2].read().not_finite) == (100, "a return")


@pytest.mark.parametrize("seeds", [(5,), (2, 3, 4, 30)])
@pytest.mark.parametrize("has_episodes", [False, True])
def test_an_archive_with_steps_needs_no_settings(project, seeds, has_episodes):
    returns = np.outer(seeds, [0, 0, 0, 1])
    returns = returns[..., None] + [-1, 1] if has_episodes else returns
    script = saving(project, "a.npz", steps=[25, 50, 75, 100], **{"return": returns})
    assert results(train(project, script, seeds=seeds)) == list(seeds)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("printf 'step,return\\n100,1' > t.csv", "do not say which"),
        (
            "printf 'step,return\\n' > t.csv; for s; do printf '50,1\\n100,1\\n'; done >> t.csv",
            "do not say which",
        ),
        ("printf 'seed,step,return\\n0,100,1\\n1,100,1\\n2,100,1' > t.csv", "logged seed 0, 1,"),
        (
            "for s in 1 2; do mkdir seed-$s; echo step,return > seed-$s/t.csv; done",
            "logged seed 1,",
        ),
        ("mkdir seed-2; printf 'step,return\\n100,1' > seed-2/t.csv; exit 3", "exited with code 3"),
    ],
)
def test_results_that_cannot_be_told_apart_are_nobodys(project, script, reason):
    assert all(reason in str(result) for result in results(train(project, script)))


def test_a_missing_row_is_not_filled_by_the_next(project):
    found = results(train(project, saving(project, "a.npy", [[0, 2], [0, 30]]), ARRAY))
    assert all("has the shape (2, 2)" in str(result) for result in found)
    script = "printf 'step,return\\n100,30' > t30.csv"
    assert "no file matches" in results(train(project, script, "{file: 't{seed}*.csv'}"))[1]


def test_other_reads_train_nothing_again_and_never_take_another_packs_rows(project):
    script = saving(project, "a.npy", [[0, 2], [0, 3], [0, 30]])
    first = train(project, script, ARRAY)
    saving(project, "a.npy", [[0, -1], [0, -2], [0, -3]])
    assert results(train(project, script, ARRAY.replace("}", ", averaged: false}"))) == [2, 3, 30]
    for folder in first[0].folder.parent.parent.glob("*/seed-2"):
        shutil.rmtree(folder)
    assert results(train(project, script, ARRAY, seeds=(2, 5, 6))) == [-1, -2, -3]
    saving(project, "a.npy", [[0, 8], [0, 9]])
    again = train(project, script, ARRAY.replace("}", ", averaged: true}"), seeds=(3, 30))
    assert results(again) == [8, 9]


def test_packs(project):
    def packs(rest, capacity):
        grid = study(project, "echo {seeds}", 40, rest=rest).grid()
        assert not grid.notices
        return [len(pack.seeds) for pack in make_plan(grid, capacity).packs]

    assert packs("", Capacity(8, 8000)) == packs("", Capacity(100)) == [40]
    assert packs("seeds_per_job: 20", Capacity(8, 8000)) == [20, 20]
    grid = study(project, "echo {seeds} {seed}", 2, rest="params: {seeds: 7}").grid()
    assert len(make_plan(grid, Capacity(1)).packs) == 2
    with pytest.raises(SeedbedError, match="has both"):
        study(project, "echo {seeds} {seed}", 2).grid()
