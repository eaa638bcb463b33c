"""How often added seeds give a false verdict, how many they save, and what bounded intervals cover.

python benchmarks/verdicts.py [--only errors power unequal raising coverage aggregates]
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.stats import trim_mean

from seedbed.statistics.aggregate_scores import METRICS, aggregate
from seedbed.statistics.intervals import UNBOUNDED, Bounds, Floats, Method, mean_intervals
from seedbed.statistics.significance import ALPHA, p_values
from seedbed.statistics.spending import decide

Shape = tuple[int, ...]
Draw = Callable[[np.random.Generator, Shape], Floats]
Row = Sequence[object]

STUDIES = 20_000
INTERVAL_STUDIES = 2_000
POPULATION = 1_000_000
BOUNDS = Bounds(0, 500)
LOOKS = [5, 10, 15, 20]
METHODS: tuple[Method, ...] = ("calibrated", "guaranteed")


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


def replay(
    runs: Floats, looks: Sequence[int], alpha: float = ALPHA
) -> tuple[NDArray[np.bool_], NDArray[np.int_]]:
    """For `[..., algorithms, seeds]`: whether each pair was decided, and the seeds that it took."""
    first, second = np.array(list(combinations(range(runs.shape[-2]), 2))).T
    is_open = np.ones((*runs.shape[:-2], len(first)), bool)
    seeds = np.zeros(is_open.shape, int)
    for look, n in enumerate(looks):
        seeds[is_open] = n
        p = p_values(runs[..., first, :n], runs[..., second, :n])
        is_open, _ = decide(p, is_open, looks, look, alpha)
    return ~is_open, seeds


def percent(flags: Any) -> str:
    return f"{100 * np.mean(flags):.1f}"


def covered(
    runs: Floats, truth: float, method: Method, bounds: Bounds, resamples: int = 2_000
) -> tuple[str, float]:
    """For `[seeds, studies]`: the coverage, where no interval is a miss, and the median width."""
    parts = [mean_intervals(x, method, resamples, bounds) for x in np.array_split(runs, 8, axis=1)]
    _, low, high = np.concatenate(parts, axis=1)
    return percent((low <= truth) & (truth <= high)), float(np.median(np.nan_to_num(high - low)))


def errors() -> Iterator[Row]:
    """% of studies with any false verdict, where all algorithms share one distribution."""
    sizes = [(2, 1), (5, 1), (5, 3)]
    yield ["scores", "looks", "2 algorithms", "5 algorithms", "5 algorithms, 3 envs"]
    plans = [LOOKS, [5, 10, 15, 20, 25, 30], [3, 6, 9, 12]]
    cases = [*product(SHAPES | NARROW_PEAKS, plans), *product(NARROW_PEAKS, [[10, 15, 20, 25, 30]])]
    for name, looks in cases:
        draw = (SHAPES | NARROW_PEAKS)[name]
        rates = []
        for algorithms, envs in sizes:
            runs = scores(draw, (STUDIES, envs, algorithms, looks[-1]))
            rates.append(percent(replay(runs, looks, ALPHA / envs)[0].any(axis=(1, 2))))
        yield [name, f"{looks[0]}, {looks[1]} ... {looks[-1]}", *rates]


def two_algorithms(draw: Draw, lead: float) -> Floats:
    shape = (STUDIES, LOOKS[-1])
    return np.stack([scores(draw, shape, 1), scores(draw, shape, 2, -lead)], axis=1)


def power() -> Iterator[Row]:
    """Two algorithms and 4 looks, with the gap that 20 fixed seeds find 90% of the time."""
    yield [
        *["scores", "power", "mean seeds", "% saved", "% by which the gap is overstated"],
        "coverage after stopping, default / guaranteed",
    ]
    for name, draw in SHAPES.items():

        def excess_power(lead: float, draw: Draw = draw) -> float:
            return float(replay(two_algorithms(draw, lead), LOOKS[-1:])[0].mean() - 0.9)

        runs = two_algorithms(draw, brentq(excess_power, 0, 150, xtol=0.01))
        decided, seeds = (x[:, 0] for x in replay(runs, LOOKS))
        used = np.where(np.arange(LOOKS[-1]) < seeds[:, None, None], runs, np.nan)
        gaps = -np.diff(np.nanmean(used, axis=2))[:, 0]
        found, truth = decided & (gaps > 0), true_mean(draw)
        overstated = gaps[found].mean() / (runs[:, 0] - runs[:, 1]).mean() - 1
        leader = used[:INTERVAL_STUDIES, 0].T
        yield [
            *[name, percent(found), f"{seeds.mean():.1f}", percent(1 - seeds / LOOKS[-1])],
            f"{100 * overstated:.0f}",
            " / ".join(covered(leader, truth, method, BOUNDS, 10_000)[0] for method in METHODS),
        ]


def unequal() -> Iterator[Row]:
    """% of studies with a verdict, where the means are equal but one algorithm sometimes fails."""
    yield ["% of its runs that fail", "looks at 5, 10, 15, 20", "5 fixed seeds", "20 fixed seeds"]
    for share in (0.02, 0.05, 0.1, 0.3):
        shaky, shape = mixed(share, FAILED, normal(400, 20)), (STUDIES, LOOKS[-1])
        steady = normal(true_mean(shaky), 20)
        runs = np.stack([scores(shaky, shape, 1), scores(steady, shape, 2)], axis=1)
        yield [f"{100 * share:.0f}", *(percent(replay(runs, x)[0]) for x in (LOOKS, [5], [20]))]


def raising() -> Iterator[Row]:
    """% of false verdicts between two algorithms, if `max` is raised whenever there is none."""
    yield ["max", "false verdicts"]
    runs, decided = scores(SHAPES["normal"], (STUDIES, 2, 80)), np.zeros((STUDIES, 1), bool)
    for most in (20, 40, 80):
        decided |= replay(runs, range(5, most + 1, 5))[0]
        yield [most if most == 20 else f"then {most}", percent(decided)]


def coverage() -> Iterator[Row]:
    """% coverage of a cell's mean, as without bounds / default / guaranteed."""
    counts = (3, 5, 10, 30)
    yield ["scores", *(f"{n} seeds" for n in counts), "median width at 5 seeds"]
    ways: list[tuple[Method, Bounds]] = [("calibrated", UNBOUNDED), *product(METHODS, [BOUNDS])]
    for name, draw in (SHAPES | CAPPED).items():
        truth = true_mean(draw)
        found = {
            n: [covered(scores(draw, (n, INTERVAL_STUDIES)), truth, *way) for way in ways]
            for n in counts
        }
        widths = " / ".join(f"{width:.0f}" for _, width in found[5])
        yield [name, *(" / ".join(rate for rate, _ in found[n]) for n in counts), widths]


