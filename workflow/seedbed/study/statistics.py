"""`statistics` in a study."""

from typing import Annotated, Literal

from pydantic import Field

from seedbed.study.values import Count, Section, Text


class Statistics(Section):
    """How intervals are computed, and what is tested."""

    intervals: Literal["calibrated", "percentile", "guaranteed"] = "calibrated"
    """`guaranteed` is wide and needs `bounds`; `percentile`, rliable's bootstrap, is too narrow."""
    focus: Text | None = None
    """An algorithm, or one variant such as `'ppo[gamma=0.9]'`, to test against each other one."""
    resamples: Annotated[Count, Field(ge=100, le=1_000_000)] = 50_000
    """Bootstrap resamples for final scores; curves and profiles use at most 2,000."""
