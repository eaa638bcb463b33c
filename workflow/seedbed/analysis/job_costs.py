"""What a run's job cost. The seeds of a pack share one clock, so they are one measurement."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import mean

from seedbed.runs.model import Metrics
from seedbed.study.spec import digest_of
from seedbed.telemetry.phases import TimerRow, startup_seconds, timer_rows


@dataclass(frozen=True)
class Job:
    name: str
    seeds: tuple[int, ...]
    """Those of the pack's seeds that are in this report."""
    pack_size: int
    hardware: str
    threads: int
    is_complete: bool
    """False if every one of `seeds` diverged, and so stopped the clock early."""
    is_mixed: bool
    """Its times include those of an earlier job with another pack size, threads or CPU."""
    steps: int
    """Per seed."""
    wall_s: float
    share_s: float
    """One seed's part of `wall_s`. After a resume in another pack it is not wall_s / pack_size."""
    startup_s: float | None
    cpu_s: float | None
    peak_memory_mb: float | None
    timers: list[TimerRow]

    @property
    def seed_fraction(self) -> float:
        return self.share_s / self.wall_s


def job_of(metrics: Metrics) -> Job | None:
    """As one of its runs saw it."""
    usage, facts = metrics.usage, metrics.provenance
    if not (usage.wall_s and usage.share_s):
        return None
    identity = [metrics.spec.digest, metrics.pack.seeds or [metrics.seed]]
    return Job(
        name=digest_of([*identity, facts.get("started")])[:12],
        seeds=(metrics.seed,),
        pack_size=metrics.pack.size,
        hardware=facts.get("gpu") or facts.get("cpu") or "unknown",
        threads=facts.get("threads", 1),
        is_complete=metrics.status == "completed",
        is_mixed=not all(resume.same_setting for resume in metrics.resumes),
        steps=metrics.steps,
        wall_s=usage.wall_s,
        share_s=usage.share_s,
        startup_s=startup_seconds(metrics.timers) if metrics.timers else None,
        cpu_s=usage.cpu_s,
        peak_memory_mb=usage.peak_memory_mb,
        timers=timer_rows(metrics.timers, usage.wall_s),
    )


def distinct(seen: Iterable[Job | None]) -> list[Job]:
    """Each job once, as the last of its runs to finish saw it."""
    by_name = defaultdict(list)
    for job in filter(None, seen):
        by_name[job.name].append(job)
    return [
        replace(
            max(views, key=lambda job: job.wall_s),
            seeds=tuple(sorted({seed for job in views for seed in job.seeds})),
            is_mixed=any(job.is_mixed for job in views),
            steps=round(mean(job.steps for job in views)),
        )
        for views in by_name.values()
    ]
