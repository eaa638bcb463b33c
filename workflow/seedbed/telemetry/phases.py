"""A stored timer tree as rows, each with the phase of training that its own time belongs to."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

ROOT = "total"
OTHER = "other"
_PHASE_OF = {
    "startup": "start-up",
    "env_step": "env steps",
    "inference": "inference",
    "load": "batches",
    "store": "batches",
    "compute_grads": "gradients",
    "apply_grad": "optimiser",
    "grad_wait": "waiting",
    "evaluate": "evaluation",
    "checkpoint": "checkpoints",
}
PHASES = [*dict.fromkeys(_PHASE_OF.values()), OTHER]


class TimerRow(NamedTuple):
    timer: str
    """Its path in the tree, as in `learn/compute_grads`."""
    phase: str
    total_s: float
    self_s: float
    """Without its children. Over the rows that are not parallel it adds up to the wall time."""
    calls: int
    is_parallel: bool
    """It ran in a worker, beside the other timers."""
    path: tuple[str, ...] = ()
    """The names that `timer` joins, which may hold slashes themselves. Empty for the whole job."""


def phase_of(path: str) -> str:
    """A timer of a plug-in's own belongs to the phase that it is nested in."""
    known = [_PHASE_OF[name] for name in path.split("/") if name in _PHASE_OF]
    return known[-1] if known else OTHER


def timer_rows(timers: Mapping[str, Any], wall_s: float) -> list[TimerRow]:
    """The first is the whole job; its own time is what no timer covers."""
    timed = sum(node["total"] for node in timers.values() if not node["is_parallel"])
    whole = TimerRow(ROOT, OTHER, wall_s, max(0.0, wall_s - timed), 1, False)
    return [whole, *_below(whole, "", timers)]


def _below(parent: TimerRow, prefix: str, timers: Mapping[str, Any]) -> Iterator[TimerRow]:
    for name, node in timers.items():
        row = TimerRow(
            prefix + name,
            phase_of(prefix + name),
            node["total"],
            node["self"],
            node["count"],
            parent.is_parallel or node["is_parallel"],
            (*parent.path, name),
        )
        yield row
        yield from _below(row, f"{row.timer}/", node["children"])


def startup_seconds(timers: Mapping[str, Any]) -> float:
    return float(timers["startup"]["total"]) if "startup" in timers else 0.0
