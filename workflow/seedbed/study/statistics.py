"""`statistics` in a study."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from seedbed.errors import SeedbedError, suggest
from seedbed.study.values import Count, Section, Text


class Statistics(Section):
    """How intervals are computed, and what is tested."""

    intervals: Literal["calibrated", "percentile", "guaranteed"] = "calibrated"
    """`guaranteed` is wide and needs `bounds`; `percentile`, rliable's bootstrap, is too narrow."""
    focus: Text | None = None
    """An algorithm that is tested against each of the others, in place of all pairs."""
    resamples: Annotated[Count, Field(ge=100, le=1_000_000)] = 50_000
    """Bootstrap resamples for final scores; curves and profiles use at most 2,000."""

    def check_focus(self, names: Iterable[str]) -> None:
        if self.focus and self.focus not in (known := list(names)):
            hint = suggest(self.focus, known)
            raise SeedbedError(f"statistics.focus: '{self.focus}' is not under algorithms. {hint}")
