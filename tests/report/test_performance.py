"""The report's performance section, from stored runs whose times are given."""

import re
from contextlib import closing

import pandas as pd
import pytest
from scipy import stats

from seedbed.analysis.analyse import analyse
from seedbed.analysis.results import Analysis
from seedbed.report.building import report_so_far
from seedbed.report.figures.base import plot_of
from seedbed.report.figures.registry import figures_of
from seedbed.runs.model import EvalPoint, Metrics, PackRecord, Training, Usage
from seedbed.runs.store import Run
from seedbed.study.spec import RESULTS
from seedbed.telemetry import Telemetry
from seedbed.training.trainer import Trainer
from small_tasks import finish
from stored_scores import page_text

STEPS = 1000


def timers(**seconds):
    """`a__b` is the timer b inside a. Each number includes the timer's children."""
    telemetry = Telemetry()
    for path, total in seconds.items():
        node = telemetry.root
        for name in path.split("__"):
            node = node.child(name)
        node.total, node.count, node.parallel = total, 1, name.startswith("worker")
    return telemetry.snapshot()["timers"]


def store(spec, seeds, wall_s, tree=None, only=None, threads=1, share_s=None, cpu="Z80", **fields):
    """The runs of one job, or `only` some of them."""
    for seed in only or seeds:
        given = {"status": "completed", "steps": STEPS} | fields
        share_s = share_s or wall_s / len(seeds)
        metrics = Metrics(
            **given,
            algorithm=spec.algorithm,
            env=spec.env,
            seed=seed,
            spec=spec,
            eval=[EvalPoint(step=given["steps"], mean_return=seed)],
            train=Training(),
            timers=tree or {},
            pack=PackRecord(size=len(seeds), seeds=seeds),
            usage=Usage(wall_s=wall_s, share_s=share_s, cpu_s=wall_s / 2, peak_memory_mb=wall_s),
            provenance={"threads": threads, "cpu": cpu},
            weights_digest=None,
        )
        Run.of(spec, seed, RESULTS).publish(metrics)


def study(project, seeds, algorithms="[ppo]"):
    text = f"{{envs: [CartPole-v1], steps: {STEPS}, seeds: {seeds}, algorithms: {algorithms}}}"
    grid = project.study(text).grid()
    return grid, grid.specs[0]


def test_intervals_are_over_jobs_and_pack_sizes_stay_apart(project):
    grid, spec = study(project, 10)
    for seeds, wall_s in (([1, 2], 4.0), ([3, 4], 4.2), ([5, 6], 4.8), ([7, 8, 9, 10], 5.0)):
        store(spec, seeds, wall_s, timers(startup=1.0))
    pairs, four = analyse(grid).performance.itertuples()
    speeds = [2 * STEPS / seconds for seconds in (4.0, 4.2, 4.8)]
    assert (pairs.pack_size, pairs.jobs, pairs.peak_memory_mb) == (2, 3, 4.8)
    assert (pairs.low, pairs.high) == pytest.approx(
        stats.ttest_1samp(speeds, 0).confidence_interval()
    )
    assert (four.jobs, four.throughput, four.training_throughput) == (1, 800, 1000)
    assert four.low != four.low, "four seeds of one job are one measurement"


def test_other_hardware_is_not_averaged_in(project):
    grid, spec = study(project, 2)
    store(spec, [1], 1.0)
    store(spec, [2], 10.0, cpu="6502")
    speeds = analyse(grid).performance
    assert dict(zip(speeds.hardware, speeds.throughput, strict=True)) == {"Z80": 1000, "6502": 100}


def test_phases_add_up_to_a_seeds_time_and_workers_are_not_added_in(project):
    grid, spec = study(project, 2)
    main = {"startup": 2.0, "grad_wait": 5.0, "apply_grad": 1.0, "apply_grad__mine": 0.5}
    workers = {
        "worker_0": 6.0,
        "worker_0__env_step": 6.0,
        "worker_1": 4.0,
        "worker_1__env_step": 2.0,
    }
    store(spec, [1, 2], 10.0, timers(**main, **workers))
    phases = analyse(grid).phases.set_index(["process", "phase"]).share_s
    assert phases["main"].to_dict() == {"start-up": 1, "optimiser": 0.5, "waiting": 2.5, "other": 1}
    assert phases["worker"].to_dict() == {"env steps": 2, "other": 0.5}


def test_core_hours_count_each_run_once(project):
    # Seed 4 has left the study, and two labels show the same runs.
    grid, spec = study(project, 3, "{ppo: {}, twin: {uses: ppo}}")
    store(spec, [1, 2], 3600.0, threads=3)
    store(spec, [3, 4], 7200.0)
    cost = analyse(grid).cost
    assert (cost["jobs"], cost["core_hours"], cost["cpu_hours"]) == (2, 4, 1)


