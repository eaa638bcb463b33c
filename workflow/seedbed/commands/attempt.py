"""One run of a user's command, from its workspace to its `metrics.json`."""

import contextlib
import math
import os
import shlex
import shutil
import signal
import sys
import time
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from seedbed import processes
from seedbed.commands.shared_files import SharedFiles
from seedbed.commands.workspace import Workspace
from seedbed.errors import SeedbedError
from seedbed.files import last_lines, write_atomically
from seedbed.imports.metric_rows import read_metric_rows
from seedbed.imports.paths import for_run
from seedbed.imports.readers import read_logs
from seedbed.processes.children import Program
from seedbed.processes.crashes import shortage_in
from seedbed.runs import provenance
from seedbed.runs.model import Metrics, PackRecord, Usage
from seedbed.runs.store import Run
from seedbed.study.command_templates import fill
from seedbed.study.pack import PlannedPack
from seedbed.study.reads import Reads

GRACE_S = 10
STOPPED = {code for number in (signal.SIGTERM, signal.SIGKILL) for code in (-number, 128 + number)}
_RECEIPT, _LOG = "exit.json", "output.log"
_UNREAD = "unread"
"""Marks an attempt from its exit with 0 until its logs have been read."""


class _Receipt(BaseModel):
    """Left by an attempt that exited with 0, so that other `reads` need no new training."""

    work: str
    """The digest of the spec without `reads`."""
    read_as: str
    usage: Usage
    provenance: dict[str, Any]
    users_files: list[Path] = []
    """Those in the attempt's folder that the command did not write, but moved or backed up."""
    notices: list[str] = []


def run_command(run: Run, pack: PlannedPack) -> None:
    """The caller holds the run's lock. Leaves a result or a failure."""
    unread = [mark.parent for mark in run.folder.glob(f"attempt-*/{_UNREAD}")]
    for attempt in [*unread, *_attempts_read_otherwise(run)]:
        with contextlib.suppress(SeedbedError):
            _publish(run, attempt, pack)
            (attempt / _reuse_mark(run)).touch()
            print(f"seed {run.seed}: read from the earlier attempt in {attempt}")
            return
    taken = [int(path.name.partition("-")[2]) for path in run.folder.glob("attempt-*[0-9]")]
    attempt = run.folder / f"attempt-{max(taken, default=0) + 1}"
    log = attempt / _LOG
    try:
        _execute(run, pack, attempt)
    except SeedbedError as error:
        detail = last_lines(log)
        print(f"seed {run.seed}: failed: {error}\n{detail}")
        run.fail(str(error), detail, log if log.exists() else None)


def _publish(run: Run, attempt: Path, pack: PlannedPack) -> None:
    try:
        run.publish(_metrics(run, attempt, pack))
    except SeedbedError:
        (attempt / _UNREAD).unlink(missing_ok=True)
        raise
    (attempt / _UNREAD).unlink(missing_ok=True)


def _work(run: Run) -> str:
    return run.spec.replace(reads=None, reads_code={}).digest


def _reads(run: Run) -> Reads:
    return for_run(run.spec.reads or Reads(), run.spec.env, run.seed)


def _reuse_mark(run: Run) -> str:
    return f"read-as-{run.spec.digest}"


def _attempts_read_otherwise(run: Run) -> list[Path]:
    cells, attempts = run.folder.parent.parent, f"*/{run.folder.name}/attempt-*"
    if any(cells.glob(f"{attempts}/{_reuse_mark(run)}")):
        # The run has had a result, so it was deleted in order to be trained again.
        return []
    work = _work(run)
    receipts = cells.glob(f"{attempts}/{_RECEIPT}")
    return [
        path.parent
        for path in sorted(receipts, key=lambda path: -path.stat().st_mtime)
        if (receipt := _Receipt.model_validate_json(path.read_bytes())).work == work
        and receipt.read_as != run.spec.digest
    ]


def command_line(run: Run, out: Path) -> list[str]:
    spec = run.spec
    # The workspace stands in for the working directory and its parent, not for folders above.
    template = [
        f"{Path.cwd()}/{part}" if part.startswith("../../") else part for part in spec.command or []
    ]
    template = [str(Path(p).expanduser()) if p.startswith("~/") else p for p in template]
    arguments = fill(template, spec.given | {"seed": run.seed, "out": str(out)})
    if not spec.conda:
        return arguments
    conda = os.environ.get("CONDA_EXE", "conda")
    place = ["-p", str(Path(spec.conda).expanduser().absolute())] if "/" in spec.conda else []
    return [conda, "run", "--no-capture-output", *(place or ["-n", spec.conda]), *arguments]


