"""What `seedbed ls` says, and above all what `seedbed clean` must leave."""

import re
import shutil

import pytest

from seedbed import files
from seedbed.orchestration import stamps
from seedbed.planning.plan import missing_runs
from seedbed.planning.rounds import advance
from seedbed.report.outputs import ReportFiles
from seedbed.runs.paths import cell_folder
from seedbed.runs.store import Run
from seedbed.sharing import cleaning
from seedbed.study.builtin import BUILTIN
from stored_runs import complete, seedbed, store, tree

STUDY = "seeds: 2\nsteps: 640\nenvs: [CartPole-v1]\nalgorithms: {ppo: {params: {gamma: 0.9}}}\n"
OTHER = STUDY.replace("0.9", "0.8")
SCRIPT = "seeds: 2\nenvs: [CartPole-v1]\nalgorithms: {mine: {command: 'python train.py {seed}'}}\n"
TUNED = """
seeds: {start: 2, add: 2, max: 4}
steps: 640
tuning: {trials: 9, seeds: 1}
envs: [CartPole-v1]
algorithms: {ppo: {tune: {gamma: {range: [0.5, 0.9]}}}, a2c: {}}
"""


def clean(*options, **how):
    return seedbed("clean", "--configfile", "study.yaml", *options, **how)


def reported(grid, name):
    stamps.write_stamp(grid, ReportFiles(grid.results / "reports" / name).stamp)


def test_ls_gives_settings_seeds_size_and_studies(project):
    assert "No runs are stored" in seedbed("ls")
    reported(grid := complete(project, OTHER.replace("{ppo: {", "{low: {uses: ppo, ")), "first")
    store(grid.specs[0], 7, grid.results)
    complete(project, STUDY)
    output = seedbed("ls")
    assert re.search(
        r"640 steps, gamma 0.8\n +seeds 1-2, 7; \d+ kB; used by first \(as low\)", output
    )
    assert re.search(r"ppo on CartPole-v1, 640 steps, gamma 0.9\n.*used by no known study", output)
    assert "2 cells, 5 finished runs" in output
    assert "used by study" in seedbed("ls", "--configfile", "study.yaml")


def test_clean_removes_only_what_is_unused_and_only_when_confirmed(project):
    reported(other := complete(project, OTHER), "other")
    project.write("other.yaml", OTHER)
    grid = complete(project, STUDY)
    project.write(cell_folder(grid.results, grid.specs[0]) / "seed-1/evaluations/old.json", "{}")
    own = tree(cell_folder(grid.results, grid.specs[0]))
    store(grid.specs[0], 3, grid.results)
    before = tree(grid.results)
    assert "seed 3 of ppo on CartPole-v1" in seedbed("status", "--configfile", "study.yaml")
    assert "Not used by other, study: 1 run" in clean("other.yaml", "--dry-run", "--yes")
    for typed in ("", "\n", "n\n"):
        output = clean(typed=typed)
        assert "used by the report of other, which you did not name" in output
        assert tree(grid.results) == before
    assert "name the studies to keep" in seedbed("clean", "--yes", code=2)
    project.write("bad.yaml", "sedes: 2")
    assert "bad.yaml" in clean("bad.yaml", "--yes", code=2)
    assert "Removed 3 runs" in clean(typed="y\n")
    assert not cell_folder(grid.results, other.specs[0]).exists()
    assert tree(cell_folder(grid.results, grid.specs[0])) == own


@pytest.mark.parametrize("lock", [".lock", "evaluations/.0123.lock"])
def test_a_run_that_a_job_has_taken_stays_even_after_the_question(project, lock):
    run = Run.of(complete(project, OTHER).specs[0], 1, (grid := complete(project, STUDY)).results)
    unused, _ = cleaning.find_unused(grid.results, [grid])
    with files.lock(run.folder / lock, wait=False):
        assert "a job is working on it" in clean("--yes")
        assert len(project.files()) == 4
        assert list(cleaning.remove(grid.results, unused))[-1] == "Removed 1 run."
    assert run.is_finished


def test_both_sides_of_an_edit_stay_before_and_after_it_is_accepted(project):
    project.write("train.py", "a = 1")
    complete(project, SCRIPT)
    project.write("train.py", "a = 2")
    grid = project.grid()
    store(grid.specs[0], 1, grid.results)
    assert "Nothing to remove" in clean("--yes")
    seedbed("accept", "--configfile", "study.yaml")
    assert "Nothing to remove" in clean("--yes")
    assert len(project.files()) == 3
    assert not missing_runs(project.grid())


def test_an_outdated_revision_stays_until_the_newer_one_is_whole(project, monkeypatch):
    old = complete(project, STUDY).specs[0]
    monkeypatch.setattr(BUILTIN["ppo"], "revision", old.revision + 1)
    new, results = old.replace(revision=old.revision + 1), project.grid().results
    store(new, 1, results)
    assert "Nothing to remove" in clean("--yes")
    store(new, 2, results)
    assert "Removed 2 runs" in clean("--yes")
    assert not missing_runs(project.grid())


def test_what_a_study_reads_in_other_ways_stays(project, tmp_path):
    project.write("train.py", "")
    complete(project, SCRIPT)
    linked = cell_folder((grid := complete(project, OTHER)).results, grid.specs[0])
    shutil.move(linked, tmp_path / "elsewhere")
    linked.symlink_to(tmp_path / "elsewhere")
    imported = cell_folder(grid.results, complete(project, STUDY).specs[0]).absolute()
    more = f"', reads: table}}, old: {{import: '{imported}/seed-{{seed}}'}}}}"
    complete(project, SCRIPT.replace("'}}", more))
    output = clean("--yes")
    assert all(x in output for x in ("imports from it", "another way", "link", "Nothing to remove"))


def test_trials_and_added_seeds_are_the_studys_own(project):
    grid = complete(project, TUNED)
    assert [cell.seeds for cell in grid.cells] == [[1, 2, 3, 4]] * 2
    assert "Nothing to remove" in clean("--yes")
    assert "study (trial 8 of ppo)" in seedbed("ls", "--configfile", "study.yaml")
    status = seedbed("status", "--configfile", "study.yaml")
    assert re.search(r"ppo \(tuning\) +CartPole-v1 +9 ", status)
    assert "17 finished" in status
    assert "not in the study" not in status

    # With one early run gone, nothing later is known, yet all of it may come back.
    first = grid.trial_cells[1]
    shutil.rmtree(cell_folder(grid.results, first.spec))
    assert not advance(project.grid()).cells[0].seeds
    assert "Nothing to remove" in clean("--yes")
    assert len(project.files()) == 16


def test_an_accepted_edit_covers_every_round(project):
    project.write("train.py", "a = 1")
    tuned = "{seed} {x}', tune: {x: {range: [0, 1]}}}}\ntuning: {trials: 9, seeds: 1}"
    complete(project, SCRIPT.replace("{seed}'}}", tuned))
    project.write("train.py", "a = 2")
    seedbed("accept", "--configfile", "study.yaml")
    grid = advance(project.grid())
    assert (grid.cells[0].seeds, missing_runs(grid)) == ([1, 2], [])
