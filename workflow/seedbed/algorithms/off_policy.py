"""The loop that DQN, DDPG, TD3 and SAC share: act, store, and learn from replayed transitions."""

from abc import abstractmethod
from typing import TypeVar

from seedbed.study.builtin import ReplaySettings
from seedbed.training.algorithm import Algorithm, Losses, Pack
from seedbed.training.batches import ImageReplayBuffer, ReplayBuffer, Transitions
from seedbed.training.distributions import Act

SettingsType = TypeVar("SettingsType", bound=ReplaySettings)


class OffPolicy(Algorithm[SettingsType]):
    def __init__(self, settings: SettingsType, pack: Pack) -> None:
        super().__init__(settings, pack)
        shape, image = (min(settings.buffer_size, pack.steps), pack.size), pack.spaces.image
        self.buffer = (
            ImageReplayBuffer(*shape, pack.device, image.frames)
            if image
            else ReplayBuffer(*shape, pack.device)
        )

    @property
    def steps_per_iteration(self) -> int:
        return self.settings.num_envs * self.settings.train_frequency

    @abstractmethod
    def explorer(self) -> Act:
        """How to act during the next `train_frequency` steps."""

    @abstractmethod
    def update(self, batch: Transitions) -> Losses: ...

    def finish_round(self) -> None:
        """Called after each round of `gradient_steps` updates."""

    def iterate(self) -> Losses:
        settings, pack, telemetry = self.settings, self.pack, self.pack.telemetry
        rollout = pack.sampler.collect(settings.train_frequency, self.explorer())
        with telemetry.timer("store"):
            self.buffer.add(rollout)
        if pack.sampler.steps <= settings.learning_starts:
            return {}

        trained = settings.batch_size * settings.gradient_steps
        with telemetry.timer("learn", trained):
            for _ in range(settings.gradient_steps):
                with telemetry.timer("load"):
                    batch = self.buffer.sample(pack.random, settings.batch_size)
                losses = self.update(batch)
            telemetry.count_trained(trained)
            self.finish_round()
        return losses
