"""PPO with a known cost added or taken away. All of them learn exactly as PPO does."""

from contextlib import contextmanager
from time import perf_counter

from seedbed.algorithms.ppo import PPO
from seedbed.telemetry import Telemetry

SLOWDOWN = 0.1
REPEATS = 50


class SlowGradients(PPO):
    """`compute_grads` takes 10% longer, and nothing else does."""

    def __init__(self, settings, pack):
        super().__init__(settings, pack)
        self._since, timer = None, pack.telemetry.timer
        pack.telemetry.timer = lambda name, units=0: (
            self._slowly(timer(name, units)) if name == "compute_grads" else timer(name, units)
        )

    @contextmanager
    def _slowly(self, timer):
        with timer:
            began = perf_counter()
            yield
            now = perf_counter()
            busy_until(now + SLOWDOWN * (now - self._slowed_since(began)))
            self._since = perf_counter()

    def _slowed_since(self, began):
        return began


class SlowTraining(SlowGradients):
    """Training takes 10% longer, and all of the delay falls into `compute_grads`."""

    def _slowed_since(self, began):
        return self._since or began


def busy_until(moment):
    while perf_counter() < moment:
        pass


class Nothing:
    """Both methods are in C, so that `with` costs next to nothing."""

    __enter__ = __exit__ = "".format


class Untimed(PPO):
    """Of the timers only `startup` remains, which throughput is computed from."""

    def __init__(self, settings, pack):
        super().__init__(settings, pack)
        timer, nothing = pack.telemetry.timer, Nothing()
        pack.telemetry.timer = lambda name, units=0: timer(name) if name == "startup" else nothing


class Repeated:
    def __init__(self, spare):
        self.spare = spare

    def __enter__(self):
        for _ in range(REPEATS):
            with self.spare.timer("spare", 1):
                pass

    def __exit__(self, *_):
        pass


class TimedRepeatedly(PPO):
    """Each use of a timer costs that of 50, which lifts their cost far above the noise."""

    def __init__(self, settings, pack):
        super().__init__(settings, pack)
        timer, repeated = pack.telemetry.timer, Repeated(Telemetry())
        pack.telemetry.timer = lambda name, units=0: timer(name) if name == "startup" else repeated
