"""A study's jobs on their way to the executor, and a signal's way to the jobs."""

import os
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import psutil

from seedbed import files
from seedbed.errors import SeedbedError, listed
from seedbed.orchestration import slurm
from seedbed.orchestration.internals import Scheduler, Workflow
from seedbed.orchestration.job_resources import JobResources
from seedbed.orchestration.submitting import Submitter
from seedbed.orchestration.training_jobs import TrainingJobs
from seedbed.processes.allocation import JOB_END
from seedbed.study.model import Study

LONG_JOB = re.compile(r"orchestration/entry\.py'? (train|evaluate|profile) ")


class Dispatcher:
    def __init__(self, workflow: Workflow, study: Study, *kinds: TrainingJobs) -> None:
        if workflow.storage_provider:
            raise SeedbedError(
                f"Seedbed cannot use the storage provider '{workflow.storage_provider}': its jobs "
                "keep their runs in results/, on a file system that all nodes share. Leave "
                "default-storage-provider out of the command line and the profile."
            )
        self._workflow, self._kinds = workflow, list(kinds)
        self._resources = JobResources(workflow, study)
        self.resources = self._resources.of
        if (names := self._resources.passed_on) and not workflow.is_job:
            print(f"Resources that go to the executor unchecked: {listed(names)}.", file=sys.stderr)
        workflow.before_scheduling(self._attach)
        if workflow.is_submitted_job and JOB_END not in os.environ:
            job = os.environ.get("SLURM_JOB_ID")
            os.environ[JOB_END] = str(time.time() + slurm.seconds_left(job) if job else "inf")

    def _attach(self, scheduler: Scheduler) -> None:
        if self._workflow.is_dry_run or threading.current_thread() != threading.main_thread():
            return
        # On SIGTERM Snakemake would only wait for its jobs, which may take days.
        if scheduler.submits_and_waits and not self._workflow.is_job:
            Submitter(scheduler, self._kinds, self._resources, self._workflow.executor)
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            return
        self._name_holders()

        def stop(*_: Any) -> None:
            signal.signal(signal.SIGTERM, lambda *_: None)
            threading.Thread(target=_stop_jobs, args=(scheduler,), daemon=True).start()

        # This is also the only process of a job that SLURM's proctrack/cgroup sends it to.
        signal.signal(signal.SIGTERM, stop)

    def _name_holders(self) -> None:
        """A job that waits says so only in its log."""
        runs = [] if self._workflow.is_job else self._kinds[0].runs()
        if holders := {holder for run in runs if (holder := files.holder(run.lock_path))}:
            print(f"Some runs have to wait for {listed(sorted(holders))}.", file=sys.stderr)


def _stop_jobs(scheduler: Scheduler) -> None:
    scheduler.start_no_more_jobs()
    # Again and again, since a job may just be starting.
    while True:
        _signal_jobs(psutil.Process())
        time.sleep(1)


def _signal_jobs(parent: psutil.Process) -> None:
    for child in parent.children():
        with suppress(psutil.Error):
            if LONG_JOB.search(" ".join(child.cmdline())):
                child.terminate()
            else:
                _signal_jobs(child)
