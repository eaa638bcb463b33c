"""What a study says about one algorithm on one env, from its most general level to its own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from seedbed.errors import SeedbedError
from seedbed.study.baselines import SHORT_NAMES
from seedbed.study.env import Wrapper
from seedbed.study.grid import Cell, Variant
from seedbed.study.level import Level
from seedbed.study.model import DEFAULT_STEPS, AlgorithmEntry, Study
from seedbed.study.spec import Parent


@contextmanager
def at(key: str) -> Iterator[None]:
    """Name the study's key in an error."""
    try:
        yield
    except SeedbedError as error:
        raise SeedbedError(f"{key}: {error}") from None


def most_particular(levels: Sequence[Any], name: str) -> Any:
    given = (getattr(level, name) for level in reversed(levels))
    return next((value for value in given if value is not None), None)


def levels_of(study: Study, entry: AlgorithmEntry, env: str) -> list[Level]:
    return [study, study.envs.get(env, Level()), entry, entry.envs.get(env, Level())]


@dataclass(frozen=True)
class CellRequest:
    study: Study
    variant: Variant
    env: str
    tuned: dict[str, Any] = field(default_factory=dict)
    steps: int | None = None
    """A trial's budget."""
    is_trial: bool = False
    parent: Cell | None = None
    inherits_from: "CellRequest | None" = None
    """A child of the same algorithm keeps its parent's parameters and wrappers."""

    @property
    def entry(self) -> AlgorithmEntry:
        return self.study.algorithms[self.variant.entry]

    @property
    def uses(self) -> str:
        return SHORT_NAMES.get(uses := self.entry.uses or self.variant.entry, uses)

    @property
    def wrappers(self) -> list[Wrapper]:
        return self.entry.wrappers or (self.inherits_from.wrappers if self.inherits_from else [])

    @property
    def key(self) -> str:
        return f"algorithms.{self.variant.entry}"

    @cached_property
    def levels(self) -> list[Level]:
        return levels_of(self.study, self.entry, self.env)

    @cached_property
    def common(self) -> dict[str, Any]:
        """The fields that every kind of spec has."""
        start, parent = self.entry.start_from, None
        if start and self.parent and (spec := self.parent.spec):
            parent = Parent(
                spec=spec, carry=start.carry, is_on_same_env=self.parent.env == self.env
            )
        return {
            "start_from": parent,
            "env": self.study.envs[self.env].id or self.env,
            "steps": self.steps or most_particular(self.levels, "steps") or DEFAULT_STEPS,
            "device": most_particular(self.levels, "device") or "cpu",
        }

    def params(self, accepted: set[str]) -> dict[str, Any]:
        """The study's and the env's parameters reach only the algorithms that have them."""
        return {k: x for k, x in self.general_params.items() if k in accepted} | self.own_params

    @property
    def general_params(self) -> dict[str, Any]:
        inherited = self.inherits_from.general_params if self.inherits_from else self.study.params
        return inherited | self.levels[1].params

    @property
    def own_params(self) -> dict[str, Any]:
        own, own_on_env = (level.params for level in self.levels[2:])
        inherited = self.inherits_from.own_params if self.inherits_from else {}
        return inherited | own | own_on_env | self.variant.swept | self.tuned
