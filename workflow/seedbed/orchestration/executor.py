"""The SLURM executor, extended to see a pack through as many jobs as it takes.

Snakemake alone counts every unfinished job as a failure, and waits for ever for one that cannot
start. Here it hears of a job's end only when the pack is done or has got nowhere.
"""

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import snakemake_executor_plugin_slurm as slurm_plugin
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry
from snakemake_interface_executor_plugins.settings import ExecutorSettingsBase

from seedbed.errors import first_lines
from seedbed.orchestration import call, slurm
from seedbed.orchestration.slurm import Next

if TYPE_CHECKING:
    from seedbed.orchestration.job_chain import JobChain


@dataclass
class ExecutorSettings(ExecutorSettingsBase):
    """Those of the SLURM executor, so that its `--slurm-*` options hold here too."""

    def __post_init__(self) -> None:
        plugin, options = ExecutorPluginRegistry().get_plugin("slurm"), call.options()
        settings = plugin.get_settings(options) if options else plugin.settings_cls()
        self.__dict__.update(vars(settings))


class _Resized:
    """A job that asks for other resources than its rule does."""

    def __init__(self, job: Any, requests: dict[str, int]) -> None:
        self.job = job
        self.resources = type(job.resources)(fromdict=dict(job.resources.items()) | requests)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.job, name)


def _own(job: Any) -> Any:
    return job.job if isinstance(job, _Resized) else job


class Executor(slurm_plugin.Executor):
    def __init__(self, workflow: Any, logger: Any) -> None:
        self._chains: dict[Any, JobChain | None] = {}
        self._waiting: list[Any] = []
        super().__init__(workflow, logger)

    def run_job(self, job: Any) -> None:
        if job not in self._chains:
            found = (study.job_chain(job) for study in call.studies() if not job.is_group())
            self._chains[job] = next(filter(None, found), None)
        if chain := self._chains[job]:
            self._go_on(SubmittedJobInfo(job), chain, chain.before_submitting())
        else:
            super().run_job(job)

    def _go_on(
        self, ended: SubmittedJobInfo, chain: "JobChain", step: Next, **details: Any
    ) -> None:
        if step is Next.SUBMIT:
            super().run_job(_Resized(ended.job, chain.requests))
        elif step is Next.WAIT:
            self._waiting.append(ended.job)
        elif step is Next.FINISH:
            self.report_job_success(ended)
        else:
            super().report_job_error(ended, f"{chain.why_failed}. ", **details)

    def get_job_args(self, job: Any) -> str:
        return str(super().get_job_args(_own(job)))

    def report_job_submission(self, job_info: SubmittedJobInfo, **options: Any) -> None:
        job_info.job = _own(job_info.job)
        super().report_job_submission(job_info, **options)

    def report_job_error(self, job_info: SubmittedJobInfo, msg: str = "", **details: Any) -> None:
        job_info.job = _own(job_info.job)
        if not (chain := self._chains.get(job_info.job)):
            super().report_job_error(job_info, msg, **details)
        elif job_info.external_jobid is None:
            self._go_on(job_info, chain, chain.after_refusal(msg))
        else:
            self._go_on(job_info, chain, chain.after_end(job_info.external_jobid), **details)

    async def check_active_jobs(self, active: list[SubmittedJobInfo]) -> AsyncIterator[Any]:
        queue = slurm.queue() if any(self._chains.get(x.job) for x in active) else None
        left = []
        for submitted in active:
            chain, number = self._chains.get(submitted.job), submitted.external_jobid
            if chain and queue is not None and (step := chain.if_overlooked(number, queue)):
                self._go_on(submitted, chain, step)
            else:
                left.append(submitted)
        async for submitted in super().check_active_jobs(left):
            yield submitted
        for _ in range(len(self._waiting) if self.wait else 0):
            self.run_job(self._waiting.pop(0))

    async def sleep(self) -> None:
        """In short naps, or it would hold up the end of a call by up to three minutes."""
        end = time.monotonic() + self.next_seconds_between_status_checks
        while self.wait and time.monotonic() < end:
            await asyncio.sleep(0.2)

    def shutdown(self) -> None:
        super().shutdown()
        # The SLURM executor misses those that it was submitting or checking when interrupted.
        left = [x.external_jobid for x in self.active_jobs if self._chains.get(x.job)]
        if left and not self.workflow.remote_execution_settings.immediate_submit:
            slurm.cancel(*left)
        given_up = [x for x in self._chains.values() if x and x.is_given_up]
        for line in first_lines([f"Not finished: {x}: {x.why_failed}." for x in given_up], 10):
            print(line, file=sys.stderr)
        self._chains.clear()
