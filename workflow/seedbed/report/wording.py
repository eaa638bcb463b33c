"""Words and number formats that tables, figures and the page share."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from seedbed.analysis.gathering import RESULT_STATUSES
from seedbed.analysis.measured import Quantity
from seedbed.analysis.results import Analysis
from seedbed.errors import counted, listed
from seedbed.report.markup import plain_text
from seedbed.report.names import PUBLISHED, Names, joined, separated
from seedbed.study.env import RETURN, ScoredBy

METRIC_NAMES = {
    "iqm": "IQM",
    "mean": "Mean",
    "median": "Median",
    "optimality_gap": "Optimality gap",
    "estimated_median": "Estimated median",
}
SCORE_NAMES = {
    "eval": "return at the last evaluation",
    "train": "mean return of the last 100 training episodes",
}
PER_ENV_METHODS = {
    "calibrated": "95% widened t",
    "guaranteed": "95% Dirichlet",
    "percentile": "95% percentile bootstrap",
}
ACROSS_ENVS_METHODS = {
    "calibrated": "95% calibrated",
    "guaranteed": "95% stratified Dirichlet",
    "percentile": "95% stratified percentile bootstrap",
}


def score_name(analysis: Analysis) -> str:
    envs: dict[str, list[str]] = {}
    for env in analysis.envs:
        envs.setdefault(score_on(analysis, env), []).append(env)
    if len(envs) > 1:
        return "; ".join(f"{name} for {listed(own, 4)}" for name, own in envs.items())
    return next(iter(envs), SCORE_NAMES[analysis.grid.measure])


def score_on(analysis: Analysis, env: str) -> str:
    scored = Quantity.scored(analysis.grid.study.env(env))
    if analysis.grid.study.scored_by(env).policy == "best":
        return f"{scored} of each run's best policy, on fresh episodes"
    if scored == Quantity():
        return SCORE_NAMES[analysis.grid.measure]
    where = f"on the variant {scored.variant}" if scored.variant else "at the last evaluation"
    return f"{scored.metric} {where}"


def has_unusual_scores(analysis: Analysis) -> bool:
    return any(analysis.grid.study.scored_by(env) != ScoredBy() for env in analysis.envs)


def unusual_scores(analysis: Analysis) -> str:
    """A further sentence for a caption, if any env has `scored_by`."""
    return f" Score: {score_name(analysis)}." if has_unusual_scores(analysis) else ""


def metrics(analysis: Analysis) -> dict[str, str]:
    """The aggregates that it has, with their names."""
    has_estimate = "estimated_median" in set(analysis.aggregates.metric)
    return {x: name for x, name in METRIC_NAMES.items() if has_estimate or x != "estimated_median"}


def repeats(analysis: Analysis) -> dict[str, int]:
    """The frames in a step of each env, if any env repeats actions."""
    found = {env: analysis.grid.study.frames_per_step(env) or 1 for env in analysis.envs}
    return found if max(found.values(), default=1) > 1 else {}


def steps_name(analysis: Analysis) -> str:
    return "Decisions" if repeats(analysis) else "Env steps"


def budgets(analysis: Analysis) -> dict[tuple[str, str], int]:
    """Of the cells that have a finished run, by label and env, with the steps of their parents."""
    runs, given = analysis.runs[analysis.runs.status == "completed"], analysis.grid.budgets
    before = runs.get("parent_steps", [0] * len(runs))
    cells = zip(zip(runs.algorithm, runs.env, strict=True), before, strict=True)
    return {cell: given[cell] + int(steps) for cell, steps in cells if cell in given}


def budget_note(analysis: Analysis) -> str:
    """Further sentences for any caption: the budget and its unit, and what is published."""
    grid, note, steps, names = analysis.grid, "", budgets(analysis), Names(analysis.grid)
    if frames := set(repeats(analysis).values()):
        what = f"Runs have {min(steps.values()):,}" if len({*steps.values()}) == 1 else "Steps are"
        note = f" {what} decisions of {' or '.join(map(str, sorted(frames)))} frames."
    by_env = (
        {label: x for (label, own), x in steps.items() if own == env} for env in analysis.envs
    )
    unequal = [own for own in by_env if len({*own.values()}) > 1]
    if each := dict.fromkeys(f"{plain_text(names(x))} {own[x]:,}" for own in unequal for x in own):
        has_parents = any(x.parent and (x.label, x.env) in steps for x in grid.cells)
        note += f" Budgets differ{', with the steps of parents' * has_parents}: {listed(each)}."
    is_published = not grid.published.keys().isdisjoint(analysis.algorithms)
    return note + f" {PUBLISHED}: published runs." * is_published


def further_evaluations(analysis: Analysis) -> pd.DataFrame:
    """The rows of `evaluations` for the envs that measure more than one thing."""
    rows = analysis.evaluations
    return rows[rows.env.isin(rows.env[(rows.variant != "") | (rows.metric != RETURN)])]


def evaluations_caption(analysis: Analysis) -> str:
    rows = further_evaluations(analysis)
    caption = f"Mean over {seeds(rows.n)}, with a {per_env_method(analysis, False)} interval."
    if rows.diverged.any():
        caption += f" {diverged_note(analysis.summary)} Other metrics and variants leave it out."
    return caption


def diverged_note(summary: pd.DataFrame) -> str:
    """How the diverged runs in these rows count, if there are any."""
    rows = summary[summary.diverged > 0]
    scored = "A diverged run scores the low end of its env's range, or the lowest score if less."
    unscored = "Without a score_range or bounds, a diverged run leaves its algorithm no mean."
    sentences = {scored: rows.n > 0, unscored: rows.n == 0}
    return " ".join(sentence for sentence, applies in sentences.items() if applies.any())


def per_env_method(analysis: Analysis, are_scores: bool = True) -> str:
    chosen = analysis.grid.study.statistics.intervals
    is_mixed = chosen == "guaranteed" and not are_scores
    return PER_ENV_METHODS[chosen] + " (widened t where there are no bounds)" * is_mixed


def across_envs_method(analysis: Analysis) -> str:
    return ACROSS_ENVS_METHODS[analysis.grid.study.statistics.intervals]


def across_envs_footnote(analysis: Analysis, labels: pd.Series) -> str:
    envs = analysis.shared_envs
    names = separated(list(map(Names(analysis.grid), envs)))
    where = names if len(envs) <= 5 else counted(len(envs), "shared env")
    method = across_envs_method(analysis)
    scores = f"{unusual_scores(analysis)} {analysis.normalisation}"
    return joined(
        f"{method} intervals, {seeds_of(analysis, labels, envs)} per env, on ", where, f".{scores}"
    )


def seeds_of(analysis: Analysis, labels: Iterable[str], envs: list[str]) -> str:
    runs = analysis.runs[analysis.runs.status.isin(RESULT_STATUSES)]
    runs = runs[runs.algorithm.isin(labels) & runs.env.isin(envs)]
    return seeds(runs.groupby(["algorithm", "env"]).size())


def seeds(counts: pd.Series) -> str:
    held = counts[counts > 0]
    if held.empty:
        return "n = 0 seeds"
    low, high = int(held.min()), int(held.max())
    return f"n = {low}{'' if low == high else f' to {high}'} seed{'' if high == 1 else 's'}"


def decimals_for(*values: float) -> int:
    """Enough for four digits of the largest."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    return min(8, max(0, 3 - math.floor(math.log10(largest)))) if largest else 1


def number(value: float, decimals: int | None = None) -> str:
    return f"{value:z.{decimals_for(value) if decimals is None else decimals}f}"


def with_interval(
    estimate: float, row: Any, decimals: int | None = None, absent: str = "no interval"
) -> str:
    """`absent` is said where the row has no interval."""
    if decimals is None:
        decimals = decimals_for(estimate, row.low, row.high)
    if pd.isna(row.low):
        return f"{number(estimate, decimals)} ({absent})"
    low, high = number(row.low, decimals), number(row.high, decimals)
    if low == high and decimals < 12:
        return with_interval(estimate, row, decimals + 1)
    return f"{number(estimate, decimals)} [{low}, {high}]"


def packing(row: Any, has_several_machines: bool) -> str:
    """How the jobs of a row ran."""
    parts = ["unpacked" if row.pack_size == 1 else f"packs of {row.pack_size}"]
    parts += [f"{row.threads} CPUs"] if row.threads > 1 else []
    return ", ".join([*parts, row.hardware] if has_several_machines else parts)
