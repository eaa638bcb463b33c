"""The only code that reaches into Snakemake's `workflow` object, which has no stable interface.

tests/orchestration/test_internals.py tries each member on the installed Snakemake.
"""

import asyncio
import inspect
import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from snakemake.common.tbdstring import TBDString
from snakemake.io import flag
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry


def recorded_as(path: str, name: str) -> str:
    """An input that Snakemake remembers by `name`, so that another path alone reruns nothing."""
    flagged: str = flag(path, "sourcecache_entry", name)
    return flagged


def _executor_on_command_line() -> str | None:
    """The workflow is told its executor only after the Snakefile has been parsed."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "args_to_api":
        frame = frame.f_back
    return str(frame.f_locals["args"].executor) if frame else None


class Scheduler:
    """Snakemake's scheduler and its executor, while jobs run."""

    def __init__(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        self.executor = executor = scheduler._executor
        is_immediate = scheduler.workflow.remote_execution_settings.immediate_submit
        self.submits_and_waits = isinstance(executor, RemoteExecutor) and not is_immediate
        if self.submits_and_waits:
            executor.sleep = self._sleep
        scheduler._schedule_reevalutation = self._look_again_after

    def _look_again_after(self, seconds: float) -> None:
        """The scheduler's own timer is no daemon, so each call would end by waiting for it."""
        timer = threading.Timer(seconds, self._scheduler._open_jobs.release)
        timer.daemon = True
        timer.start()

    async def _sleep(self) -> None:
        """The executor's own would hold up the end of a call by up to three minutes."""
        end = time.monotonic() + self.executor.next_seconds_between_status_checks
        while self.is_running and time.monotonic() < end:
            await asyncio.sleep(0.2)

    @property
    def is_running(self) -> bool:
        return bool(self.executor.wait)

    def start_no_more_jobs(self) -> None:
        self._scheduler.exit_gracefully()

    def finish(self, job: Any) -> None:
        """Count it as a success. Snakemake then makes its `touch` outputs."""
        self._scheduler.finish_callback(job)

    def has_retries(self, job: Any) -> bool:
        return bool(job.attempt <= job.restart_times)

    def use_up_retries(self, job: Any) -> None:
        job.attempt = job.restart_times + 1

    def restart_for_free(self, job: Any) -> None:
        job.attempt -= 1
        self._scheduler.error_callback(job)


class Workflow:
    """Make it while the Snakefile is parsed, as that is when Snakemake knows the module."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._modifier = workflow.modifier
        self._including = list(workflow.included_stack)
        self.executor = _executor_on_command_line()
        """The plugin's name; None if Snakemake was called through its Python API."""

    @property
    def notes(self) -> list[Any]:
        """A list that all modules of this call share."""
        shared: list[Any] = vars(self._workflow).setdefault("_seedbed_notes", [])
        return shared

    @property
    def is_job(self) -> bool:
        """Whether Snakemake has started this process to run one job, as on a cluster."""
        return not self._workflow.is_main_process

    @property
    def is_submitted_job(self) -> bool:
        return bool(self._workflow.remote_exec)

    @property
    def storage_provider(self) -> str | None:
        name: str | None = self._workflow.storage_settings.default_storage_provider
        return name

    @property
    def is_dry_run(self) -> bool:
        return bool(self._workflow.output_settings.dryrun)

    @property
    def console(self) -> logging.Handler | None:
        """What prints Snakemake's log, unless an option has chosen how much of it to print."""
        chosen = ("quiet", "verbose", "printshellcmds", "debug_dag", "show_failed_logs", "dryrun")
        if any(getattr(self._workflow.output_settings, name) for name in chosen):
            return None
        handlers = self._workflow.logger_manager.logger.handlers
        return next((x for x in handlers if x.name == "DefaultStreamHandler"), None)

    @property
    def uses_conda(self) -> bool:
        methods = self._workflow.deployment_settings.deployment_method
        return any(method.name == "CONDA" for method in methods)

    @property
    def main_snakefile(self) -> Path:
        return Path(self._workflow.main_snakefile).resolve()

    @property
    def module_name(self) -> str | None:
        return None if self._modifier.is_main_snakefile() else str(self._modifier.namespace)

    @property
    def including_text(self) -> str:
        """Of the Snakefiles that led to the one being parsed."""
        files = (Path(file.get_path_or_uri(secret_free=True)) for file in self._including[:-1])
        return "\n".join(file.read_text(encoding="utf-8") for file in files if file.is_file())

    def locate(self, path: str | Path) -> Path:
        """Where a path that a rule names really lies, given the module's prefix."""
        return Path(self._modifier.path_modifier.replace_prefix(f"{path}/"))

    def has_rule_for(self, path: Path) -> bool:
        """Ask it in an input function, when all rules are known."""
        return any(rule.is_producer(str(path)) for rule in self._workflow.rules)

    @property
    def given_configfiles(self) -> list[Path]:
        """Those after `--configfile`."""
        return list(self._workflow.config_settings.configfiles)

    @property
    def declared_configfiles(self) -> list[Path]:
        """Those of `configfile:` directives."""
        files = map(Path, self._workflow.configfiles)
        return [file for file in files if file not in self.given_configfiles]

    @property
    def config_arguments(self) -> list[str]:
        """Each `KEY=VALUE` after `--config`, as it was typed."""
        return list(self._workflow.config_settings.config_args or [])

    def keep_configfiles_from_jobs(self) -> None:
        self._workflow.config_settings.configfiles = []

    @property
    def cluster_jobs(self) -> int | None:
        """How many jobs may be submitted at once; None if they run locally."""
        jobs: int | None = self._workflow.resource_settings.nodes
        plugin = self.executor and ExecutorPluginRegistry().get_plugin(self.executor)
        return None if plugin and plugin.common_settings.local_exec else jobs

    def default_resource(self, name: str, wildcards: Any, **job: Any) -> Any:
        """What `--default-resources` or a profile gives a job, which a rule's own would hide."""
        default = self._workflow.resource_settings._parsed_default_resources.get(name)
        value = default.evaluate(wildcards, async_run=self._workflow.async_run, **job).value
        # It depends on an input that is still to be made. Snakemake asks again when that exists.
        return None if isinstance(value, TBDString) else value

    def before_scheduling(self, call: Callable[[Scheduler], None]) -> None:
        """Unlike `onstart`, it also works in a job, and no other Snakefile can replace it."""
        base: Any = type(self._workflow)

        def set_scheduler(workflow: Any, scheduler: Any) -> None:
            base.scheduler.fset(workflow, scheduler)
            call(Scheduler(scheduler))

        members = {"scheduler": property(base.scheduler.fget, set_scheduler)}
        self._workflow.__class__ = type(base.__name__, (base,), members)

    def is_wanted(self, path: Path) -> bool:
        """Whether this call's targets include the file, or are made from it."""
        return any(str(path) in job.output for job in self._workflow.dag.jobs)

    @property
    def cores(self) -> int:
        return int(self._workflow.resource_settings.cores or 1)

    def limit_memory(self, default_mb: int) -> int:
        """The limit for all local jobs together, which becomes `default_mb` if none was given."""
        if self._workflow.global_resources.get("mem_mb").value is None:
            self._workflow.register_resource("mem_mb", default_mb)
        return int(self._workflow.global_resources["mem_mb"].value)
