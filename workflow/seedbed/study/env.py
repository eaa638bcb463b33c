"""An entry under `envs` in a study."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from seedbed.errors import suggest
from seedbed.study.level import Level
from seedbed.study.values import Count, Params, Real, Section, Text, as_list, as_mapping

RETURN = "return"
"""The metric that every env has."""
REPEAT = "RepeatAction"
"""Gymnasium's wrapper, which `action_repeat` stands for."""
ATARI = "Atari"
INFINITE = (math.inf, -math.inf, "inf", "-inf")


class Wrapper(Section):
    """A Gymnasium wrapper. A plain string stands for `uses`."""

    uses: Text
    """A class in `gymnasium.wrappers`, or `module:Class`."""
    kwargs: Params = {}
    """Keyword arguments of the wrapper."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"uses": given} if isinstance(given, str) else given

    @property
    def name(self) -> str:
        """Without its module."""
        return re.split("[:.]", self.uses)[-1]


Wrappers = Annotated[list[Wrapper], BeforeValidator(lambda given: as_list(given or []))]
Limit = Annotated[Real | None, BeforeValidator(lambda end: None if end in INFINITE else end)]


class Metric(Section):
    """A number for each evaluation episode, taken from the `info` of its steps."""

    info: Text
    """The key in `info`; the metric's name if unset."""
    reduce: Literal["last", "sum", "mean", "max"] = "last"
    """How an episode's steps become one number."""

    @property
    def key(self) -> str:
        """What it is stored under, whatever the study calls it."""
        return f"{self.reduce}({self.info})"


class EnvVariant(Section):
    """Another env, or another protocol, that the final policies are evaluated with."""

    id: Text | None = None
    """Another Gymnasium id, with the same spaces."""
    kwargs: Params = {}
    """Keyword arguments that are added to the env's, or replace those of the same name."""
    wrappers: Wrappers = []
    """Further wrappers, outside the env's own and inside an algorithm's."""
    episodes: Annotated[Count, Field(le=10_000)] | None = None
    """`evaluation.episodes` if unset."""
    deterministic: bool = True
    """If false, actions are sampled from the policy."""

    @property
    def changes_env(self) -> bool:
        return bool(self.id or self.kwargs or self.wrappers)


class ScoredBy(Section):
    """What a run's score is on an env. Higher counts as better."""

    metric: Text = RETURN
    """A name under `metrics`."""
    variant: Text | None = None
    """A name under `evaluate_on`; the env itself if unset."""
    policy: Literal["final", "best"] = "final"
    """`best` picks a run's policy by its evaluations, and scores it on fresh episodes."""


class Env(Level):
    """An entry under `envs`."""

    id: Text | None = None
    """The Gymnasium id, if the entry's key is only a label. `module:Id` imports `module` first."""
    kwargs: Params = {}
    """Keyword arguments of `gymnasium.make`."""
    action_repeat: Annotated[Count, Field(le=10_000)] | None = None
    """Frames for which each action is held; their rewards are summed. On Atari, its frame skip."""
    wrappers: Wrappers = Field(default=[], validate_default=True)
    """Wrappers, innermost first. Reported returns are the env's own, from beneath them."""
    action_mask: Text | None = None
    """Where the legal actions are: a key of `info`, or the name of a method of the env."""
    metrics: dict[Text, Metric] = {}
    """What to measure besides the return, by name. Adding one trains nothing."""
    evaluate_on: Annotated[dict[Text, EnvVariant], BeforeValidator(as_mapping)] = {}
    """Variants that the final policies are also evaluated on, by name. They train nothing."""
    scored_by: ScoredBy = ScoredBy()
    """The metric and variant that the statistics use."""
    references: Annotated[dict[Text, Real], BeforeValidator(as_mapping)] = {}
    """Known scores, by name, drawn as lines in figures."""
    score_range: tuple[Real, Real] | None = None
    """`[low, high]`: the scores that normalise to 0 and 1. A diverged run scores `low`."""
    bounds: tuple[Limit, Limit] | None = None
    """`[low, high]`: limits that no score can pass, with `null` for an end that has none."""

    @property
    def asks_for_more(self) -> bool:
        """Than the return on the env itself."""
        return bool(self.metrics or self.evaluate_on or self.scored_by != ScoredBy())

    @property
    def has_score_curves(self) -> bool:
        """Whether training measures what is scored; more episodes only estimate it better."""
        variant = self.evaluate_on.get(self.scored_by.variant or "", EnvVariant())
        return variant.deterministic and not variant.changes_env

    @field_validator("wrappers")
    @classmethod
    def _repeat_is_innermost(cls, wrappers: list[Wrapper], info: ValidationInfo) -> list[Wrapper]:
        if not (times := info.data.get("action_repeat")):
            return wrappers
        repeat = Wrapper(uses=REPEAT, kwargs={"num_repeats": times})
        others = [wrapper for wrapper in wrappers if wrapper != repeat]
        if any(wrapper.name == REPEAT for wrapper in others):
            raise ValueError(f"{REPEAT} does what action_repeat does; remove one of the two")
        return [repeat, *others]

    @field_validator("metrics", mode="before")
    @classmethod
    def _info_from_name(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return as_mapping(given)
        if RETURN in given:
            raise ValueError(f"'{RETURN}' is always measured; give this metric another name")
        return {
            name: {"info": name} | (entry or {}) if isinstance(entry, dict | None) else entry
            for name, entry in given.items()
        }

    @model_validator(mode="after")
    def _scored_on_a_variant_of_its_own(self) -> Self:
        if (name := self.scored_by.variant) and name not in self.evaluate_on:
            hint = suggest(name, self.evaluate_on)
            raise ValueError(f"scored_by.variant: '{name}' is not under evaluate_on. {hint}")
        return self

    @model_validator(mode="after")
    def _sums_see_every_frame(self) -> Self:
        for name, metric in self.metrics.items():
            if metric.reduce == "sum" and (self.action_repeat or 1) > 1:
                raise ValueError(
                    f"metrics.{name}: under action_repeat, only the `info` of an action's last "
                    "frame is seen, so a sum would be too small. Let the env keep the total, "
                    "and use `reduce: last`"
                )
        return self

    @field_validator("score_range", "bounds")
    @classmethod
    def _rises(cls, ends: tuple[Any, Any] | None) -> tuple[Any, Any] | None:
        if ends and None not in ends and ends[0] >= ends[1]:
            raise ValueError("the low end must come first and be below the high end")
        return None if ends == (None, None) else ends
