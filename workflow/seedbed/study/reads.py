"""`reads` in a study: how to read the logs of a command or an import."""

import re
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from seedbed.study.values import (
    Fraction,
    Positive,
    Section,
    Text,
    Whole,
)

NEAR_BUDGET = 0.02
"""A point this far from the budget stands for it. DreamerV3's curves end at 98% of theirs."""
Measure = Literal["eval", "train"]
Format = Literal["seedbed", "sb3", "tensorboard", "table"]
"""The modules in imports/readers/. The first that recognises one of a run's files reads them."""


class Columns(Section):
    """A table's own names for the columns that Seedbed reads."""

    env: Text | None = None
    """The env column, if not `env`, `env_id`, `environment`, `game` or `task`."""
    seed: Text | None = None
    """The seed column, if not `seed`, `run` or `trial`."""
    step: Text | None = None
    """The column of env steps, if not `step`, `steps`, `timestep(s)` or `global_step`."""
    returns: Text | None = Field(default=None, alias="return")
    """The column of returns, if not `return`. With `{seed}`, `{env}` or `*`, a column per run."""
    score: Text | None = None
    """The column of final scores, if not `score`. It takes the same placeholders."""


class Reads(Section):
    """How to read a command's logs or an import. A plain string stands for `format`."""

    format: Format | None = None
    """If unset, it follows from the names of the files."""
    tag: Text | None = None
    """The TensorBoard tag of the returns, which may hold `{env}`; CleanRL's and SB3's if unset."""
    measure: Measure | None = None
    """What a `tag`, a table or a lone monitor holds; the study's `score` if unset."""
    averaged: bool | None = None
    """Training returns are running means, not episodes. If unset: when named `mean` or `avg`."""
    file: Text | None = None
    """A glob for the files to read, inside the run's folder."""
    columns: Columns = Columns()
    """A table's column names."""
    where: dict[Text, Text] = {}
    """Keep only a table's rows that have these values, as in `{algorithm: td3}`."""
    decimal: Literal[".", ","] | None = None
    """A table's decimal mark; needed only where numbers such as `1,234` leave it open."""
    min_fraction: Fraction = 0.9
    """A run whose logs end before this share of `steps` is failed."""
    counts: Literal["frames", "decisions"] | None = None
    """What its steps are, on an env that repeats actions: `frames` or `decisions`."""
    step_size: Positive | None = None
    """Steps per unit of the logged steps or, in a table that has none, per row."""
    first_step: Whole = 0
    """The step of the first row of such a table, or of a logged step of 0."""
    repeats: Literal["runs", "attempts"] | None = None
    """Whether results that no seed tells apart are several runs, or attempts at one."""
    uses: Text | None = None
    """`module:function` that takes a path and returns a DataFrame, for any other layout."""

    @model_validator(mode="before")
    @classmethod
    def _from_format(cls, given: Any) -> Any:
        return {"format": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _keys_fit_format(self) -> Self:
        if self.tag and self.format not in (None, "tensorboard"):
            raise ValueError(f"'tag' is for TensorBoard logs, not for format {self.format}")
        if self.describes_table and (self.tag or self.format not in (None, "table")):
            raise ValueError("'columns', 'where', 'decimal' and 'uses' are for format table only")
        if self.uses and not re.fullmatch(r"\w[\w.]*:\w+", self.uses):
            raise ValueError(f"'uses' must be module:function, not '{self.uses}'")
        return self

    @property
    def describes_table(self) -> bool:
        return self.columns != Columns() or bool(self.where or self.decimal or self.uses)
