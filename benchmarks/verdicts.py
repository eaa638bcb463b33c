"""How often verdicts are false, how many seeds they take, and what a mean's interval covers.

python benchmarks/verdicts.py [--only errors overall spreads power ...] [--adastop SAC.txt TD3.txt]
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.stats import rankdata, trim_mean

from seedbed.statistics import ALPHA, significance
from seedbed.statistics.aggregate_scores import METRICS, aggregate
from seedbed.statistics.intervals import Bounds, Floats, Method, clipped, mean_intervals, students_t
from seedbed.statistics.significance import Sample
from seedbed.statistics.spending import decide

Shape = tuple[int, ...]
Draw = Callable[[np.random.Generator, Shape], Floats]
Row = Sequence[object]
Test = Callable[[Floats, Floats, float], Floats]
"""The p values of many pairs at once. Those above the last argument may be too low."""

STUDIES = 4_000
INTERVAL_STUDIES = 20_000
POPULATION = 1_000_000
BOUNDS = Bounds(0, 500)
LOOKS = [5, 10, 15, 20]
PLANS = [[2], [3], [5], [10], [2, 4, 6, 8], [3, 6, 9, 12], LOOKS]


def normal(mean: float, spread: float) -> Draw:
    return lambda g, shape: g.normal(mean, spread, shape)


def mixed(share: float, some: Draw, rest: Draw) -> Draw:
    return lambda g, shape: np.where(g.random(shape) < share, some(g, shape), rest(g, shape))


def anywhere(generator: np.random.Generator, shape: Shape) -> Floats:
    return generator.uniform(*BOUNDS, shape)


AT_CAP, FAILED = normal(BOUNDS.high, 0), normal(20, 3)
SHAPES: dict[str, Draw] = {
    "normal": normal(250, 40),
    "skewed": lambda g, shape: 100 + g.exponential(30, shape),
    "two-peaked": mixed(0.3, normal(100, 30), normal(300, 30)),
    "capped": normal(500, 60),
}
NARROW_PEAKS = {"two narrow peaks": mixed(0.5, FAILED, normal(400, 3))}
CAPPED = {
    "50% at the cap, the rest anywhere": mixed(0.5, AT_CAP, anywhere),
    "80% at the cap, the rest anywhere": mixed(0.8, AT_CAP, anywhere),
    "97% at the cap, the rest fail": mixed(0.97, AT_CAP, FAILED),
    "70% at the cap, the rest fail": mixed(0.7, AT_CAP, FAILED),
    "50% at the cap, the rest fail": mixed(0.5, AT_CAP, FAILED),
    "20% at the cap, the rest fail": mixed(0.2, AT_CAP, FAILED),
}


def scores(draw: Draw, shape: Shape, seed: int = 0, shift: float = 0) -> Floats:
    return np.clip(draw(np.random.default_rng(seed), shape) + shift, *BOUNDS)


def true_mean(draw: Draw) -> float:
    return float(scores(draw, (POPULATION,), seed=99).mean())


def welch_alone(x: Floats, y: Floats, _: float) -> Floats:
    return significance.welch_p(x, y)


def on_one_env(x: Floats, y: Floats, up_to: float) -> Floats:
    """For `[..., seeds]`. Seedbed's p is never below Welch's, so only small ones are worked out."""
    p = significance.welch_p(x, y)
    for at in zip(*np.nonzero(p <= up_to), strict=True):
        p[at] = significance.difference_test(Sample(x[at]), Sample(y[at]))[1]
    return p


def across_envs(x: Floats, y: Floats, up_to: float) -> Floats:
    """Likewise for `[..., envs, seeds]`, with NaN for a seed that an env did not get."""
    both = list(zip(np.moveaxis(x, -2, 0), np.moveaxis(y, -2, 0), strict=True))
    p = np.where(np.isnan(x).any(axis=(-2, -1)), 0, significance.brunner_munzel(both)[1])
    for at in zip(*np.nonzero(p <= up_to), strict=True):
        ours, theirs = ([Sample(row[~np.isnan(row)]) for row in z[at]] for z in (x, y))
        p[at] = significance.across_envs_test(list(zip(ours, theirs, strict=True)))[1]
    return p


def pairs_of(runs: Floats, axis: int) -> tuple[Floats, Floats]:
    first, second = np.array(list(combinations(range(runs.shape[axis]), 2))).T
    return runs.take(first, axis), runs.take(second, axis)


def replay(
    x: Floats, y: Floats, looks: Sequence[int], test: Test = on_one_env, alpha: float = ALPHA
) -> tuple[NDArray[np.bool_], NDArray[np.int_]]:
    """Whether each pair was decided, and its seeds. Pairs lie along the last axis of the result.

    A side with other than `looks[-1]` seeds is an import, which has them all at every look.
    Of several pairs, only the first verdict is exact, which is all that an error rate needs.
    """
    shape = x.shape[: -2 if test is across_envs else -1]
    is_open, seeds = np.ones(shape, bool), np.zeros(shape, int)
    for look, n in enumerate(looks):
        seeds[is_open], p = n, np.ones(shape)
        sides = (z[is_open][..., : n if z.shape[-1] == looks[-1] else None] for z in (x, y))
        p[is_open] = test(*sides, alpha / shape[-1])
        is_open, _ = decide(p, is_open, looks, look, alpha)
    return ~is_open, seeds


def percent(flags: Any) -> str:
    return f"{100 * np.mean(flags):.1f}"


def named(looks: Sequence[int]) -> str:
    return f"{looks[0]} fixed" if len(looks) == 1 else f"{looks[0]} to {looks[-1]}"


SHARED = SHAPES | NARROW_PEAKS | {"at the cap or fails": CAPPED["70% at the cap, the rest fail"]}


def errors() -> Iterator[Row]:
    """% of studies with a false verdict on a single env: 2 algorithms / 7 algorithms on 5 envs."""
    yield ["scores", *map(named, PLANS)]
    for name, draw in SHARED.items():
        row = [name]
        for looks in PLANS:
            rates = []
            for algorithms, envs in [(2, 1), (7, 5)]:
                x, y = pairs_of(scores(draw, (STUDIES, envs, algorithms, looks[-1])), 2)
                # Fixed seeds have one family, and added ones a share for each env.
                shape = (STUDIES, envs if len(looks) > 1 else 1, -1, looks[-1])
                decided, _ = replay(
                    x.reshape(shape), y.reshape(shape), looks, alpha=ALPHA / shape[1]
                )
                rates.append(percent(decided.any(axis=(1, 2))))
            row.append(" / ".join(rates))
        yield row


def overall() -> Iterator[Row]:
    """% of studies with a false verdict across envs: 2 algorithms on 2 / on 26 / 4 on 5 envs."""
    yield ["scores", *map(named, PLANS)]
    for name, draw in SHARED.items():
        row = [name]
        for looks in PLANS:
            rates = []
            for algorithms, envs in [(2, 2), (2, 26), (4, 5)]:
                x, y = pairs_of(scores(draw, (STUDIES, algorithms, envs, looks[-1])), 1)
                rates.append(percent(replay(x, y, looks, across_envs)[0].any(axis=1)))
            row.append(" / ".join(rates))
        yield row


def following() -> Iterator[Row]:
    """% of false verdicts across envs, where `until: each_env` has chosen the seeds."""
    yield ["scores", "1 env", "2 envs", "5 envs"]
    for name in ("normal", *NARROW_PEAKS):
        rates = []
        for envs in (1, 2, 5):
            x, y = scores(SHARED[name], (2, STUDIES, envs, 1, LOOKS[-1]))
            _, seeds = replay(x, y, LOOKS, alpha=ALPHA / envs)
            x, y = (np.where(np.arange(LOOKS[-1]) < seeds[..., None], z, np.nan) for z in (x, y))
            decided, used = replay(x.swapaxes(1, 2), y.swapaxes(1, 2), LOOKS, across_envs)
            rates.append(percent(decided & (used <= seeds.max(axis=1))))
        yield [name, *rates]


def spreads() -> Iterator[Row]:
    """% of false verdicts where the means are equal, and the spreads are 8 and 1."""
    counts = (1, 2, 3, 5, 10, 26)
    yield [
        "seeds, noisy against steady",
        "Welch alone",
        "single env",
        *(f"across {x}" for x in counts),
    ]
    steps = [3, 6, 9, 12]
    for looks, steady in [([3], 3), ([5], 5), ([3], 10), ([10], 3), (steps, 12), (steps, 10)]:
        x, y = (
            scores(normal(250, 5 * spread), (STUDIES, 1, max(counts), n), seed=spread)
            for spread, n in ((8, looks[-1]), (1, steady))
        )
        rates = [replay(x[:, :, 0], y[:, :, 0], looks, t)[0] for t in (welch_alone, on_one_env)]
        rates += [replay(x[:, :, :n], y[:, :, :n], looks, across_envs)[0] for n in counts]
        yield [
            f"{named(looks)} against {'as many' if steady == looks[-1] else steady}",
            *map(percent, rates),
        ]


def two_algorithms(draw: Draw, lead: float) -> tuple[Floats, Floats]:
    shape = (STUDIES, 1, LOOKS[-1])
    return scores(draw, shape, 1), scores(draw, shape, 2, -lead)


def power() -> Iterator[Row]:
    """One env and 4 looks, with the gap that Welch's test finds 90% of the time in 20 seeds."""
    yield ["scores", "power", "with Welch's test alone", "mean seeds", "% overstated"]
    for name, draw in SHAPES.items():

        def excess_power(lead: float, draw: Draw = draw) -> float:
            return float((significance.welch_p(*two_algorithms(draw, lead)) <= ALPHA).mean() - 0.9)

        x, y = two_algorithms(draw, brentq(excess_power, 0, 150, xtol=0.01))
        decided, seeds = replay(x, y, LOOKS)
        gaps = np.nanmean(np.where(np.arange(LOOKS[-1]) < seeds[..., None], x - y, np.nan), axis=2)
        overstated = gaps[decided].mean() / (x - y).mean() - 1
        alone, _ = replay(x, y, LOOKS, welch_alone)
        yield [
            name,
            percent(decided),
            percent(alone),
            f"{seeds.mean():.1f}",
            f"{100 * overstated:.0f}",
        ]


