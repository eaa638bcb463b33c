"""Runs that Seedbed stored, for another study or on another machine."""

from collections.abc import Sequence
from pathlib import Path

from seedbed.errors import SeedbedError
from seedbed.imports.logs import Failed, Found, Logs, it_wrote
from seedbed.imports.points import Points
from seedbed.runs.model import Metrics
from seedbed.runs.paths import METRICS_FILE
from seedbed.runs.store import Failure, read_metrics
from seedbed.study.reads import Measure, Reads


def recognises(path: Path) -> bool:
    if path.name == METRICS_FILE:
        # Other programs have files of this name too.
        with path.open("rb") as file:
            start = file.read(100)
        return b'"schema_version"' in start and b'"algorithm"' in start
    return path.name == "failure.json" and path.parent.name.startswith("seed-")


def read(files: Sequence[Path], reads: Reads, measure: Measure) -> list[Found]:
    own = list(filter(recognises, files))
    if not own:
        raise SeedbedError(f"it holds no {METRICS_FILE} of Seedbed's. {it_wrote(files)}")
    found = [_stored(read_metrics(path)) for path in own if path.name == METRICS_FILE]
    if failures := [path for path in own if path.name != METRICS_FILE]:
        if len(own) > 1:
            raise SeedbedError(
                "it holds several runs, and some failed; name each run's folder, as in "
                "`results/runs/ppo/{env}/*/seed-{seed}`"
            )
        return [Found(Failed(Failure.model_validate_json(failures[0].read_bytes()).reason))]
    return found


def _stored(metrics: Metrics) -> Found:
    logs, train = Logs(notices=metrics.notices), metrics.train
    steps, means = [p.step for p in metrics.eval], [p.mean_return for p in metrics.eval]
    logs.set_returns("eval", _points(steps, means, [p.wall_s for p in metrics.eval]))
    logs.set_returns("train", _points(train.steps, train.returns, train.wall_s), train.averaged)
    logs.last_step, logs.diverged_at = metrics.steps, metrics.diverged_at
    logs.not_finite = metrics.not_finite
    if metrics.spec.kwargs or metrics.spec.wrappers:
        logs.notices.append(f"it was trained on {metrics.env} with kwargs or wrappers")
    if metrics.parent:
        logs.notices.append(f"its steps leave out the {metrics.parent.steps:,} of its parents")
    return Found(logs, metrics.env, metrics.seed, metrics.spec.digest)


def _points(steps: list[int], values: list[float], times: Sequence[float | None]) -> Points:
    known = [time for time in times if time is not None]
    return Points.of(steps, values, known if len(known) == len(steps) else None)
