"""From recorded pairs to a verdict. It never looks at a clock."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from scipy.special import nctdtr, stdtrit

from seedbed.errors import SeedbedError, check_name, counted
from seedbed.perf.compare.attribution import timer_changes
from seedbed.perf.compare.model import Estimate, Gate, Learning, Metric, Pair, Result
from seedbed.perf.compare.paired import SMALLEST_OF_INTEREST, paired_difference, paired_ratio
from seedbed.statistics import ALPHA
from seedbed.statistics.intervals import Floats
from seedbed.statistics.significance import POWER

FIELDS: dict[Metric, str] = {"wall": "wall_s", "cpu": "cpu_s", "throughput": "throughput"}
MAX_PAIRS = 10_000
SAME_WORK = 0.01


def timed(pairs: Sequence[Pair]) -> list[Pair]:
    """A run that diverges ends early, which must not pass for speed."""
    return [pair for pair in pairs if not (pair.baseline.diverged or pair.candidate.diverged)]


def compare_pairs(
    pairs: Sequence[Pair], metric: Metric = "wall", limit: float | None = None
) -> Result:
    check_name("metric", metric, FIELDS)
    usable = timed(pairs)
    if len(usable) < 2:
        raise SeedbedError(
            f"runs diverged in {len(pairs) - len(usable)} of {counted(len(pairs), 'pair')}, "
            "which leaves too few to time"
        )
    ratios = {name: paired_ratio(*values(usable, name)) for name in FIELDS}
    slowdown, low, high = as_time(ratios[metric], metric)
    verdict: Literal["faster", "slower", "cannot tell"]
    verdict = "slower" if low > 1 else "faster" if high < 1 else "cannot tell"
    detectable = more = None
    if verdict == "cannot tell":
        effect = max(abs(math.log(slowdown)), math.log1p(SMALLEST_OF_INTEREST))
        baseline, candidate = np.log(values(usable, metric))
        detectable, more = math.expm1(effect), _more_pairs(candidate - baseline, effect)
    return Result(
        verdict=verdict,
        more_pairs=more,
        detectable=detectable,
        gate=None if limit is None else _gate(pairs, ratios, metric, limit),
        ratios=ratios,
        timers=timer_changes(usable),
        learning=_learning(pairs),
    )


def _gate(
    pairs: Sequence[Pair], ratios: dict[Metric, Estimate], metric: Metric, limit: float
) -> Gate:
    slowdowns = [as_time(ratios[name], name) for name in gated_metrics(pairs, metric)]
    if any(low > 1 and slowdown > 1 + limit for slowdown, low, _ in slowdowns):
        return "failed"
    before, after = diverged_runs(pairs)
    is_under = all(high <= 1 + limit for _, _, high in slowdowns)
    return "passed" if is_under and after <= before else "inconclusive"


def gated_metrics(pairs: Sequence[Pair], metric: Metric) -> set[Metric]:
    """A candidate must not pass by taking fewer steps."""
    check_name("metric", metric, FIELDS)
    before, after = mean_steps(pairs)
    return {metric, "throughput"} if after < (1 - SAME_WORK) * before else {metric}


def mean_steps(pairs: Sequence[Pair]) -> tuple[float, float]:
    before, after = np.mean([(x.baseline.steps, x.candidate.steps) for x in timed(pairs)], axis=0)
    return before, after


def diverged_runs(pairs: Sequence[Pair]) -> tuple[int, int]:
    return sum(x.baseline.diverged for x in pairs), sum(x.candidate.diverged for x in pairs)


def values(pairs: Sequence[Pair], metric: Metric) -> Floats:
    """`[2, pairs]`: the baseline's, and the candidate's."""
    check_name("metric", metric, FIELDS)
    sides = [(pair.baseline, pair.candidate) for pair in pairs]
    return np.array([[getattr(timing, FIELDS[metric]) for timing in both] for both in sides]).T


def as_time(ratio: Estimate, metric: Metric) -> tuple[float, float, float]:
    """The estimate, low and high such that more than 1 is slower. NaN without an interval."""
    check_name("metric", metric, FIELDS)
    low, high = ratio.low or math.nan, ratio.high or math.nan
    if metric == "throughput":
        return 1 / ratio.estimate, 1 / high, 1 / low
    return ratio.estimate, low, high


def _more_pairs(differences: Floats, effect: float) -> int | None:
    if not np.ptp(differences):
        return None
    size = effect / differences.std(ddof=1)

    def suffices(n: int) -> bool:
        missed = nctdtr(n - 1, size * math.sqrt(n), stdtrit(n - 1, 1 - ALPHA / 2))
        # It gives NaN for a chance too small to compute.
        return not missed > 1 - POWER

    totals = range(len(differences) + 1, len(differences) + MAX_PAIRS + 1)
    first = bisect_left(totals, True, key=suffices)
    return first + 1 if first < len(totals) else None


def _learning(pairs: Sequence[Pair]) -> Learning:
    scores = [
        both
        for pair in pairs
        for both in zip(pair.baseline.scores, pair.candidate.scores, strict=True)
        if None not in both
    ]
    return Learning(
        identical=all(pair.baseline.bits == pair.candidate.bits for pair in pairs),
        score=paired_difference(*np.array(scores, float).T) if scores else None,
    )


def notices(pairs: Sequence[Pair]) -> Iterator[str]:
    """What a reader needs to know about these pairs, beside the verdict."""
    usable = timed(pairs)
    if len(usable) < len(pairs):
        baseline, candidate = diverged_runs(pairs)
        yield (
            f"Diverged: {counted(baseline, 'run')} of the baseline and {candidate} of the "
            "candidate. Their pairs are left out of the times, and their seeds out of the scores."
        )
    before, after = mean_steps(pairs)
    if abs(after - before) > SAME_WORK * before:
        yield (
            f"The baseline took {before:,.0f} steps and the candidate {after:,.0f}, so only "
            "throughput compares like with like."
        )
    if not all(pair.baseline.exact and pair.candidate.exact for pair in pairs):
        yield "Some runs are not exact, so their bits differ even when nothing has changed."
    startups = [
        [timing.timers.get("startup") for timing in (p.baseline, p.candidate)] for p in usable
    ]
    if startups[0].count(None) == 1:
        yield "A command's throughput includes its start-up, while the other variant's does not."
