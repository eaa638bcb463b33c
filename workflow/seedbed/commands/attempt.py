"""One call of a user's command, from its workspace to the `metrics.json` of its runs."""

import contextlib
import json
import math
import os
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from seedbed import processes
from seedbed.commands.pack_logs import SEEDS_FILE, PackLogs, holder_of, seeds_of
from seedbed.commands.shared_files import SharedFiles
from seedbed.commands.workspace import Workspace
from seedbed.errors import SeedbedError, listed
from seedbed.files import last_lines, write_atomically
from seedbed.imports.metric_rows import read_metric_rows
from seedbed.imports.paths import for_run
from seedbed.processes.children import Program
from seedbed.processes.crashes import shortage_in
from seedbed.runs import parents, provenance
from seedbed.runs.model import Metrics, PackRecord, Usage
from seedbed.runs.store import Run
from seedbed.study.command_templates import SEEDS, START_FROM, fill, takes_seeds
from seedbed.study.pack import PlannedPack
from seedbed.study.reads import Reads
from seedbed.study.spec import Spec

GRACE_S = 10
OF_THE_PACK = ["usage.wall_s", "usage.cpu_s", "usage.peak_memory_mb"]
STOPPED = {code for number in (signal.SIGTERM, signal.SIGKILL) for code in (-number, 128 + number)}
_RECEIPT, _LOG = "exit.json", "output.log"
_UNREAD = "unread"
"""Marks an attempt from its exit with 0 until its logs have been read."""


class _Receipt(BaseModel):
    """Left by an attempt that exited with 0, so that other `reads` need no new training."""

    work: str
    read_as: str
    usage: Usage
    provenance: dict[str, Any]
    users_files: list[Path] = []
    """Those in the attempt's folder that the command did not write, but moved or backed up."""
    notices: list[str] = []


def run_command(runs: list[Run], pack: PlannedPack) -> None:
    """Calls it once for all. The caller holds their locks. Each gets a result or a failure."""
    runs = [run for run in runs if not parents.settle_if_diverged(run, pack.results)]
    runs = [run for run in runs if not _read_earlier_attempt(run, pack)]
    if not runs:
        return
    attempts = {run.seed: _next_attempt(run) for run in runs}
    try:
        execute(runs, pack, list(attempts.values()))
    except SeedbedError as error:
        for run in runs:
            _fail(run, attempts[run.seed], error)


def _read_earlier_attempt(run: Run, pack: PlannedPack) -> bool:
    unread = [mark.parent for mark in run.folder.glob(f"attempt-*/{_UNREAD}")]
    for attempt in filter(_still_has_its_files, [*unread, *_attempts_read_otherwise(run)]):
        with contextlib.suppress(SeedbedError):
            _publish(run, attempt, _logs(run, attempt, pack), pack.results)
            (attempt / _reuse_mark(run)).touch()
            print(f"seed {run.seed}: read from the earlier attempt in {attempt}")
            return True
    return False


def _still_has_its_files(attempt: Path) -> bool:
    """The run that kept a pack's files may have been deleted, and trained again with others."""
    kept = holder_of(attempt) / _RECEIPT
    return kept.exists() and kept.read_bytes() == (attempt / _RECEIPT).read_bytes()


def _next_attempt(run: Run) -> Path:
    for earlier in run.folder.glob("attempt-*/work"):
        if not ((earlier.parent / _RECEIPT).exists() or earlier.is_symlink()):
            shutil.rmtree(earlier)
    taken = [int(path.name.partition("-")[2]) for path in run.folder.glob("attempt-*[0-9]")]
    return run.folder / f"attempt-{max(taken, default=0) + 1}"


def _fail(run: Run, attempt: Path, error: SeedbedError, is_quiet: bool = False) -> None:
    detail = last_lines(log := attempt / _LOG)
    if not is_quiet:
        print(f"seed {run.seed}: failed: {error}\n{detail}")
    run.fail(str(error), detail, log if log.exists() else None)


