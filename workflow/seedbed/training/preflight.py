"""Trying a plug-in before it trains: a checkpoint, saving, loading, a resume and an evaluation.

It happens in a fork, so nothing that the plug-in does there can reach the real run.
"""

import pickle
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import cast

import numpy as np
import torch

from seedbed.envs.gym import content_of
from seedbed.errors import SeedbedError, described, listed
from seedbed.kernels.state import NotCheckpointable
from seedbed.kernels.streams import Streams
from seedbed.parts.compiling import uncompiled
from seedbed.processes.children import Worker, WorkerDied
from seedbed.study.spec import Spec
from seedbed.training.acting import Situation, TrainedPolicy
from seedbed.training.agents.learner import AgentLearner
from seedbed.training.loading import read_policy
from seedbed.training.trainer import Findings, Trainer

TIME_LIMIT_S = 60
"""What has not been tried by then is left to the real run."""
OF_A_SCRIPT = {"seed", "total_timesteps"}
OTHER_BITS = (
    "a resume gives other bits than a run that is never stopped; some state lies outside its "
    "attributes, such as in a global variable"
)


def check(spec: Spec, seed: int, is_stopped: Callable[[], bool]) -> Findings:
    """Raises SeedbedError for a fault that would cost the run."""
    if spec.native_spaces:
        # The first optimiser imports much of torch, which would otherwise happen twice.
        torch.optim.SGD([torch.zeros(1)])
    worker, findings = Worker("preflight", _try, spec, seed), Findings()
    deadline = time.monotonic() + TIME_LIMIT_S
    try:
        with suppress(WorkerDied):
            while time.monotonic() < deadline and not is_stopped():
                if not worker.connection.poll(0.1):
                    continue
                if isinstance(message := worker.receive(), SeedbedError):
                    raise message
                if message is None:
                    break
                findings = message
    finally:
        worker.kill()
    return findings


def _try(connection: Connection, spec: Spec, seed: int) -> None:
    try:
        # Compiling would use up its time, and be paid for twice.
        with uncompiled(), np.errstate(all="ignore"), closing(Trainer(spec, [seed])) as trainer:
            _Checks(trainer, connection.send).run()
    except _Refusal as refusal:
        connection.send(SeedbedError(str(refusal)))
    except Exception:
        pass  # a fault of ordinary training, which the real run will soon meet and report
    connection.send(None)


class _Refusal(Exception):
    pass


class _Checks:
    def __init__(self, trainer: Trainer, report: Callable[[Findings], None]) -> None:
        self.trainer, self.report, self.findings = trainer, report, Findings()
        # An earlier release trained a plug-in with a seed axis even without checkpoints or loading.
        self.is_strict = trainer.spec.native_spaces

    def run(self) -> None:
        trainer = self.trainer
        if isinstance(trainer.algorithm, AgentLearner):
            self._checkpoint()
            self._look_for_leftovers(trainer.algorithm)
        trainer.iterate()
        if not trainer.roster.active[0]:
            return
        state = self._checkpoint()
        self._save_and_load()
        with self._trying("be evaluated", is_needed=True):
            trainer.evaluate(trainer.steps)
        if state and trainer.roster.active[0] and trainer.steps < trainer.spec.steps:
            self._resume(state)

    @contextmanager
    def _trying(self, what: str, is_needed: bool = False) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_explained = isinstance(error, SeedbedError | NotCheckpointable)
            cause = str(error) if is_explained else described(error)
            if not is_explained:
                traceback.print_exc()
            if is_needed or self.is_strict:
                hint = "" if self.is_strict else " For ordinary PyTorch, subclass seedbed.Agent."
                message = f"nothing was trained, as it cannot {what}: {cause.rstrip('.')}.{hint}"
                raise _Refusal(message) from None
            self._note(f"it cannot {what}: {cause.rstrip('.')}")

    def _note(self, notice: str) -> None:
        self.findings.notices.append(notice)
        self.report(self.findings)

    def _look_for_leftovers(self, learner: AgentLearner) -> None:
        """A script decides its own seed and budget. In an agent that would go unnoticed."""
        spec, (seed,) = self.trainer.spec, self.trainer.roster.seeds
        for name in sorted(spec.params.keys() & OF_A_SCRIPT):
            self._note(
                f"its setting `{name}` does not follow the study, which sets seeds and steps"
            )
        with closing(Trainer(spec, [seed + 1])) as other:
            theirs = cast(AgentLearner, other.algorithm).generator_states()
        if same := [name for name, x in learner.generator_states().items() if x == theirs[name]]:
            self._note(
                f"it gives every seed the same random numbers from {listed(same)}, so its runs "
                "are not independent; remove its own seeding"
            )

    def _checkpoint(self) -> bytes | None:
        with self._trying("be checkpointed"):
            return pickle.dumps(self.trainer.seed_state(0))
        return None

    def _save_and_load(self) -> None:
        policy = self.trainer.policy()
        with self._trying("be evaluated", is_needed=True):
            expected = self._actions(policy)
        with self._trying("be saved", is_needed=True):
            content = policy.serialise(0)
            policy.digest(0)
        with self._trying("be loaded again"), tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(content)
            found = self._actions(read_policy(Path(file.name), self.trainer.spec))
            if found != expected and self.trainer.spec.device == "cpu":
                raise SeedbedError("the loaded policy acts otherwise than the trained one")

    def _actions(self, policy: TrainedPolicy) -> bytes:
        sampler = self.trainer.sampler
        situation = Situation(sampler.observations, sampler.envs.infos, None, Streams([0]))
        policy.decide(situation)  # an agent's policy finds out here what `act` reads
        return content_of(policy.decide(situation._replace(random=Streams([0]))).actions)

    def _resume(self, state: bytes) -> None:
        straight = self.trainer
        with closing(Trainer(straight.spec, straight.roster.seeds)) as resumed:
            is_restored = False
            with self._trying("be resumed"):
                resumed.restore([pickle.loads(state)])
                is_restored = True
            if is_restored and resumed.is_exact(0):
                for trainer in (straight, resumed):
                    trainer.iterate()
                if _reached(straight) != _reached(resumed):
                    self.findings.resumes_exactly = False
                    self._note(OTHER_BITS)


def _reached(trainer: Trainer) -> tuple[str, bytes]:
    return trainer.policy().digest(0), content_of(trainer.sampler.observations)
