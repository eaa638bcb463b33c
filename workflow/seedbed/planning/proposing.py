"""A search's next trials, from Optuna's TPE. It keeps no state: each batch is told all before."""

import logging
from collections.abc import Sequence
from typing import Any

import optuna
from optuna import distributions

from seedbed.analysis.trial_ranking import ranked
from seedbed.study.grid import Trial
from seedbed.study.tuning import Distribution, Space, is_number

logging.getLogger("optuna").setLevel(logging.ERROR)


def propose(space: Space, done: Sequence[Trial], numbers: range) -> list[dict[str, Any]]:
    """A trial's values do not depend on how many follow it in its batch."""
    # Sorted, so that the order of the keys in the study file is of no account.
    axes = {name: _distribution(space[name]) for name in sorted(space)}
    sampler: optuna.samplers.BaseSampler = optuna.samplers.RandomSampler(seed=numbers.start)
    if any(trial.is_completed for trial in done):
        sampler = optuna.samplers.TPESampler(
            seed=numbers.start, n_startup_trials=0, multivariate=True, constant_liar=True
        )
    study = optuna.create_study(sampler=sampler)
    # TPE goes by order alone, and ranks have a place for trials without a score.
    ranks = {trial.number: rank for rank, trial in enumerate(ranked(done))}
    for trial in done:
        point = {name: _coordinate(space[name], trial.values[name]) for name in axes}
        if None not in point.values():
            rank = ranks[trial.number]
            study.add_trial(optuna.trial.create_trial(params=point, distributions=axes, value=rank))
    points = [study.ask(axes).params for _ in numbers]
    return [{name: _value(space[name], point[name]) for name in space} for point in points]


def _distribution(values: Distribution) -> distributions.BaseDistribution:
    if values.choices:
        # Numbers keep their order, so that a good value speaks for its neighbours.
        if values.is_numeric:
            return distributions.IntDistribution(0, len(values.choices) - 1)
        return distributions.CategoricalDistribution(range(len(values.choices)))
    kind = distributions.IntDistribution if values.integer else distributions.FloatDistribution
    low, high = values.extremes
    return kind(low, high, log=bool(values.log))


def _choices(values: Distribution) -> list[Any]:
    return sorted(values.extremes) if values.is_numeric else values.extremes


def _value(values: Distribution, coordinate: Any) -> Any:
    if values.choices:
        return _choices(values)[coordinate]
    return coordinate if values.integer else values.rounded(coordinate)


def _coordinate(values: Distribution, value: Any) -> Any:
    """An algorithm's own value may lie outside the space: then the nearest, if there is one."""
    choices = _choices(values)
    if not (values.is_numeric and is_number(value)):
        return choices.index(value) if values.choices and value in choices else None
    if values.choices:
        return min(range(len(choices)), key=lambda index: abs(choices[index] - value))
    nearest = min(max(value, choices[0]), choices[1])
    return round(nearest) if values.integer else nearest
