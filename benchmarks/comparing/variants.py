"""PPO with a known cost added or taken away. All of them learn exactly as PPO does."""

from time import perf_counter

from seedbed.algorithms.ppo import PPO
from seedbed.telemetry import Telemetry

SLOWDOWN = 0.1
REPEATS = 50


class SlowTraining(PPO):
    """Training takes 10% longer, and all of the delay falls into `compute_grads`."""

    _since = None

    def _losses(self, *minibatch):
        now = perf_counter()
        busy_until(now + SLOWDOWN * (now - (self._since or now)))
        self._since = perf_counter()
        return super()._losses(*minibatch)


class SlowGradients(PPO):
    """`compute_grads` takes 10% longer, and nothing else does."""

    def __init__(self, settings, pack):
        super().__init__(settings, pack)
        self._gradients, self.optimiser.gradients = self.optimiser.gradients, self._slowly

    def _losses(self, *minibatch):
        self._since = perf_counter()
        return super()._losses(*minibatch)

    def _slowly(self, losses):
        gradients, now = self._gradients(losses), perf_counter()
        busy_until(now + SLOWDOWN * (now - self._since))
        return gradients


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
