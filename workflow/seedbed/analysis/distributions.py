"""Frames of performance profiles, and of the probability of improvement of each pair."""

from itertools import combinations

import numpy as np
import pandas as pd

from seedbed.analysis.aggregates import INTERVAL, AcrossEnvs, fewest_runs
from seedbed.analysis.cells import padded
from seedbed.statistics.run_distributions import performance_profile, probability_of_improvement
from seedbed.statistics.significance import ranked

THRESHOLDS = 101


def profiles(across: AcrossEnvs) -> pd.DataFrame:
    rows, method = [], across.cells.method
    if across.scores:
        pooled = np.concatenate([scores.ravel() for scores in across.scores.values()])
        # A few runs far above the range would squeeze all others into a corner.
        top = min(np.nanmax(pooled), max(2, 1.5 * np.nanquantile(pooled, 0.9)))
        thresholds = np.linspace(min(0, np.nanmin(pooled)), max(1, top), THRESHOLDS)
    for label, scores in across.scores.items():
        profile = performance_profile(scores, thresholds, method, across.curve_resamples)
        about = [fewest_runs(scores), len(across.envs), method]
        rows += [[label, *point, *about] for point in zip(thresholds, *profile, strict=True)]
    return pd.DataFrame(rows, columns=["algorithm", "threshold", *INTERVAL])


def improvement(across: AcrossEnvs) -> pd.DataFrame:
    """Each pair on the envs that the two share, which needs only the order of their runs."""
    cells, rows = across.cells, []
    samples = {
        label: {e: own for e in cells.envs if len((own := cells.sample(label, e)).scores)}
        for label in cells.algorithms
    }
    for pair in combinations(cells.algorithms, 2):
        ours, theirs = (samples[label] for label in pair)
        if envs := [env for env in ours if env in theirs]:
            by_env = [ranked(ours[env], theirs[env]) for env in sorted(envs)]
            x, y = map(padded, zip(*by_env, strict=True))
            chance = probability_of_improvement(x, y, cells.method, across.curve_resamples)
            about = [fewest_runs(x, y), len(envs), cells.method, "; ".join(envs)]
            rows.append([*pair, *map(float, chance), *about])
    return pd.DataFrame(rows, columns=["algorithm", "other", *INTERVAL, "env_names"])
