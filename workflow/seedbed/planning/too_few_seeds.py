"""Telling before any training that the seeds cannot give a verdict, whatever they score."""

from collections import Counter
from collections.abc import Iterator, Mapping

from seedbed.errors import counted
from seedbed.statistics import ALPHA, smallest_p
from seedbed.study.grid import Grid

MAX_ALGORITHMS = 200
MOST_SUGGESTED = 200
TRAINED = -1
"""In place of a number of runs, which is the study's number of seeds."""
Test = tuple[tuple[int, int], ...]
"""The runs of its two sides on each of its envs."""


def too_few_seeds(grid: Grid, imported: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
    """`imported` has the runs on each env, of the imports that have been read."""
    labels, seeds = [variant.label for variant in grid.variants], grid.study.sequential
    if len(labels) > MAX_ALGORITHMS or any(
        x.imports and x.label not in imported for x in grid.variants
    ):
        return
    runs = {(label, env): n for label, own in imported.items() for env, n in own.items()}
    runs |= {(cell.label, cell.env): TRAINED for cell in grid.cells if cell.spec}
    envs = grid.study.envs
    across = Counter(
        tuple((runs[a, e], runs[b, e]) for e in envs if runs.get((a, e)) and runs.get((b, e)))
        for a, b in grid.tested_pairs(labels)
    )
    del across[()]
    single = Counter[Test]((both,) for test in across.elements() for both in test if 1 not in both)
    families = {"on a single env": single} if not seeds or seeds.until == "each_env" else {}
    families |= {"across envs": across} if len(envs) > 1 or not families else {}
    most = len(grid.study.possible_seeds)
    for where, tests in families.items():
        own = [test for test in tests if any(TRAINED in both for both in test)]
        counts = range(most, max(most, MOST_SUGGESTED) + 1)
        needed = next((n for n in counts if _can_decide(grid, own, tests.total(), n)), None)
        if own and needed != most:
            yield (
                f"Too few seeds for any verdict {where}: with {counted(most, 'seed')} and "
                f"{counted(tests.total(), 'comparison')}, even runs that are all ahead might be "
                + (
                    f"luck. It takes at least {needed} seeds."
                    if needed
                    else "luck. An import has too few runs."
                )
            )


def _best_p(test: Test, n: int) -> float:
    runs = [(n if a == TRAINED else a, n if b == TRAINED else b) for a, b in test]
    # Against one run on each env, more seeds cannot beat a coin toss for each.
    return max(smallest_p(runs), 2 * 0.5 ** len(runs) * all(1 in both for both in runs))


def _can_decide(grid: Grid, tests: list[Test], family: int, n: int) -> bool:
    level = ALPHA / max(family, 1)
    best = min((_best_p(test, n) for test in tests), default=0)
    if best > level or not (seeds := grid.study.sequential):
        return best <= level
    from seedbed.statistics.spending import nominal_level

    looks = seeds.model_copy(update={"max": n}).looks
    return best <= nominal_level(looks, len(looks) - 1, level)
