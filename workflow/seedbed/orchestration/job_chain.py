"""The SLURM jobs of one pack: when to submit one, what it asks for, and when to give up."""

import math
import re
import sys
from typing import Any

from seedbed import files
from seedbed.errors import listed
from seedbed.orchestration import slurm
from seedbed.orchestration.internals import retries_left, retries_of
from seedbed.orchestration.slurm import Next
from seedbed.orchestration.training_jobs import TrainingJobs
from seedbed.processes.crashes import lacked_memory
from seedbed.runs.store import Failure

GROWTH = {"runtime": 2.0, "mem_mb": 1.5, "mem_mb_per_cpu": 1.5}
UNITS = {"runtime": "min", "mem_mb": "MB", "mem_mb_per_cpu": "MB per CPU"}


class JobChain:
    def __init__(self, jobs: TrainingJobs, job: Any) -> None:
        self._jobs, self._job, self._pack = jobs, job, jobs.pack(job.wildcards)
        self.requests: dict[str, int] = {}
        """In place of the rule's resources, after a job that had too little."""
        self.why_failed = ""
        self.is_given_up = False
        self._is_hopeless = False
        self._progress = jobs.progress(self._pack)
        """The most that it has had stored."""
        self._before_growing: dict[str, int] = {}
        """Requests that the cluster is known to take, until a job has run with the larger ones."""
        self._at_limit: set[str] = set()
        self._old_failures: list[Failure | None] = []
        self._last_seen: tuple[str, ...] = ()
        self._said: set[str] = set()

    def __str__(self) -> str:
        return f"{self._pack.label} on {self._pack.env}, seed {listed(self._pack.seeds)}"

    def _say_once(self, news: str) -> None:
        if news not in self._said:
            self._said.add(news)
            print(f"{self}: {news}", file=sys.stderr)

    def _new_failures(self) -> list[Failure | None]:
        """One for each unfinished result; None unless it has failed in the latest job."""
        return [None if x in self._old_failures else x for x in self._jobs.failures(self._pack)]

    def _holders(self) -> list[files.Holder]:
        """Empty unless all that is left to do is in other hands."""
        holders = [files.holder(x.lock_path) for x in self._jobs.unfinished(self._pack)]
        return [holder for holder in holders if holder] if all(holders) else []

    def before_submitting(self) -> Next:
        if self._jobs.is_done(self._pack):
            return Next.FINISH
        if self._is_hopeless:
            return self._fail(self.why_failed)
        if holders := self._holders():
            self._say_once(f"not submitted while {holders[0]} is working on it.")
            return Next.WAIT
        self._old_failures = self._jobs.failures(self._pack)
        return Next.SUBMIT

    def if_overlooked(self, number: str, queue: dict[str, slurm.JobState]) -> Next | None:
        """Where the SLURM executor would wait for ever. A state may pass, so it must show twice."""
        # A job in another cluster of a federation is not in this one's queue.
        if any(map(self._job.resources.get, ("cluster", "clusters", "slurm_cluster"))):
            return None
        state, reason = queue[number][:2] if number in queue else ("GONE", "")
        has_lasted = self._last_seen == (number, state, reason)
        self._last_seen = (number, state, reason)
        if state == "PENDING" and not slurm.NEVER_STARTS.match(reason):
            if not slurm.ORDINARY_WAIT.match(reason):
                self._say_once(f"SLURM job {number} is waiting: {reason}.")
        elif state == "PENDING" and has_lasted:
            slurm.cancel(number)
            why = f"SLURM job {number} can never start ({reason}), so it was cancelled"
            return self._ask_for_less(why) or self._fail(why, is_hopeless=True)
        elif state in ("GONE", "PREEMPTED", "NODE_FAIL") and has_lasted:
            return self.after_end(number)
        return None

    def after_refusal(self, message: str) -> Next:
        said = " ".join(re.findall(r"sbatch: error: (.*?)(?:'\.)?$", message, re.M)) or message
        if "MaxSubmit" in said and slurm.has_jobs():
            self._say_once("waiting for room in the queue.")
            return Next.WAIT
        why = f"SLURM refused the job: {' '.join(said.split())}"
        return self._ask_for_less(why) or self._fail(why)

    def _ask_for_less(self, why: str) -> Next | None:
        """After growing past a limit of the QoS or account, which the partition does not show."""
        if not self._before_growing:
            return None
        self.requests |= self._before_growing
        self._at_limit.update(self._before_growing)
        self._before_growing = {}
        self._say_once(f"{why}. Going back to the smaller request.")
        return self.before_submitting()

    def after_end(self, number: str) -> Next:
        if self._jobs.is_done(self._pack):
            return Next.FINISH
        before, self._before_growing = self._progress, {}
        self._progress = max(before, self._jobs.progress(self._pack))
        failures, ended = self._new_failures(), slurm.state_of(number)
        state = ended.state if ended else ""
        why, more = f"job {number} ended{state and f' as {state}'}", ""
        is_hopeless = False
        if state == "OUT_OF_MEMORY" or any(lacked_memory(x.reason) for x in failures if x):
            name = "mem_mb_per_cpu" if self._job.resources.get("mem_mb_per_cpu") else "mem_mb"
            why, more = f"job {number} ran out of memory", self._grow(name)
        elif ended and _lacked_time(ended, failures):
            why, more = f"job {number} reached its time limit", self._grow("runtime")
            is_hopeless = not more and bool(self._pack.spec.command)
        is_busy = any(x.slurm_job != number for x in self._holders())
        is_moving = self._progress > before and not all(failures)
        # Without `--retries`, whoever cancels a job wants it gone.
        is_unwanted = state == "CANCELLED" and not retries_of(self._job)
        if (is_moving or is_busy) and not is_unwanted:
            self._say_once(f"{why}. It goes on in a new job{more}.")
            return self.before_submitting()
        why += ", and a command can neither get more time nor resume" * is_hopeless
        return self._fail(why, is_hopeless)

    def _grow(self, name: str) -> str:
        """Asks for more from now on, up to the partition's limit, and says how much."""
        resources = self._job.resources
        had = self.requests.get(name) or resources.get(name)
        limit = slurm.partition_limits(resources.get("slurm_partition")).get(name, math.inf)
        more = int(min(math.ceil(had * GROWTH[name]), limit))
        if name in self._at_limit or more <= had:
            return ""
        self._before_growing[name], self.requests[name] = had, more
        return f", with {more:,} {UNITS[name]}"

    def _fail(self, why: str, is_hopeless: bool = False) -> Next:
        """Snakemake's retries of a hopeless pack fail at once, without a job."""
        self.why_failed, self._is_hopeless = why, self._is_hopeless or is_hopeless
        # A run's own failure says more, and the report shows it.
        if not (retries_left(self._job) or all(self._new_failures())):
            self._jobs.explain_unfinished(self._pack, why)
            self.is_given_up = True
        return Next.FAIL


def _lacked_time(ended: slurm.JobState, failures: list[Failure | None]) -> bool:
    if ended.state == "FAILED":
        # So ends a job that stops ahead of its limit.
        return ended.elapsed_s > ended.limit_s / 2 and not all(failures)
    return ended.state == "TIMEOUT"
