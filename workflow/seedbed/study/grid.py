"""A study with every setting resolved: the grid of cells that jobs and reports work from."""

from collections.abc import Collection, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from seedbed.errors import listed
from seedbed.study.env import Wrapper
from seedbed.study.evaluation_spec import PlannedEvaluation
from seedbed.study.model import UNKNOWN_STEPS, Study
from seedbed.study.reads import Measure, Reads
from seedbed.study.resources import Resources
from seedbed.study.spec import RESULTS, Spec
from seedbed.study.suite import Suite
from seedbed.study.tuning import Space


class Import(BaseModel):
    source: str
    reads: Reads
    steps: dict[str, int | None]
    """The budget on each of the study's envs, and under "" on any other."""
    only_on: list[str] = []
    is_published: bool = False
    """Then `source` is the method's name."""


class Cell(BaseModel):
    label: str
    env: str
    spec: Spec | None
    """None where the algorithm cannot act in the env."""
    seeds: list[int] = []
    """The study's and those added so far. It has none while its tuning is unfinished."""
    tuned: dict[str, Any] = {}
    """The values that tuning chose, or that a trial tries."""
    wrappers: list[Wrapper] = []
    """The algorithm's, which a child may have from its parent."""
    trial: int | None = None
    """Its number, if this is a trial of tuning and not a cell of the results."""
    outdated: list[Spec] = Field(default=[], exclude=True)
    """It under earlier releases and other protocols, for `seedbed accept` to look for."""
    resources: Resources = Resources()
    timeout: float | None = None
    seed_mb: float = 0
    """Estimated memory for each seed in a pack."""
    workers_mb: float = 0
    """And for the algorithm's worker processes, whatever the pack's size."""
    kept_policies: list[int] = []
    """The steps of those before the final one."""
    parent: tuple[str, str] | None = None
    """The label and env of the cell that it starts from."""
    evaluations: list[PlannedEvaluation] = []
    """On the env itself and then its variants; none if the runs' returns are all that is wanted."""


class Variant(BaseModel):
    """An algorithm as tables show it: an entry of the study, or one combination of its sweep."""

    label: str
    entry: str
    swept: dict[str, Any] = {}
    imports: Import | None = None


class TrialRun(BaseModel):
    env: str
    seed: int
    status: str
    """As in `runs.csv`, or `invalid` if the algorithm refuses the trial's values."""
    score: float | None = None
    mean_height: float | None = None
    """Of its curve of the score."""
    reason: str = ""
    path: str = ""
    steps: int = 0
    core_s: float = 0
    """Its share of its job's wall time, times the job's CPUs."""


class Trial(BaseModel):
    number: int
    values: dict[str, Any]
    cells: list[Cell]
    """One for each env of the search; none if the values are invalid."""
    runs: list[TrialRun]

    @property
    def is_open(self) -> bool:
        return any(run.status == "missing" for run in self.runs)

    @property
    def is_completed(self) -> bool:
        return all(run.status == "completed" for run in self.runs)


class Search(BaseModel):
    """The tuning of one algorithm on one env or, with `per: study`, on all."""

    label: str
    envs: list[str]
    space: Space
    own: dict[str, Any]
    """The values that the algorithm has without tuning. The first trial takes them."""
    trials: list[Trial] = []
    """Up to the batch that is in training."""
    chosen: int | None = None

    @property
    def has_failed(self) -> bool:
        """Whether all trials are done, and none gave a score."""
        is_open = not self.trials or any(trial.is_open for trial in self.trials)
        return not is_open and self.chosen is None

    def __str__(self) -> str:
        return f"{self.label} on {listed(self.envs, 3)}"


class RunningCurve(BaseModel):
    """What a report may show of a run that is still training."""

    label: str
    env: str
    seed: int
    points: list[tuple[int, float]]
    """Its steps and returns so far."""


class Grid(BaseModel):
    study: Study
    variants: list[Variant]
    cells: list[Cell]
    notices: list[str]
    results: Path = RESULTS
    suite: Suite | None = None
    searches: list[Search] = []
    focus: list[str] = []
    """The labels that `statistics.focus` names."""
    has_overrides: bool = False
    """Whether `--config` changed the study, so that its file does not say which runs it uses."""
    running: list[RunningCurve] = []
    """Only `seedbed report` fills it in, for one figure. No statistic reads it."""

    @property
    def measure(self) -> Measure:
        return self.study.score

    @property
    def published(self) -> dict[str, Import]:
        """By label."""
        return {x.label: x.imports for x in self.variants if x.imports and x.imports.is_published}

    @property
    def budgets(self) -> dict[tuple[str, str], int]:
        """By label and env, where the study gives one. A child's is without its parents'."""
        found = {(x.label, x.env): x.spec.steps for x in self.cells if x.spec}
        for variant in self.variants:
            if source := variant.imports:
                envs = source.only_on or self.study.envs
                found |= {(variant.label, x): source.steps.get(x) or UNKNOWN_STEPS for x in envs}
        return {key: steps for key, steps in found.items() if steps != UNKNOWN_STEPS}

    @property
    def adds_seeds(self) -> bool:
        """A study of imports alone has nothing to add to."""
        return bool(self.study.sequential and self.cells)

    def tested_pairs(self, labels: Sequence[str]) -> list[tuple[str, str]]:
        """All pairs, or those of the focus with the rest."""
        pairs = combinations(labels, 2)
        return [
            (a, b) for a, b in pairs if not self.focus or (a in self.focus) != (b in self.focus)
        ]

    @property
    def trial_cells(self) -> list[Cell]:
        return [cell for search in self.searches for trial in search.trials for cell in trial.cells]

    def searches_behind(self, labels: Collection[str]) -> list[Search]:
        """Their own, and those of the parents that they train on from."""
        parents = {x.label: x.parent[0] for x in self.cells if x.parent}
        lineage = set(labels)
        while further := {parents[label] for label in lineage & parents.keys()} - lineage:
            lineage |= further
        return [search for search in self.searches if search.label in lineage]

    def trial_runs(self, labels: Collection[str], envs: Collection[str]) -> list[TrialRun]:
        """Those that are finished, each once though two trials may have the same values."""
        trials = (trial for search in self.searches_behind(labels) for trial in search.trials)
        runs = (run for trial in trials for run in trial.runs if run.steps and run.env in envs)
        return list({run.path: run for run in runs}.values())

    @property
    def trained_cells(self) -> list[Cell]:
        """All whose runs the study uses, in its results or to choose its settings."""
        return [cell for cell in [*self.cells, *self.trial_cells] if cell.spec and cell.seeds]

    @property
    def specs(self) -> list[Spec]:
        """Each once, though two labels may share their runs."""
        return list(
            {cell.spec.digest: cell.spec for cell in self.trained_cells if cell.spec}.values()
        )
