"""Returns from TensorBoard event files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from seedbed.errors import SeedbedError, listed
from seedbed.external.logs import Logs, Point, is_loss, it_wrote, latest_attempt, sounds_averaged
from seedbed.study.model import Measure, Reads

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
    scalars = {path: list(_scalars(path, damage)) for path in filter(recognises, files)}
    began = {path: rows[0][3] for path, rows in scalars.items() if rows}
    by_tag: dict[str, dict[Path, list[Point]]] = defaultdict(lambda: defaultdict(list))
    first = min(began.values(), default=0)
    for path in sorted(began, key=began.__getitem__):
        for tag, step, value, time in scalars[path]:
            by_tag[tag][path].append(Point(step, value, max(0, time - first)))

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
        logs.watch(latest_attempt(by_tag[tag].values()))
    if len(began) == 1:
        # Each tag's last step, since an earlier attempt in the same file may have gone further.
        logs.reach(max(points[-1].step for files in by_tag.values() for points in files.values()))
    for tag, held in found.items():
        if held in logs.measures:
            continue
        if len(folders := sorted({path.parent for path in by_tag[tag]})) > 1:
            raise SeedbedError(
                f"'{tag}' was logged in several folders ({listed(folders, 4)}); "
                "choose one with `reads.file`"
            )
        points = logs.one_curve(list(by_tag[tag].values()))
        if tag == BY_EPISODE_INDEX and [p.step for p in points] == list(range(len(points))):
            points = [point._replace(step=logs.last_step) for point in points]
        averaged = sounds_averaged(tag) if reads.averaged is None else reads.averaged
        logs.set_returns(held, points, averaged)
    return logs
