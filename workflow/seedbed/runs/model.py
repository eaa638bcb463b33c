"""The content of `metrics.json`. docs/reference/files.md describes it for readers of the file."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict

from seedbed.errors import check_name
from seedbed.study.env import RETURN
from seedbed.study.reads import Measure
from seedbed.study.spec import Spec

SCHEMA_VERSION = 1
LAST_EPISODES = 100
CURVE_COLUMNS = ["algorithm", "env", "seed", "measure", "step", "return", "share_s"]
"""Of a report's `curves.csv`, which can be imported again."""


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class EvalPoint(Record):
    step: int
    mean_return: float
    returns: list[float] = []
    lengths: list[int] = []
    trained_steps: int | None = None
    """The steps that the evaluated policy had learnt from; `step` is the grid's."""
    wall_s: float | None = None
    """This run's share of the time so far."""


class MetricPoint(Record):
    step: int
    values: list[float | None]
    """One for each episode; None for one that was absent or not a finite number."""


class Training(Record):
    """A training episode per entry, or a running mean per entry if `averaged`."""

    steps: list[int] = []
    returns: list[float] = []
    lengths: list[int] = []
    wall_s: list[float] = []
    averaged: bool = False
    losses: dict[str, list[float | None]] = {}
    """Columns of equal length, one of them `step`."""


class PackRecord(Record):
    size: int = 1
    seeds: list[int] = []
    shared: list[str] = []
    """The keys of this file that measure the whole pack, not this run alone."""


class Usage(Record):
    wall_s: float | None = None
    share_s: float | None = None
    """`wall_s` divided among the seeds that were trained together."""
    cpu_s: float | None = None
    peak_memory_mb: float | None = None


class Resume(Record):
    step: int
    exact: bool
    same_setting: bool = True
    """False if the pack's size, its threads or the CPU changed, so that the times are a mixture."""


class Ancestry(Record):
    """All that came before a run with `start_from`."""

    steps: int = 0
    core_s: float = 0
    steps_on_env: int = 0
    """Since the chain came to the run's own env."""
    seconds_on_env: float = 0
    weights_digest: str | None = None
    """The parent's."""


class Metrics(Record):
    schema_version: int = SCHEMA_VERSION
    algorithm: str
    env: str
    seed: int
    status: Literal["completed", "diverged"]
    steps: int
    """The env steps really taken."""
    diverged_at: int | None = None
    not_finite: str | None = None
    """The number with which it diverged, such as `q_loss` or `an action`."""
    spec: Spec
    eval: list[EvalPoint]
    train: Training
    metrics: dict[str, list[MetricPoint]] = {}
    """A curve for each `Metric.key`, or for each name that a script logged."""
    counters: dict[str, int] = {}
    gauges: dict[str, float] = {}
    timers: dict[str, Any] = {}
    pack: PackRecord = PackRecord()
    usage: Usage = Usage()
    resumes: list[Resume] = []
    exact: bool = True
    """False if the bits may differ from those of another attempt."""
    notices: list[str] = []
    """What was doubtful in a command's logs."""
    parent: Ancestry | None = None
    provenance: dict[str, Any]
    weights_digest: str | None

    @property
    def core_s(self) -> float:
        return (self.usage.share_s or 0) * int(self.provenance.get("threads", 1))

    def values_at(self, step: int | None = None) -> dict[str, Sequence[float | None]]:
        """Each episode's at that evaluation or the last, for the return and each metric."""
        points = [point for point in self.eval if step in (None, point.step)]
        if not points:
            return {}
        last = points[-1]
        measured = {
            key: point.values
            for key, curve in self.metrics.items()
            for point in curve
            if point.step == last.step and None not in point.values
        }
        return {RETURN: last.returns or [last.mean_return], **measured}


def final_score(evaluations: list[EvalPoint], train: Training, measure: Measure) -> float | None:
    check_name("measure", measure, get_args(Measure))
    if measure == "eval":
        return evaluations[-1].mean_return if evaluations else None
    last = train.returns[-1 if train.averaged else -LAST_EPISODES :]
    return sum(last) / len(last) if last else None
