"""An agent's policy: a copy of the agent without its large attributes, such as a replay buffer.

Evaluation acts with the copy. So it cannot disturb training, and it scores what will be saved.
"""

import hashlib
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from seedbed.errors import SeedbedError
from seedbed.parts.compiling import uncompiled
from seedbed.training import pickling
from seedbed.training.acting import Decision, Situation, TrainedPolicy
from seedbed.training.agents.agent import Agent
from seedbed.training.agents.attributes import Contents, saved, unsavable
from seedbed.training.agents.envs import AgentEnvs
from seedbed.training.agents.generators import GlobalGenerators


class _Episodes(NamedTuple):
    """What lasts from one decision to the next."""

    agent: Agent
    envs: AgentEnvs
    generators: GlobalGenerators
    is_finite: bool
    memory: Any


class SavedAgent(TrainedPolicy):
    """Stored policies are pickles of this class, so its attributes must keep their meaning."""

    lent: tuple[Agent, AgentEnvs] | None = None
    """A copy that the user has been given. It acts from then on, so that changes to it count."""

    def __init__(self, kind: type[Agent], content: bytes, envs: AgentEnvs, digest: str) -> None:
        self.kind, self.content, self.weights_digest = kind, content, digest
        self.spaces: tuple[Space[Any], Space[Any]]
        self.spaces = envs.single_observation_space, envs.single_action_space
        names = ("steps", "first_step", "total_steps", "is_masked")
        self.facts = {name: getattr(envs, name) for name in names}
        self.device = envs.device

    def decide(self, situation: Situation) -> Decision:
        episodes: _Episodes = situation.memory or self._start(situation)
        agent, envs = episodes.agent, episodes.envs
        if not episodes.is_finite:
            shape = situation.observations.shape
            return Decision(np.empty(shape, object), episodes, np.zeros(shape[:2], np.bool_))
        observations = envs.batch_observations(rows := situation.observations[0])
        infos = envs.batch_infos(situation.infos())
        # Compiling for another size of batch would take longer than it saves.
        with torch.no_grad(), episodes.generators.in_use(), uncompiled():
            answer = agent.act(observations, infos, episodes.memory)
        if not (isinstance(answer, tuple) and len(answer) == 2):
            raise SeedbedError("act must return two things, as in `return actions, None`")
        actions, is_finite = envs.unbatch(answer[0], "act returned", rows.dtype.hasobject)
        return Decision(actions[None], episodes._replace(memory=answer[1]), np.array([is_finite]))

    def _start(self, situation: Situation) -> _Episodes:
        source = situation.random.generators[0]
        agent, envs = self.lent or self._copy(situation.observations.shape[1])
        envs.seed_spaces(source)
        agent.deterministic = situation.deterministic
        generators = GlobalGenerators(source, self.device)
        return _Episodes(agent, envs, generators, are_finite(networks_of(agent, envs)), None)

    def lend(self, episodes: _Episodes | None) -> Agent:
        self.lent = self.lent or (episodes[:2] if episodes else self._copy(1))
        return self.lent[0]

    def _copy(self, num_envs: int) -> tuple[Agent, AgentEnvs]:
        envs = AgentEnvs(*self.spaces, num_envs)
        vars(envs).update(self.facts, device=self.device)
        agent = self.kind.__new__(self.kind)
        outside = {"agent": agent, "envs": envs}
        attributes, _ = pickling.loads(self.content, outside, to_cpu=self.device.type == "cpu")
        vars(agent).update(attributes)
        for network in networks_of(agent, envs):
            if isinstance(network, nn.Module):
                network.eval()
        return agent, envs

    def digest(self, index: int) -> str:
        return self.weights_digest

    def serialise(self, index: int) -> bytes:
        return pickling.as_policy_file(pickling.dumps(self))


class AgentPolicy(TrainedPolicy):
    """Of an agent in training. `needed` gathers the large attributes that `act` reads."""

    def __init__(self, agent: Agent, envs: AgentEnvs, needed: set[str]) -> None:
        self._agent, self._envs, self._needed = agent, envs, needed
        self._outside = {"agent": agent, "envs": envs}

    @cached_property
    def _saved(self) -> SavedAgent:
        agent, contents = self._agent, contents_of(self._agent, self._outside)
        kept = {
            name: held
            for name, held in contents.items()
            if not held.is_large or name in self._needed or hasattr(type(agent), name)
        }
        attributes = {name: vars(agent)[name] for name in kept}
        networks = [network for held in kept.values() for network in held.networks]
        content, digest = saved(agent, attributes, self._outside), _digest(networks, attributes)
        return SavedAgent(type(agent), content, self._envs, digest)

    def decide(self, situation: Situation) -> Decision:
        try:
            return self._saved.decide(situation)
        except AttributeError as error:
            name, agent = error.name or "", self._agent
            if not (isinstance(error.obj, Agent) and name in vars(agent)) or name in self._needed:
                raise
            if name in agent.not_state:
                raise SeedbedError(f"act reads self.{name}, which is in `not_state`") from None
        self._needed.add(name)
        del self._saved
        if situation.memory:
            outside = {"agent": situation.memory.agent, "envs": situation.memory.envs}
            value = pickling.loads(pickling.dumps(vars(agent)[name], self._outside), outside)
            vars(situation.memory.agent)[name] = value
        return self.decide(situation)

    def digest(self, index: int) -> str:
        return self._saved.digest(index)

    def serialise(self, index: int) -> bytes:
        return self._saved.serialise(index)


def contents_of(agent: Agent, outside: dict[str, Any]) -> dict[str, Contents]:
    found = {}
    for name, value in vars(agent).items():
        try:
            if name not in agent.not_state:
                found[name] = Contents(value, outside)
        except Exception as error:
            raise unsavable(agent, name, error) from error
    return found


def networks_of(agent: Agent, envs: AgentEnvs) -> list[nn.Module | nn.Parameter]:
    contents = contents_of(agent, {"agent": agent, "envs": envs})
    return [network for held in contents.values() for network in held.networks]


def are_finite(networks: list[nn.Module | nn.Parameter]) -> bool:
    each = (x.parameters() if isinstance(x, nn.Module) else [x] for x in networks)
    return all(
        bool(weights.isfinite().all()) for own in each for weights in own if not is_lazy(weights)
    )


def _digest(networks: list[nn.Module | nn.Parameter], attributes: dict[str, Any]) -> str:
    """Of the networks or, for a method without any, of its arrays."""
    distinct = {id(network): network for network in networks}.values()
    each = (x.state_dict().values() if isinstance(x, nn.Module) else [x] for x in distinct)
    arrays = [x for own in each for x in own] or list(attributes.values())
    digest = hashlib.sha256()
    for array in arrays:
        if isinstance(array, Tensor) and not is_lazy(array):
            digest.update(
                array.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data
            )
        elif isinstance(array, np.ndarray) and not array.dtype.hasobject:
            digest.update(array.tobytes())
    return digest.hexdigest()
