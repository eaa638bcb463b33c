"""What a call shows in place of Snakemake's log, which is still written to .snakemake/log/.

A terminal gets a board of the running runs, and a pipe a line for each finished job.
"""

import logging
import sys
import threading
from contextlib import ExitStack, suppress
from typing import Any

from snakemake.logging import logger as snakemakes_logger
from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from seedbed.orchestration import call

OWN_VERBOSITY = ("quiet", "verbose", "printshellcmds", "debug_dag", "show_failed_logs")
"""With any of these options, Snakemake prints its log as usual."""
PACK_JOBS = {"train": "Trained", "evaluate": "Evaluated"}
ANNOUNCED = {"aggregate": "Building the report...", "profile": "Profiling..."}


class LogHandler(LogHandlerBase):
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self._is_dry_run = self.common_settings.dryrun
        self._jobs: dict[int, dict[str, Any]] = {}
        self._failed: set[tuple[int, str]] = set()
        self._error = ""
        """Held back, since the failure of a job may follow and say it better."""
        self._early: list[str] = []
        """Options such as --list-rules answer through the log, and start no workflow."""
        self._board: ExitStack | None = None
        self._has_started = self._has_jobs = self._has_errors = False
        self._is_stopping = self._is_reported = False
        call.logger = self if self.writes_to_stream else None
        # An env's import may give the root logger a handler, which would print every record again.
        logging.getLogger("snakemake.logging").propagate = False

    @property
    def writes_to_stream(self) -> bool:
        return not any(getattr(self.common_settings, name) for name in OWN_VERBOSITY)

    def _say(self, text: str) -> None:
        with suppress(BrokenPipeError):
            if text:
                print(text, file=sys.stdout if self._is_dry_run else sys.stderr, flush=True)

    def emit(self, record: logging.LogRecord) -> None:
        if call.logger is not self:
            return
        fields, event = vars(record), getattr(record, "event", None)
        if reached := fields.get("seedbed_reached"):
            reached.set()
        elif event == LogEvent.WORKFLOW_STARTED:
            self._has_started = True
        elif not self._has_started and record.levelno < logging.WARNING:
            self._early.append(self.format(record))
        elif not (self._has_started and call.uses):
            self._say(self.format(record))
        elif event == LogEvent.JOB_ERROR:
            self._job_failed(record)
        else:
            self._say(self._error)
            self._error = ""
            self._show(record, event)

    def _show(self, record: logging.LogRecord, event: LogEvent | None) -> None:
        fields = vars(record)
        if event == LogEvent.RUN_INFO and not self._has_jobs:
            self._has_jobs = True
            self._say(self.format(record) if self._is_dry_run else "")
        elif event == LogEvent.JOB_INFO:
            self._job_started(record)
        elif event == LogEvent.JOB_FINISHED and not self._board:
            self._say(self._finished(self._jobs.get(fields["job_id"], {})))
        elif record.levelno >= logging.ERROR:
            self._has_errors = True
            # Snakemake ends a call that had a failed job with further errors that say just that.
            if not (self._failed and (self._is_reported or event is None)):
                self._error = self.format(record)
        elif record.levelno == logging.WARNING:
            self._say(self.format(record))
        elif not self._has_jobs and any(study.uses_conda for study in call.studies()):
            self._say(self.format(record))  # It may take minutes to make an environment.

    def _job_started(self, record: logging.LogRecord) -> None:
        job = self._jobs[vars(record)["jobid"]] = vars(record)
        job["kind"] = own[1] if (own := call.OWN_JOB.search(job["shellcmd"] or "")) else None
        if self._is_dry_run:
            # Seedbed's other jobs would only list the report's files.
            if job["output"] and job["kind"] in (None, *PACK_JOBS):
                self._say(f"\n{self.format(record)}")
        elif job["kind"] in PACK_JOBS and sys.stderr.isatty() and not self._board:
            from seedbed.monitor.board import showing

            self._board = ExitStack()
            self._board.enter_context(showing([x.latest_grid for x in call.studies()]))
        elif job["kind"] in ANNOUNCED:
            self._say(ANNOUNCED[job["kind"]])

    def _finished(self, job: dict[str, Any]) -> str:
        if job.get("kind") in PACK_JOBS:
            return f"{PACK_JOBS[job['kind']]} {_pack(job)}."
        is_users = job.get("shellcmd") and not job["kind"]
        return f"Finished {job['rule_name']}: {', '.join(job['output'])}" if is_users else ""

    def _job_failed(self, record: logging.LogRecord) -> None:
        """A run's reason follows at the end of the call, when Snakemake also repeats each error."""
        fields, error, self._error = vars(record), self._error, ""
        job, why = self._jobs.get(fields["jobid"], {}), fields["rule_msg"] or ""
        is_new = (fields["jobid"], why) not in self._failed and not self._is_stopping
        self._failed.add((fields["jobid"], why))
        if is_new and job.get("kind"):
            what = _pack(job) if job["kind"] in PACK_JOBS else fields["rule_name"]
            why = why and f" ({why.partition('. ')[0]})"
            self._say(f"A job failed: {what}{why}. Log: {job['log'][0].split(' (')[0]}")
        elif is_new:
            self._say(f"{error}\n{self.format(record)}")

    def announce_stop(self) -> None:
        """The jobs that now end have not failed."""
        if not self._is_stopping:
            self._is_stopping = True
            self._say("Stopping, and reporting on the finished runs. The next call goes on.")

    def give_way(self) -> None:
        """To a report of the results. Records arrive through a queue, so it waits for the last."""
        reached = threading.Event()
        snakemakes_logger.info("The jobs have ended.", extra={"seedbed_reached": reached})
        reached.wait(10)
        self._is_reported = True
        if self._board:
            self._board.close()

    def close(self) -> None:
        if call.logger is self:
            call.logger = None
            if self._board:
                self._board.close()
            self._say(self._error if self._has_started else "\n".join(self._early))
            if self._has_started and call.uses and not (self._has_jobs or self._has_errors):
                self._say("Nothing to be done.")
                for study in [] if self._is_dry_run else call.studies():
                    study.show_stored_result()
        super().close()


def _pack(job: dict[str, Any]) -> str:
    labels = {k: x for study in call.studies() for k, x in study.labels.items()}
    algorithm, env, seeds = (job["wildcards"][x] for x in ("algorithm", "env", "seeds"))
    return f"{labels.get(algorithm, algorithm)} on {labels.get(env, env)}, seed {seeds}"
