"""Who is ahead, as the findings, the tables and the page all show it."""

from typing import Any

import pandas as pd

from seedbed.analysis.results import Analysis
from seedbed.report import wording
from seedbed.report.markup import BETTER, WORSE


def ranking(analysis: Analysis) -> dict[str, float]:
    """Each algorithm's mean probability of improvement over the others, the highest first."""
    pairs = analysis.improvement
    chances = pd.concat(
        [pairs.set_index("algorithm").estimate, 1 - pairs.set_index("other").estimate]
    )
    means = chances.groupby(level=0).mean()
    shown = (label for label in analysis.algorithms if label in means)
    return {label: means[label] for label in sorted(shown, key=lambda x: -round(means[x], 9))}


def claimants(analysis: Analysis) -> list[str]:
    """Whom the study is about: the focus, or else its own entries beside published ones."""
    grid = analysis.grid
    own = [label for label in analysis.algorithms if grid.published and label not in grid.published]
    return list(grid.focus) or own


def reference(analysis: Analysis) -> str | None:
    """What the others are set against: the first of the ranking, among any claimants."""
    ranked, chosen = list(ranking(analysis)), claimants(analysis)
    return next(iter([x for x in ranked if x in chosen] or ranked), None)


def verdicts(analysis: Analysis) -> pd.DataFrame:
    """The rows of `overall`. A study of one env has that env's, unless it stops by the others."""
    seeds = analysis.grid.study.sequential
    if len(analysis.envs) > 1 or (seeds and seeds.until == "overall"):
        return analysis.overall.assign(test="rank test within envs")
    chances = analysis.overall[["algorithm", "other", "envs", "probability", "low", "high"]]
    swapped = chances.assign(algorithm=chances.other, other=chances.algorithm)
    swapped[["probability", "low", "high"]] = 1 - chances[["probability", "high", "low"]].to_numpy()
    rows = analysis.comparisons.merge(pd.concat([chances, swapped]), on=["algorithm", "other"])
    tests = {"welch": "test of the means", "rank_sum": "rank test"}
    return rows.assign(test=rows.test.map(tests))


def rivals(analysis: Analysis, label: str | None) -> dict[str, Any]:
    """Its rows of `verdicts` by the other algorithm, the strongest of those first."""
    rows = [x for x in verdicts(analysis).itertuples() if label in (x.algorithm, x.other)]
    rows.sort(key=lambda x: x.probability if x.algorithm == label else 1 - x.probability)
    return {x.other if x.algorithm == label else x.algorithm: x for x in rows}


def unequal_budgets(analysis: Analysis, label: str, other: str) -> list[tuple[str, int, int]]:
    """The envs on which the two have different budgets, with those."""
    steps = wording.budgets(analysis)
    both = ((env, steps.get((label, env)), steps.get((other, env))) for env in analysis.envs)
    return [(env, ours, theirs) for env, ours, theirs in both if ours and theirs and ours != theirs]


def aggregates(analysis: Analysis, metric: str = "iqm") -> dict[str, Any]:
    return {x.algorithm: x for x in analysis.aggregates.itertuples() if x.metric == metric}


def best_of(values: dict[str, float], digits: int | None) -> list[str]:
    """The highest, and those that are printed alike. None is the best of one."""
    if len(values) < 2:
        return []
    top = max(values.values())
    decimals = wording.decimals_for(top) if digits is None else digits
    return [label for label, x in values.items() if round(x, decimals) == round(top, decimals)]


def means_by_env(analysis: Analysis) -> dict[str, dict[str, float]]:
    means: dict[str, dict[str, float]] = {env: {} for env in analysis.envs}
    for row in analysis.summary.dropna(subset="mean").itertuples():
        means[row.env][row.algorithm] = row.mean
    return means


def marks(analysis: Analysis) -> dict[tuple[str, str], str]:
    """By algorithm and env: what a test found against the focus, or else the highest mean."""
    focus = [label for label in analysis.grid.focus if label in analysis.algorithms]
    against = {
        env: focus or [label for label, x in means.items() if x == max(means.values())]
        for env, means in means_by_env(analysis).items()
    }
    found = {}
    for pair in analysis.comparisons.query("verdict == 'better'").itertuples():
        if pair.algorithm in against[pair.env]:
            found[pair.other, pair.env] = WORSE
        elif pair.other in against[pair.env]:
            found[pair.algorithm, pair.env] = BETTER
    return found
