"""Where things lie under `results/`."""

import re
from collections.abc import Iterable
from pathlib import Path

from seedbed.study.spec import Spec, folder_name

METRICS_FILE = "metrics.json"
POLICY_FILE = "policy.pt"
STATE_FILE = "state.bin"
"""All that the learner ended with, for the runs that start from it."""
KEPT_POLICY = re.compile(r"policy-([0-9]+)\.pt")
REPLAY_FOLDER = "replay"
UNTRUSTED_FILE = "untrusted"
"""Beside a policy that was merged from elsewhere."""
EVALUATIONS_FOLDER = "evaluations"
OWN_FOLDERS = (
    *("runs", "accepted", "studies", "reports", "logs"),
    *("launched", "profiling", "compare", "tensorboard", ".jobs"),
)
"""What Seedbed writes there. Anything else is the user's."""


def cell_folder(results: Path, spec: Spec) -> Path:
    return results / "runs" / folder_name(spec.algorithm) / folder_name(spec.env) / spec.digest


def run_folder(results: Path, spec: Spec, seed: int) -> Path:
    return cell_folder(results, spec) / f"seed-{seed}"


def policy_file(step: int | None) -> str:
    return f"policy-{step}.pt" if step else POLICY_FILE


def kept_files(run: Path) -> dict[Path, int | None]:
    """Its earlier policies with their steps, and its state."""
    found = ((path, KEPT_POLICY.fullmatch(path.name)) for path in run.glob("policy-*.pt"))
    kept: dict[Path, int | None] = {path: int(match[1]) for path, match in found if match}
    return kept | dict.fromkeys(run.glob(STATE_FILE))


def seed_folders(cell: Path) -> dict[int, Path]:
    """Of finished and unfinished runs, in the order of their seeds."""
    named = ((run.name.removeprefix("seed-"), run) for run in cell.glob("seed-*"))
    return dict(sorted((int(seed), run) for seed, run in named if seed.isdecimal()))


def finished_runs(cell: Path) -> dict[int, Path]:
    """Each seed's `metrics.json`."""
    paths = {seed: run / METRICS_FILE for seed, run in seed_folders(cell).items()}
    return {seed: path for seed, path in paths.items() if path.exists()}


def events_folder(results: Path, study: str, label: str, env: str, seed: int) -> Path:
    return results / "tensorboard" / study / folder_name(label) / folder_name(env) / f"seed-{seed}"


def metrics_paths(results: Path, spec: Spec, seeds: Iterable[int]) -> dict[int, Path]:
    cell = cell_folder(results, spec)
    return {seed: cell / f"seed-{seed}/{METRICS_FILE}" for seed in seeds}


def missing_seeds(results: Path, spec: Spec, seeds: Iterable[int]) -> list[int]:
    return [seed for seed, path in metrics_paths(results, spec, seeds).items() if not path.exists()]