def suite() -> Iterator[Row]:
    """Two algorithms on 26 envs, with the same gap on each."""
    yield ["seeds", "gap in standard deviations", "% decided", "runs until overall", "each_env"]
    for looks, gap in product(([3, 6, 9, 12], range(5, 31, 5)), (0.3, 0.5)):
        x, y = scores(SHAPES["normal"], (2, STUDIES // 20, 1, 26, looks[-1]))
        decided, seeds = replay(x + 40 * gap, y, looks, across_envs)
        _, each = replay((x + 40 * gap).swapaxes(1, 2), y.swapaxes(1, 2), looks, alpha=ALPHA / 26)
        yield [
            named(looks),
            gap,
            percent(decided),
            *(f"{52 * n.mean():.0f}" for n in (seeds, each)),
        ]


def permuted_ranks(x: Floats, y: Floats, _: float) -> Floats:
    """Brunner and Munzel's statistic against 2,000 of its permutations. Seedbed does not use it."""
    generator, n, found = np.random.default_rng(0), x.shape[-1], []
    orders = np.vstack([np.arange(2 * n), generator.random((2_000, 2 * n)).argsort(axis=1)])
    for pooled in np.concatenate([x, y], axis=-1):
        ranks = rankdata(pooled)[orders].reshape(-1, 2, n)
        placements = ranks - rankdata(ranks, axis=2)
        with np.errstate(all="ignore"):
            t = abs(np.diff(ranks.mean(axis=2))[:, 0]) / np.sqrt(placements.var(axis=2).sum(axis=1))
        found.append(np.mean(t >= t[0] - 1e-9))
    return np.array(found)


def adastop(files: Sequence[Path]) -> Iterator[Row]:
    """SAC against TD3 on HalfCheetah, drawn from the runs of Colas et al. (2019), in 4 looks."""
    yield ["test", "power", "mean seeds", "% false at spreads of 8 and 1, looks of 3"]
    generator, shape = np.random.default_rng(0), (STUDIES // 4, 1, LOOKS[-1])
    x, y = (generator.choice(runs, shape) for runs in map(np.loadtxt, files))
    noisy, steady = (scores(normal(250, 5 * x), (*shape[:2], 12), seed=x) for x in (8, 1))
    for test in (welch_alone, on_one_env, permuted_ranks):
        decided, seeds = replay(x, y, LOOKS, test)
        false, _ = replay(noisy, steady, [3, 6, 9, 12], test)
        yield [test.__name__, f"{decided.mean():.2f}", f"{seeds.mean():.1f}", percent(false)]


def failures() -> Iterator[Row]:
    """% of studies with a verdict, where the means are equal but one algorithm sometimes fails."""
    yield [
        "% of its runs that fail",
        "5 to 20 seeds",
        "5 fixed",
        "20 fixed",
        "5 fixed, across 5 envs",
    ]
    for share in (0.02, 0.05, 0.1, 0.3):
        shaky, shape = mixed(share, FAILED, normal(400, 20)), (STUDIES, 1, 5, LOOKS[-1])
        x, y = scores(shaky, shape, 1), scores(normal(true_mean(shaky), 20), shape, 2)
        rates = [replay(x[:, :, 0, : n[-1]], y[:, :, 0, : n[-1]], n)[0] for n in (LOOKS, [5], [20])]
        rates.append(replay(x[..., :5], y[..., :5], [5], across_envs)[0])
        yield [f"{100 * share:.0f}", *map(percent, rates)]


def raising() -> Iterator[Row]:
    """% of false verdicts between two algorithms, if `max` is raised whenever there is none."""
    yield ["max", "false verdicts"]
    runs, decided = scores(SHAPES["normal"], (2, STUDIES, 1, 40)), np.zeros((STUDIES, 1), bool)
    for most in (20, 40):
        x, y = runs[..., :most]
        decided |= replay(x, y, range(5, most + 1, 5))[0]
        yield [most if most == 20 else f"then {most}", percent(decided)]


def coverage() -> Iterator[Row]:
    """% coverage of a mean where there is an interval: Student's t / default / guaranteed."""
    counts = (3, 5, 10, 30)
    yield ["scores", *(f"{n} seeds" for n in counts), "mean width at 5 seeds", "% without one"]
    for name, draw in (SHAPES | CAPPED).items():
        truth, rates, widths, lacking = true_mean(draw), [], [], ""
        for n in counts:
            runs = scores(draw, (n, INTERVAL_STUDIES))
            methods: dict[Method, Floats] = {"calibrated": runs, "guaranteed": runs[:, :2_000]}
            found = [clipped(students_t(runs), *BOUNDS)]
            found += [mean_intervals(own, method, bounds=BOUNDS) for method, own in methods.items()]
            holds = [((x.low <= truth) & (truth <= x.high))[~np.isnan(x.low)] for x in found]
            rates.append(" / ".join(map(percent, holds)))
            if n == 5:
                widths = [f"{np.nanmean(x.high - x.low):.0f}" for x in found]
                lacking = percent(np.isnan(found[1].low))
        yield [name, *rates, " / ".join(widths), lacking]


def aggregates() -> Iterator[Row]:
    """% coverage of the default over 5 envs with bounds, where there is an interval."""
    yield ["scores", "seeds", *METRICS]
    for name, n in product(list(CAPPED)[1:4:2], (3, 10)):
        population = scores(CAPPED[name], (POPULATION,), seed=99) / BOUNDS.high
        mean = population.mean()
        truth = np.array([trim_mean(population, 0.25), mean, mean, 1 - mean])
        ends = np.array(
            [
                list(aggregate(runs, resamples=1_000, bounds=[Bounds(0, 1)] * 5).values())
                for runs in scores(CAPPED[name], (500, n, 5)) / BOUNDS.high
            ]
        )
        holds = (ends[..., 1] - 1e-9 <= truth) & (truth <= ends[..., 2] + 1e-9)
        given = ~np.isnan(ends[..., 1])
        yield [name, n, *(percent(x[own]) for x, own in zip(holds.T, given.T, strict=True))]


def print_table(rows: Iterable[Row]) -> None:
    for index, row in enumerate(rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
        if not index:
            print("|---" * len(row) + "|")


if __name__ == "__main__":
    verdicts = (errors, overall, following, spreads, power, suite, failures, raising)
    tables = {x.__name__: x for x in (*verdicts, coverage, aggregates)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=list(tables), default=list(tables))
    parser.add_argument("--adastop", nargs=2, type=Path, help="two files with a score on each line")
    options = parser.parse_args()
    if options.adastop:
        print_table(adastop(options.adastop))
    for chosen in options.only:
        print(f"\n{tables[chosen].__doc__}\n")
        print_table(tables[chosen]())
