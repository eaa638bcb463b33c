"""Training runs to their end: resuming, checkpointing, showing progress and publishing."""

import signal
import time
import traceback
from collections import defaultdict
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch

from seedbed.errors import SeedbedError
from seedbed.files import write_atomically
from seedbed.kernels.state import NotCheckpointable
from seedbed.processes import allocation
from seedbed.processes.crashes import OUT_OF_MEMORY, reason_in
from seedbed.runs import checkpoints, parents, provenance
from seedbed.runs.model import LAST_EPISODES
from seedbed.runs.paths import STATE_FILE, policy_file
from seedbed.runs.store import Run, why_diverged
from seedbed.study.pack import PlannedPack
from seedbed.training import preflight
from seedbed.training.carrying import carry
from seedbed.training.live import LiveRecord
from seedbed.training.trainer import Findings, Trainer

PROGRESS_EVERY_S = 2.0


class Session:
    """SIGUSR1 asks for a checkpoint; SIGTERM and SIGINT ask for one and then for the end.

    It does the same ahead of a cluster job's time limit, whose signal may come too late.
    """

    def __init__(self, pack: PlannedPack, log: Path | None, started: float) -> None:
        self.pack = pack
        self.log = log
        self.stopped = False
        self._started = started
        self._checkpoint_requested = False
        self._findings = Findings()
        self._live = LiveRecord(pack)
        self._time_to_stop = allocation.time_to_stop()
        self._checkpoint_s = 0.0
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
            signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, _: Any) -> None:
        self._checkpoint_requested = True
        self.stopped |= number != signal.SIGUSR1

    def train(self, runs: list[Run]) -> None:
        """The caller holds the runs' locks. Seeds train together if they stand at the same step."""
        runs = [run for run in runs if self._can_start(run)]
        if runs and self.pack.preflight and ":" in self.pack.spec.algorithm:
            began = time.time()
            self._findings = preflight.check(
                self.pack.spec.replace(start_from=None), runs[0].seed, lambda: self.stopped
            )
            self._started += time.time() - began  # It may compile, and is no part of the run.
            for notice in self._findings.notices:
                print(f"Notice: {notice}.")
        groups = defaultdict(list)
        for run in runs:
            if why := checkpoints.why_unusable(run, reads_all=True):
                self._start_over(run, why)
            groups[0 if why else checkpoints.saved_step(run)].append(run)
        for step, group in sorted(groups.items(), reverse=True):
            if not self.stopped:
                with closing(self._trainer(group, step)) as trainer, np.errstate(all="ignore"):
                    self._run(trainer, group)
                self._started = time.time()

    def _can_start(self, run: Run) -> bool:
        """Otherwise it has been settled, for want of a parent to start from."""
        if not run.spec.start_from or run.checkpoint_path.exists():
            return True
        try:
            if parents.settle_if_diverged(run, self.pack.results):
                return False
            parents.refuse_without_state(run, self.pack.results)
        except SeedbedError as error:
            print(f"{run}: {error}")
            run.fail(str(error), log=self.log)
            return False
        return True

    def _start_over(self, run: Run, why: str) -> None:
        print(f"seed {run.seed}: {why}; starting over")
        self._findings.of_seeds[run.seed] = f"it was trained again from the start, as {why}"

    def _trainer(self, runs: list[Run], step: int) -> Trainer:
        seeds = [run.seed for run in runs]
        pack, startup_s = self.pack, time.time() - self._started
        trainer = Trainer(pack.spec, seeds, pack.threads, startup_s, pack.metrics)
        trainer.findings = self._findings
        if step:
            try:
                trainer.restore([checkpoints.load(run) for run in runs])
            except Exception as error:
                trainer.close()
                if isinstance(error, OSError) or OUT_OF_MEMORY.search(traceback.format_exc()):
                    raise  # These may pass, and the checkpoints are then still good.
                # Otherwise every later attempt would fail on the same files.
                for run in runs:
                    self._start_over(run, f"its checkpoint does not fit ({error!r})")
                return self._trainer(runs, 0)
        elif pack.spec.start_from:
            with trainer.telemetry.timer("checkpoint"):
                earlier = (parents.parent_of(run, pack.results) for run in runs)
                carry(trainer, list(map(checkpoints.final_state, earlier)))
        for run in runs:
            run.forget_kept(trainer.next_evaluation)
        print(f"seeds {seeds}: {f'resuming from step {step:,}' if step else 'starting'}")
        return trainer

    def _run(self, trainer: Trainer, runs: list[Run]) -> None:
        facts = provenance.of_job(self.pack.threads) | provenance.of_libraries(self.pack.spec)
        facts["torch_threads"] = torch.get_num_threads()
        facts["gpu"] = torch.cuda.get_device_name() if self.pack.spec.device == "cuda" else None
        interval_s = 60 * self.pack.checkpoint_every
        progress_due, checkpoint_due = 0.0, time.monotonic() + interval_s
        # The rate is counted from the first progress line, as kernels may compile before it.
        first: tuple[float, int] | None = None
        first_step, longest_s = trainer.steps, 0.0
        while True:
            before = time.monotonic()
            if not trainer.is_done and (step := trainer.advance()) in self.pack.kept_policies:
                self._keep_policies(trainer, runs, step)
            self._settle_dropped(trainer, runs, facts)
            now = time.monotonic()
            if trainer.is_done or now >= progress_due:
                rate = (trainer.steps - first[1]) / (now - first[0]) if first else 0
                self._show_progress(trainer, runs, rate)
                progress_due, first = now + PROGRESS_EVERY_S, first or (now, trainer.steps)
            if trainer.is_done:
                break
            longest_s = max(longest_s, now - before)
            is_late = time.time() + longest_s + self._checkpoint_s > self._time_to_stop
            if is_late and trainer.steps > first_step and not self.stopped:
                print("stopping ahead of the job's time limit")
                self.stopped = True
            if now >= checkpoint_due or self._checkpoint_requested or self.stopped:
                stopping, self._checkpoint_requested = self.stopped, False
                if trainer.steps:
                    self._checkpoint(trainer, runs)
                if stopping:
                    return
                # From its end: a checkpoint may take longer than the interval.
                checkpoint_due = time.monotonic() + interval_s
                self._checkpoint_s = time.monotonic() - now
        policy = trainer.policy()
        for index in np.flatnonzero(trainer.roster.active).tolist():
            self._publish(runs[index], trainer, index, facts, policy.serialise(index))

    def _keep_policies(self, trainer: Trainer, runs: list[Run], step: int | None) -> None:
        with trainer.telemetry.timer("checkpoint"):
            policy = trainer.policy()
            for index in np.flatnonzero(trainer.roster.active).tolist():
                if not runs[index].is_finished:
                    write_atomically(
                        runs[index].folder / policy_file(step), policy.serialise(index)
                    )

    def _publish(
        self,
        run: Run,
        trainer: Trainer,
        index: int,
        facts: dict[str, Any],
        policy: bytes | None = None,
    ) -> None:
        metrics = trainer.metrics(index, facts)
        if run.spec.start_from:
            metrics.parent = parents.ancestry(run, self.pack.results)
            metrics.exact &= parents.read_parent(run, self.pack.results).exact
        if policy and self.pack.keeps_state and not run.is_finished:
            try:
                state = trainer.seed_state(index)
                checkpoints.save(run, trainer.steps, state, run.folder / STATE_FILE)
            except (NotCheckpointable, OSError, MemoryError) as error:
                # The result is worth more. The children will say what they lack.
                print(f"{run}: its state cannot be kept: {error}")
        try:
            run.publish(metrics, policy)
        except FileExistsError:
            print(f"{run}: another process has finished it meanwhile")

    def _settle_dropped(self, trainer: Trainer, runs: list[Run], facts: dict[str, Any]) -> None:
        while trainer.roster.dropped:
            index, crash = trainer.roster.dropped.popitem()
            run = runs[index]
            if crash is None:
                why = why_diverged(trainer.steps, trainer.roster.not_finite[index])
                print(f"seed {run.seed}: diverged, as {why}")
                self._publish(run, trainer, index, facts)
            else:
                print(f"seed {run.seed}: crashed at step {trainer.steps:,}\n{crash}")
                run.fail(reason_in(crash), crash, self.log)

    def _checkpoint(self, trainer: Trainer, runs: list[Run]) -> None:
        try:
            with trainer.telemetry.timer("checkpoint"):
                for index in np.flatnonzero(trainer.roster.active).tolist():
                    state = trainer.seed_state(index)
                    checkpoints.save(runs[index], trainer.steps, state)
        except (NotCheckpointable, OSError, MemoryError) as error:
            # The run may still finish, which is worth more than the checkpoint.
            print(f"no checkpoint at step {trainer.steps:,}: {error}")
        else:
            print(f"checkpoint at step {trainer.steps:,}")

    def _show_progress(self, trainer: Trainer, runs: list[Run], steps_per_second: float) -> None:
        budget, active = self.pack.spec.steps, np.flatnonzero(trainer.roster.active).tolist()
        left = max(0, budget - trainer.steps) / steps_per_second if steps_per_second else None
        for index in active:
            self._live.write(runs[index], trainer, index, left)
        recent = [trainer.sampler.episodes[index].returns[-LAST_EPISODES:] for index in active]
        means = [np.mean(returns) for returns in recent if returns]
        print(
            f"step {trainer.steps:,}/{budget:,}"
            f"  return {f'{np.mean(means):.1f}' if means else '-'}"
            f"  {f'{steps_per_second * len(active):,.0f}' if steps_per_second else '-'} steps/s"
            f"  {'-' if left is None else timedelta(seconds=round(left))} left"
        )
