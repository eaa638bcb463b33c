"""The policy of an algorithm with a seed axis: a network, and how its outputs become actions."""

import copy
import hashlib
import io
import pickle
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

import numpy as np
import torch

from seedbed.envs.base import Bounds
from seedbed.envs.masks import MASK, masks_in
from seedbed.errors import SeedbedError, check_name, described
from seedbed.kernels.convolutions import ConvNet
from seedbed.kernels.elementary import exp_of, tanh_of
from seedbed.kernels.encoders import Encoded
from seedbed.kernels.lstm import Recurrent
from seedbed.kernels.networks import MLP, Columns, Network
from seedbed.kernels.normalisers import RunningMoments
from seedbed.kernels.squashing import MAX_LOG_STD, MIN_LOG_STD
from seedbed.kernels.state import Array, alone
from seedbed.training import pickling
from seedbed.training.acting import Decision, Situation, TrainedPolicy
from seedbed.training.distributions import best_choices

UNLOADABLE = "unloadable"
Head = Literal["argmax", "identity", "tanh"]
Distribution = Literal["categorical", "gaussian", "squashed_gaussian", "none"]


@dataclass(frozen=True)
class PackPolicy(TrainedPolicy):
    """Each seed's network, the statistics of its inputs, and how its outputs are read."""

    network: Network
    head: Head
    moments: RunningMoments | None = None
    bounds: Bounds | None = None
    """What continuous actions between -1 and 1 are stretched to."""
    _: KW_ONLY
    distribution: Distribution | None = None
    """What to sample from when asked to; with "none" it acts the same. None if it is not known.

    For a squashed Gaussian, `network` is the `Columns` of the means, and log-deviations follow.
    """
    log_std: torch.Tensor | None = None
    """Of a Gaussian, as `[seeds, action size]`."""
    choices: list[int] | None = None
    """For an action of several parts, how many of the outputs belong to each."""
    masked: bool = False
    """Whether it keeps to the legal actions that the env's `action_mask` gives."""

    def __post_init__(self) -> None:
        check_name("head", self.head, get_args(Head))
        check_name("distribution", self.distribution or "none", get_args(Distribution))

    def decide(self, situation: Situation) -> Decision:
        observations, memory = situation.observations, situation.memory
        if getattr(self.network, "memory_size", 0):  # a plug-in's own network may lack it
            outputs, memory = self.network.step(self._standardised(observations), memory)
        else:
            outputs = self.outputs(observations)
        if not situation.deterministic and self.distribution != "none":
            outputs = outputs + self._noise(situation, outputs.shape[1:])
        is_finite = np.asarray(np.isfinite(outputs).all(2))
        if self.masked:
            infos = situation.infos()
            if not any(MASK in info for info in infos):
                raise SeedbedError("this policy learnt with an action mask, but the env gives none")
            legal = masks_in(infos, outputs.shape[2]).reshape(outputs.shape)
            outputs = np.where(legal, outputs, -np.inf)
        return Decision(self.actions(outputs), memory, is_finite)

    def outputs(self, observations: Array) -> Array:
        return self.network.infer(self._standardised(observations))

    def _standardised(self, observations: Array) -> Array:
        return self.moments.standardise(observations) if self.moments else observations

    def _noise(self, situation: Situation, shape: tuple[int, ...]) -> Array:
        """Added to the outputs, it makes their action a sample from the distribution."""
        if self.distribution == "categorical":
            return situation.random.draw(lambda generator: generator.gumbel(size=shape))
        if self.distribution == "gaussian" and self.log_std is not None:
            log_std = self.log_std.detach().cpu().numpy()[:, None]
        elif self.distribution == "squashed_gaussian" and isinstance(self.network, Columns):
            both = self.network.whole.infer(self._standardised(situation.observations))
            log_std = both[..., self.network.stop :].clip(MIN_LOG_STD, MAX_LOG_STD)
        else:
            raise SeedbedError(
                "this policy was stored without the distribution of its actions, so it cannot be "
                "evaluated with `deterministic: false`. Earlier releases left out the deviations "
                "of PPO, A2C and A3C, and a plug-in has to give its PackPolicy a `distribution`."
            )
        noise: Array = exp_of(log_std) * situation.random.normal(*shape)
        return noise

    def actions(self, outputs: Array) -> Array:
        if self.head == "argmax":
            return (
                best_choices(outputs, self.choices)
                if self.choices
                else np.asarray(outputs.argmax(2))
            )
        actions = tanh_of(outputs) if self.head == "tanh" else outputs
        return self.bounds.stretch(actions) if self.bounds else actions

    def tensors(self, index: int) -> dict[str, torch.Tensor]:
        tensors = {"weights": self.network.weights[index].detach().cpu().clone()}
        if self.moments:
            tensors["mean"] = torch.tensor(self.moments.mean[index])
            tensors["variance"] = torch.tensor(self.moments.variance[index])
        return tensors

    def digest(self, index: int) -> str:
        return digest_of_tensors(self.tensors(index))

    def serialise(self, index: int) -> bytes:
        layout: dict[str, Any] = {}
        buffer = io.BytesIO()
        if not self._is_plain:
            try:
                return pickling.as_policy_file(pickling.dumps(self._alone(index)))
            except (pickle.PicklingError, TypeError, AttributeError) as error:
                # The weights are still worth keeping.
                layout[UNLOADABLE] = described(error)
        layout |= self._alone(index).network.layout()
        layout |= {x: getattr(self, x) for x in ("head", "distribution", "choices", "masked")}
        if self.moments and self.moments.exempt is not None:
            layout["exempt"] = torch.tensor(self.moments.exempt)
        if self.log_std is not None:
            layout["log_std"] = self.log_std[index].detach().cpu().clone()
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
        is_usual = type(network) in (MLP, ConvNet, Encoded, Recurrent) and type(self) is PackPolicy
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
            moments.exempt = saved["exempt"].numpy() if "exempt" in saved else None
        bounds = Bounds(*saved["bounds"].numpy()) if "bounds" in saved else None
        return cls(
            _network(saved, saved["weights"][None]),
            saved["head"],
            moments,
            bounds,
            distribution=saved.get("distribution"),
            log_std=saved["log_std"][None] if "log_std" in saved else None,
            choices=saved.get("choices"),
            masked=saved.get("masked", False),
        )


def digest_of_tensors(saved: dict[str, Any]) -> str:
    tensors = (x for name, x in saved.items() if name not in ("exempt", "log_std", "bounds"))
    tensors = (x for x in tensors if isinstance(x, torch.Tensor))
    return hashlib.sha256(b"".join(x.numpy().tobytes() for x in tensors)).hexdigest()


def _network(layout: dict[str, Any], weights: torch.Tensor) -> Network:
    network: Network
    if "lstm" in layout:
        gates = _network(layout["lstm"], weights)
        network = Recurrent(gates, layout["sizes"], layout["activation"], weights)
    elif "encoder" in layout:
        network = Encoded.restore(layout, weights)
    elif "image" in layout:
        network = ConvNet(layout["image"], layout["sizes"], weights)
    else:
        network = MLP(layout["sizes"], layout["activation"], weights)
    return Columns(network, *layout["columns"]) if "columns" in layout else network
