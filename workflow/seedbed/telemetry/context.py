"""The one metrics context that every stage of training shares."""

from collections import Counter
from typing import Any

from seedbed.telemetry.clock import now


class Timer:
    """A node of the timer tree. It adds up over all its uses."""

    __slots__ = ("_context", "_parent", "_start", "children", "count", "parallel", "total", "units")

    def __init__(self, context: "Telemetry", parent: "Timer | None") -> None:
        self._context = context
        self._parent = parent or self
        self._start = 0.0
        self.total = 0.0
        self.count = 0
        self.units = 0
        self.parallel = False
        self.children: dict[str, Timer] = {}

    def child(self, name: str) -> "Timer":
        if name not in self.children:
            self.children[name] = Timer(self._context, self)
        return self.children[name]

    def __enter__(self) -> None:
        self._context.current = self
        self._start = now()

    def __exit__(self, *_: object) -> None:
        self.total += max(0.0, now() - self._start)
        self.count += 1
        self._context.current = self._parent

    def tree(self) -> dict[str, Any]:
        nested = sum(child.total for child in self.children.values() if not child.parallel)
        return {
            "total": self.total,
            "count": self.count,
            "self": max(0.0, self.total - nested),
            "units": self.units,
            "throughput": self.units / self.total if self.units and self.total else None,
            "is_parallel": self.parallel,
            "children": {name: child.tree() for name, child in self.children.items()},
        }

    def merge(self, children: dict[str, Any]) -> None:
        """Add timers that were recorded elsewhere: before a checkpoint, or in a worker."""
        for name, node in children.items():
            child = self.child(name)
            child.total += node["total"]
            child.count += node["count"]
            child.units += node["units"]
            child.parallel = node["is_parallel"]
            child.merge(node["children"])


class Telemetry:
    """Counters and gauges hold for each seed of a pack; timers measure the pack as a whole."""

    def __init__(self) -> None:
        self.counters: Counter[str] = Counter()
        self.gauges: dict[str, float] = {}
        self.root = self.current = Timer(self, None)

    def timer(self, name: str, units: int = 0) -> Timer:
        """Use it in `with`; it nests under the running timer. `units` feed its throughput."""
        timer = self.current.children.get(name) or self.current.child(name)
        timer.units += units
        return timer

    def record(self, name: str, seconds: float) -> None:
        """Enter a span that was measured without `with`."""
        timer = self.timer(name)
        timer.total += seconds
        timer.count += 1

    def count_sampled(self, steps: int) -> None:
        self.counters["num_steps_sampled"] += steps
        self.counters["num_agent_steps_sampled"] += steps

    def count_trained(self, steps: int) -> None:
        self.counters["num_steps_trained"] += steps
        self.counters["num_agent_steps_trained"] += steps
        self.counters["num_steps_trained_this_iter"] = steps

    def count_target_update(self) -> None:
        self.counters["num_target_updates"] += 1
        self.counters["last_target_update_ts"] = self.counters["num_steps_sampled"]

    def snapshot(self) -> dict[str, Any]:
        return {
            "counters": dict(self.counters),
            "gauges": dict(self.gauges),
            "timers": self.root.tree()["children"],
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.counters = Counter(snapshot["counters"])
        self.gauges = dict(snapshot["gauges"])
        self.root.merge(snapshot["timers"])
