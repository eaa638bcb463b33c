"""The frames of pairwise tests: by Holm's rule for fixed seeds, and by the looks for added ones."""

import math
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from seedbed.analysis.cells import Cells, padded
from seedbed.analysis.per_env import CURVE_RESAMPLES
from seedbed.analysis.sequential import Comparison, Replay
from seedbed.statistics import ALPHA, significance
from seedbed.statistics.intervals import Floats, mean_intervals
from seedbed.statistics.run_distributions import probability_of_improvement

COMPARISONS = ["env", "algorithm", "other", "n", "other_n", "difference", "p", "p_holm"]
COMPARISONS += ["verdict", "seeds_needed", "test", "ruled_out", "look", "p_needed", "waiting"]
COMPARISONS += ["all_ahead"]
OVERALL = ["algorithm", "other", "envs", "n", "other_n", "probability", "low", "high", "p"]
OVERALL += ["verdict", "p_holm", "look", "p_needed", "waiting"]


def comparisons(cells: Cells) -> pd.DataFrame:
    """A row for each tested pair on each env, the one that is ahead first."""
    found = [each for env in cells.envs for each in _tested(cells, env)]
    rows = [
        row | _on_env(cells, each, strictest=ALPHA / len(found))
        for each, row in zip(found, _verdicts(cells, found), strict=True)
    ]
    types = {"seeds_needed": "Int64", "look": "Int64", "ruled_out": "float"}
    flags = dict.fromkeys(["waiting", "all_ahead"], "bool")
    return pd.DataFrame(rows, columns=COMPARISONS).astype(types | flags)


def overall(cells: Cells) -> pd.DataFrame:
    """A row for each tested pair, across the envs that the two share."""
    found = _tested(cells, None)
    rows = _verdicts(cells, found)
    for each, row in zip(found, rows, strict=True):
        # In the order in which `improvement` resamples them.
        by_env = dict(zip(each.envs, each.samples, strict=True))
        ranks = (significance.ranked(*by_env[env]) for env in sorted(by_env))
        x, y = map(padded, zip(*ranks, strict=True))
        chance = probability_of_improvement(
            x, y, cells.method, min(cells.resamples, CURVE_RESAMPLES)
        )
        row |= dict(zip(["probability", "low", "high"], map(float, chance), strict=True))
        row["envs"] = len(each.envs)
    return pd.DataFrame(rows, columns=OVERALL).astype({"look": "Int64", "waiting": "bool"})


def _tested(cells: Cells, env: str | None) -> list[Comparison]:
    """On that env or across all. Pairs that have no results to compare are left out."""
    envs, grid = [env] if env else cells.envs, cells.grid
    samples = {
        label: {e: sample for e in envs if len((sample := cells.sample(label, e)).scores)}
        for label in cells.algorithms
    }
    labels = [label for label in samples if samples[label]]
    if env:
        means = {x: samples[x][env].filled.mean() for x in labels if samples[x][env].has_mean}
        labels.sort(key=lambda label: -means.get(label, -math.inf))
    if grid.adds_seeds:
        found = Replay(grid, env, lambda label, e, _: cells.runs[label, e]).comparisons
    else:
        found = [Comparison(pair, envs) for pair in grid.tested_pairs(labels)]
    by_pair = {frozenset(each.labels): each for each in found}
    ordered = []
    for each in filter(None, map(by_pair.get, map(frozenset, combinations(labels, 2)))):
        if not each.samples:
            ours, theirs = (samples[label] for label in each.labels)
            each.envs = [e for e in each.envs if e in ours and e in theirs]
            if not each.envs:
                continue
            each.test([(ours[e], theirs[e]) for e in each.envs], is_overall=not env)
            each.p = math.nan if each.is_waiting else each.p
        if each.sign < 0:
            each.labels, each.samples = each.labels[::-1], [(y, x) for x, y in each.samples]
        ordered.append(each)
    return ordered


def _verdicts(cells: Cells, family: list[Comparison]) -> list[dict[str, Any]]:
    """The columns that both frames have."""
    adjusted = np.full(len(family), np.nan)
    if not cells.grid.adds_seeds:
        adjusted = significance.holm(np.array([each.p for each in family]))
    rows = []
    for each, p_holm in zip(family, adjusted, strict=True):
        pooled = (np.concatenate(significance.ranked(*both)) for both in each.samples)
        is_tie = not (any(map(np.ptp, pooled)) or math.isnan(each.p) or each.is_waiting)
        each.is_decided |= bool(p_holm <= ALPHA)
        n, other_n = (min(len(x.scores) for x in side) for side in zip(*each.samples, strict=True))
        unsettled = "tie" if is_tie and min(n, other_n) > 1 else "undecided"
        rows.append(
            {"algorithm": each.labels[0], "other": each.labels[1], "n": n, "other_n": other_n}
            | {"p": each.p, "p_holm": p_holm, "verdict": "better" if each.is_decided else unsettled}
            | {"look": each.look, "p_needed": each.level, "waiting": each.is_waiting}
        )
    return rows


def _on_env(cells: Cells, each: Comparison, strictest: float) -> dict[str, Any]:
    (env,), (samples,) = each.envs, each.samples
    x, y = significance.comparable(*samples)
    have_means = all(sample.has_mean for sample in samples)
    row = {
        "env": env,
        "difference": x.mean() - y.mean() if have_means else math.nan,
        "test": "welch" if have_means else "rank_sum",
        "all_ahead": x.min() > y.max(),
    }
    if have_means and not each.is_decided and not each.is_waiting:
        if cells.grid.published.keys().isdisjoint(each.labels):
            row["seeds_needed"] = significance.seeds_needed(x, y, strictest)
        row["ruled_out"] = _ruled_out(cells, env, dict(zip(each.labels, (x, y), strict=True)))
    return row


def _ruled_out(cells: Cells, env: str, scores: dict[str, Floats]) -> float:
    """The true means differ by no more than this, with 95% confidence; NaN if that is unknown."""
    a, b = bounds = [cells.bounds(label, env).score.unless_passed(z) for label, z in scores.items()]
    if cells.method != "guaranteed" and any(map(np.ptp, scores.values())):
        widest = max(a.high - b.low, b.high - a.low)
        return float(np.minimum(significance.largest_difference(*scores.values()), widest))
    ours, theirs = (
        mean_intervals(z[:, None], "guaranteed", CURVE_RESAMPLES, own)
        for z, own in zip(scores.values(), bounds, strict=True)
    )
    return float(np.maximum(ours.high - theirs.low, theirs.high - ours.low)[0])
