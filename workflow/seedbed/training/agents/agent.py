"""`seedbed.Agent`: what the author of a method writes. docs/agent.md is its manual."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, ClassVar

from seedbed.study.settings import Settings
from seedbed.training.agents.envs import AgentEnvs


class Agent(ABC):
    """Keep all state in attributes: checkpoints and the saved policy find it there."""

    settings_class: ClassVar[type[Any]] = Settings
    not_state: ClassVar[tuple[str, ...]] = ()
    """Attributes that are not saved, such as open files. The constructor makes them anew."""
    deterministic = True
    """For `act` to read: false in an evaluation that asks for sampled actions."""

    def __init__(self, settings: Any, envs: AgentEnvs) -> None:
        self.settings = settings
        self.envs: Any = envs
        self.device = envs.device
        self.seed = envs.run_seed
        # Under a name of its own, since the author may wrap `self.envs`.
        self.__envs = envs

    @property
    def progress(self) -> float:
        """The share of the budget that has been used, from 0 to 1."""
        envs = self.__envs
        return min(1.0, (envs.steps - envs.first_step) / (envs.total_steps - envs.first_step))

    def timer(self, name: str) -> AbstractContextManager[None]:
        """For `with`. The time appears under this name in the run's timers."""
        return self.__envs.telemetry.timer(name)

    @abstractmethod
    def iterate(self) -> Mapping[str, Any] | None:
        """Step `self.envs`, learn, and return numbers to record, such as losses."""

    @abstractmethod
    def act(self, observations: Any, infos: dict[str, Any], memory: Any) -> tuple[Any, Any]:
        """For evaluation: a batch of actions, and the memory that the next call is to get."""
