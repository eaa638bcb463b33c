"""How a run that starts from another, on another env, gets there."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seedbed.envs.base import Envs, Outcome, boxed
from seedbed.kernels.state import Array, NotCheckpointable


class Leaving(Envs):
    """The parent's envs, for one more step that cuts their episodes off.

    The learner still holds their last observations. An ordinary end of an episode leads any
    learner to the new envs without a transition that spans the two.
    """

    def __init__(self, old: Envs, new: Envs) -> None:
        super().__init__()
        self.old, self.new, self.errors = old, new, old.errors
        self.spaces, self.time_limit = new.spaces, new.time_limit

    def as_new(self, observations: Array) -> Array:
        return _as_rows_of(self.new, observations)

    def step(self, actions: Array, running: Array) -> Outcome:
        outcome = self.old.step(_as_rows_of(self.old, actions), running)
        observations, truncated = self.as_new(outcome.observations), ~outcome.terminated
        return outcome._replace(observations=observations, truncated=truncated)

    def leave(self) -> Envs:
        self.old.close()
        self.new.errors |= self.old.errors
        return self.new

    def reset(self, copy: int, seed: int | None = None) -> Array:
        return self.as_new(self.old.reset(copy, seed)[None])[0]  # type: ignore[no-any-return]

    def infos(self) -> list[dict[str, Any]]:
        return self.old.infos()

    def call(self, copy: int, name: str, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        return self.old.call(copy, name, arguments, options)

    def save(self, copy: int) -> Any:
        raise NotCheckpointable("it has not left its parent's env yet")

    def restore(self, copy: int, state: Any) -> bool:
        return self.old.restore(copy, state)

    def close(self) -> None:
        self.leave().close()


def _as_rows_of(envs: Envs, rows: Array) -> Array:
    """For an agent, a batched env has rows of numbers, and any other has one object in each."""
    if (envs.spaces.observation_type is object) == rows.dtype.hasobject:
        return rows
    return np.array(list(rows[:, 0])) if rows.dtype.hasobject else boxed(list(rows))[:, None]
