"""`seedbed profile`: one cell under a profiler, with its results kept apart from the study's."""

from pathlib import Path

from seedbed.errors import SeedbedError, counted, listed
from seedbed.perf.profile import calls, lines, samples
from seedbed.perf.profile.recording import Recorded, record
from seedbed.perf.profile.request import PROFILES, Request
from seedbed.perf.side_runs.choosing import choose_cell, make_empty
from seedbed.perf.side_runs.site import scratch_folder
from seedbed.study.grid import Grid
from seedbed.study.model import Profile

PRESENTERS = {"cprofile": calls.present, "line": lines.present, "sampling": samples.present}


def profile_cell(grid: Grid, settings: Profile, output: Path | None) -> None:
    cell = choose_cell(grid, settings.algorithm or "", settings.env)
    request = Request.of(grid, cell, settings)
    folder = output or PROFILES / request.new_name()
    make_empty(folder)
    print(f"Profiling; the run's output goes to {folder / 'output.log'}", flush=True)
    run_request(request, folder)
    saved = sorted(path.name for path in folder.iterdir())
    print(f"Saved in {folder}: {listed(saved)}")


def run_frozen_request(path: Path, folder: Path) -> None:
    run_request(Request.model_validate_json(path.read_bytes()), folder)


def run_request(request: Request, folder: Path) -> None:
    with scratch_folder() as scratch:
        recorded = record(request, scratch, folder)
        try:
            table = PRESENTERS[request.profiler](recorded, request, folder)
        except SeedbedError as error:
            raise recorded.failure or error from None
    summary = f"{_heading(request, recorded)}\n\n{table}\n"
    (folder / "summary.txt").write_text(summary, encoding="utf-8")
    print(summary, flush=True)
    if recorded.failure:
        raise SeedbedError(f"{recorded.failure}\nThe profile up to there is in {folder}.")


def _heading(request: Request, recorded: Recorded) -> str:
    pack, runs = request.pack, recorded.runs
    extent = "a run that did not finish"
    if runs:
        seconds, steps = sum(run.usage.share_s or 0 for run in runs), max(x.steps for x in runs)
        extent = f"{counted(len(runs), 'seed')} of {steps:,} steps in {seconds:.1f} s"
        extent += ", profiler included"
    names = [
        f"{name} (x{len(x)})" if len(x) > 1 else name for name, x in recorded.processes.items()
    ]
    sentences = [
        f"{pack.label} on {pack.spec.env}: {extent}.",
        f"Processes, merged below: {listed(names, 20)}.",
    ]
    if diverged := [run.seed for run in runs if run.status == "diverged"]:
        sentences.append(f"Seed {listed(diverged)} diverged, and so ended early.")
    if recorded.killed:
        sentences.append(f"Left out: {recorded.killed} that were killed before they could save.")
    return "\n".join(sentences)
