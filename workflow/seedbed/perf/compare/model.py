"""The content of `comparison.json`. docs/reference/profiling.md describes it."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from seedbed.study.seeds import MAX_RUNS
from seedbed.study.values import Count

Metric = Literal["wall", "cpu", "throughput"]
Gate = Literal["passed", "inconclusive", "failed"]


def _share(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    # A bare 0.05 could mean 5% or 0.05%.
    if not re.fullmatch(r"\d*\.?\d+%", given):
        raise ValueError(f"expected a percentage with its sign, such as 5%, not '{given}'")
    return float(given[:-1]) / 100


class Settings(BaseModel):
    baseline: str
    candidate: str
    env: str | None = None
    steps: Count | None = None
    pack_size: Annotated[int, Field(ge=1, le=MAX_RUNS)] = 1
    pairs: Annotated[int, Field(ge=2, le=MAX_RUNS)] = 10
    metric: Metric = "wall"
    fail_if_slower: Annotated[float | None, BeforeValidator(_share)] = None


class Timing(BaseModel):
    """One variant's half of a pair: a job that trained the pair's seeds."""

    wall_s: float
    cpu_s: float
    throughput: float
    """Env steps of all seeds per second, after start-up where that is timed."""
    steps: int
    timers: dict[str, float] = {}
    """Each timer's own seconds, by path."""
    parallel: list[str] = []
    """The paths that ran in workers."""
    scores: list[float | None]
    bits: list[str]
    """For each seed, a digest of its curves and final weights."""
    diverged: int = 0
    exact: bool = True


class Pair(BaseModel):
    seeds: list[int]
    first: Literal["baseline", "candidate"]
    baseline: Timing
    candidate: Timing


class Estimate(BaseModel):
    """The candidate against the baseline. Without any spread there is no interval."""

    baseline: float
    candidate: float
    estimate: float
    low: float | None
    high: float | None
    n: int


class TimerChange(Estimate):
    """A difference in seconds."""

    timer: str
    phase: str
    is_parallel: bool
    p_holm: float | None
    differs: bool
    against_others: Estimate | None = None
    """Its ratio over the unchanged timers' median ratio, if by that it stands out."""


class Learning(BaseModel):
    identical: bool
    score: Estimate | None
    """The difference, over the seeds that have a score on both sides."""


class Result(BaseModel):
    verdict: Literal["faster", "slower", "cannot tell"]
    more_pairs: int | None
    """To detect `detectable` with 80% power; None after a verdict, or if it is out of reach."""
    detectable: float | None
    gate: Gate | None
    ratios: dict[Metric, Estimate]
    timers: list[TimerChange]
    """The largest differences first."""
    learning: Learning


class Comparison(BaseModel):
    schema_version: int = 1
    settings: Settings
    commits: dict[str, str] = {}
    """For `baseline` and `candidate`, where they name a revision."""
    hardware: str
    notices: list[str] = []
    result: Result | None = None
    """None until all pairs have run."""
    pairs: list[Pair] = []
