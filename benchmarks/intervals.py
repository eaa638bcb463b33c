"""How often the 95% intervals cover the truth, and how long the aggregates take.

python benchmarks/intervals.py [--trials 2000] [--only coverage|speed]
"""

import argparse
import resource
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.stats import trim_mean

from seedbed.statistics.aggregate_scores import METRICS, aggregate
from seedbed.statistics.intervals import Floats, Interval, Method, mean_intervals
from seedbed.statistics.run_distributions import performance_profile, probability_of_improvement

Noise = Callable[[np.random.Generator, tuple[int, int]], Floats]
NOISE: dict[str, Noise] = {
    "normal": lambda g, shape: g.standard_normal(shape),
    "skewed": lambda g, shape: g.exponential(1, shape) - 1,
    # Three runs in ten fail to learn.
    "two-peaked": lambda g, shape: 2 * ((g.random(shape) > 0.3) - 0.7) + g.normal(0, 0.3, shape),
}
METHODS: tuple[Method, ...] = ("calibrated", "percentile")
COLUMNS = ("env mean", *METRICS, "profile", "improvement")
RESAMPLES = 1_000
THRESHOLD, LEAD = 0.8, 0.1
POPULATION = 200_000


def coverage(
    noise: Noise, seeds: int, envs: int, trials: int
) -> dict[Method, dict[str, list[int]]]:
    """For each interval: how often it covered the truth, and how often one was given."""
    generator = np.random.default_rng([seeds, envs])
    centres = np.linspace(0.4, 1.2, envs + 2)[1:-1]
    spreads = generator.uniform(0.15, 0.35, envs)

    def draw(runs: int) -> Floats:
        return centres + spreads * noise(generator, (runs, envs))

    population = draw(POPULATION)
    truth = {
        "env mean": centres[0],
        "iqm": trim_mean(population, 0.25, axis=None),
        "mean": centres.mean(),
        "median": np.median(centres),
        "optimality_gap": np.maximum(1 - population, 0).mean(),
        "profile": (population > THRESHOLD).mean(),
        "improvement": (population > draw(POPULATION) - LEAD).mean(),
    }
    counts: dict[Method, dict[str, list[int]]] = {m: defaultdict(lambda: [0, 0]) for m in METHODS}
    for _ in range(trials):
        scores, rival = draw(seeds), draw(seeds) - LEAD
        for method in METHODS:
            found: dict[str, Interval] = aggregate(scores, method, RESAMPLES) | {
                "env mean": mean_intervals(scores[:, :1], method, RESAMPLES),
                "profile": performance_profile(scores, np.array([THRESHOLD]), method, RESAMPLES),
                "improvement": probability_of_improvement(scores, rival, method, RESAMPLES),
            }
            for name, (_, low, high) in found.items():
                counts[method][name][0] += int(np.all((low <= truth[name]) & (truth[name] <= high)))
                counts[method][name][1] += int(np.isfinite(low).all())
    return counts


def print_coverage(trials: int, kinds: list[str]) -> None:
    print(f"% of {trials} trials, calibrated / percentile, among those that gave an interval\n")
    print(f"| scores | envs | seeds | {' | '.join(COLUMNS)} |\n|{'---|' * (3 + len(COLUMNS))}")
    for kind, envs, seeds in product(kinds, (1, 5, 26), (3, 5, 10)):
        counts = coverage(NOISE[kind], seeds, envs, trials)
        cells = [
            " / ".join(f"{100 * counts[m][name][0] / counts[m][name][1]:.1f}" for m in METHODS)
            for name in COLUMNS
        ]
        print(f"| {kind} | {envs} | {seeds} | {' | '.join(cells)} |", flush=True)


def print_speed() -> None:
    scores = np.random.default_rng(0).normal(size=(5, 10, 26))
    began = time.perf_counter()
    for algorithm in scores:
        aggregate(algorithm, resamples=50_000)
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"5 algorithms x 26 envs x 10 seeds, 50,000 resamples: {seconds:.1f} s, {peak >> 10} MB\n"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2_000)
    parser.add_argument("--only", choices=["coverage", "speed"])
    parser.add_argument("--scores", nargs="+", choices=list(NOISE), default=list(NOISE))
    options = parser.parse_args()
    if options.only != "coverage":
        print_speed()
    if options.only != "speed":
        print_coverage(options.trials, options.scores)
