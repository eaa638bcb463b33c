"""`seedbed verify`: training a stored run again and comparing the bits."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError
from seedbed.jobs.train import train_pack
from seedbed.processes import limit_threads
from seedbed.runs.kept import lacking
from seedbed.runs.migrations import RECORDED_LATER
from seedbed.runs.model import Metrics
from seedbed.runs.parents import parent_of
from seedbed.runs.store import Run, read_metrics
from seedbed.study.fingerprint import MODULE, changed_code, find_module
from seedbed.study.importing import allow_local_imports
from seedbed.study.pack import PlannedPack
from seedbed.study.spec import RESULTS, Spec

ALWAYS_DIFFERENT = {"started", "slurm_job_id", "attempt", "command"}


def verify_run(path: Path) -> bool:
    # Not resolved, as results/ may be a link to scratch space.
    path = Path(os.path.abspath(path / "metrics.json" if path.is_dir() else path))  # noqa: PTH100
    stored = read_metrics(path)
    # The user's own scripts and modules are named relative to the folder in which Snakemake ran.
    # That is the one that holds results/ or, under a module's prefix, one further up.
    if len(path.parents) > 6 and path.parents[5].name == "results":
        ran_in = (folder for folder in path.parents[6:] if _holds_code(folder, stored))
        os.chdir(next(ran_in, path.parents[6]))
    allow_local_imports()
    print(f"Training {path.parent} again, in a temporary folder.", flush=True)
    limit_threads(1)
    # Without the fingerprints it trains even if the code has changed, which is then reported.
    spec = stored.spec.replace(code={}, edited_code=None)
    results = path.parents[5] if spec.start_from else RESULTS
    with tempfile.TemporaryDirectory(prefix="seedbed-verify-") as folder:
        again = _train_again(spec, stored, results, Path(folder) / RESULTS)
    differences = list(_differences(stored, again))
    if not differences:
        digest = f", weights {again.weights_digest}" if again.weights_digest else ""
        print(f"The bits match: the same curves{digest}.")
        return True
    print("The bits differ:", *differences, sep="\n  ")
    causes = list(_causes(stored, again)) or ["nothing that was recorded"]
    print("What differs in how the two were made:", *causes, sep="\n  ")
    return False


def _holds_code(folder: Path, stored: Metrics) -> bool:
    return any(
        find_module(name.removeprefix(MODULE), [folder])
        if name.startswith(MODULE)
        else (folder / name).exists()
        for name in stored.spec.code_in_use
    )


def _train_again(
    spec: Spec, stored: Metrics, results: Path, scratch: Path, is_parent: bool = False
) -> Metrics:
    """If `results` lacks its parent's state, the parent trains again too."""
    run = Run.of(spec, stored.seed, scratch)
    if spec.start_from and not spec.command and lacking(parent_of(run, results), [], True):
        _train_again(spec.start_from.spec, stored, results, scratch, is_parent=True)
        results = scratch
    pack = PlannedPack(
        spec=spec,
        label=stored.algorithm,
        env=stored.env,
        seeds=[stored.seed],
        results=results,
        preflight=False,
        keeps_state=is_parent,
        threads=stored.provenance.get("threads", 1),
        measure="eval" if stored.eval else "train",
    )
    if not train_pack(pack, None, [run]):
        failure = run.failure()
        raise SeedbedError(f"it did not finish: {failure.reason if failure else 'interrupted'}")
    return run.read()


def _differences(stored: Metrics, again: Metrics) -> Iterator[str]:
    for name in ("status", "steps", "weights_digest"):
        if getattr(stored, name) != getattr(again, name):
            yield f"{name}: {getattr(stored, name)} then, {getattr(again, name)} now"
    for name, then, now in zip(("eval", "train"), _curves(stored), _curves(again), strict=True):
        if then != now:
            first = next((a[0] for a, b in zip(then, now, strict=False) if a != b), None)
            yield f"{name} returns" + (", in number" if first is None else f", from step {first:,}")


def _curves(metrics: Metrics) -> tuple[list[tuple[int, Any]], ...]:
    train = zip(metrics.train.steps, metrics.train.returns, strict=True)
    return [(point.step, (point.mean_return, point.returns)) for point in metrics.eval], list(train)


def _causes(stored: Metrics, again: Metrics) -> Iterator[str]:
    unrecorded = RECORDED_LATER - stored.provenance.keys()
    then = _flat(stored.provenance)
    now = _flat({fact: x for fact, x in again.provenance.items() if fact not in unrecorded})
    for fact in sorted((then.keys() | now.keys()) - ALWAYS_DIFFERENT):
        if then.get(fact) != now.get(fact):
            yield f"{fact}: {then.get(fact)} then, {now.get(fact)} now"
    for name in changed_code(stored.spec.code_in_use):
        yield f"the code of {name}"
    if not (stored.exact and again.exact):
        yield "the run is marked as not exact, so a match was not to be expected"


def _flat(provenance: dict[str, Any]) -> dict[str, Any]:
    facts = dict(provenance)
    nested: dict[str, Any] = facts.pop("packages", {}) | facts.pop("cpu_overrides", {})
    kernels = {f"{library}'s kernels": x for library, x in facts.pop("kernels", {}).items()}
    return {**facts, **nested, **kernels}
