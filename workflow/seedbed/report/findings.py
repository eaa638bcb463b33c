"""What the study found, in plain sentences."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from seedbed.analysis.results import Analysis
from seedbed.errors import counted, listed
from seedbed.report import verdicts, wording


def overall(analysis: Analysis) -> list[str]:
    if not analysis.summary.n.any() and analysis.comparisons.empty:
        return ["No run has a score yet."]
    return [*_ranking(analysis), *verdicts.overall(analysis), *_sweep_warnings(analysis)]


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
    """The leader on each env, and how it, or else the focus, stands against each of the others."""
    found, summary = {}, analysis.summary
    focus = analysis.grid.study.statistics.focus
    in_focus = [x.label for x in analysis.grid.variants if focus in (x.label, x.entry)]
    for env, rows in summary[(summary.n > 0) | (summary.diverged > 0)].groupby("env", sort=False):
        ranked = list(rows.sort_values("mean", ascending=False, kind="stable").itertuples())
        best = ranked[0]
        subject = next((row for row in ranked if row.algorithm in in_focus), best)
        leads = len(ranked) > 1 and best.mean > ranked[1].mean
        sentences = [_score(best, "has the highest mean," if leads else "scores")]
        sentences += [] if subject is best else [_score(subject, "scores")]
        pairs = analysis.comparisons[analysis.comparisons.env == env]
        sentences += verdicts.of_algorithm(analysis, subject.algorithm, pairs)
        sentences += [_score(x, "") for x in ranked[1:] if not x.n and x is not subject]
        if not rows.n.all():
            sentences.append("To score diverged runs, give the env a score_range or bounds.")
        found[env] = " ".join(sentences)
    return {env: found[env] for env in analysis.envs if env in found}


def _score(row: Any, verb: str) -> str:
    diverged = counted(row.diverged, "diverged run")
    if not row.n:
        return f"{row.algorithm} has {diverged}, and so no mean."
    including = f", with {diverged} at the low end" if row.diverged else ""
    return f"{row.algorithm} {verb} {wording.with_interval(row.mean, row)}{including}."
