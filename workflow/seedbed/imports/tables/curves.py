"""A run's rows as its curves."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from seedbed import log
from seedbed.imports.ambiguities import maybe_not_steps, maybe_running_means
from seedbed.imports.logs import Failed, Logs, is_loss, sounds_averaged
from seedbed.imports.points import Floats, Ints, Mask, Points, latest_attempt, without_placeholders
from seedbed.imports.tables.sheet import Numbers
from seedbed.imports.tables.table import Table
from seedbed.runs.model import CURVE_COLUMNS
from seedbed.study.reads import Measure

FAILED = ("failed", "crashed", "killed")


class Curves:
    def __init__(self, table: Table) -> None:
        self.table, self.reads, self.sheet = table, table.reads, table.sheet
        header = self.sheet.header
        self.is_own_log = self.sheet.path.name == log.FILE_NAME
        self.losses = {at: self.sheet.any_numbers(at) for at in table.unused if is_loss(header[at])}
        named_so = header == CURVE_COLUMNS or sounds_averaged(header[table.value])
        self.averaged = named_so if self.reads.averaged is None else self.reads.averaged

    def of(self, rows: Ints) -> Logs | Failed:
        table, logs = self.table, Logs()
        for status, reason in table.statuses(rows[-1]).items():
            if status in FAILED:
                return Failed(reason)
        steps, is_train = self._steps(rows), table.is_train[rows]
        returns = Numbers(table.values, table.filled)
        measures: dict[Measure, Mask] = {"eval": ~is_train, "train": is_train}
        for measure, own in measures.items():
            if own.any():
                points = logs.one_curve([_points(returns, rows[own], steps[own])])
                logs.set_returns(measure, self._logged(points), self.averaged)
        if not logs.starts_over and table.unused and (later := steps > logs.last_step).any():
            # A table that was made from a wider one goes on with empty rows after a run's end.
            logs.reach(steps[later & self._has_a_number[rows]].max(initial=0))
        losses = [latest_attempt([_points(loss, rows, steps)]) for loss in self.losses.values()]
        logged = list(map(self._logged, losses))
        # A loss that is NaN throughout may belong to another algorithm or phase, if there is one.
        watched = logged if any(logged) or self.reads.where else losses
        for at, points in zip(self.losses, watched, strict=True):
            logs.watch(points, self.sheet.header[at])
        if table.says_diverged[rows].any():
            logs.diverged_at = logs.last_step
        logs.notices += self._ambiguities(logs, rows)
        return logs

    def _steps(self, rows: Ints) -> Floats:
        if self.table.steps is not None:
            units = self.table.steps[rows]
        else:
            is_train = self.table.is_train[rows]
            units = np.where(is_train, is_train.cumsum(), (~is_train).cumsum()) - 1.0
        return units * (self.reads.step_size or 1) + self.reads.first_step

    def _logged(self, points: Points) -> Points:
        return points if self.is_own_log else without_placeholders(points)

    @cached_property
    def _has_a_number(self) -> Mask:
        found = np.zeros(len(self.sheet), bool)
        for column in self.table.unused:
            found |= np.isfinite(self.sheet.any_numbers(column).values)
        return found

    @cached_property
    def _episode_numbers(self) -> Floats | None:
        found = self.sheet.find_all(["episode", "episodes", "episodes_total", "num_episodes"])
        return self.sheet.any_numbers(found[0]).values if found else None

    def _ambiguities(self, logs: Logs, rows: Ints) -> Iterator[str]:
        table = self.table
        for name in table.telling_apart(rows):
            yield (
                f"rows that differ in '{name}' are read as one run; if they are several, name "
                "it as `reads.columns.seed`, or choose one with `reads.where`"
            )
        if table.step is not None and not self.reads.step_size:
            yield from maybe_not_steps(self.sheet.header[table.step])
        if table.score == "train" and not self.is_own_log and self.reads.averaged is None:
            numbers, own = self._episode_numbers, rows[table.filled[rows] & table.is_train[rows]]
            yield from maybe_running_means(logs, None if numbers is None else numbers[own])


def _points(numbers: Numbers, rows: Ints, steps: Floats) -> Points:
    is_point = numbers.filled[rows] & ~np.isnan(steps)
    return Points.of(steps[is_point], numbers.values[rows[is_point]])
