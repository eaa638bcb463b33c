"""Student's t on pairs of measurements."""

import math
from typing import Any

import numpy as np
from scipy.special import stdtr

from seedbed.perf.compare.model import Estimate
from seedbed.statistics.intervals import Floats, students_t

SMALLEST_OF_INTEREST = 0.01


def paired_difference(baseline: Floats, candidate: Floats) -> Estimate:
    estimate, low, high = map(float, students_t(candidate - baseline))
    return Estimate(
        baseline=baseline.mean(),
        candidate=candidate.mean(),
        estimate=estimate,
        low=None if math.isnan(low) else low,
        high=None if math.isnan(high) else high,
        n=len(baseline),
    )


def paired_ratio(baseline: Floats, candidate: Floats) -> Estimate:
    """On logarithms, so that swapping the variants gives exactly the reciprocal."""
    logs = paired_difference(np.log(baseline), np.log(candidate)).model_dump(exclude={"n"})
    ratios: dict[str, Any] = {key: x if x is None else math.exp(x) for key, x in logs.items()}
    return Estimate(**ratios, n=len(baseline))


def paired_p(differences: Floats) -> float:
    if not np.ptp(differences):
        return math.nan
    t = differences.mean() * math.sqrt(len(differences)) / differences.std(ddof=1)
    return float(2 * stdtr(len(differences) - 1, -abs(t)))
