"""What can be seen of a study while it trains: status, partial curves and TensorBoard events."""

import os
import re
import shutil
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from measured_envs import plan_of, run_jobs
from seedbed import files
from seedbed.analysis.analyse import analyse
from seedbed.imports.readers import tensorboard
from seedbed.log import RunLog
from seedbed.monitor.progress import Survey, with_running_curves
from seedbed.report.figures.registry import figures_of
from seedbed.report.figures.running_runs import RunningRuns
from seedbed.report.summary_text import write_summary
from seedbed.runs.events import write_stored_events
from seedbed.runs.store import Progress, Run
from seedbed.training.live import LiveRecord
from seedbed.training.trainer import Trainer
from stored_runs import complete, seedbed, store, tree

STUDY = "seeds: 3\nsteps: 1000\nenvs: [CartPole-v1]\nalgorithms: [ppo]\n"
SMALL = """
seeds: 2
steps: 400
tensorboard: true
evaluation: {points: 4, episodes: 2}
envs: [CartPole-v1]
algorithms: {ppo: {params: {num_steps: 20, num_envs: 1, num_minibatches: 1, update_epochs: 1}}}
"""
EVENTS = Path("results/tensorboard/study/ppo/CartPole-v1")


def status():
    return seedbed("status", "--configfile", "study.yaml")


def scalars(seed):
    (file,) = (EVENTS / f"seed-{seed}").glob("*.tfevents.*")
    found, damage = {}, []
    for tag, step, value, _ in tensorboard._scalars(file, damage):
        found.setdefault(tag, []).append((step, value))
    assert not damage
    return found


@pytest.fixture
def training(project):
    """Seed 1 is finished, and the others are under way."""
    grid = project.study(STUDY).grid()
    store(grid.specs[0], 1, grid.results)
    runs = [Run.of(grid.specs[0], seed, grid.results) for seed in (2, 3)]
    with runs[0].claim(wait=False), runs[1].claim(wait=False):
        for run, last in zip(runs, (300, 500), strict=True):
            curves = {"eval": [(100, 9), (250, last)], "train": [(250, 1)]}
            run.show_progress(Progress(step=250, seconds_left=90, curves=curves))
        yield grid, runs


def test_status_gives_the_latest_return_and_the_time_since_any_progress(training):
    grid, runs = training
    assert re.search(r"25%, eval return 400.0, 0:01:30 left, last progress 0:00:0\d ago", status())
    os.utime(runs[1].folder / "progress.json", (time.time() - 7200,) * 2)
    assert re.search(r"25%, eval return 400.0, last progress 2:00:0\d ago", status())
    survey = Survey().look(grid)
    assert (survey.counts, survey.seconds_left()) == (
        "1 finished, 2 running, 0 failed, 0 missing",
        90,
    )


def test_running_runs_are_drawn_but_change_no_number(training):
    grid, _ = training
    analysis = analyse(with_running_curves(grid))
    assert analysis.summary[["n", "mean"]].to_numpy().tolist() == [[1, 1]]
    assert set(analysis.curves.seed) == {1}
    names = [{figure.name for figure in figures_of(x)} for x in (analysis.grid, grid)]
    assert names[0] - names[1] == {"running_runs"}
    plot, panel = RunningRuns(analysis), Figure().subplots()
    plot.render([panel])
    assert [list(line.get_ydata()) for line in panel.lines] == [[9, 300], [9, 500]]
    assert "2 running runs, in no statistic" in plot.caption()


def test_a_script_shows_what_it_has_logged_but_not_the_users_older_logs(project):
    grid = project.study(STUDY.replace("[ppo]", "{mine: {command: 'sleep {seed}'}}")).grid()
    with (run := Run.of(grid.specs[0], 1, grid.results)).claim(wait=False):
        old = RunLog(run.folder / "attempt-1/work/project")
        old.evaluation(1000, [99])
        os.utime(old.path, (1e9, 1e9))
        assert re.search(r"mine .* started", status())
        RunLog(run.folder / "attempt-1/out").evaluation(400, [10, 20])
        assert "40%, eval return 15.0" in status()


@pytest.mark.parametrize(
    ("name", "kept"),
    [("metrics.json", 0), ("metrics.json", -9), ("policy.pt", 0), ("policy.pt", -9)],
)
def test_a_file_that_is_cut_off_is_damaged_and_not_finished(project, name, kept):
    complete(project, STUDY)
    path = project.files(name)[0]
    path.write_bytes(path.read_bytes()[:kept])
    output = status()
    assert "2 finished, 0 running, 0 failed, 0 missing, 1 damaged" in output
    assert f"seed-1/{name} is damaged" in output


def test_the_summary_names_diverged_runs_and_fits_a_terminal(project):
    labels = ", ".join(f"{name}-{'x' * 20}: {{uses: {name}}}" for name in ("ppo", "a2c", "dqn"))
    grid = complete(project, STUDY.replace("[ppo]", f"{{{labels}}}"))
    path = project.files()[1]
    text = path.read_text().replace('"completed"', '"diverged"')
    path.write_text(text.replace('"diverged_at":null', '"diverged_at":9'))
    write_summary(analyse(grid), Path())
    lines = Path("summary.txt").read_text().splitlines()
    assert any(x.startswith(f"Diverged: a2c-{'x' * 20} on CartPole-v1, seed 2") for x in lines)
    table = [line for line in lines if line.startswith("  ")]
    assert len(table) == 4
    assert re.search(r"ppo-x+ +2\.0+ \[", table[1])


def test_events_are_written_as_a_run_goes_and_the_same_for_a_stored_one(project):
    grid = project.study(SMALL).grid()
    (pack,), run = plan_of(grid).packs, Run.of(grid.specs[0], 1, grid.results)
    with closing(Trainer(pack.spec, [1])) as trainer, files.lock(run.folder / ".lock", wait=False):
        record, counts = LiveRecord(pack), []
        for _ in range(2):
            for _ in range(7):
                trainer.advance()
            record.write(run, trainer, 0, None)
            counts.append(len(scalars(1)["eval/episodic_return"]))
            assert len(scalars(1)["charts/episodic_return"]) == len(
                trainer.sampler.episodes[0].steps
            )
        assert counts == [1, 2] == [1, len(run.progress().curves["eval"])]

    # A new attempt takes the place of that one.
    assert run_jobs(grid)
    live, written, stored = scalars(1), tree(EVENTS), run.read()
    assert live["charts/episodic_return"] == list(
        zip(stored.train.steps, stored.train.returns, strict=True)
    )
    assert live["eval/episodic_return"] == [(x.step, x.mean_return) for x in stored.eval]
    np.testing.assert_allclose(
        [x for _, x in live["losses/value_loss"]], stored.train.losses["value_loss"], rtol=1e-6
    )
    assert {"charts/episodic_length", "charts/SPS", "losses/policy_loss"} < live.keys()
    write_stored_events(grid)
    assert tree(EVENTS) == written
    shutil.rmtree(EVENTS / "seed-1")
    write_stored_events(project.study(SMALL.replace("seeds: 2", "seeds: 1")).grid())
    assert scalars(1) == live
    assert not (EVENTS / "seed-2").exists()
