"""Scoring and ranking the trials of a search."""

from collections.abc import Sequence
from statistics import fmean

from seedbed.study.grid import Search, Trial


def env_score(trial: Trial, env: str, measure: str = "score") -> float:
    """The mean over the seeds of a completed trial."""
    return fmean(getattr(run, measure) or 0 for run in trial.runs if run.env == env)


def scores(trials: Sequence[Trial], measure: str = "score") -> dict[int, float]:
    """Of the completed trials, by number.

    With several envs it is the mean over them, after each is scaled to run from its worst trial,
    0, to its best, 1.
    """
    completed = [trial for trial in trials if trial.is_completed]
    envs = sorted({run.env for trial in completed for run in trial.runs})
    columns = [[env_score(trial, env, measure) for trial in completed] for env in envs]
    if len(envs) > 1:
        columns = list(map(_scaled, columns))
    return {trial.number: fmean(row) for trial, *row in zip(completed, *columns, strict=True)}


def _scaled(values: list[float]) -> list[float]:
    low, high = min(values), max(values)
    return [(value - low) / (high - low) if high > low else 1 for value in values]


def ranked(trials: Sequence[Trial]) -> list[Trial]:
    """The best first, and last those of which any run failed or diverged.

    Of equal scores, as at a cap, the higher learning curve wins, and then the earlier trial.
    """
    final, height = scores(trials), scores(trials, "mean_height")
    scored = [trial for trial in trials if trial.number in final]
    scored.sort(key=lambda trial: (-final[trial.number], -height[trial.number]))
    return [*scored, *(trial for trial in trials if trial.number not in final)]


def leaders(search: Search, env: str) -> list[float | None]:
    """After each trial, the score on this env of the trial that would be chosen."""
    best = (ranked(search.trials[:count])[0] for count in range(1, len(search.trials) + 1))
    return [env_score(trial, env) if trial.is_completed else None for trial in best]