def aggregates() -> Iterator[Row]:
    """% coverage of the default over 5 envs with bounds."""
    yield ["scores", "seeds", *METRICS]
    envs, studies = 5, INTERVAL_STUDIES // 4
    for name, n in product(list(CAPPED)[1:4:2], (3, 10)):
        population = scores(CAPPED[name], (POPULATION,), seed=99) / BOUNDS.high
        mean = population.mean()
        truth = np.array([trim_mean(population, 0.25), mean, mean, 1 - mean])
        ends = np.array(
            [
                list(aggregate(runs, resamples=1_000, bounds=[Bounds(0, 1)] * envs).values())
                for runs in scores(CAPPED[name], (studies, n, envs)) / BOUNDS.high
            ]
        )
        holds = (ends[..., 1] - 1e-9 <= truth) & (truth <= ends[..., 2] + 1e-9)
        yield [name, n, *map(percent, holds.T)]


def print_table(rows: Iterable[Row]) -> None:
    for index, row in enumerate(rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
        if not index:
            print("|---" * len(row) + "|")


if __name__ == "__main__":
    tables = {x.__name__: x for x in (errors, power, unequal, raising, coverage, aggregates)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(tables), default=list(tables))
    for chosen in parser.parse_args().only:
        print(f"\n{tables[chosen].__doc__}\n")
        print_table(tables[chosen]())
