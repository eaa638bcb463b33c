"""The performance section of the page: its sentences and tables."""

from typing import Any

import pandas as pd

from seedbed.analysis.performance import KEYS
from seedbed.analysis.results import Analysis
from seedbed.errors import counted
from seedbed.report import wording

MAX_TREES = 100
INDENT = "\N{EM SPACE}"


def section(analysis: Analysis) -> dict[str, Any]:
    mixed = analysis.performance.hardware.nunique() > 1
    return {
        "totals": _totals(analysis),
        "speeds": _speeds(analysis.performance, mixed),
        "phases": _phases(analysis.phases, mixed),
        "trees": _trees(analysis.timer_tree, mixed),
    }


def _totals(analysis: Analysis) -> str:
    cost = analysis.cost
    if not cost["jobs"]:
        return "No run in this report was timed by Seedbed."
    sentences = [
        f"The finished runs took {wording.number(cost['core_hours'])} core-hours (wall time "
        f"\N{MULTIPLICATION SIGN} the job's CPUs) and {wording.number(cost['cpu_hours'])} hours "
        f"of CPU time, in {counted(int(cost['jobs']), 'job')}."
    ]
    if early := int(cost["ended_early"]):
        sentences.append(
            f"Left out below, as divergence ended them early: {counted(early, 'job')}."
        )
    if mixed := int(cost["mixed"]):
        sentences.append(
            "Left out below, as they went on from a checkpoint of another pack size or hardware: "
            f"{counted(mixed, 'job')}."
        )
    if len(machines := analysis.performance.hardware.unique()) == 1:
        sentences.append(f"Hardware: {machines[0]}.")
    return " ".join(sentences)


def _number(value: float, form: str) -> str:
    return "" if pd.isna(value) else format(value, form)


def _speeds(frame: pd.DataFrame, mixed: bool) -> list[list[str]]:
    header = ["Env", "Algorithm", "Packing", "Jobs", "Steps/s", "After start-up"]
    return [[*header, "Wall s per seed", "Wall s per job", "CPU s per job", "Peak MB"]] + [
        [
            row.env,
            row.algorithm,
            wording.packing(row, mixed),
            str(row.jobs),
            wording.with_interval(row.throughput, row),
            _number(row.training_throughput, ".0f"),
            *(_number(seconds, ".1f") for seconds in (row.share_s, row.wall_s, row.cpu_s)),
            _number(row.peak_memory_mb, ".0f"),
        ]
        for row in frame.itertuples()
    ]


def _phases(frame: pd.DataFrame, mixed: bool) -> list[list[str]]:
    rows = [
        ["Env", "Algorithm", "Packing", "Process", "Phase", "Jobs", "Seconds per seed", "Share"]
    ]
    for row in frame.itertuples():
        names = [row.env, row.algorithm, wording.packing(row, mixed), row.process, row.phase]
        seconds = wording.with_interval(row.share_s, row, 2)
        rows.append([*names, str(row.jobs), seconds, f"{row.fraction:.1%}"])
    return rows


def _trees(frame: pd.DataFrame, mixed: bool) -> list[tuple[str, list[list[str]]]]:
    trees = []
    for _, timers in list(frame.groupby(KEYS, sort=False))[:MAX_TREES]:
        whole = timers.iloc[0]
        rows = [["Timer", "Seconds", "Share", "Own seconds", "Calls"]]
        for row in timers.itertuples():
            name = INDENT * row.depth + row.name
            name += " (in parallel)" if row.is_parallel and row.depth == 1 else ""
            seconds = [f"{row.total_s:.3f}", f"{row.total_s / whole.total_s:.1%}"]
            rows.append([name, *seconds, f"{row.self_s:.3f}", f"{row.calls:,.0f}"])
        if len(timers) > 1:
            trees.append(
                (f"{whole.algorithm} on {whole.env}, {wording.packing(whole, mixed)}", rows)
            )
    return trees
