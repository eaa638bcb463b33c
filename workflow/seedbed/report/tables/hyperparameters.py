"""The table for an appendix: every setting of each algorithm, and the compute that it used."""

import shlex
from collections import defaultdict
from typing import Any

import pandas as pd

from seedbed.analysis.results import Analysis
from seedbed.report import wording
from seedbed.report.markup import Table
from seedbed.report.names import Names, joined, separated
from seedbed.study.builtin import BUILTIN
from seedbed.study.grid import Cell
from seedbed.study.spec import Spec
from seedbed.study.values import as_text

ABSENT = "\N{EN DASH}"
COLUMNS = ["algorithm", "env", "parameter", "value", "chosen_by"]
PER_FLOAT = 3
"""Algorithms that fit beside each other on a page."""


def settings(analysis: Analysis) -> pd.DataFrame:
    """A row for each setting of each cell."""
    swept = {variant.label: variant.swept for variant in analysis.grid.variants}
    rows, steps = [], wording.steps_name(analysis)
    for cell in _cells(analysis):
        chosen_by = dict.fromkeys(swept[cell.label], "sweep") | dict.fromkeys(cell.tuned, "tuning")
        for name, value in _settings_of(cell.spec, steps).items() if cell.spec else ():
            rows.append([cell.label, cell.env, name, as_text(value), chosen_by.get(name, "")])
    return pd.DataFrame(rows, columns=COLUMNS)


def _cells(analysis: Analysis) -> list[Cell]:
    cells = {
        (cell.label, cell.env): cell for cell in analysis.grid.cells if cell.spec and cell.seeds
    }
    wanted = ((label, env) for label in analysis.algorithms for env in analysis.envs)
    return [cells[key] for key in wanted if key in cells]


def _settings_of(spec: Spec, steps_name: str) -> dict[str, Any]:
    """The names with a capital are Seedbed's, and cannot be taken for a parameter's."""
    found: dict[str, Any] = {steps_name: spec.steps}
    if parent := spec.start_from:
        origin = f"{parent.spec.algorithm} on {parent.spec.env}"
        found["Starts from"] = origin if spec.command else f"{origin}, carrying {parent.carry}"
    if spec.command:
        return {"Command": shlex.join(spec.command)} | found | spec.params
    # A parameter that a release added is not in `params` while it has its default.
    fields = BUILTIN[spec.algorithm].model_fields if spec.algorithm in BUILTIN else {}
    params = {name: field.default for name, field in fields.items()} | spec.params
    wrappers = [f"{x.uses} {as_text(x.kwargs)}" if x.kwargs else x.uses for x in spec.wrappers]
    of_env = {
        "Env kwargs": spec.kwargs,
        "Wrappers": ", ".join(wrappers),
        "Action mask": spec.action_mask,
    }
    found |= {name: value for name, value in of_env.items() if value}
    if spec.evaluation:
        found["Evaluation episodes"] = spec.evaluation.episodes
    return {"Implementation": spec.algorithm} | found | params


def tables(analysis: Analysis, opening: str = "", per_table: int = PER_FLOAT) -> list[Table]:
    """A column for each entry of the study, so a sweep's variants share one."""
    names, frame = Names(analysis.grid), settings(analysis)
    entry_of = {variant.label: variant.entry for variant in analysis.grid.variants}
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    envs = {entry: set(x.env) for entry, x in frame.groupby(frame.algorithm.map(entry_of))}
    for (entry, name), rows in frame.groupby(
        [frame.algorithm.map(entry_of), "parameter"], sort=False
    ):
        texts[entry][name] = _values(rows, envs[entry], names)
    labels = {x: [a for a in analysis.algorithms if entry_of[a] == x] for x in texts}
    for variant in analysis.grid.variants:
        if variant.imports and variant.label in analysis.algorithms:
            texts[variant.entry], labels[variant.entry] = (
                {"Implementation": "published" if variant.imports.is_published else "imported"},
                [variant.label],
            )
    entries = list(dict.fromkeys(entry_of[x] for x in analysis.algorithms if entry_of[x] in texts))
    found = []
    for start in range(0, max(1, len(entries)), per_table):
        shown = entries[start : start + per_table]
        parameters = dict.fromkeys(name for entry in shown for name in texts[entry])
        rows = [["Setting", *map(names, shown)]] + [
            [names(name), *(texts[entry].get(name, ABSENT) for entry in shown)]
            for name in sorted(parameters, key=lambda name: not name[0].isupper())
        ]
        costs = [_compute(analysis, labels[entry]) for entry in shown]
        compute = [[name, *(cost[name] for cost in costs)] for name in (costs[0] if costs else ())]
        caption = (
            _caption(analysis, opening) if not start else "Hyperparameters and compute, continued."
        )
        found.append(Table(rows + compute, caption, has_text=True, rule_before=len(rows)))
    return found


