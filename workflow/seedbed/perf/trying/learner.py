"""Trying an algorithm that Seedbed trains itself: updates, an evaluation and a checkpoint."""

import time
from bisect import bisect_right
from contextlib import closing, nullcontext
from itertools import pairwise
from pathlib import Path

import numpy as np

from seedbed.errors import SeedbedError
from seedbed.imports.logs import is_loss
from seedbed.kernels.state import NotCheckpointable
from seedbed.perf.trying.debugging import post_mortem
from seedbed.perf.trying.model import PATIENCE, Answer, Request
from seedbed.planning.timings import Timing
from seedbed.runs import checkpoints
from seedbed.runs.store import Run, why_diverged
from seedbed.study.builtin import RANDOM
from seedbed.telemetry import clock
from seedbed.training import preflight
from seedbed.training.trainer import Trainer

MAX_OUTLIER = 0.1
"""The share of the timed span by which one iteration may exceed all others."""


def try_learner(request: Request, folder: Path) -> Answer:
    pack, imported, notices = request.pack, time.time(), []
    # It forks, which a debugger could not follow.
    if ":" in pack.spec.algorithm and not request.is_debugged:
        notices = preflight.check(pack.spec, pack.seeds[0], bool).notices
    with (
        post_mortem(request.own_files) if request.post_mortem else nullcontext(),
        closing(Trainer(pack.spec, pack.seeds, pack.threads, metrics=pack.metrics)) as trainer,
        np.errstate(all="ignore"),
    ):
        return _Try(trainer, request, folder, notices).run(imported)


class _Try:
    def __init__(
        self, trainer: Trainer, request: Request, folder: Path, notices: list[str]
    ) -> None:
        self.trainer, self.request, self.folder, self.notices = trainer, request, folder, notices
        self.spec, self.seconds = trainer.spec, request.seconds

    def run(self, imported: float) -> Answer:
        trainer, pack = self.trainer, self.request.pack
        set_up, stood_s = time.time(), clock.stood_s
        training_s = self._until_first_update()
        # Faults show early this way, and what only a first call pays stays out of the times.
        first_evaluation_s, first_steps = self._evaluate(), trainer.steps
        first_bytes, _ = self._checkpoint()
        marks = self._timed_iterations()
        evaluation_s = self._evaluate()
        last_bytes, checkpoint_s = self._checkpoint()
        trainer.policy().serialise(0)

        half = _later_half(marks) if marks[1:] else [(0, 0), (trainer.steps, training_s)]
        step_s = (half[-1][1] - half[0][1]) / (half[-1][0] - half[0][0])
        training_s += marks[-1][1] - marks[0][1]
        # An iteration that compiles makes this positive, and steps without updates negative.
        uneven_s = training_s - step_s * min(trainer.steps, self.spec.steps)
        once_s = clock.stood_s - stood_s + max(0, first_evaluation_s - evaluation_s)
        points = len(trainer.protocol.grid(self.spec.steps))
        timing = Timing(
            seeds=len(pack.seeds),
            startup_s=set_up - self.request.sent_at + once_s + max(0, uneven_s),
            import_s=imported - self.request.sent_at,
            fixed_s=min(0, uneven_s) + points * evaluation_s,
            step_s=step_s * (1 + checkpoint_s / (60 * pack.checkpoint_every)),
        )
        growth = (last_bytes - first_bytes) / max(1, trainer.steps - first_steps)
        return Answer(
            timing=timing,
            steps=trainer.steps,
            memory_mb=self._memory_mb(growth),
            notices=list(dict.fromkeys(self.notices)),
        )

    def _setting(self, name: str, default: int) -> int:
        value = getattr(self.trainer.algorithm.settings, name, None)
        return int(value) if isinstance(value, int | float) else default

    def _until_first_update(self) -> float:
        """Returns the seconds that it took."""
        began = waiting_since = clock.now()
        patience_s = PATIENCE * max(1, self.seconds)
        while not any(map(is_loss, self._iterate())) and self.spec.algorithm != RANDOM:
            is_due = self.trainer.steps > self._setting("learning_starts", 0)
            waiting_since = waiting_since if is_due else clock.now()
            if self._is_at_budget or (is_due and clock.now() > waiting_since + patience_s):
                self.notices.append(
                    f"it reported no loss in {self.trainer.steps:,} steps, so it may not have "
                    "reached an update, and may be slower from there on"
                )
                break
        return clock.now() - began

    def _timed_iterations(self) -> list[tuple[int, float]]:
        """The steps and the time after each."""
        marks = [(self.trainer.steps, clock.now())]
        due = marks[0][1] + self.seconds
        while not self._is_at_budget:
            self._iterate()
            marks.append((self.trainer.steps, now := clock.now()))
            if now >= due:
                if self.request.is_debugged or _is_steady(_later_half(marks), self.seconds / 3):
                    break
                due = now + self.seconds / 10
        return marks

    @property
    def _is_at_budget(self) -> bool:
        return self.trainer.steps >= self.spec.steps

    def _iterate(self) -> list[str]:
        names = self.trainer.iterate()
        self._refuse_dropped()
        return names

    def _evaluate(self) -> float:
        began = clock.now()
        self.trainer.evaluate(self.trainer.steps)
        self._refuse_dropped()
        return clock.now() - began

    def _checkpoint(self) -> tuple[int, float]:
        """The bytes and the seconds, for all seeds together."""
        began, trainer = clock.now(), self.trainer
        run = Run(self.spec, trainer.roster.seeds[0], self.folder)
        try:
            checkpoints.save(run, trainer.steps, trainer.seed_state(0))
        except NotCheckpointable as error:
            self.notices.append(f"it cannot be checkpointed: {str(error).rstrip('.')}")
            return 0, 0
        seeds = len(trainer.roster.seeds)
        return seeds * run.checkpoint_path.stat().st_size, seeds * (clock.now() - began)

    def _refuse_dropped(self) -> None:
        roster, step = self.trainer.roster, self.trainer.steps
        for index, crash in roster.dropped.items():
            why = f"diverged, as {why_diverged(step, roster.not_finite[index])}"
            why = f"crashed at step {step:,}\n{crash}" if crash else why
            raise SeedbedError(f"seed {roster.seeds[index]} {why}")

    def _memory_mb(self, bytes_per_step: float) -> float:
        """A replay buffer grows as the checkpoints do, each of which needs a copy of one seed's."""
        trainer, budget = self.trainer, self.spec.steps
        to_fill = max(0, min(budget, self._setting("buffer_size", budget)) - trainer.steps)
        growth_mb = max(0, bytes_per_step) * to_fill / 2**20 * (1 + 1 / len(trainer.roster.seeds))
        return (trainer.stopwatch.usage().peak_memory_mb or 0) + growth_mb


def _later_half(marks: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """By steps, so that the slow first iterations, which may compile, are not in it."""
    middle = (marks[0][0] + marks[-1][0]) / 2
    return marks[bisect_right(marks, middle, key=lambda mark: mark[0]) - 1 :]


def _is_steady(marks: list[tuple[int, float]], least_s: float) -> bool:
    """Not if one iteration stands out: that may have compiled, and will not come again."""
    spans = sorted(later[1] - earlier[1] for earlier, later in pairwise(marks))
    is_long = len(spans) > 1 and sum(spans) >= least_s
    return is_long and spans[-1] - spans[-2] <= MAX_OUTLIER * sum(spans)
