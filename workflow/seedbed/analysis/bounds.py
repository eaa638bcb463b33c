"""The limits that a cell's numbers cannot pass, and what a diverged run therefore scores."""

import math
from typing import NamedTuple

import numpy as np

from seedbed.analysis.measured import Quantity
from seedbed.statistics.intervals import UNBOUNDED, Bounds
from seedbed.study.env import RETURN, Env, EnvVariant, Wrapper
from seedbed.study.grid import Cell

KNOWN_RETURNS = {
    "CartPole-v0": Bounds(0, 200),
    "CartPole-v1": Bounds(0, 500),
    "Acrobot-v1": Bounds(-500, 0),
    "MountainCar-v0": Bounds(-200, 0),
    "MountainCarContinuous-v0": Bounds(-100, 100),  # 999 steps at full force cost 99.9
    "Pendulum-v1": Bounds(-3255, 0),  # 200 steps that cost at most pi**2 + 6.4 + 0.004
}


class CellBounds(NamedTuple):
    env: Env
    cell: Cell | None
    """None for an import."""

    @property
    def declared(self) -> Bounds:
        low, high = self.env.bounds or (None, None)
        return Bounds(-math.inf if low is None else low, math.inf if high is None else high)

    @property
    def score(self) -> Bounds:
        return self.of(Quantity.scored(self.env))

    @property
    def floor(self) -> float | None:
        """The score of a diverged run, unless a finished one is lower."""
        low = self.score.low
        if self.env.score_range:
            return float(np.clip(self.env.score_range[0], *self.score))
        return low if math.isfinite(low) else None

    def of(self, quantity: Quantity) -> Bounds:
        known = self._known(quantity)
        if not self.are_declared_for(quantity):
            return known
        return Bounds(max(known.low, self.declared.low), min(known.high, self.declared.high))

    def are_declared_for(self, quantity: Quantity) -> bool:
        """They describe the scored metric on the scored env, with any episodes and actions."""
        scored = Quantity.scored(self.env)
        ours, theirs = (
            self._variant(x).model_dump(include={"id", "kwargs", "wrappers"})
            for x in (quantity, scored)
        )
        return bool(self.env.bounds) and quantity.metric == scored.metric and ours == theirs

    def _variant(self, quantity: Quantity) -> EnvVariant:
        return self.env.evaluate_on.get(quantity.variant, EnvVariant())

    def _known(self, quantity: Quantity) -> Bounds:
        """Only where Seedbed made the env: another program may have scaled its rewards."""
        spec, variant = self.cell and self.cell.spec, self._variant(quantity)
        if not spec or spec.command or quantity.metric != RETURN or spec.kwargs or variant.kwargs:
            return UNBOUNDED
        if not all(map(_only_changes_observations, [*spec.wrappers, *variant.wrappers])):
            return UNBOUNDED
        return KNOWN_RETURNS.get(variant.id or spec.env, UNBOUNDED)


def _only_changes_observations(wrapper: Wrapper) -> bool:
    name = wrapper.uses.removeprefix("gymnasium.wrappers").lstrip(":.")
    return name.isidentifier() and name.endswith("Observation")
