"""Returns from TensorBoard event files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from seedbed.errors import SeedbedError, listed
from seedbed.imports.ambiguities import maybe_running_means
from seedbed.imports.logs import Logs, is_loss, it_wrote, sounds_averaged
from seedbed.imports.points import (
    Floats,
    Ints,
    Points,
    concatenated,
    continue_one_another,
    latest_attempt,
    without_placeholders,
)
from seedbed.study.reads import Measure, Reads

KNOWN_TAGS: dict[str, Measure] = {
    "charts/episodic_return": "train",
    "rollout/ep_rew_mean": "train",
    "eval/mean_reward": "eval",
    "eval/episodic_return": "eval",
}
# CleanRL evaluates once, at the end, and logs each episode under its index instead of a step.
BY_EPISODE_INDEX = "eval/episodic_return"
RECORD_FRAME_BYTES = 16  # a length and two checksums


def _scalars(path: Path, damage: list[str]) -> Iterator[tuple[str, int, float, float]]:
    """Every one: unlike EventAccumulator, the file loader does not thin them."""
    from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.util.tensor_util import make_ndarray

    size, read = path.stat().st_size, 0
    for record in RawEventFileLoader(str(path)).Load():
        read += len(record) + RECORD_FRAME_BYTES
        event = Event.FromString(record)
        for value in event.summary.value:
            if value.HasField("simple_value"):
                yield value.tag, event.step, value.simple_value, event.wall_time
            elif value.HasField("tensor"):
                array = make_ndarray(value.tensor)
                if array.size == 1 and array.dtype.kind in "fiu":
                    yield value.tag, event.step, float(array.item()), event.wall_time
    # The loader takes the first bad record for the file's end.
    if read < size:
        damage.append(f"{path.name} is damaged or cut off after byte {read:,} of {size:,}")


def recognises(path: Path) -> bool:
    return "tfevents" in path.name


def read(files: Sequence[Path], reads: Reads, measure: Measure) -> Logs:
    if not any(map(recognises, files)):
        raise SeedbedError(f"it left no TensorBoard event file. {it_wrote(files)}")
    damage: list[str] = []
    by_tag = _by_tag(list(filter(recognises, files)), reads, damage)
    wanted = {reads.tag: reads.measure or KNOWN_TAGS.get(reads.tag, measure)} if reads.tag else {}
    found = {tag: held for tag, held in (wanted or KNOWN_TAGS).items() if tag in by_tag}
    if not found and damage:
        raise SeedbedError(f"none of its returns can be read: {listed(damage, 2)}")
    if not found:
        raise SeedbedError(
            f"it logged no returns under {' or '.join(wanted or KNOWN_TAGS)}. "
            f"It wrote {'the tags ' + listed(by_tag, 40) if by_tag else 'no scalars'}. "
            "Choose one with `reads.tag`. (CleanRL's scripts log returns with Gymnasium 0.29 only.)"
        )
    logs = Logs(notices=damage)
    for tag in filter(is_loss, by_tag):
        losses = latest_attempt(by_tag[tag].values())
        # Before the first update there may be no loss. If there never is one, all of them count.
        logs.watch(losses[int(np.isnan(losses.values).argmin()) :], tag)
    if len({path for held in by_tag.values() for path in held}) == 1:
        # Each tag's last step, since an earlier attempt in the same file may have gone further.
        logs.reach(max(int(x.steps[-1]) for held in by_tag.values() for x in held.values()))
    for tag, held in found.items():
        if held in logs.returns:
            continue
        points = logs.one_curve(_of_one_run(tag, by_tag[tag]))
        indices = _in_env_steps(np.arange(len(points)), reads)
        if tag == BY_EPISODE_INDEX and np.array_equal(points.steps, indices):
            points = replace(points, steps=np.full(len(points), logs.last_step))
        elif held == "train" or len(np.unique(points.steps)) == len(points):
            points = without_placeholders(points) or points
        averaged = sounds_averaged(tag) if reads.averaged is None else reads.averaged
        logs.set_returns(held, points, averaged)
        if held == measure == "train" and reads.averaged is None and tag not in KNOWN_TAGS:
            logs.notices += maybe_running_means(logs)
    return logs


def _in_env_steps(steps: Ints | Floats, reads: Reads) -> Floats:
    return np.rint(steps * (reads.step_size or 1.0) + reads.first_step)


def _by_tag(files: list[Path], reads: Reads, damage: list[str]) -> dict[str, dict[Path, Points]]:
    """Each tag's files are in the order in which they were begun."""
    scalars = {path: list(_scalars(path, damage)) for path in files}
    began = {path: rows[0][3] for path, rows in scalars.items() if rows}
    by_tag: dict[str, dict[Path, Points]] = defaultdict(dict)
    for path in sorted(began, key=began.__getitem__):
        rows = defaultdict(list)
        for tag, *row in scalars[path]:
            rows[tag].append(row)
        for tag, own in rows.items():
            steps, values, times = np.array(own).T
            seconds = np.maximum(0, times - min(began.values()))
            by_tag[tag][path] = Points.of(_in_env_steps(steps, reads), values, seconds)
    return by_tag


def _of_one_run(tag: str, files: dict[Path, Points]) -> list[Points]:
    """A run that was resumed may go on in another folder."""
    folders = defaultdict(list)
    for path, points in files.items():
        folders[path.parent].append(points)
    parts = sorted(folders.values(), key=lambda part: part[0].steps[0])
    if not continue_one_another(list(map(concatenated, parts))):
        raise SeedbedError(
            f"'{tag}' was logged in several folders ({listed(sorted(folders), 4)}); "
            "choose one with `reads.file`"
        )
    return [points for part in parts for points in part]
