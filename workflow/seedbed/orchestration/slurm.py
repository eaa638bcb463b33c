"""Asking SLURM what Snakemake's plugin does not tell. Each answer is empty if SLURM gives none."""

import functools
import math
import os
import re
import subprocess
from enum import Enum, auto
from typing import NamedTuple

NEVER_STARTS = re.compile(
    r"PartitionTimeLimit|MaxMemPerLimit|DependencyNeverSatisfied|(Account|QOS)NotAllowed"
    r"|(QOS|Assoc)(Max\w*Per(Job|Node)|Min)"
)
"""The request exceeds a fixed limit. Other reasons may pass, even those that sound final:
PartitionNodeLimit, PartitionConfig and BadConstraints also show while nodes are down, and
InvalidAccount or InvalidQOS while the accounting is out of reach."""
ORDINARY_WAIT = re.compile(
    r"None|Priority|Resources|BeginTime|Prolog|Cleaning|Nodes required|\w*MaxJobs"
)


class Next(Enum):
    """What to do about a pack that has no job in the queue."""

    SUBMIT = auto()
    WAIT = auto()
    FINISH = auto()
    FAIL = auto()


class JobState(NamedTuple):
    state: str
    reason: str
    elapsed_s: float
    limit_s: float


def _ask(*command: str) -> list[list[str]] | None:
    # These variables are users' own defaults, which would filter the answer.
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SINFO_"))}
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=60, env=plain)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if answer.returncode else [line.split("|") for line in answer.stdout.splitlines()]


def seconds(duration: str) -> float:
    """From `[[days-]hours:]minutes:seconds`. Anything else, such as `UNLIMITED`, is infinite."""
    if not (clock := re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)", duration.strip())):
        return math.inf
    days, hours, minutes, rest = (int(part or 0) for part in clock.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + rest


def _states(rows: list[list[str]]) -> dict[str, JobState]:
    return {
        row[0]: JobState(row[1].split()[0], row[2], seconds(row[3]), seconds(row[4]))
        for row in rows
        if len(row) == 5
    }


def queue() -> dict[str, JobState] | None:
    """The user's jobs, including those that have ended in the last few minutes."""
    rows = _ask("squeue", "-ah", "--states=all", f"--user={os.getuid()}", "-o", "%i|%T|%r|%M|%l")
    return None if rows is None else _states(rows)


def has_jobs() -> bool:
    return any(job.state in ("PENDING", "RUNNING") for job in (queue() or {}).values())


def state_of(job: str) -> JobState | None:
    if state := (queue() or {}).get(job):
        return state
    rows = _ask("sacct", "-XnP", f"--jobs={job}", "-o", "JobID,State,Reason,Elapsed,Timelimit")
    return _states(rows or []).get(job)


def seconds_left(job: str) -> float:
    rows = _ask("squeue", "-ah", f"--jobs={job}", "-o", "%L")
    return seconds(rows[0][0]) if rows else math.inf


def cancel(*jobs: str) -> None:
    _ask("scancel", *jobs)


@functools.cache
def partition_limits(names: object) -> dict[str, float]:
    """The most `runtime` and `mem_mb` that a job can get in these partitions or the default one."""
    rows = [
        row
        for row in _ask("sinfo", "-aeh", "-o", "%P|%l|%m") or []
        if (row[0].rstrip("*") in str(names).split(",") if names else row[0].endswith("*"))
    ]
    return {
        # A site may refuse a job that exceeds the limit of any partition that it names.
        "runtime": min((seconds(row[1]) / 60 for row in rows), default=math.inf),
        "mem_mb": max((float(row[2].rstrip("+")) for row in rows), default=math.inf),
    }
