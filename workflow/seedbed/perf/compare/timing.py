"""Setting up the two variants, and running them in turns."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError, listed
from seedbed.perf.compare.model import Comparison, Pair, Timing
from seedbed.perf.compare.revisions import Repository
from seedbed.perf.side_runs.choosing import choose_cell, first_seeds, study_of
from seedbed.perf.side_runs.site import Site
from seedbed.runs.model import Metrics, final_score
from seedbed.study.grid import Grid
from seedbed.study.reads import Measure
from seedbed.study.spec import digest_of
from seedbed.telemetry import Telemetry
from seedbed.telemetry.phases import startup_seconds, timer_rows

ROLES = ("baseline", "candidate")
CPU_TICK_S = 0.01


@dataclass(frozen=True)
class Side:
    name: str
    site: Site
    pack: dict[str, Any]
    scratch: Path

    def time(self, seeds: list[int], log: Path) -> Timing:
        folder = self.scratch / "timing"
        try:
            runs = self.site.train(self.pack | {"seeds": seeds}, folder, log)
        except SeedbedError as error:
            raise SeedbedError(f"{self.name}: {error}\nLog: {log}") from None
        shutil.rmtree(folder)
        return timing_of(runs, self.pack["measure"])


def split_name(name: str, grid: Grid) -> tuple[str, str | None]:
    """The label and the revision, either of which may contain an @."""
    labels = [variant.label for variant in grid.variants]
    if name in labels or "@" not in name:
        return name, None
    fitting = (label for label in labels if name.startswith(f"{label}@"))
    label = max(fitting, key=len, default=name.partition("@")[0])
    return label, name[len(label) + 1 :]


def set_up(
    grid: Grid, study_file: Path, comparison: Comparison, repo: Path | None, scratch: Path
) -> list[Side]:
    """It also enters the env, the budget, the commits and notices into `comparison`."""
    settings, notices = comparison.settings, comparison.notices
    names = [settings.baseline, settings.candidate]
    labels, revisions = zip(*(split_name(name, grid) for name in names), strict=True)
    first = choose_cell(grid, labels[0], settings.env)
    cells = [first, choose_cell(grid, labels[1], first.env)]
    budgets = {cell.spec.steps for cell in cells if cell.spec}
    if not settings.steps and len(budgets) > 1:
        raise SeedbedError(
            f"their budgets differ ({listed(sorted(budgets))}); give one with --steps"
        )
    settings.env, settings.steps = first.env, settings.steps or min(budgets)
    if repo and revisions == (None, None):
        raise SeedbedError("--repo has no effect unless a variant is given as LABEL@REVISION")
    repository = None if revisions == (None, None) else Repository(repo or Path.cwd())

    sides = []
    for role, name, cell, revision in zip(ROLES, names, cells, revisions, strict=True):
        study, folder, site = study_of(grid, cell, settings.steps), scratch / role, Site(Path.cwd())
        try:
            if repository:
                if revision is not None:
                    comparison.commits[role] = repository.commit(revision)
                checkout = repository.check_out(comparison.commits.get(role), folder / "code")
                site = checkout.site
                if repository.differs(checkout, study_file):
                    notices.append(f"{study_file.name} differs at {revision}; both use today's.")
            resolved = site.resolve(study, folder / "study")
            if (
                repository
                and revision
                and (shared := repository.shared_code(checkout, resolved["code"]))
            ):
                notices.append(f"Not in git, so taken from the working tree: {listed(shared)}.")
        except SeedbedError as error:
            raise SeedbedError("\n".join([f"{name}: {error}", *notices])) from None
        sides.append(Side(name, site, resolved["pack"], folder))
    notices[:] = dict.fromkeys(notices)
    if _code(sides[0]) == _code(sides[1]):
        notices.append("The two variants have the same settings and code fingerprint.")
    return sides


def _code(side: Side) -> tuple[Any, dict[Path, bytes]]:
    package = side.site.package
    own = {path.relative_to(package): path.read_bytes() for path in package.rglob("*.py")}
    return side.pack | {"label": None}, own


def run_pairs(
    grid: Grid, sides: Sequence[Side], comparison: Comparison, log: Path
) -> Iterator[Pair]:
    """Each pair has seeds of its own. The order alternates, so that a drift cancels."""
    size, pairs = comparison.settings.pack_size, comparison.settings.pairs
    seeds = first_seeds(grid.study, size * pairs)
    # The first run compiles bytecode and kernels, and reads the libraries from disk.
    for side in sides:
        side.time(seeds[:size], log)
    for number in range(pairs):
        own, order = seeds[number * size :][:size], (1, 0) if number % 2 else (0, 1)
        timings = {index: sides[index].time(own, log) for index in order}
        yield Pair(
            seeds=own,
            first="candidate" if order[0] else "baseline",
            baseline=timings[0],
            candidate=timings[1],
        )


def timing_of(runs: Sequence[Metrics], measure: Measure) -> Timing:
    """Seeds that train together share one clock. Those that take turns have one each."""
    by_length = sorted(runs, key=lambda run: run.usage.wall_s or 0)
    jobs, summed = {tuple(x.pack.seeds or [x.seed]): x for x in by_length}.values(), Telemetry()
    for job in jobs:
        summed.root.merge(job.timers)
    timers = summed.snapshot()["timers"]
    wall_s, steps = sum(job.usage.wall_s or 0 for job in jobs), sum(run.steps for run in runs)
    rows = timer_rows(timers, wall_s) if timers else []
    return Timing(
        wall_s=wall_s,
        cpu_s=max(CPU_TICK_S, sum(job.usage.cpu_s or 0 for job in jobs)),
        throughput=max(1, steps) / (wall_s - startup_seconds(timers)),
        steps=steps,
        timers={row.timer: row.self_s for row in rows},
        parallel=[row.timer for row in rows if row.is_parallel],
        scores=[
            final_score(run.eval, run.train, measure) if run.status == "completed" else None
            for run in runs
        ],
        bits=[_bits(run) for run in runs],
        diverged=sum(run.status == "diverged" for run in runs),
        exact=all(run.exact for run in runs),
    )


def _bits(run: Metrics) -> str:
    evaluations = [[point.step, point.mean_return, point.returns] for point in run.eval]
    return digest_of([run.weights_digest, evaluations, run.train.steps, run.train.returns])
