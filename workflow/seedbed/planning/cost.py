"""What the training that is left of a study will cost."""

from collections import defaultdict
from dataclasses import dataclass

from seedbed.errors import counted, listed
from seedbed.planning.outlook import Pending, left_to_train
from seedbed.planning.packing import Capacity, finish_time, make_packs, make_trial_packs
from seedbed.planning.timings import timing_of
from seedbed.study.grid import Grid
from seedbed.study.pack import PlannedPack


@dataclass(frozen=True)
class Cost:
    core_s: float = 0
    wall_s: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.core_s + other.core_s, self.wall_s + other.wall_s)


def future_jobs(grid: Grid, capacity: Capacity) -> list[tuple[bool, list[PlannedPack]]]:
    """Of each round that may come: whether it is sure to, and its jobs."""
    rounds: dict[tuple[bool, int, int], list[Pending]] = defaultdict(list)
    for pending in left_to_train(grid):
        rounds[pending.is_certain, pending.round, pending.spec.generation].append(pending)
    jobs = []
    for (is_certain, *_), work in rounds.items():
        finals = [(x.cell, x.spec, x.seeds) for x in work if x.cell.trial is None]
        trials = [(x.cell, x.spec, x.seeds) for x in work if x.cell.trial is not None]
        packs = make_packs(finals, grid, capacity) + make_trial_packs(trials, grid, capacity)
        jobs.append((is_certain, packs))
    return jobs


def estimate(grid: Grid, capacity: Capacity) -> tuple[Cost, Cost, list[str]]:
    """The least, the most, and the cells that both leave out for want of a timing."""
    rounds = future_jobs(grid, capacity)
    wanted = {(pack.label, pack.env) for _, packs in rounds for pack in packs}
    timings = {
        key: timing_of(grid, cell)
        for cell in grid.cells
        if (key := (cell.label, cell.env)) in wanted
    }
    least = most = Cost()
    for is_certain, packs in rounds:
        jobs = [
            (x.job_s(pack), pack.threads) for pack in packs if (x := timings[pack.label, pack.env])
        ]
        if capacity.is_cluster:
            wall_s = finish_time([(seconds, 1) for seconds, _ in jobs], capacity.cores)
        else:
            jobs = [(seconds, min(threads, capacity.cores)) for seconds, threads in jobs]
            wall_s = finish_time(jobs, capacity.cores)
        cost = Cost(sum(seconds * threads for seconds, threads in jobs), wall_s)
        least, most = least + cost if is_certain else least, most + cost
    return least, most, [f"{label} on {env}" for (label, env), x in timings.items() if not x]


def describe_cost(grid: Grid, capacity: Capacity) -> list[str]:
    least, most, unknown = estimate(grid, capacity)
    if not most.core_s:
        return ["For what this will cost, run `seedbed try`."] if unknown else []
    hours = _span(*(_rounded(x.core_s / 3600) for x in (least, most)))
    time = _span(*(duration(x.wall_s) for x in (least, most)))
    where = f"on {counted(capacity.cores, 'core')}"
    if capacity.is_cluster:
        where = f"with {counted(capacity.cores, 'job')} at once and no wait in the queue"
    line = f"Cost of the training that is left: about {hours} core-hours, or {time} {where}."
    if unknown:
        line += f" That leaves out {listed(unknown, 4)}, which `seedbed try` has not timed."
    return [line]


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{_rounded(seconds / size)} {unit}"
    return f"{_rounded(seconds)} s"


def _rounded(number: float) -> str:
    """An estimate has no more than two digits to give."""
    return f"{float(f'{number:.2g}'):,f}".rstrip("0").rstrip(".")


def _span(least: str, most: str) -> str:
    return least if least == most else f"{least} to {most}"
