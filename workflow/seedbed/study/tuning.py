"""`tuning` in a study, and an algorithm's search space under `tune`."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from seedbed.study.values import Count, Plain, Real, Section, as_text, refuse_repeats

TUNING_SEEDS = range(1_000_000_001, 1_000_001_001)
"""Below 2**31, which some scripts need."""
MAX_TRIALS = 1_000
RANDOM_TRIALS = 8
"""The first trials are drawn at random, since there is nothing to learn from yet."""


class Tuning(Section):
    """The budget that every tuned algorithm gets."""

    trials: Annotated[Count, Field(le=MAX_TRIALS)] = 32
    """Settings that are tried. Raising it keeps the trials that are done."""
    seeds: Annotated[Count, Field(le=len(TUNING_SEEDS))] = 3
    """Runs per trial, with seeds from 1,000,000,001 up."""
    steps: Count | None = None
    """Env steps per run of a trial; those of the final runs if unset."""
    per: Literal["env", "study"] = "env"
    """Choose a setting for each env, or one for all envs."""
    batch: Annotated[Count, Field(le=MAX_TRIALS)] = 4
    """Trials that are proposed together and can train at once. The first batch has at least 8."""

    @property
    def seed_list(self) -> list[int]:
        return list(TUNING_SEEDS[: self.seeds])

    @property
    def batches(self) -> list[range]:
        """The trials' numbers. Where a batch starts does not depend on `trials`."""
        starts = range(max(RANDOM_TRIALS, self.batch), self.trials, self.batch)
        return [range(*ends) for ends in pairwise([0, *starts, self.trials])]


class Distribution(Section):
    """The values that tuning may give a parameter. A plain list stands for `choices`."""

    choices: Annotated[list[Plain], Field(min_length=1), AfterValidator(refuse_repeats)] | None = (
        None
    )
    """The values to choose from."""
    range: tuple[Real, Real] | None = None
    """`[low, high]`, on a linear scale."""
    log: tuple[Real, Real] | None = None
    """`[low, high]`, on a logarithmic scale."""
    integer: bool = False
    """Whole numbers only. Seedbed knows this by itself, except for a command's parameters."""

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        if not isinstance(given, list | dict | Distribution):
            raise ValueError(
                "expected a list of values, {range: [low, high]} or {log: [low, high]}"
            )
        return {"choices": given} if isinstance(given, list) else given

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if [self.choices, self.range, self.log].count(None) != 2:
            raise ValueError("give exactly one of `range`, `log` and a list of values")
        if ends := self.ends:
            if ends[0] >= ends[1]:
                raise ValueError("the low end must come first and be below the high end")
            if not math.isfinite(ends[1] - ends[0]) or (
                self.integer and max(map(abs, ends)) > 2**53
            ):
                raise ValueError("the ends are too large to draw a number between them")
            if self.log and ends[0] <= 0:
                raise ValueError("a logarithmic scale must start above 0")
            if self.integer and any(end % 1 for end in ends):
                raise ValueError("it takes whole numbers, so the ends must be whole too")
        return self

    def __str__(self) -> str:
        values = list(map(as_text, self.extremes))
        if self.choices:
            return f"one of {', '.join(values)}"
        return " to ".join(values) + (", on a log scale" if self.log else "")

    @property
    def ends(self) -> tuple[float, float] | None:
        return self.range or self.log

    @property
    def extremes(self) -> list[Any]:
        """Each choice, or the two ends."""
        return self.choices or [int(x) if self.integer else x for x in self.ends or ()]

    @property
    def is_numeric(self) -> bool:
        return all(map(is_number, self.extremes))

    def rounded(self, value: float) -> float:
        """To about three digits: short enough for a paper, and the same on every CPU."""
        assert self.ends
        low, high = self.ends
        scale = min(value, high - low) if self.log else (high - low) / 10
        return min(max(round(value, 2 - math.floor(math.log10(scale))), low), high)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _auto_or_mapping(given: Any) -> Any:
    if given not in (None, "auto") and not isinstance(given, dict):
        raise ValueError("expected `auto`, or a mapping like {learning_rate: {log: [1e-5, 1e-2]}}")
    return given or {}


Space = dict[str, Distribution]
Tune = Annotated[
    Annotated[Space, Tag("[mapping]")] | Annotated[Literal["auto"], Tag("[auto]")],
    Discriminator(lambda given: "[auto]" if given == "auto" else "[mapping]"),
    BeforeValidator(_auto_or_mapping),
]
