"""What a run shows of itself while it trains: its curves so far, and TensorBoard events."""

import math
import time
from contextlib import suppress

from seedbed.runs.events import EventFile, History
from seedbed.runs.partial_curve import TrainingCurve
from seedbed.runs.paths import events_folder
from seedbed.runs.store import Progress, Run
from seedbed.study.pack import PlannedPack
from seedbed.study.tuning import TUNING_SEEDS
from seedbed.training.trainer import Trainer

MAX_EVALUATIONS = 200


class LiveRecord:
    def __init__(self, pack: PlannedPack) -> None:
        self._pack = pack
        self._curves: dict[str, TrainingCurve] = {}
        self._events: dict[int, EventFile] = {}

    def write(self, run: Run, trainer: Trainer, index: int, seconds_left: float | None) -> None:
        """Of the pack's seed at `index`."""
        train, recorder = trainer.sampler.episodes[index], trainer.recorder
        evaluations = recorder.evaluations[index]
        curve = self._curves.setdefault(str(run.folder), TrainingCurve(run.spec.steps))
        # From the end, so that the latest is among them.
        shown = evaluations[:: -max(1, math.ceil(len(evaluations) / MAX_EVALUATIONS))][::-1]
        curves = {"train": curve.points(train), "eval": [(x.step, x.mean_return) for x in shown]}
        run.show_progress(Progress(step=trainer.steps, seconds_left=seconds_left, curves=curves))
        pack = self._pack
        # Trials and side runs would take the place of the cell's own runs.
        is_stored = run.folder.is_relative_to(pack.results / "runs")
        if pack.tensorboard and is_stored and run.seed not in TUNING_SEEDS:
            if run.seed not in self._events:
                folder = events_folder(
                    pack.results, pack.tensorboard, pack.label, pack.env, run.seed
                )
                started = time.time() - trainer.stopwatch.share_s()
                self._events[run.seed] = EventFile(folder, run, started)
            history = History(
                train, recorder.loss_columns(index), evaluations, recorder.metrics[index]
            )
            # Events can be made again from the finished run, so they must not cost it.
            with suppress(OSError):
                self._events[run.seed].write(history)
