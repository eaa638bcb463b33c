"""What the study found, in plain sentences."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from seedbed.analysis.results import Analysis
from seedbed.analysis.significance import MAX_SEEDS
from seedbed.errors import counted, listed
from seedbed.report import wording


def overall(analysis: Analysis) -> list[str]:
    if not analysis.summary.n.any():
        return ["No run has a score yet."]
    return [*_ranking(analysis), *_verdict_count(analysis), *_sweep_warnings(analysis)]


def _ranking(analysis: Analysis) -> Iterator[str]:
    iqm = analysis.aggregates[analysis.aggregates.metric == "iqm"]
    if iqm.empty:
        yield "There is no env on which all algorithms have results, so there are no aggregates."
        return
    best, *others = iqm.sort_values("estimate", ascending=False, kind="stable").itertuples()
    where = listed(analysis.shared_envs, 4)
    if left_out := [env for env in analysis.envs if env not in analysis.shared_envs]:
        where += f" (not all algorithms have results on {listed(left_out, 4)})"
    value = wording.with_interval(best.estimate, best, 2)
    if not others:
        yield f"Over {where}, {best.algorithm} has a normalised IQM of {value}."
        return
    rest = listed((f"{r.algorithm} {wording.with_interval(r.estimate, r, 2)}" for r in others), 3)
    yield f"Over {where}, the normalised IQM is {best.algorithm} {value}, then {rest}."
    unknown = [row.algorithm for row in others if pd.isna(best.low) or pd.isna(row.high)]
    close = [row.algorithm for row in others if best.low <= row.high]
    for labels, why in (
        (close, "the intervals do not separate"),
        (unknown, "there is no interval"),
    ):
        if labels:
            yield (
                f"By the IQM there are not enough seeds to tell {best.algorithm} from "
                f"{listed(labels)}: {why}."
            )
    if not (close or unknown):
        yield f"The interval of {best.algorithm} lies above those of all the others."


def _verdict_count(analysis: Analysis) -> Iterator[str]:
    verdicts = analysis.comparisons.verdict
    if len(verdicts) > 1:
        yield (
            f"Of {len(verdicts):,} comparisons on single envs, {(verdicts == 'better').sum():,} "
            "show a difference (Welch's test with Holm's correction, at 5%)."
        )


def _sweep_warnings(analysis: Analysis) -> Iterator[str]:
    for entry, settings in analysis.grid.study.algorithms.items():
        if settings.sweep:
            variants = sum(variant.entry == entry for variant in analysis.grid.variants)
            yield (
                f"The best of the {counted(variants, 'variant')} of {entry} is chosen on the same "
                "seeds that score it, so its score is biased upward. Run it on new seeds before "
                "you report it."
            )


def by_env(analysis: Analysis) -> dict[str, str]:
    """The leader on each env, against each of the others."""
    found = {}
    for env, rows in analysis.summary[analysis.summary.n > 0].groupby("env", sort=False):
        best = next(rows.sort_values("mean", ascending=False, kind="stable").itertuples())
        pairs = analysis.comparisons
        pairs = pairs[(pairs.env == env) & (pairs.algorithm == best.algorithm)]
        value = wording.with_interval(best.mean, best)
        lead = "has the highest mean," if pairs.difference.gt(0).all() and len(pairs) else "scores"
        sentences = [f"{best.algorithm} {lead} {value}."]
        if best.diverged and not getattr(analysis.grid.study.envs.get(env), "score_range", None):
            sentences.append(
                f"That counts {counted(best.diverged, 'diverged run')} at the lowest score seen "
                "here, which may flatter it: give the env a score_range."
            )
        for verdict, phrase in (("better", "It is better than"), ("tie", "All its seeds tie with")):
            if others := pairs.other[pairs.verdict == verdict].tolist():
                sentences.append(f"{phrase} {listed(others)}.")
        if undecided := [
            _with_seeds_needed(row) for row in pairs[pairs.verdict == "undecided"].itertuples()
        ]:
            sentences.append(f"There are not enough seeds to tell it from {listed(undecided, 4)}.")
        found[env] = " ".join(sentences)
    return {env: found[env] for env in analysis.envs if env in found}


def _with_seeds_needed(pair: Any) -> str:
    if min(pair.n, pair.other_n) < 2:
        return f"{pair.other} (a test needs two seeds of each)"
    if pd.isna(pair.seeds_needed):
        return f"{pair.other} (a gap this small would take over {MAX_SEEDS:,} seeds)"
    return (
        f"{pair.other} (about {int(pair.seeds_needed):,} seeds each would settle a gap this size)"
    )
