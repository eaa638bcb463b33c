"""The policy of an algorithm with a seed axis: a network, and how its outputs become actions."""

import copy
import hashlib
import io
import pickle
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import torch

from seedbed.envs.base import Bounds
from seedbed.errors import SeedbedError, check_name, described
from seedbed.kernels.convolutions import ConvNet
from seedbed.kernels.networks import MLP, Columns, Network
from seedbed.kernels.normalisers import RunningMoments
from seedbed.kernels.state import Array, alone
from seedbed.training import pickling
from seedbed.training.acting import Decision, Situation, TrainedPolicy

UNLOADABLE = "unloadable"
Head = Literal["argmax", "identity", "tanh"]


@dataclass(frozen=True)
class PackPolicy(TrainedPolicy):
    """Each seed's network, the statistics of its inputs, and how its outputs are read."""

    network: Network
    head: Head
    moments: RunningMoments | None = None
    bounds: Bounds | None = None
    """What continuous actions between -1 and 1 are stretched to."""

    def __post_init__(self) -> None:
        check_name("head", self.head, get_args(Head))

    def decide(self, situation: Situation) -> Decision:
        outputs = self.outputs(situation.observations)
        return Decision(self.actions(outputs), None, np.asarray(np.isfinite(outputs).all(2)))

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
        layout: dict[str, Any] = {"head": self.head}
        buffer = io.BytesIO()
        if not self._is_plain:
            try:
                return pickling.as_policy_file(pickling.dumps(self._alone(index)))
            except (pickle.PicklingError, TypeError, AttributeError) as error:
                # The weights are still worth keeping.
                layout[UNLOADABLE] = described(error)
        layout |= self.network.layout()
        if self.bounds:
            layout["bounds"] = torch.tensor(np.array(self.bounds))
        torch.save(layout | self.tensors(index), buffer)
        return buffer.getvalue()

    @property
    def _is_plain(self) -> bool:
        """Whether a layout describes it: a subclass may compute anything."""
        network = self.network
        while type(network) is Columns:
            network = network.whole
        is_usual = type(network) in (MLP, ConvNet) and type(self) is PackPolicy
        return is_usual and type(self.moments) in (RunningMoments, type(None))

    def _alone(self, index: int) -> "PackPolicy":
        twin, size = copy.copy(self), len(self.network.weights)
        vars(twin).update(alone(vars(self), index, size), bounds=self.bounds)
        return twin

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "PackPolicy":
        """A saved seed, as a pack of one."""
        if UNLOADABLE in saved:
            raise SeedbedError(f"only its weights were saved: {saved[UNLOADABLE]}")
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
