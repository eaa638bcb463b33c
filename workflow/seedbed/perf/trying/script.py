"""Trying a command, with a growing `{steps}` until its time per step stands out of its start-up."""

import time
from pathlib import Path

from seedbed.commands.attempt import execute
from seedbed.commands.log_progress import command_progress
from seedbed.errors import SeedbedError
from seedbed.perf.trying.model import PATIENCE, Answer, Request
from seedbed.planning.timings import Timing
from seedbed.runs.store import Run, why_diverged
from seedbed.study.command_templates import placeholders

FIRST_STEPS = 5_000
"""More than a usual batch, with fewer of which a script may do nothing or crash."""
LOOK_EVERY_S = 0.5


def try_script(request: Request, folder: Path) -> Answer:
    pack, budget, began = request.pack, request.pack.spec.steps, time.time()
    steps = min(budget, FIRST_STEPS) if "steps" in placeholders(pack.spec.command or []) else budget
    points: list[tuple[int, float]] = []
    while True:
        spec = pack.spec.replace(steps=steps)
        runs = [Run(spec, seed, folder / str(steps) / f"seed-{seed}") for seed in pack.seeds]
        watch = _Watch(runs[0], request)
        used = execute(runs, pack, [run.folder / "attempt-1" for run in runs], watch)
        if watch.is_over:
            points = [watch.points[(len(watch.points) - 1) // 2], watch.points[-1]]
            break
        points.append((steps, used.wall_s or 0))
        gained_s = points[-1][1] - points[0][1]
        is_long_enough = gained_s >= request.seconds / 2
        if request.is_debugged:
            is_long_enough = points[-1][1] >= request.seconds
        failures = [f"{run}: {x.reason}" for run in runs if (x := run.failure())]
        # A short run may end before it logs a return, so its logs are judged last.
        if failures and (steps == budget or gained_s >= PATIENCE * request.seconds):
            raise SeedbedError(f"with {steps:,} steps, {failures[0]}")
        for metrics in (run.read() for run in runs if run.is_finished):
            if why := why_diverged(metrics.diverged_at, metrics.not_finite):
                raise SeedbedError(f"seed {metrics.seed} diverged, as {why}")
        if not failures and (steps == budget or is_long_enough):
            break
        steps = min(budget, round(steps * min(8, max(2, request.seconds / max(gained_s, 1e-3)))))
    at_zero_s, step_s = _line_through(points)
    timing = Timing(
        seeds=len(pack.seeds),
        startup_s=began - request.sent_at + max(0, at_zero_s),
        import_s=began - request.sent_at,
        fixed_s=min(0, at_zero_s),
        step_s=step_s,
    )
    memory_mb = used.peak_memory_mb or 0
    return Answer(
        timing=timing, steps=points[-1][0], memory_mb=memory_mb, was_stopped=watch.is_over
    )


def _line_through(points: list[tuple[int, float]]) -> tuple[float, float]:
    """Through the last two: the seconds at step 0, and per step."""
    (earlier, earlier_s), (last, last_s) = [(0, 0.0), *points][-2:]
    if last <= earlier or last_s <= earlier_s:
        return 0, last_s / last
    step_s = (last_s - earlier_s) / (last - earlier)
    return last_s - step_s * last, step_s


class _Watch:
    """Tells when a script has logged its steps for long enough. One in a debugger never has."""

    def __init__(self, run: Run, request: Request) -> None:
        self._run, self._request = run, request
        self._began = self._looked = time.time()
        self.points: list[tuple[int, float]] = []
        """Steps, and the seconds after which they were logged."""
        self.is_over = False

    def __call__(self) -> bool:
        if self.is_over or self._request.is_debugged or time.time() < self._looked + LOOK_EVERY_S:
            return self.is_over
        progress, written = command_progress(self._run, self._request.pack.measure)
        self._looked = time.time()
        if progress and written and progress.step > (self.points or [(0, 0)])[-1][0]:
            self.points.append((progress.step, written - self._began))
            self.is_over = self.points[-1][1] - self.points[0][1] >= self._request.seconds
        return self.is_over