def _environment(run: Run, out: Path) -> dict[str, str]:
    return {
        "PATH": os.environ.get("PATH", os.defpath) + os.pathsep + str(Path(sys.executable).parent),
        "PYTHONUNBUFFERED": "1",
        "SEEDBED_ENV": run.spec.env,
        "SEEDBED_SEED": str(run.seed),
        "SEEDBED_STEPS": str(run.spec.steps),
        "SEEDBED_OUT": str(out),
    }


def _execute(run: Run, pack: PlannedPack, attempt: Path) -> None:
    for earlier in run.folder.glob("attempt-*/work"):
        if not (earlier.parent / _RECEIPT).exists():
            shutil.rmtree(earlier)
    out = attempt.absolute() / "out"
    out.mkdir(parents=True)
    workspace = Workspace(attempt.absolute() / "work", _reads(run), pack.results)
    arguments, began = command_line(run, out), out.stat().st_mtime
    facts = provenance.of_job(pack.threads) | {"command": arguments, "attempt": str(attempt)}
    print(f"seed {run.seed}: {shlex.join(arguments)}\nits output goes to {attempt / _LOG}")
    with contextlib.ExitStack() as ending:
        try:
            workspace.build()
            shared = SharedFiles(run, pack.results)
            program = Program(arguments, workspace.cwd, _environment(run, out), attempt / _LOG)
            try:
                code = program.wait(60 * (pack.timeout or math.inf))
                ending.enter_context(processes.uninterrupted())
            except SystemExit as stop:
                # Its work is done, so the job stops only when that is stored.
                if (code := program.exit_code) != 0:
                    raise
                ending.callback(sys.exit, stop.code)
            finally:
                shared.note_outputs()
        finally:
            processes.end_descendants(GRACE_S)
            workspace.keep_only_new()
        if code in STOPPED:
            # If the whole job is being stopped, this process ends here and records no failure.
            time.sleep(processes.SIGNAL_LAG_S)
        shared.refuse_changes(has_failed=code != 0)
        workspace.refuse_shared_changes(pack.planned_at or began)
        if code is None:
            raise SeedbedError(
                f"the command ran past its timeout of {60 * (pack.timeout or 0):g} s"
            )
        if code:
            how = [processes.describe_exit(code), shortage_in(last_lines(attempt / _LOG))]
            raise SeedbedError(f"the command {': '.join(filter(None, how))}")
        wall_s, peak_mb = program.wall_s, program.peak_bytes / 2**20
        receipt = _Receipt(
            work=_work(run),
            read_as=run.spec.digest,
            usage=Usage(wall_s=wall_s, share_s=wall_s, cpu_s=program.cpu_s, peak_memory_mb=peak_mb),
            provenance=facts,
            users_files=[x.relative_to(attempt) for x in _files(attempt) if workspace.is_users(x)],
            notices=workspace.notices,
        )
        write_atomically(attempt / _RECEIPT, receipt.model_dump_json())
        (attempt / _UNREAD).touch()
        _publish(run, attempt, pack)


def _files(attempt: Path) -> list[Path]:
    found = (sorted((attempt / name).rglob("*")) for name in ("out", "work"))
    return [path for paths in found for path in paths if path.is_file()]


def _metrics(run: Run, attempt: Path, pack: PlannedPack) -> Metrics:
    spec, reads = run.spec, _reads(run)
    receipt = _Receipt.model_validate_json((attempt / _RECEIPT).read_bytes())
    try:
        not_written = {attempt / path for path in receipt.users_files}
        files = [path for path in _files(attempt) if path not in not_written]
        if reads.uses and not reads.file:
            files = [attempt / "out"]
        logs = read_logs(files, reads, pack.measure)
        logs.refuse_short(spec.steps, reads.min_fraction)
    except SeedbedError as error:
        raise SeedbedError(f"the command exited with 0, but {error}") from None
    return Metrics(
        algorithm=spec.algorithm,
        env=spec.env,
        seed=run.seed,
        status="completed" if logs.diverged_at is None else "diverged",
        steps=logs.last_step,
        diverged_at=logs.diverged_at,
        spec=spec,
        eval=logs.eval,
        train=logs.train,
        metrics=read_metric_rows(files),
        counters={"num_steps_sampled": logs.last_step, "num_agent_steps_sampled": logs.last_step},
        pack=PackRecord(seeds=[run.seed]),
        usage=receipt.usage,
        notices=list(dict.fromkeys([*logs.notices, *receipt.notices])),
        provenance=receipt.provenance,
        weights_digest=None,
    )
