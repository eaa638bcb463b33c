"""One run of a user's command, from its workspace to its `metrics.json`."""

import contextlib
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from seedbed import processes
from seedbed.commands.supervising import GRACE_S, supervise
from seedbed.commands.workspace import Workspace
from seedbed.errors import SeedbedError
from seedbed.files import last_lines, write_atomically
from seedbed.imports.metric_rows import read_metric_rows
from seedbed.imports.paths import files_under
from seedbed.imports.placeholders import for_run
from seedbed.imports.readers import read_logs
from seedbed.runs import provenance
from seedbed.runs.model import Metrics, PackRecord, Usage
from seedbed.runs.store import Run
from seedbed.study.command_templates import fill
from seedbed.study.fingerprint import refuse_changed_code
from seedbed.study.pack import PlannedPack
from seedbed.study.reads import Reads

_RECEIPT, _LOG = "exit.json", "output.log"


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
    for attempt in _attempts_read_otherwise(run):
        with contextlib.suppress(SeedbedError):
            run.publish(_metrics(run, attempt, pack))
            (attempt / _reuse_mark(run)).touch()
            print(f"seed {run.seed}: read from the earlier attempt in {attempt}")
            return
    taken = [int(path.name.partition("-")[2]) for path in run.folder.glob("attempt-*[0-9]")]
    attempt = run.folder / f"attempt-{max(taken, default=0) + 1}"
    log = attempt / _LOG
    try:
        _execute(run, pack, attempt)
        run.publish(_metrics(run, attempt, pack))
    except SeedbedError as error:
        detail = last_lines(log)
        print(f"seed {run.seed}: failed: {error}\n{detail}")
        run.fail(str(error), detail, log if log.exists() else None)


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
    given = {"env": spec.env, "seed": run.seed, "steps": spec.steps, "out": str(out)}
    # The workspace stands in for the working directory and its parent, not for folders above.
    template = [
        f"{Path.cwd()}/{part}" if part.startswith("../../") else part for part in spec.command or []
    ]
    template = [str(Path(p).expanduser()) if p.startswith("~/") else p for p in template]
    arguments = fill(template, spec.params | given)
    if not spec.conda:
        return arguments
    conda = os.environ.get("CONDA_EXE", "conda")
    place = ["-p", str(Path(spec.conda).expanduser().absolute())] if "/" in spec.conda else []
    return [conda, "run", "--no-capture-output", *(place or ["-n", spec.conda]), *arguments]


def _environment(run: Run, out: Path) -> dict[str, str]:
    return os.environ | {
        "PATH": os.environ.get("PATH", os.defpath) + os.pathsep + str(Path(sys.executable).parent),
        "PYTHONUNBUFFERED": "1",
        "SEEDBED_ENV": run.spec.env,
        "SEEDBED_SEED": str(run.seed),
        "SEEDBED_STEPS": str(run.spec.steps),
        "SEEDBED_OUT": str(out),
    }


def _execute(run: Run, pack: PlannedPack, attempt: Path) -> None:
    refuse_changed_code(run.spec.code_in_use | run.spec.reads_code)
    for earlier in run.folder.glob("attempt-*/work"):
        if not (earlier.parent / _RECEIPT).exists():
            shutil.rmtree(earlier)
    out = attempt.absolute() / "out"
    out.mkdir(parents=True)
    workspace = Workspace(attempt.absolute() / "work", _reads(run), pack.results)
    arguments = command_line(run, out)
    facts = provenance.of_job(pack.threads) | {"command": arguments, "attempt": str(attempt)}
    print(f"seed {run.seed}: {shlex.join(arguments)}\nits output goes to {attempt / _LOG}")
    try:
        workspace.build()
        environment = _environment(run, out) | {"PWD": str(workspace.cwd)}
        usage = supervise(arguments, workspace.cwd, environment, attempt / _LOG, pack.timeout)
    finally:
        processes.end_descendants(GRACE_S)
        workspace.keep_only_new()
    work = _work(run)
    receipt = _Receipt(
        work=work,
        read_as=run.spec.digest,
        usage=usage,
        provenance=facts,
        users_files=[x.relative_to(attempt) for x in _files(attempt) if workspace.is_users(x)],
        notices=workspace.notices,
    )
    write_atomically(attempt / _RECEIPT, receipt.model_dump_json())


def _files(attempt: Path) -> list[Path]:
    return [*files_under(attempt / "out"), *files_under(attempt / "work")]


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
