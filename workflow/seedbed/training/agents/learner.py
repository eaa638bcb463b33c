"""An agent as an `Algorithm` with one seed, so that it trains in the same loop as the built-ins."""

import contextlib
import dataclasses
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import torch

from seedbed.errors import SeedbedError
from seedbed.parts import compiling
from seedbed.study.settings import Settings
from seedbed.training import pickling
from seedbed.training.agents.agent import Agent
from seedbed.training.agents.attributes import saved
from seedbed.training.agents.envs import SPACES, RunEnded, TrainingEnvs
from seedbed.training.agents.generators import GlobalGenerators
from seedbed.training.agents.policy import AgentPolicy, are_finite, networks_of
from seedbed.training.algorithm import Algorithm, Losses, Pack

_NAN_IN_TORCH = re.compile(
    r"found invalid values:.*\bnan\b|contains either `inf`, `nan`", re.DOTALL
)


class AgentLearner(Algorithm[Any]):
    agent_class: ClassVar[type[Agent]]

    def __init__(self, settings: Any, pack: Pack) -> None:
        super().__init__(settings, pack)
        compiling.start_afresh()
        (source,) = pack.random.generators
        self._envs = TrainingEnvs(pack.sampler, pack.spec, pack.device)
        self._envs.seed_spaces(source)
        self._generators = GlobalGenerators(source, pack.device)
        self._last_iteration = 0
        self._needed: set[str] = set()
        self.agent = self.agent_class.__new__(self.agent_class)
        with self._generators.in_use(), contextlib.suppress(RunEnded):
            self.agent.__init__(settings, self._envs)  # type: ignore[misc]
        if "settings" not in vars(self.agent):
            raise SeedbedError("an agent's __init__ must call super().__init__(settings, envs)")

    @property
    def steps_per_iteration(self) -> int:
        return self._last_iteration

    @property
    def _outside(self) -> dict[str, Any]:
        return {"agent": self.agent, "envs": self._envs}

    def iterate(self) -> Losses:
        self._envs.steps = before = self.pack.sampler.steps
        reported = None
        with self._generators.in_use(), self._ending_early():
            reported = self.agent.iterate()
        self._last_iteration = self._envs.steps - before
        numbers = _numbers(reported)
        odd = [name for name, value in numbers.items() if not math.isfinite(value)]
        # A diagnostic, such as an explained variance, may be NaN in a healthy run.
        if odd and not any("loss" in name.lower() for name in odd) and self._is_finite():
            numbers = {name: value for name, value in numbers.items() if name not in odd}
        return {name: torch.tensor([x], dtype=torch.float64) for name, x in numbers.items()}

    @contextlib.contextmanager
    def _ending_early(self) -> Iterator[None]:
        """An error may mean divergence, as `torch.distributions` raises at NaN."""
        try:
            yield
        except RunEnded:
            pass
        except KeyError as error:
            if error.args == ("final_observation",):
                raise SeedbedError(
                    'infos["final_observation"] is now infos["final_obs"]'
                ) from error
            raise
        except (ValueError, RuntimeError) as error:
            if self._is_finite() and not _NAN_IN_TORCH.search(str(error)):
                raise
            self.pack.sampler.roster.drop(0, not_finite="a network's weight or output")

    def _is_finite(self) -> bool:
        return are_finite(networks_of(self.agent, self._envs))

    def generator_states(self) -> dict[str, Any]:
        return self._generators.states()

    def policy(self) -> AgentPolicy:
        return AgentPolicy(self.agent, self._envs, self._needed)

    def seed_state(self, index: int, pack_size: int) -> Any:
        agent, envs = self.agent, self._envs
        attributes = {name: x for name, x in vars(agent).items() if name not in agent.not_state}
        of_envs = {name: getattr(envs, name) for name in (*SPACES, "steps")}
        own = {name: vars(self)[name] for name in ("_generators", "_last_iteration", "_needed")}
        return saved(agent, attributes, self._outside, (of_envs, own))

    def load_seed_state(self, index: int, state: Any) -> None:
        attributes, (of_envs, own) = pickling.loads(state, self._outside)
        agent = vars(self.agent)
        made_anew = {name: agent[name] for name in self.agent.not_state if name in agent}
        agent.clear()
        agent.update(attributes, **made_anew)
        vars(self._envs).update(of_envs)
        vars(self).update(own)


def _numbers(reported: Mapping[str, Any] | None) -> dict[str, float]:
    try:
        pairs = (reported or {}).items()
        return {name: float(x.detach() if torch.is_tensor(x) else x) for name, x in pairs}
    except (AttributeError, TypeError, ValueError, RuntimeError):
        raise SeedbedError(
            f"iterate must return a dict of single numbers, such as losses, not {reported!r:.200}"
        ) from None


def learner_for(agent_class: type[Agent]) -> type[AgentLearner]:
    given = agent_class.settings_class
    if not (isinstance(given, type) and issubclass(given, Settings)):
        raise SeedbedError(f"its settings_class, {given!r}, is not a subclass of seedbed.Settings")
    if dataclasses.is_dataclass(given):
        raise SeedbedError(f"remove @dataclass from {given.__name__}; its fields work without it")
    if missing := sorted(agent_class.__abstractmethods__):
        raise SeedbedError(f"{agent_class.__name__} lacks the method {' and '.join(missing)}")
    members = {"agent_class": agent_class, "settings_class": given}
    return type(agent_class.__name__, (AgentLearner,), members)
