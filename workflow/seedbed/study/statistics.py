"""`statistics` in a study."""

from typing import Annotated, Literal

from pydantic import Field

from seedbed.study.values import Count, Section


class Statistics(Section):
    """How intervals are computed."""

    intervals: Literal["calibrated", "percentile"] = "calibrated"
    """`percentile` is rliable's bootstrap, which is too narrow with few seeds."""
    resamples: Annotated[Count, Field(ge=100, le=1_000_000)] = 50_000
    """Bootstrap resamples for final scores; curves and profiles use at most 2,000."""
