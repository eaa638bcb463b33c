"""The deterministic policy that is evaluated, saved and loaded again."""

import hashlib
import io
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from seedbed.envs.base import Bounds, Spaces
from seedbed.envs.making import GymEnv, make_env
from seedbed.errors import SeedbedError
from seedbed.kernels.convolutions import ConvNet
from seedbed.kernels.networks import MLP, Columns, Network
from seedbed.kernels.normalisers import RunningMoments
from seedbed.kernels.state import Array
from seedbed.runs.paths import METRICS_FILE, POLICY_FILE
from seedbed.runs.store import read_metrics
from seedbed.runs.views import source_of
from seedbed.study.spec import Spec

Head = Literal["argmax", "identity", "tanh"]


@dataclass(frozen=True)
class PackPolicy:
    """Each seed's network, the statistics of its inputs, and how its outputs are read."""

    network: Network
    head: Head
    moments: RunningMoments | None = None
    bounds: Bounds | None = None
    """What continuous actions between -1 and 1 are stretched to."""

    def outputs(self, observations: Array) -> Array:
        standardised = self.moments.standardise(observations) if self.moments else observations
        return self.network.infer(standardised)

    def actions(self, outputs: Array) -> Array:
        if self.head == "argmax":
            return np.asarray(outputs.argmax(2))
        actions = np.tanh(outputs) if self.head == "tanh" else outputs
        return self.bounds.stretch(actions) if self.bounds else actions

    def tensors(self, index: int) -> dict[str, torch.Tensor]:
        tensors = {"weights": self.network.weights[index].detach().cpu().clone()}
        if self.moments:
            tensors["mean"] = torch.tensor(self.moments.mean[index])
            tensors["variance"] = torch.tensor(self.moments.variance[index])
        return tensors

    def digest(self, index: int) -> str:
        content = b"".join(tensor.numpy().tobytes() for tensor in self.tensors(index).values())
        return hashlib.sha256(content).hexdigest()

    def serialise(self, index: int) -> bytes:
        layout, buffer = self.network.layout() | {"head": self.head}, io.BytesIO()
        if self.bounds:
            layout["bounds"] = torch.tensor(np.array(self.bounds))
        torch.save(layout | self.tensors(index), buffer)
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path) -> "PackPolicy":
        """A saved seed, as a pack of one."""
        saved = torch.load(path, weights_only=True)
        moments = None
        if "mean" in saved:
            moments = RunningMoments(1, len(saved["mean"]))
            moments.mean[0], moments.variance[0] = saved["mean"].numpy(), saved["variance"].numpy()
        network: Network
        if "image" in saved:
            network = ConvNet(saved["image"], saved["sizes"], saved["weights"][None])
        else:
            network = MLP(saved["sizes"], saved["activation"], saved["weights"][None])
        if "columns" in saved:
            network = Columns(network, *saved["columns"])
        bounds = Bounds(*saved["bounds"].numpy()) if "bounds" in saved else None
        return cls(network, saved["head"], moments, bounds)


class Policy:
    """A finished run's policy: call it with an observation to get the action."""

    def __init__(self, policy: PackPolicy, spec: Spec) -> None:
        self._policy = policy
        self.spec = spec
        with self.make_env() as env:
            self._spaces = Spaces(env.observation_space, env.action_space)

    @classmethod
    def load(cls, run: str | PathLike[str]) -> "Policy":
        folder = Path(run).parent if Path(run).is_file() else Path(run)
        folder = source_of(folder) or folder
        metrics = read_metrics(folder / METRICS_FILE)
        if not (folder / POLICY_FILE).exists():
            raise SeedbedError(f"{folder} has no policy: commands and diverged runs save none")
        return cls(PackPolicy.read(folder / POLICY_FILE), metrics.spec)

    def make_env(self, **kwargs: Any) -> GymEnv:
        """The env that the run trained on, with its wrappers."""
        return make_env(self.spec.env, self.spec.kwargs | kwargs, self.spec.wrappers)

    def __call__(self, observation: Any) -> Any:
        flat: Array = np.array(self._spaces.flatten(observation), self._spaces.observation_type)
        actions = self._policy.actions(self._policy.outputs(flat[None, None]))
        return self._spaces.to_env(actions[0, 0])
