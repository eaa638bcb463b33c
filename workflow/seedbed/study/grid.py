"""A study with every setting resolved: the grid of cells that jobs and reports work from."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from seedbed.study.evaluations import PlannedEvaluation
from seedbed.study.model import Study
from seedbed.study.reads import Measure, Reads
from seedbed.study.resources import Resources
from seedbed.study.spec import RESULTS, Spec


class Import(BaseModel):
    source: str
    reads: Reads
    steps: dict[str, int | None]
    """The budget on each of the study's envs, and under "" on any other."""


class Cell(BaseModel):
    label: str
    env: str
    spec: Spec | None
    """None where the algorithm cannot act in the env."""
    seeds: list[int] = []
    """The study's, and those added so far because a comparison was open."""
    outdated: list[Spec] = Field(default=[], exclude=True)
    """It under earlier releases and other protocols, for `seedbed accept` to look for."""
    resources: Resources = Resources()
    timeout: float | None = None
    seed_mb: float = 0
    """Estimated memory for each seed in a pack."""
    workers_mb: float = 0
    """And for the algorithm's worker processes, whatever the pack's size."""
    evaluations: list[PlannedEvaluation] = []
    """On the env itself and then its variants; none if the runs' returns are all that is wanted."""


class Variant(BaseModel):
    """An algorithm as tables show it: an entry of the study, or one combination of its sweep."""

    label: str
    entry: str
    swept: dict[str, Any] = {}
    imports: Import | None = None


class Grid(BaseModel):
    study: Study
    variants: list[Variant]
    cells: list[Cell]
    notices: list[str]
    results: Path = RESULTS

    @property
    def measure(self) -> Measure:
        return self.study.score

    @property
    def specs(self) -> list[Spec]:
        """Each once, though two labels may share their runs."""
        return list({cell.spec.digest: cell.spec for cell in self.cells if cell.spec}.values())
