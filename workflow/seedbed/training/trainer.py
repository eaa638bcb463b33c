"""A pack in training: the algorithm with its envs, evaluation and records. It touches no file."""

import pickle
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from seedbed.envs.factory import EnvFactory
from seedbed.envs.metrics import Meter
from seedbed.errors import SeedbedError
from seedbed.kernels.state import PerSeed
from seedbed.kernels.streams import Streams
from seedbed.runs import provenance
from seedbed.runs.model import EvalPoint, Metrics, PackRecord, Resume, Training
from seedbed.study.env import Metric
from seedbed.study.model import Evaluation
from seedbed.study.spec import Spec
from seedbed.telemetry import Telemetry, clock
from seedbed.training import arithmetic
from seedbed.training.acting import TrainedPolicy, as_trained_policy
from seedbed.training.algorithm import Pack, uses_action_masks
from seedbed.training.evaluation import cut_off_notice, evaluate
from seedbed.training.learners import algorithm_class
from seedbed.training.recorder import Recorder, Stopwatch
from seedbed.training.roster import Roster
from seedbed.training.sampler import Sampler

OF_THE_PACK = ["timers", "usage.wall_s", "usage.cpu_s", "usage.peak_memory_mb"]


@dataclass
class Findings:
    """What was found out before training, as by trying a plug-in."""

    notices: list[str] = field(default_factory=list)
    resumes_exactly: bool = True
    of_seeds: dict[int, str] = field(default_factory=dict)
    """A notice for each seed whose checkpoint was of no use."""


def torch_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        cause = "sees no GPU" if torch.version.cuda else "is a build without CUDA"
        raise SeedbedError(f"device: cuda was asked for, but torch {torch.__version__} {cause}")
    return torch.device(name)


