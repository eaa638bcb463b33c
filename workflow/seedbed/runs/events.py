"""A run's curves as TensorBoard events, with CleanRL's tags. They can always be made again."""

import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from seedbed.errors import SeedbedError
from seedbed.runs.model import EvalPoint, MetricPoint, Training
from seedbed.runs.paths import events_folder
from seedbed.runs.store import Run
from seedbed.study.grid import Grid
from seedbed.study.spec import digest_of

CONTENT = ".content"
"""Holds a digest of what the events beside it show."""
CLEANRL_LOSSES = {
    "ddpg": {"q_loss": "qf1_loss", "policy_loss": "actor_loss"},
    "td3": {"q_loss": "qf_loss", "policy_loss": "actor_loss"},
    "sac": {"q_loss": "qf_loss", "policy_loss": "actor_loss"},
}


class History(NamedTuple):
    """What a run has recorded so far."""

    train: Training
    losses: Mapping[str, Sequence[float | None]]
    evaluations: Sequence[EvalPoint]
    metrics: Mapping[str, Sequence[MetricPoint]]


class EventFile:
    """Its first `write` replaces whatever an earlier attempt or another cell left in the folder."""

    def __init__(self, folder: Path, run: Run, started: float) -> None:
        self._folder, self._run, self._started = folder, run, started
        self._path = folder / f"events.out.tfevents.{time.time():.6f}.seedbed"
        self._episodes = self._losses = self._evaluations = 0

    def is_current(self, history: History) -> bool:
        mark = self._folder / CONTENT
        has_events = mark.exists() and any(self._folder.glob("*tfevents*"))
        return has_events and mark.read_text() == self._content(history)

    def _content(self, history: History) -> str:
        """The times tell a run from one that was deleted and trained again."""
        train, last = history.train, [x.model_dump() for x in history.evaluations[-1:]]
        return digest_of([self._run.spec.digest, len(train.steps), train.wall_s[-1:], last])

    def write(self, history: History) -> None:
        """Adds what is new since the last call."""
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        events = []
        if not self._path.exists():
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder.mkdir(parents=True, exist_ok=True)
            self._episodes = self._losses = self._evaluations = 0
            events.append(Event(wall_time=self._started, file_version="brain.Event:2"))
        seconds = 0.0
        for step, share_s, scalars in sorted(self._new(history), key=lambda row: row[0]):
            seconds = share_s or seconds or self._seconds_before(history, step)
            values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
            when = self._started + seconds
            events.append(Event(wall_time=when, step=step, summary={"value": values}))
        with self._path.open("ab") as file:
            records = RecordWriter(file)
            for event in events:
                records.write(event.SerializeToString())
        (self._folder / CONTENT).write_text(self._content(history))

    def _seconds_before(self, history: History, step: int) -> float:
        """For a loss, which has no time of its own."""
        times = zip(reversed(history.train.steps), reversed(history.train.wall_s), strict=False)
        return next((seconds for ended, seconds in times if ended <= step), 0.0)

    def _new(self, history: History) -> Iterator[tuple[int, float | None, dict[str, float]]]:
        train = history.train
        # CleanRL has no tag for a running mean; this is Stable-Baselines3's.
        tag = "rollout/ep_rew_mean" if train.averaged else "charts/episodic_return"
        for i in range(self._episodes, len(train.steps)):
            length = {"charts/episodic_length": train.lengths[i]} if train.lengths else {}
            seconds = train.wall_s[i] if train.wall_s else None
            yield train.steps[i], seconds, {tag: train.returns[i], **length}
        names = CLEANRL_LOSSES.get(self._run.spec.algorithm, {})
        steps = history.losses.get("step", [])
        for i in range(self._losses, len(steps)):
            row = {name: column[i] for name, column in history.losses.items() if name != "step"}
            known = {
                f"losses/{names.get(name, name)}": x for name, x in row.items() if x is not None
            }
            yield int(steps[i] or 0), None, known
        metrics: dict[int, dict[str, float]] = defaultdict(dict)
        for key, curve in history.metrics.items():
            for point in curve:
                if values := [value for value in point.values if value is not None]:
                    metrics[point.step][f"eval/{key}"] = fmean(values)
        for each in history.evaluations[self._evaluations :]:
            scalars = {"eval/episodic_return": each.mean_return, **metrics[each.step]}
            if each.wall_s:
                scalars["charts/SPS"] = (each.trained_steps or each.step) / each.wall_s
            yield each.step, each.wall_s, scalars
        self._episodes, self._losses = len(train.steps), len(steps)
        self._evaluations = len(history.evaluations)


def write_stored_events(grid: Grid) -> None:
    """For the finished runs that lack them, if the study asks for events."""
    if not grid.study.tensorboard:
        return
    wanted = {
        events_folder(grid.results, grid.study.name, cell.label, cell.env, seed): (cell.spec, seed)
        for cell in grid.cells
        if cell.spec
        for seed in cell.seeds
    }
    for mark in (grid.results / "tensorboard" / grid.study.name).glob(f"*/*/seed-*/{CONTENT}"):
        if mark.parent not in wanted:
            shutil.rmtree(mark.parent)
    for folder, (spec, seed) in wanted.items():
        # The report names unfinished and damaged runs.
        with suppress(SeedbedError):
            stored = (run := Run.of(spec, seed, grid.results)).read()
            started = stored.provenance.get("started")
            file = EventFile(
                folder, run, datetime.fromisoformat(started).timestamp() if started else 0
            )
            history = History(stored.train, stored.train.losses, stored.eval, stored.metrics)
            if not file.is_current(history):
                file.write(history)