def _values(rows: pd.DataFrame, envs: set[str], names: Names) -> str:
    """One value if all envs have it, and otherwise each with its envs."""
    by_env: dict[str, dict[str, None]] = defaultdict(dict)
    for env, value in zip(rows.env, rows.value, strict=True):
        by_env[env][value] = None
    by_text: dict[str, list[str]] = defaultdict(list)
    for env, values in by_env.items():
        by_text[" or ".join(values)].append(names(env))
    mark = "tuned: " if (rows.chosen_by == "tuning").any() else ""
    if len(by_text) == 1 and by_env.keys() == envs:
        return mark + next(iter(by_text))
    parts: list[str] = [joined(text, " (", separated(own), ")") for text, own in by_text.items()]
    return joined(mark, separated(parts, "; "))


def _compute(analysis: Analysis, labels: list[str]) -> dict[str, str]:
    runs = analysis.runs
    runs = runs[runs.algorithm.isin(labels) & runs.status.isin(["completed", "diverged"])]
    jobs = analysis.timers[analysis.timers.algorithm.isin(labels)]
    jobs = jobs.drop_duplicates(["algorithm", "env", "job"])
    threads = {
        (job.algorithm, job.env, int(seed)): job.threads
        for job in jobs.itertuples()
        for seed in job.seeds.split()
    }
    # Two labels may show one run.
    timed = runs.dropna(subset="share_s").drop_duplicates("path")
    seconds = sum(
        x.share_s * threads.get((x.algorithm, x.env, x.seed), 1) for x in timed.itertuples()
    )
    seconds += timed.parent_core_s.sum() if "parent_core_s" in timed else 0
    steps = timed.steps.sum() if len(timed) else runs.steps.sum()
    trials = analysis.grid.trial_runs(labels, analysis.envs)
    steps, tuning_s = steps + sum(x.steps for x in trials), sum(x.core_s for x in trials)
    seeds = wording.seeds(runs.groupby(["algorithm", "env"]).size())
    tuning = {"Tuning runs": f"{len(trials):,}", "Core-hours of tuning": _hours(tuning_s)}
    return {
        "Seeds per env": seeds.removeprefix("n = ").rpartition(" ")[0],
        "Finished runs": f"{len(runs):,}",
        **(tuning if analysis.grid.searches else {}),
        f"{wording.steps_name(analysis)} in all": f"{steps:,}" if steps else ABSENT,
        "Core-hours": _hours(seconds + tuning_s),
        "Hardware": ", ".join(jobs.hardware.unique()) or ABSENT,
    }


def _hours(seconds: float) -> str:
    return (
        wording.number(seconds / 3600, wording.decimals_for(seconds / 360)) if seconds else ABSENT
    )


def _caption(analysis: Analysis, opening: str) -> str:
    sentences = [
        opening or "Hyperparameters and compute.",
        "" if analysis.is_complete else analysis.completeness,
        "Core-hours are the wall time of the finished runs times their CPUs, and include the "
        "evaluations during training.",
    ]
    cells = _cells(analysis)
    if any(cell.tuned for cell in cells):
        sentences.append("They and the steps include the runs of tuning.")
    if any(cell.parent for cell in cells):
        sentences.append("An algorithm that starts from another includes that one's runs.")
    if any(x.swept and x.label in analysis.algorithms for x in analysis.grid.variants):
        sentences.append("Values joined by 'or' were each run.")
    if any(cell.spec and cell.spec.algorithm not in (*BUILTIN, "random") for cell in cells):
        sentences.append("A setting that is not listed has its implementation's default.")
    return " ".join(filter(None, sentences))