class Trainer:
    def __init__(
        self,
        spec: Spec,
        seeds: Sequence[int],
        threads: int = 1,
        startup_s: float = 0,
        metrics: Sequence[Metric] = (),
    ) -> None:
        began = clock.now()
        # The thread count changes bits.
        torch.set_num_threads(1)
        # After freeing so large a block, glibc reuses its heap for each batch's arrays. Before, it
        # maps and faults in fresh pages every time, which costs a tenth of the run.
        np.empty(30 * 2**20, np.uint8)
        device = torch_device(spec.device)
        algorithm = algorithm_class(spec.algorithm)
        settings = algorithm.settings_class(**spec.params)
        self.spec = spec
        self.protocol = spec.evaluation or Evaluation()
        self._meter = Meter(metrics)
        self.roster = Roster(seeds)
        self.telemetry = Telemetry()
        self.stopwatch = Stopwatch(len(seeds), startup_s)
        self.recorder = Recorder(len(seeds), spec.steps)
        self.factory = EnvFactory(spec, threads)
        self._seed_fault = self.factory.seed_fault()
        # An algorithm's workers have envs of their own, and the job's other CPUs.
        factory = EnvFactory(spec, 1) if settings.worker_processes else self.factory
        envs = factory.make(len(seeds) * settings.num_envs)
        self._shared_streams = _shared_streams()
        share_s = self.stopwatch.share_s
        self.sampler = Sampler(
            envs,
            settings.num_envs,
            self.roster,
            self.telemetry,
            share_s,
            first_step=spec.first_step,
        )
        self.random = Streams(seeds)
        masked = bool(spec.action_mask) and uses_action_masks(algorithm, settings)
        means = (self.sampler, self.random, self.telemetry, device)
        pack = Pack(len(seeds), spec.first_step + spec.steps, envs.spaces, *means, spec, masked)
        self.algorithm = algorithm(settings, pack)
        self._due = self.protocol.grid(spec.steps)
        self._was_cut_off = [False] * len(seeds)
        self.findings = Findings()
        self.telemetry.record("startup", startup_s + clock.now() - began)

    @property
    def steps(self) -> int:
        """Its own, without any parent's."""
        return self.sampler.steps - self.spec.first_step

    @property
    def is_done(self) -> bool:
        return not (self._due and self.roster.active.any())

    @property
    def next_evaluation(self) -> int:
        return self._due[0]

    def advance(self) -> int | None:
        """One evaluation or one iteration, whichever is next. Returns an evaluation's step.

        A point of the grid sees the policy that had learnt from no more steps than that. Only the
        last waits for the iteration that crosses the budget.
        """
        due, before = self._due[0], self.steps
        is_last = len(self._due) == 1
        if before >= due or (not is_last and before + self.algorithm.steps_per_iteration > due):
            self.evaluate(self._due.pop(0))
            return due
        self.iterate()
        return None

    def policy(self) -> TrainedPolicy:
        return as_trained_policy(self.algorithm.policy())

    def iterate(self) -> list[str]:
        """Returns the names of the numbers that the algorithm reported."""
        before = self.steps
        losses = {name: x.detach().cpu().numpy() for name, x in self.algorithm.iterate().items()}
        if self.steps == before and self.roster.active.any():
            how = "self.envs.step()" if self.spec.native_spaces else "sampler.collect()"
            raise SeedbedError(f"each call of iterate() must take steps with {how}")
        if losses:
            self.recorder.add_losses(losses, before, self.steps)
        for name, loss in losses.items():
            self.roster.drop_non_finite(loss, name)
        return list(losses)

    def evaluate(self, step: int) -> None:
        with self.telemetry.timer("evaluate"):
            policy = self.policy()
            self._meter = meter = Meter(self._meter.metrics.values())
            returns, lengths, cut = evaluate(
                policy, self.factory, self.roster, self.protocol, step, meter
            )
        self._was_cut_off = [bool(episodes.any()) for episodes in cut]
        for index in np.flatnonzero(self.roster.active):
            point = EvalPoint(
                step=step,
                mean_return=returns[index].mean(),
                returns=returns[index].tolist(),
                lengths=lengths[index].tolist(),
                trained_steps=self.steps,
                wall_s=self.stopwatch.share_s(),
            )
            self.recorder.evaluations[index].append(point)
            self.recorder.add_metrics(int(index), step, meter)

    def _parts(self) -> list[PerSeed]:
        return [self.algorithm, self.sampler, self.random, self.recorder, self.stopwatch]

    def seed_state(self, index: int) -> Any:
        parts = [part.seed_state(index, len(self.roster.seeds)) for part in self._parts()]
        machine = (provenance.cpu_name(), self._size, arithmetic.rounding(self.spec))
        return parts, self.telemetry.snapshot(), self._due, *machine

    @property
    def _size(self) -> tuple[int, int]:
        return len(self.roster.seeds), self.factory.threads

    def restore(self, states: Sequence[Any]) -> None:
        """From one state per seed, all saved at the same step."""
        for index, (parts, _, _, cpu, size, *rounding) in enumerate(states):
            for part, state in zip(self._parts(), parts, strict=True):
                part.load_seed_state(index, state)
            resume = Resume(
                step=self.steps,
                exact=rounding == [arithmetic.rounding(self.spec)]
                and index not in self.sampler.restarted
                and self.findings.resumes_exactly,
                same_setting=(cpu, size) == (provenance.cpu_name(), self._size),
            )
            self.recorder.resumes[index].append(resume)
        self.telemetry.restore(states[-1][1])
        # Seeds saved at one step may lie on either side of an evaluation.
        self._due = list(max((due for _, _, due, *_ in states), key=len))
        for points in self.recorder.evaluations:
            points[:] = [point for point in points if point.step < self._due[0]]

    def take_over(self, states: Sequence[Any]) -> None:
        """The learner, envs and generators of its seeds' parents, but none of their records."""
        for index, (parts, *_) in enumerate(states):
            for part, state in zip(self._parts()[:3], parts, strict=False):
                part.load_seed_state(index, state)
            self.sampler.episodes[index] = Training()
            if index in self.sampler.restarted:
                self.recorder.resumes[index].append(Resume(step=0, exact=False))

    def metrics(self, index: int, facts: dict[str, Any]) -> Metrics:
        """Of a seed that has finished, or has just diverged."""
        completed, seeds = bool(self.roster.active[index]), self.roster.seeds
        resumes, losses = self.recorder.resumes[index], self.recorder.loss_columns(index)
        return Metrics(
            algorithm=self.spec.algorithm,
            env=self.spec.env,
            seed=seeds[index],
            status="completed" if completed else "diverged",
            steps=self.steps,
            diverged_at=None if completed else self.steps,
            not_finite=self.roster.not_finite.get(index),
            spec=self.spec,
            eval=self.recorder.evaluations[index],
            train=self.sampler.episodes[index].model_copy(update={"losses": losses}),
            metrics=self.recorder.metrics[index],
            pack=PackRecord(size=len(seeds), seeds=seeds, shared=OF_THE_PACK),
            usage=self.stopwatch.usage(),
            resumes=resumes,
            exact=self.is_exact(index),
            notices=self._notices(index),
            provenance=facts | arithmetic.facts(self.spec),
            weights_digest=self.policy().digest(index) if completed else None,
            **self.telemetry.snapshot(),
        )

    def is_exact(self, index: int) -> bool:
        return (
            self.algorithm.is_exact
            and self.spec.device == "cpu"
            and not self._seed_fault
            and all(resume.exact for resume in self.recorder.resumes[index])
            and self._shared_streams == _shared_streams()
        )

    def _notices(self, index: int) -> list[str]:
        notices = [self._seed_fault] if self._seed_fault else []
        if self._was_cut_off[index]:
            notices.append(cut_off_notice(self.protocol))
        for key, why in self._meter.faults[index].items():
            notices.append(f"{key} was not recorded: {why.rstrip('.')}")
        restarted = self.findings.of_seeds.get(self.roster.seeds[index])
        return [*notices, *self.findings.notices, *filter(None, [restarted])]

    def close(self) -> None:
        self.algorithm.close()
        self.sampler.envs.close()


def _shared_streams() -> tuple[Any, ...]:
    """Code that draws from these makes a seed depend on its pack mates."""
    numpy = pickle.dumps(np.random.get_state(legacy=False))
    return random.getstate(), numpy, torch.get_rng_state().numpy().tobytes()