def test_a_diverged_seed_does_not_shorten_its_job(project):
    grid, spec = study(project, 3)
    early = {"status": "diverged", "steps": 10, "diverged_at": 10}
    store(spec, [1, 2], 36.0, only=[1], **early)
    store(spec, [1, 2], 3600.0, only=[2])
    store(spec, [3], 1800.0, **early)
    analysis = analyse(grid)
    assert analysis.performance[["jobs", "wall_s"]].to_numpy().tolist() == [[1, 3600]]
    assert analysis.performance.throughput.item() == pytest.approx((10 + STEPS) / 3600)
    assert (analysis.cost["core_hours"], analysis.cost["ended_early"]) == (1.5, 1)


@pytest.mark.parametrize(("seeds", "is_timed"), [([1, 2], True), ([1], False)])
def test_a_resume_in_a_pack_of_another_size_does_not_pass_for_that_size(project, seeds, is_timed):
    grid, spec = study(project, len(seeds))
    with closing(Trainer(spec, [1, 2])) as first:
        while not first.steps:
            first.advance()
        states = [first.seed_state(index) for index in range(len(seeds))]
    second = Trainer(spec, seeds)
    second.restore(states)
    for metrics in finish(second):
        Run.of(spec, metrics.seed, RESULTS).publish(metrics)
    analysis = analyse(grid)
    assert len(analysis.performance) == is_timed
    assert ("another pack size" in page_text(analysis)) != is_timed
    assert analysis.cost["core_hours"] > 0


def test_a_run_resumed_in_another_pack_keeps_its_own_share(project):
    grid, spec = study(project, 1)
    store(spec, [1], 12.0, timers(startup=3.0), share_s=4.0)
    analysis = analyse(grid)
    assert analysis.performance.throughput.item() == STEPS / 4
    assert analysis.phases.share_s.sum() == pytest.approx(4)


@pytest.mark.slow
def test_the_report_shows_built_ins_and_commands(project):
    grid, spec = study(project, 2, "{'<ppo>': {uses: ppo}, '=cmd': {command: 'true {seed}'}}")
    store(spec, [1, 2], 8.0, timers(startup=2.0, sample=4.0, sample__env_step=3.0))
    for seed in (1, 2):
        store(grid.specs[1], [seed], 10.0 * seed)
    report_so_far(grid, project.reports)
    rows = project.table("timers")
    assert rows.groupby("seeds").self_s.sum().to_dict() == {"1 2": 8, "1": 10, "2": 20}
    assert rows.timer[rows.algorithm == "<ppo>"].tolist() == [
        "total",
        "startup",
        "sample",
        "sample/env_step",
    ]
    assert rows.cpu_s[rows.algorithm == "'=cmd"].tolist() == [5, 10]
    page = (project.reports / "report.html").read_text()
    for text in ("0.01056 core-hours", "&lt;ppo&gt; on CartPole-v1, packs of 2", "unpacked"):
        assert text in page
    assert 'alt="Where the time went"' in page


def test_a_study_without_timed_runs_says_so(project):
    grid, _ = study(project, 2)
    analyse(grid).save(project.folder / "analysis.json")
    analysis = Analysis.load(project.folder / "analysis.json")
    assert "No run in this report was timed by Seedbed." in page_text(analysis)
    assert not any(plot_of(figure, analysis).has_data() for figure in figures_of(grid))


def test_a_timers_name_is_not_taken_for_its_place_in_the_tree(project):
    grid, spec = study(project, 1)
    store(spec, [1], 10.0, timers(total=4.0, learn=3.0, **{"learn__loss/critic": 2.0}))
    analysis = analyse(grid)
    tree = page_text(analysis).partition("Own seconds|Calls|")[2].replace("\N{EM SPACE}", ">")
    assert re.findall(r" ([>a-z/]+)\|([\d.]+)\|[\d.]+%", tree) == [
        ("total", "10.000"),
        (">total", "4.000"),
        (">learn", "3.000"),
        (">>loss/critic", "2.000"),
    ]
    assert analysis.timers.cpu_s.dropna().tolist() == [5]


def test_only_inexact_runs_are_said_to_be(project):
    grid, _ = study(project, 1, "[ppo, a2c]")
    store(grid.specs[0], [1], 1.0)
    store(grid.specs[1], [1], 1.0, exact=False)
    analysis = analyse(grid)
    assert [notice for notice in analysis.notices if "bit for bit" in notice] == [
        "Not reproducible bit for bit: runs of a2c (`exact` in their JSON)."
    ]
    assert analysis.runs.reason.tolist() == ["", "another attempt may give other bits"]


@pytest.mark.parametrize("finished", [[], [1, 2]])
def test_a_saved_analysis_loads_with_every_table_whole(project, finished):
    grid, spec = study(project, 3, "{NA: {uses: ppo}, '007': {uses: sac}}")
    if finished:
        store(spec, finished, 8.0, timers(startup=2.0, sample=4.0))
    analysis = analyse(grid)
    assert len(analysis.curves) == len(finished)
    analysis.save(project.folder / "analysis.json")
    loaded = Analysis.load(project.folder / "analysis.json")
    for name, value in vars(analysis).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(loaded, name), value, check_exact=True, obj=name)
        else:
            assert getattr(loaded, name) == value
    with pytest.raises(AttributeError, match="Did you mean 'curves'"):
        _ = loaded.curve
