"""Seeing jobs through on a cluster: when to submit one, when to try again, and when to give up.

Snakemake alone counts every unfinished job as a failure, and waits for ever for one that cannot
start. So Seedbed stands between it and its executor, for the jobs of `train` and `evaluate`.
"""

import re
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from seedbed import files
from seedbed.errors import listed
from seedbed.orchestration import slurm
from seedbed.orchestration.internals import Scheduler
from seedbed.orchestration.job_resources import JobResources
from seedbed.orchestration.training_jobs import TrainingJobs
from seedbed.processes.crashes import lacked_memory
from seedbed.runs.store import Failure
from seedbed.study.pack import PlannedPack

MAX_SHOWN = 10
UNITS = {"runtime": "min", "mem_mb": "MB", "mem_mb_per_cpu": "MB per CPU"}


@dataclass
class _Chain:
    """The jobs of one pack, one after the other."""

    jobs: TrainingJobs
    pack: PlannedPack
    progress: int
    """The most that it has had stored."""
    before_growing: dict[str, int] = field(default_factory=dict)
    """Requests that the cluster is known to take, until a job has run with the larger ones."""
    old_failures: list[Failure | None] = field(default_factory=list)
    at_limit: set[str] = field(default_factory=set)
    last_seen: tuple[str, ...] = ()
    said: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        return f"{self.pack.label} on {self.pack.env}, seed {listed(self.pack.seeds)}"

    def say_once(self, news: str) -> None:
        if news not in self.said:
            self.said.add(news)
            print(f"{self}: {news}", file=sys.stderr)

    def new_failures(self) -> list[Failure | None]:
        """One for each unfinished result; None unless it has failed in the latest job."""
        return [None if x in self.old_failures else x for x in self.jobs.failures(self.pack)]

    def holders(self) -> list[files.Holder]:
        """Empty unless all that is left to do is in other hands."""
        holders = [files.holder(x.lock_path) for x in self.jobs.unfinished(self.pack)]
        return [holder for holder in holders if holder] if all(holders) else []


