"""The pairwise tests in words: their rule, their limits, and their table."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from seedbed.analysis.results import Analysis
from seedbed.analysis.sequential import adds_seeds
from seedbed.errors import counted, listed
from seedbed.report import wording
from seedbed.statistics.significance import ALPHA, MAX_SEEDS

BY_RANKS = "by ranks, with diverged runs last"


def overall(analysis: Analysis) -> Iterator[str]:
    pairs = analysis.comparisons
    better = pairs[pairs.verdict == "better"]
    if len(pairs) > 1:
        yield (
            f"Of {len(pairs):,} comparisons on single envs, {len(better):,} show a difference "
            f"({rule(analysis)})."
        )
    if len(pairs) and (focus := analysis.grid.study.statistics.focus):
        yield f"Only {focus} is tested against the others; they are not tested against each other."
    if len(pairs) and (seeds := analysis.grid.study.sequential) and adds_seeds(analysis.grid):
        yield (
            f"Seeds were added to open comparisons, from {seeds.start:,} up to {seeds.max:,}. If "
            "the algorithms do not differ, the rule aims at a 5% chance of any false verdict over "
            f"{counted(len(seeds.looks), 'look')}. That takes a `max` that was chosen before the "
            "results were seen: raising it afterwards adds to the chance. "
            "Stopping at a verdict tends to overstate the gap, and intervals do not allow for it."
        )
    if len(better):
        n = int(better.n.min())
        yield (
            '"Better" means higher scores on the seeds that ran. No test sees a rare failure that '
            f"no seed has hit, and {n:,} seeds can miss one that strikes up to "
            f"{100 * (1 - ALPHA ** (1 / n)):.2g}% of runs."
        )
    # The chance that all runs of one succeed and all of the other fail, if each is a coin toss.
    if early := int((2 * 0.5 ** (better.n + better.other_n) > better.p_needed).sum()):
        yield (
            f"{counted(early, 'verdict')} came at so few seeds that luck gives such a gap more "
            "often than the test allows for, if runs here either succeed or fail outright. A "
            "higher `seeds.start` guards against that."
        )


def rule(analysis: Analysis) -> str:
    spent = ", at 5% spent linearly over the looks" if adds_seeds(analysis.grid) else ", at 5%"
    return f"Welch's test with Holm's correction{spent}"


def of_algorithm(analysis: Analysis, label: str, pairs: pd.DataFrame) -> Iterator[str]:
    """What `pairs`, the rows of one env, say of it."""
    stops = adds_seeds(analysis.grid)
    groups: dict[str, list[str]] = {
        "It is better than": [],
        "It is worse than": [],
        "All its seeds tie with": [],
        "There are not enough seeds to tell it from": [],
        "With the most seeds allowed, it cannot be told from": [],
        "Runs are still missing to compare it with": [],
    }
    better, worse, tied, undecided, at_max, waiting = groups.values()
    for pair in pairs[(pairs.algorithm == label) | (pairs.other == label)].itertuples():
        remarks = [BY_RANKS] if pair.test == "rank_sum" else []
        if pair.verdict == "better":
            group = better if pair.algorithm == label else worse
            remarks += [f"decided at {_seeds(pair)} seeds"] if stops else []
        elif pair.waiting:
            group = waiting
        elif pair.verdict == "tie":
            group, remarks = tied, remarks or _ruled_out(pair)
        elif stops:
            group, remarks = at_max, remarks or _ruled_out(pair)
        else:
            group, remarks = undecided, remarks or [_seeds_needed(pair)]
        other = pair.other if pair.algorithm == label else pair.algorithm
        group.append(f"{other} ({'; '.join(remarks)})" if remarks else other)
    for phrase, others in groups.items():
        if others:
            yield f"{phrase} {listed(others)}."


def _seeds(pair: Any) -> str:
    return f"{pair.n:,}" if pair.n == pair.other_n else f"{pair.n:,} and {pair.other_n:,}"


def _ruled_out(pair: Any) -> list[str]:
    if pd.isna(pair.ruled_out):
        return ["no size of difference can be ruled out without `bounds`"]
    size = wording.number(pair.ruled_out)
    return [f"{_seeds(pair)} seeds rule out a difference above {size}, with 95% confidence"]


def _seeds_needed(pair: Any) -> str:
    if min(pair.n, pair.other_n) < 2:
        return "a test needs two seeds of each"
    if pd.isna(pair.seeds_needed):
        return f"a gap this small would take over {MAX_SEEDS:,} seeds"
    return f"about {int(pair.seeds_needed):,} seeds each would settle a gap this size"


def caption(analysis: Analysis) -> str:
    if adds_seeds(analysis.grid):
        text = (
            f"{rule(analysis)}; each env has an equal share. A row is as of the look that decided "
            "it, or else the latest, so its n can be less than the algorithms have now."
        )
    else:
        text = (
            "Welch's test, with Holm's correction over all rows. "
            '"Seeds needed" is per algorithm, for an 80% chance to confirm a gap of the observed '
            "size. Few seeds make it a rough guide."
        )
    text += ' A larger difference than "At most" is ruled out with 95% confidence.'
    if (analysis.comparisons.test == "rank_sum").any():
        text += f" Rows without a difference are tested {BY_RANKS}."
    return text


def rows(analysis: Analysis) -> list[list[str]]:
    """The header and the body."""
    pairs = analysis.comparisons

    def texts(column: str, form: str = "") -> list[str]:
        shown = (lambda x: format(x, form)) if form else wording.number
        return ["" if pd.isna(x) else shown(x) for x in pairs[column]]

    if adds_seeds(analysis.grid):
        p, last = {"p": texts("p", ".2g"), "p needed": texts("p_needed", ".2g")}, {}
    else:
        p, last = {"p (Holm)": texts("p_holm", ".2g")}, {"Seeds needed": texts("seeds_needed", ",")}
    columns = {
        "Env": pairs.env,
        "Ahead": pairs.algorithm,
        "Behind": pairs.other,
        "Difference": texts("difference"),
        "n": [f"{n}, {other_n}" for n, other_n in zip(pairs.n, pairs.other_n, strict=True)],
        **p,
        "Verdict": pairs.verdict.mask(pairs.waiting, "undecided, runs missing"),
        "At most": texts("ruled_out"),
        **last,
    }
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]