def _publish(run: Run, attempt: Path, logs: PackLogs, results: Path) -> None:
    try:
        metrics = _metrics(run, attempt, logs)
        metrics.parent = parents.ancestry(run, results)
        run.publish(metrics)
    except SeedbedError:
        (attempt / _UNREAD).unlink(missing_ok=True)
        raise
    (attempt / _UNREAD).unlink(missing_ok=True)


def _reuse_mark(run: Run) -> str:
    return f"read-as-{run.spec.digest}"


def _attempts_read_otherwise(run: Run) -> list[Path]:
    cells, attempts = run.folder.parent.parent, f"*/{run.folder.name}/attempt-*"
    if any(cells.glob(f"{attempts}/{_reuse_mark(run)}")):
        # The run has had a result, so it was deleted in order to be trained again.
        return []
    work = run.spec.work_digest
    receipts = cells.glob(f"{attempts}/{_RECEIPT}")
    return [
        path.parent
        for path in sorted(receipts, key=lambda path: -path.stat().st_mtime)
        if (receipt := _Receipt.model_validate_json(path.read_bytes())).work == work
        and receipt.read_as != run.spec.digest
    ]


def _command_line(spec: Spec, values: dict[str, Any]) -> list[str]:
    # The workspace stands in for the working directory and its parent, not for folders above.
    template = [
        f"{Path.cwd()}/{part}" if part.startswith("../../") else part for part in spec.command or []
    ]
    template = [str(Path(p).expanduser()) if p.startswith("~/") else p for p in template]
    arguments = fill(template, values)
    if not spec.conda:
        return arguments
    conda = os.environ.get("CONDA_EXE", "conda")
    place = ["-p", str(Path(spec.conda).expanduser().absolute())] if "/" in spec.conda else []
    return [conda, "run", "--no-capture-output", *(place or ["-n", spec.conda]), *arguments]


def _environment(values: dict[str, Any]) -> dict[str, str]:
    """With a variable for each placeholder that Seedbed fills in."""
    texts = {name: " ".join(fill([f"{{{name}}}"], values)) for name in values}
    return {
        "PATH": os.environ.get("PATH", os.defpath) + os.pathsep + str(Path(sys.executable).parent),
        "PYTHONUNBUFFERED": "1",
        **{f"SEEDBED_{name.upper()}": text for name, text in texts.items()},
    }


def _make_folders(attempts: list[Path], seeds: list[int]) -> None:
    """The first run of a pack keeps the files, and the others link to them."""
    first, *others = attempts
    (first / "out").mkdir(parents=True)
    if others:
        (first / SEEDS_FILE).write_text(json.dumps(seeds))
    for attempt in others:
        attempt.mkdir(parents=True)
        for name in ("out", "work", _LOG):
            (attempt / name).symlink_to(os.path.relpath(first / name, attempt))


