"""A training job."""

import contextlib
import functools
import gc
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from seedbed import processes
from seedbed.jobs.supervising import STOPPED, supervise
from seedbed.runs.accepted import with_code_on_disk
from seedbed.runs.kept import runs_of
from seedbed.runs.store import Run
from seedbed.study.command_templates import takes_seeds
from seedbed.study.fingerprint import refuse_changed_code
from seedbed.study.pack import PlannedPack
from seedbed.study.spec import COMMAND


def train_pack(pack: PlannedPack, log: Path | None, runs: list[Run] | None = None) -> bool:
    """Train those of the pack's runs that are not finished. True if all are finished afterwards."""
    pack = pack.model_copy(update={"spec": with_code_on_disk(pack.spec, pack.results)})
    are_stored = not (runs or pack.is_replay)
    runs = runs or runs_of(pack)
    is_command = pack.spec.algorithm == COMMAND
    train = _commands(pack) if is_command else _built_in(pack, log)

    def work(claimed: list[Run]) -> None:
        # A command's files are checked once its private copies are made.
        refuse_changed_code(code := {} if is_command else claimed[0].spec.code_in_use)
        try:
            with contextlib.chdir(Path.cwd()):
                train(claimed)
        except Exception:
            refuse_changed_code(code)  # A file that was half edited may be the cause.
            raise

    # A command is timed apart from its worker, which then has its folder to tidy.
    timeout = None if is_command else pack.timeout
    are_finished = supervise(
        pack, runs, work, log, "training", not pack.spec.native_spaces, timeout
    )
    for run in runs if are_stored else ():
        print(f"{run}: {run.metrics_path if run.is_finished else 'not finished'}")
    return are_finished


def _commands(pack: PlannedPack) -> Callable[[list[Run]], None]:
    def train(runs: list[Run]) -> None:
        from seedbed.commands.attempt import run_command

        processes.limit_threads(pack.threads)
        for group in [runs] if takes_seeds(pack.spec) else [[run] for run in runs]:
            run_command(group, pack)

    return train


def _built_in(pack: PlannedPack, log: Path | None) -> Callable[[list[Run]], None]:
    def train(runs: list[Run]) -> None:
        started = time.time()
        import_training()
        from seedbed.training.session import Session

        # A user's code may change the working directory.
        session = Session(
            pack.model_copy(update={"results": pack.results.absolute()}), log, started
        )
        session.train([replace(run, folder=run.folder.absolute()) for run in runs])
        if session.stopped:
            sys.exit(STOPPED)

    return train


@functools.cache
def import_training() -> None:
    """The libraries' objects last as long as the job, so searching them for garbage is wasted."""
    gc.disable()
    try:
        import seedbed.training.session  # noqa: F401
    finally:
        gc.freeze()
        gc.enable()
