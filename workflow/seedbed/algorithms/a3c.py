"""Asynchronous advantage actor-critic (Mnih et al., 2016).

Each worker samples a fragment and computes its gradient. The learner applies whichever arrives
first, and sends the new weights to that worker alone.
"""

from collections.abc import Sequence

from torch import Tensor

from seedbed.algorithms.a2c import policy_gradient, rmsprop_for
from seedbed.algorithms.actor_critic import LOSSES, ActorCritic
from seedbed.algorithms.gradient_workers import GradientWorkers
from seedbed.study.builtin import A3CSettings
from seedbed.training.algorithm import Algorithm, Losses, Pack
from seedbed.training.policy import PackPolicy


class A3C(Algorithm[A3CSettings]):
    settings_class = A3CSettings
    built_in = "a3c"

    def __init__(self, settings: A3CSettings, pack: Pack) -> None:
        super().__init__(settings, pack)
        self.is_exact = not settings.asynchronous
        self.model = ActorCritic(settings, pack)
        self.optimiser = rmsprop_for(self.model)
        self.total_staleness = 0
        self.workers = GradientWorkers(settings.num_workers, self.model.parameters, self.work, pack)

    @property
    def steps_per_iteration(self) -> int:
        return self.settings.rollout_size

    def work(self, pack: Pack) -> tuple[Sequence[Tensor], Tensor]:
        """What a worker does with each set of weights; `pack` holds its own envs and streams."""
        rollout = self.model.collect(pack)
        with pack.telemetry.timer("learn", self.steps_per_iteration):
            return policy_gradient(self.model, rollout, pack)

    def iterate(self) -> Losses:
        telemetry = self.pack.telemetry
        self.model.schedule(self.optimiser)
        self._send_weights()
        with telemetry.timer("grad_wait"):
            arrival = self.workers.next_gradient(in_order=not self.settings.asynchronous)
        self._record_staleness(self.optimiser.updates - arrival.version)
        self.optimiser.apply(arrival.gradients)
        telemetry.count_trained(self.steps_per_iteration)
        self._send_weights()
        return dict(zip(LOSSES, arrival.losses, strict=True))

    def _send_weights(self) -> None:
        """To each idle worker, as long as the budget has room for its fragment."""
        pack, workers = self.pack, self.workers
        while workers.idle and (
            pack.sampler.steps + len(workers.busy) * self.steps_per_iteration < pack.steps
        ):
            with pack.telemetry.timer("update"):
                workers.send_weights(version=self.optimiser.updates)

    def _record_staleness(self, updates_missed: int) -> None:
        gauges = self.pack.telemetry.gauges
        self.total_staleness += updates_missed
        gauges["grad_staleness_mean"] = self.total_staleness / (self.optimiser.updates + 1)
        gauges["grad_staleness_max"] = max(gauges.get("grad_staleness_max", 0), updates_missed)

    def policy(self) -> PackPolicy:
        return self.model.policy()

    def close(self) -> None:
        self.workers.close()
