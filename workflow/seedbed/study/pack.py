"""A pack as it was planned: the seeds of one cell that one job trains or evaluates."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

from pydantic import BaseModel

from seedbed.study.env import Metric
from seedbed.study.evaluation_spec import PlannedEvaluation
from seedbed.study.reads import Measure
from seedbed.study.resources import Resources
from seedbed.study.spec import RESULTS, Spec, folder_name

DEFAULT_MEM_MB = 2_000
DEFAULT_RUNTIME = 60
MAX_SEEDS_TEXT = 60


class PlannedPack(BaseModel):
    """All that a job needs, frozen when it is planned."""

    spec: Spec
    label: str
    env: str
    """As the study calls it."""
    seeds: list[int]
    results: Path = RESULTS
    threads: int = 1
    gpus: int = 0
    mem_mb: int = DEFAULT_MEM_MB
    resources: Resources = Resources()
    """As the study gives them. The three above also have Seedbed's defaults and estimates."""
    planned_at: float | None = None
    """By the file system's clock."""
    timeout: float | None = None
    checkpoint_every: float = 5
    preflight: bool = True
    """Whether a plug-in is tried out before it trains."""
    tensorboard: str | None = None
    """The study's name, if its runs write events as they go."""
    measure: Measure = "eval"
    """What a command's logs are taken to hold where they do not say."""
    evaluations: list[PlannedEvaluation] = []
    kept_policies: list[int] = []
    keeps_state: bool = False
    """For the runs that start from these."""
    is_replay: bool = False
    """Its runs are finished, and are played again for what they did not keep."""
    parents: list[str] = []
    """The names of the packs that it waits for."""
    trials: dict[int, Spec] = {}
    """In tuning, all that the job trains, one after the other. `spec` is the first."""

    @property
    def metrics(self) -> list[Metric]:
        """Those whose curves training records."""
        return [metric for each in self.evaluations if not each.variant for metric in each.metrics]

    @property
    def name(self) -> str:
        """Unique within a study."""
        trials = f".trials-{seeds_text(list(self.trials))}" if self.trials else ""
        seeds = seeds_text(self.seeds) + trials + ".replay" * self.is_replay
        return f"{folder_name(self.label)}/{folder_name(self.env)}/seeds-{seeds}"


def stretches(seeds: Iterable[int]) -> list[str]:
    """`1-3` and `7` for 1, 2, 3 and 7."""
    groups = groupby(enumerate(seeds), lambda numbered: numbered[1] - numbered[0])
    found = ([seed for _, seed in group] for _, group in groups)
    return [f"{x[0]}-{x[-1]}" if len(x) > 1 else str(x[0]) for x in found]


def seeds_text(seeds: Sequence[int]) -> str:
    """`1-3+7`. Where that is too long for a file's name, `1..7`."""
    text = "+".join(stretches(seeds))
    return text if len(text) <= MAX_SEEDS_TEXT else f"{seeds[0]}..{seeds[-1]}"