class Submitter:
    """It takes over four methods of Snakemake's interface for executor plugins."""

    def __init__(
        self,
        scheduler: Scheduler,
        kinds: list[TrainingJobs],
        resources: JobResources,
        name: str | None,
    ) -> None:
        self._scheduler, self._kinds, self._resources = scheduler, kinds, resources
        self._is_slurm = name == "slurm"
        self._chains: dict[Any, _Chain] = {}
        self._held: list[Any] = []
        self._given_up: list[str] = []
        executor = scheduler.executor
        self._run_job, executor.run_job = executor.run_job, self.run_job
        self._check, executor.check_active_jobs = executor.check_active_jobs, self.check_active_jobs
        self._report, executor.report_job_error = executor.report_job_error, self.report_job_error
        self._shutdown, executor.shutdown = executor.shutdown, self.shutdown

    def _chain(self, job: Any) -> _Chain | None:
        for jobs in [] if job in self._chains or job.is_group() else self._kinds:
            if any(map(jobs.is_marker, job.output)):
                pack = jobs.pack(job.wildcards)
                self._chains[job] = _Chain(jobs, pack, jobs.progress(pack))
        return self._chains.get(job)

    def run_job(self, job: Any) -> None:
        chain = self._chain(job)
        if chain and chain.jobs.is_done(chain.pack):
            self._scheduler.finish(job)
        elif chain and (holders := chain.holders()):
            chain.say_once(f"not submitted while {holders[0]} is working on it.")
            self._held.append(job)
        else:
            if chain:
                chain.old_failures = chain.jobs.failures(chain.pack)
            self._run_job(job)

    async def check_active_jobs(self, active: list[Any]) -> AsyncIterator[Any]:
        # A job in another cluster of a federation is not in this one's queue.
        own = [x for x in active if x.job in self._chains and not _names_cluster(x.job)]
        if self._is_slurm and own and (queue := slurm.queue()) is not None:
            ended = [x for x in own if self._has_ended_unnoticed(x, queue.get(x.external_jobid))]
            active = [x for x in active if all(x is not other for other in ended)]
        async for submitted in self._check(active):
            yield submitted
        for _ in range(len(self._held) if self._scheduler.is_running else 0):
            self.run_job(self._held.pop(0))

    def _has_ended_unnoticed(self, submitted: Any, now: slurm.JobState | None) -> bool:
        """The plugin would go on waiting. Each state must be seen twice, since some may pass."""
        chain, number = self._chains[submitted.job], submitted.external_jobid
        state, reason = now[:2] if now else ("gone from the queue", "")
        has_lasted = chain.last_seen == (number, state, reason)
        chain.last_seen = (number, state, reason)
        if state == "PENDING" and not slurm.NEVER_STARTS.match(reason):
            if not slurm.ORDINARY_WAIT.match(reason):
                chain.say_once(f"SLURM job {number} is waiting: {reason}.")
            return False
        if not has_lasted or (now and state not in ("PENDING", "PREEMPTED", "NODE_FAIL")):
            return False
        if state == "PENDING":
            slurm.cancel(number)
            why = f"SLURM job {number} can never start ({reason}), so it was cancelled"
            self._after_refusal(submitted, chain, why, is_final=True)
        else:
            self.report_job_error(submitted, f"SLURM job {number} is {state}. ")
        return True

    def report_job_error(self, submitted: Any, msg: str | None = None, **details: Any) -> None:
        job = submitted.job
        if not (chain := self._chains.get(job)):
            self._report(submitted, msg, **details)
        elif self._is_slurm and submitted.external_jobid is None:
            quoted = re.search(r"The error message was '(.*)'\.\n", msg or "", re.DOTALL)
            why = " ".join((quoted[1] if quoted else msg or "").split())
            if "MaxSubmit" in why and slurm.has_jobs():
                chain.say_once("waiting for room in the queue.")
                self._held.append(job)
            else:
                self._after_refusal(submitted, chain, f"SLURM refused the job: {why}")
        else:
            self._after_end(submitted, chain, msg, details)

    def _after_refusal(
        self, submitted: Any, chain: _Chain, why: str, is_final: bool = False
    ) -> None:
        if not chain.before_growing:
            self._fail(submitted, chain, why, is_final, f"{why}. ", {})
            return
        # A limit of the QoS or the account, which the partition does not show.
        for name, value in chain.before_growing.items():
            self._resources.fix(submitted.job, chain.pack, name, value)
            chain.at_limit.add(name)
        chain.before_growing = {}
        print(f"{chain}: {why}. Going back to the smaller request.", file=sys.stderr)
        self._scheduler.restart_for_free(submitted.job)

    def _after_end(
        self, submitted: Any, chain: _Chain, msg: str | None, details: dict[str, Any]
    ) -> None:
        job, number = submitted.job, submitted.external_jobid
        before, chain.before_growing = chain.progress, {}
        chain.progress = max(before, chain.jobs.progress(chain.pack))
        failures, ended = chain.new_failures(), slurm.state_of(number) if self._is_slurm else None
        why, more = f"job {number} ended{f' as {ended.state}' if ended else ''}", ""
        is_hopeless = False
        if _lacked_memory(ended, failures):
            name = "mem_mb_per_cpu" if job.resources.get("mem_mb_per_cpu") else "mem_mb"
            why, more = f"job {number} ran out of memory", self._grow(job, chain, name)
        elif _lacked_time(ended, failures):
            why, more = f"job {number} reached its time limit", self._grow(job, chain, "runtime")
            is_hopeless = not more and bool(chain.pack.spec.command)
        is_busy = self._is_slurm and any(x.slurm_job != number for x in chain.holders())
        is_moving = chain.progress > before and not all(failures)
        # Without `--retries`, whoever cancels a job wants it gone.
        is_unwanted = ended and ended.state == "CANCELLED" and not job.restart_times
        if chain.jobs.is_done(chain.pack):
            self._scheduler.finish(job)
        elif (is_moving or is_busy) and not is_unwanted:
            print(f"{chain}: {why}. It goes on in a new job{more}.", file=sys.stderr)
            self._scheduler.restart_for_free(job)
        else:
            why += ", and a command can neither get more time nor resume" * is_hopeless
            self._fail(submitted, chain, why, is_hopeless, msg, details)

    def _grow(self, job: Any, chain: _Chain, name: str) -> str:
        if name in chain.at_limit or not (more := self._resources.grow(job, chain.pack, name)):
            return ""
        chain.before_growing[name] = job.resources.get(name)
        return f", with {more:,} {UNITS[name]}"

    def _fail(
        self,
        submitted: Any,
        chain: _Chain,
        why: str,
        is_final: bool,
        msg: str | None,
        details: dict[str, Any],
    ) -> None:
        if is_final:
            self._scheduler.use_up_retries(submitted.job)
        # A run's own failure says more, and the report shows it.
        if not (self._scheduler.has_retries(submitted.job) or all(chain.new_failures())):
            chain.jobs.explain_unfinished(chain.pack, why)
            self._given_up.append(f"Not finished: {chain}: {why}.")
        self._report(submitted, msg, **details)

    def shutdown(self) -> None:
        self._shutdown()
        # The plugin misses the jobs that it was submitting or checking when it was interrupted.
        active = self._scheduler.executor.active_jobs if self._is_slurm else []
        if left := [x.external_jobid for x in active if x.job in self._chains]:
            slurm.cancel(*left)
        if self._given_up:
            print("\n".join(["", *self._given_up[:MAX_SHOWN]]), file=sys.stderr)
            self._given_up.clear()


def _names_cluster(job: Any) -> bool:
    return any(job.resources.get(name) for name in ("cluster", "clusters", "slurm_cluster"))


def _lacked_memory(ended: slurm.JobState | None, failures: list[Failure | None]) -> bool:
    was_ended_for_it = bool(ended and ended.state == "OUT_OF_MEMORY")
    return was_ended_for_it or any(lacked_memory(x.reason) for x in failures if x)


def _lacked_time(ended: slurm.JobState | None, failures: list[Failure | None]) -> bool:
    if ended and ended.state == "FAILED":
        # So ends a job that stops ahead of its limit.
        return ended.elapsed_s > ended.limit_s / 2 and not all(failures)
    return bool(ended and ended.state == "TIMEOUT")