def execute(
    runs: list[Run], pack: PlannedPack, attempts: list[Path], until: Callable[[], Any] | None = None
) -> Usage:
    """Raises for a fault of the whole call. With `until` it runs in the foreground, that long."""
    (run, *_), (attempt, *_), seeds = runs, attempts, [run.seed for run in runs]
    spec, out, log = run.spec, attempt.absolute() / "out", attempt / _LOG
    _make_folders(attempts, seeds)
    values: dict[str, Any] = {"env": spec.env, "steps": spec.steps, "out": str(out)}
    values |= {SEEDS: seeds} if takes_seeds(spec) else {"seed": run.seed}
    if spec.start_from:
        folders = [str(parents.output_of_parent(each, pack.results)) for each in runs]
        values[START_FROM] = folders if takes_seeds(spec) else folders[0]
    # For a pack, the files of any seed may be written.
    reads = for_run(spec.reads or Reads(), spec.env, values.get("seed", "*"))
    workspace = Workspace(attempt.absolute() / "work", reads, pack.results)
    arguments, began = _command_line(spec, spec.params | values), out.stat().st_mtime
    facts = provenance.of_job(pack.threads) | {"command": arguments, "attempt": str(attempt)}
    print(f"seed {listed(seeds)}: {shlex.join(arguments)}", flush=True)
    if not until:
        print(f"its output goes to {log}")
    with contextlib.ExitStack() as ending:
        try:
            workspace.build()
            shared = SharedFiles(run, pack.results)
            program = Program(
                arguments, workspace.cwd, _environment(values), None if until else log
            )
            try:
                code = program.wait(60 * (pack.timeout or math.inf), until or bool)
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
        wall_s, peak_mb = program.wall_s, program.peak_bytes / 2**20
        share_s = wall_s / len(runs)
        usage = Usage(wall_s=wall_s, share_s=share_s, cpu_s=program.cpu_s, peak_memory_mb=peak_mb)
        if code is None and until and until():
            return usage
        if code is None:
            raise SeedbedError(
                f"the command ran past its timeout of {60 * (pack.timeout or 0):g} s"
            )
        if code:
            how = [processes.describe_exit(code), shortage_in(last_lines(log))]
            raise SeedbedError(f"the command {': '.join(filter(None, how))}")
        receipt = _Receipt(
            work=run.spec.work_digest,
            read_as=run.spec.digest,
            usage=usage,
            provenance=facts,
            users_files=[x.relative_to(attempt) for x in _files(attempt) if workspace.is_users(x)],
            notices=workspace.notices,
        )
        for each in attempts:
            write_atomically(each / _RECEIPT, receipt.model_dump_json())
            (each / _UNREAD).touch()
        logs = _logs(run, attempt, pack)
        for run, each in zip(runs, attempts, strict=True):
            try:
                _publish(run, each, logs, pack.results)
            except SeedbedError as error:
                _fail(run, each, error, is_quiet=bool(until))
    return usage


def _files(attempt: Path) -> list[Path]:
    found = (sorted((attempt / name).rglob("*")) for name in ("out", "work"))
    return [path for paths in found for path in paths if path.is_file()]


def _logs(run: Run, attempt: Path, pack: PlannedPack) -> PackLogs:
    receipt = _Receipt.model_validate_json((attempt / _RECEIPT).read_bytes())
    not_written = {attempt / path for path in receipt.users_files}
    files = [path for path in _files(attempt) if path not in not_written]
    return PackLogs(run.spec, seeds_of(attempt, run), attempt, files, pack.measure)


def _metrics(run: Run, attempt: Path, of_pack: PackLogs) -> Metrics:
    spec, seeds, reads = run.spec, of_pack.seeds, run.spec.reads or Reads()
    receipt = _Receipt.model_validate_json((attempt / _RECEIPT).read_bytes())
    try:
        logs = of_pack.of(run.seed)
        logs.refuse_short(spec.steps, reads.min_fraction)
    except SeedbedError as error:
        hint = ". Note that {steps} counts decisions, not frames" * (reads.counts == "frames")
        raise SeedbedError(f"the command exited with 0, but {error}{hint}") from None
    return Metrics(
        algorithm=spec.algorithm,
        env=spec.env,
        seed=run.seed,
        status="completed" if logs.diverged_at is None else "diverged",
        steps=logs.last_step,
        diverged_at=logs.diverged_at,
        not_finite=logs.not_finite,
        spec=spec,
        eval=logs.eval,
        train=logs.train,
        metrics=read_metric_rows(of_pack.files_of(run.seed) or []),
        counters={"num_steps_sampled": logs.last_step, "num_agent_steps_sampled": logs.last_step},
        pack=PackRecord(size=len(seeds), seeds=seeds, shared=OF_THE_PACK if seeds[1:] else []),
        usage=receipt.usage,
        notices=list(dict.fromkeys([*logs.notices, *receipt.notices])),
        provenance=receipt.provenance,
        weights_digest=None,
    )
