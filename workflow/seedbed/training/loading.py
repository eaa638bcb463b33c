"""A stored run's policy, for evaluating it again and for `seedbed.load_policy`."""

import pickle
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from seedbed.envs.base import NativeSpaces, Spaces
from seedbed.envs.making import GymEnv, make_env
from seedbed.envs.masks import MASK
from seedbed.errors import SeedbedError, described, listed
from seedbed.kernels.state import Array
from seedbed.kernels.streams import Streams
from seedbed.processes.crashes import OUT_OF_MEMORY
from seedbed.runs.migrations import distribution_of
from seedbed.runs.paths import KEPT_POLICY, METRICS_FILE, POLICY_FILE, UNTRUSTED_FILE, kept_files
from seedbed.runs.store import read_metrics
from seedbed.runs.views import source_of
from seedbed.study.builtin import RANDOM
from seedbed.study.importing import allow_local_imports
from seedbed.study.spec import Spec
from seedbed.training import pickling
from seedbed.training.acting import Situation, TrainedPolicy
from seedbed.training.agents.policy import SavedAgent
from seedbed.training.policy import PackPolicy
from seedbed.training.trainer import Trainer


def read_policy(path: Path, spec: Spec) -> TrainedPolicy:
    """A saved seed, as a pack of one, on the CPU. The spec, not the file, says what it may be."""
    if spec.algorithm == RANDOM:
        with closing(Trainer(spec, [0])) as untrained:
            return untrained.policy()
    saved = read_tensors(path)
    layouts = [x for x in (saved, saved.get("lstm", {})) if "encoder" in x]
    if spec.is_built_in:
        if pickling.PICKLED in saved or (layouts and not spec.params.get("encoder")):
            raise SeedbedError(
                f"{path} holds Python objects, as no policy of {spec.algorithm} does"
            )
        for layout in layouts:
            with make_env(spec.env, spec.kwargs, spec.wrappers) as env:
                layout.update(encoder=spec.params["encoder"], space=env.observation_space)
    elif layouts or pickling.PICKLED in saved:
        if path.with_name(UNTRUSTED_FILE).exists():
            raise SeedbedError(
                f"{path} was merged from elsewhere, and loading it would run its author's code. "
                "If you trust them, merge their runs again with `seedbed merge --trust`."
            )
        if pickling.PICKLED in saved:
            return _unpickled(path, saved[pickling.PICKLED].numpy().tobytes())
        for layout in layouts:
            layout["space"] = pickle.loads(layout["space"])
    saved.setdefault("distribution", distribution_of(spec.algorithm, saved.get("head", "")))
    return PackPolicy.restore(saved)


def read_tensors(path: Path) -> dict[str, Any]:
    """It runs no code."""
    try:
        return dict(torch.load(path, weights_only=True))
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise SeedbedError(f"cannot read {path}: {error.strerror}") from None
        if OUT_OF_MEMORY.search(described(error)):
            raise
        raise SeedbedError(
            f"{path} is damaged. Restore it from a backup, or delete the run's folder to train the "
            "run again."
        ) from error


def _unpickled(path: Path, content: bytes) -> TrainedPolicy:
    allow_local_imports()
    try:
        policy: TrainedPolicy = pickling.loads(content, to_cpu=True)
    except (ImportError, AttributeError) as error:
        raise SeedbedError(
            f"{path} needs the code that it was trained with: {described(error)}. "
            "Load it from the study's folder, or put that folder on PYTHONPATH."
        ) from None
    return policy


class Policy:
    """A finished run's policy: call it with an observation to get the action."""

    def __init__(self, policy: TrainedPolicy, spec: Spec) -> None:
        self._policy = policy
        self.spec = spec
        self._random = Streams([0])
        self._memory: Any = None
        kind = NativeSpaces if spec.native_spaces else Spaces
        with self.make_env() as env:
            self._spaces = kind(env.observation_space, env.action_space)

    @classmethod
    def load(cls, run: str | PathLike[str], step: int | None = None) -> "Policy":
        if step is None and (named := KEPT_POLICY.fullmatch(Path(run).name)):
            step = int(named[1])
        folder = Path(run).parent if Path(run).is_file() else Path(run)
        folder = source_of(folder) or folder
        metrics = read_metrics(folder / METRICS_FILE)
        path = folder / (POLICY_FILE if step in (None, metrics.spec.steps) else f"policy-{step}.pt")
        if path.exists():
            return cls(read_policy(path, metrics.spec), metrics.spec)
        if not (folder / POLICY_FILE).exists():
            raise SeedbedError(f"{folder} has no policy: commands and diverged runs save none")
        kept = sorted([*filter(None, kept_files(folder).values()), metrics.spec.steps])
        raise SeedbedError(
            f"{folder} has no policy of step {step}, only of {listed(kept, 30)}. To add those of "
            "its other evaluations, set `keep_policies` and run the study again."
            + (" A child counts only its own steps here." if metrics.parent else "")
        )

    @property
    def agent(self) -> Any:
        """Of a `seedbed.Agent`: the one that acts, in eval mode and without its large arrays."""
        if not isinstance(self._policy, SavedAgent):
            raise AttributeError(f"a policy of {self.spec.algorithm} has no agent")
        return self._policy.lend(self._memory)

    def make_env(self, **kwargs: Any) -> GymEnv:
        """The env that the run trained on, with its wrappers."""
        spec = self.spec
        return make_env(spec.env, spec.kwargs | kwargs, spec.wrappers, action_mask=spec.action_mask)

    def reset(self) -> None:
        """Call it when an episode starts, so that a recurrent policy forgets the last one."""
        self._memory = None

    def __call__(self, observation: Any, info: dict[str, Any] | None = None) -> Any:
        if self.spec.action_mask and MASK not in (info or {}):
            raise SeedbedError(
                "this policy needs the legal actions: call policy(observation, info) with the "
                "info of an env from policy.make_env()"
            )
        flat: Array = np.array(self._spaces.flatten(observation), self._spaces.observation_type)
        situation = Situation(flat[None, None], lambda: [info or {}], self._memory, self._random)
        actions, self._memory, _ = self._policy.decide(situation)
        return self._spaces.to_env(actions[0, 0])
