"""A3C's processes: what they record, how they take turns, and how they end."""

import multiprocessing
import os
import pickle
import signal
from collections import Counter
from contextlib import closing

import psutil
import pytest

from seedbed.errors import SeedbedError
from seedbed.kernels.streams import training_env_seed
from seedbed.processes.children import Worker, WorkerDied, stop
from seedbed.training.recorder import Stopwatch
from small_tasks import finish, grid_for, outcome, trainer_for

PARAMS = {"num_workers": 3, "num_steps": 5, "hidden_sizes": [8]}


def start(env="CartPole-v1", seeds=(1,), kwargs=None, **params):
    on_env = {"kwargs": kwargs}
    return trainer_for("a3c", env, seeds, steps=200, params=PARAMS | params, on_env=on_env)


def advance(trainer, iterations):
    for _ in range(iterations):
        trainer.advance()


def worker_pids():
    workers = [p for p in multiprocessing.active_children() if p.name.startswith("worker_")]
    return [worker.pid for worker in sorted(workers, key=lambda worker: worker.name)]


def test_it_records_its_waits_and_its_workers_time():
    (metrics,) = finish(start())
    timers = metrics.timers
    assert [timers[name]["count"] for name in ("grad_wait", "apply_grad", "update")] == [40] * 3
    workers = [timers[f"worker_{number}"] for number in range(3)]
    assert all(worker["is_parallel"] for worker in workers)
    assert sum(worker["children"]["sample"]["units"] for worker in workers) == 200
    learning = [worker["children"]["learn"]["children"] for worker in workers]
    assert sum(node["compute_grads"]["count"] for node in learning) == 40
    assert metrics.gauges["grad_staleness_max"] >= 2
    assert not metrics.exact
    assert not worker_pids()


def test_a_workers_own_memory_counts_and_what_it_shares_does_not():
    def hold(connection):
        connection.send(len(ballast := b"x" * 200 * 2**20))
        connection.recv()
        del ballast

    stopwatch = Stopwatch(1, 0)
    alone = stopwatch.usage().peak_memory_mb
    worker = Worker("holder", hold)
    worker.receive()
    together = stopwatch.usage().peak_memory_mb
    stop([worker])
    assert 200 <= together - alone < 250


def test_in_order_a_gradient_misses_one_update_for_each_other_worker():
    (metrics,) = finish(start(asynchronous=False))
    assert metrics.gauges["grad_staleness_max"] == 2
    assert metrics.gauges["grad_staleness_mean"] == pytest.approx((0 + 1 + 38 * 2) / 40)
    assert metrics.exact


def test_workers_have_envs_of_their_own_and_every_step_is_counted(tmp_path):
    log = tmp_path / "log"
    (metrics,) = finish(start("small_tasks:Logged-v0", kwargs={"log": str(log)}, num_envs=2))
    lines = [line.split(maxsplit=1) for line in log.read_text().splitlines()]
    events = Counter(event for pid, event in lines if int(pid) != os.getpid())
    assert events.pop("step") == metrics.steps == 200
    assert list(events.values()) == [1] * 6
    # Episodes of two steps span the fragments of five.
    assert set(metrics.train.lengths) == {2}
    assert metrics.train.steps == sorted(metrics.train.steps)


def test_a_slow_worker_holds_up_nobody_and_its_gradient_is_stale(tmp_path):
    trainer = start("small_tasks:Logged-v0", kwargs={"log": str(tmp_path / "log")})
    hang = tmp_path / f"log.hang-{worker_pids()[0]}"
    hang.touch()
    advance(trainer, 39)
    assert "worker_0" not in trainer.telemetry.root.children
    hang.unlink()
    (metrics,) = finish(trainer)
    assert metrics.gauges["grad_staleness_max"] == 39


def test_asynchronous_seeds_from_different_packs_resume_together():
    states = []
    for seed in (1, 2):
        with closing(start(seeds=[seed])) as trainer:
            advance(trainer, 38)
            states.append(pickle.dumps(trainer.seed_state(0)))
    resumed = start(seeds=[1, 2])
    resumed.restore([pickle.loads(state) for state in states])
    for metrics in finish(resumed):
        assert metrics.steps == metrics.counters["num_steps_trained"] == 200
        # In CartPole an episode's return is its length.
        assert metrics.train.returns == metrics.train.lengths != []


@pytest.mark.parametrize("asynchronous", [True, False])
def test_a_dead_worker_fails_the_run_even_while_another_is_awaited(asynchronous, tmp_path):
    kwargs = {"log": str(tmp_path / "log")}
    with closing(start("small_tasks:Logged-v0", kwargs=kwargs, asynchronous=asynchronous)) as run:
        first, _, last = worker_pids()
        (tmp_path / f"log.hang-{first}").touch()
        os.kill(last, signal.SIGKILL)
        with pytest.raises(WorkerDied, match="worker_2 died: it was ended by signal 9"):
            advance(run, 39)
    assert not worker_pids()


def test_an_env_that_raises_in_a_worker_fails_its_own_seed_only():
    kwargs = {"bad_seed": training_env_seed(1, env=2)}
    packed = start("small_tasks:Brittle-v0", [1, 2], kwargs, asynchronous=False)
    _, sound = finish(packed)
    assert "the simulator broke" in packed.roster.dropped[0]
    (alone,) = finish(start("small_tasks:Brittle-v0", [2], kwargs, asynchronous=False))
    assert outcome(sound) == outcome(alone)


def test_workers_outlast_the_signals_that_ask_for_a_checkpoint():
    trainer = start(asynchronous=False)
    advance(trainer, 3)
    for pid in worker_pids():
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
            os.kill(pid, number)
    trainer.seed_state(0)
    assert finish(trainer)[0].status == "completed"


def learn_until_killed(log, connection):
    trainer = start("small_tasks:Logged-v0", kwargs={"log": str(log)})
    pids = worker_pids()
    log.with_name(f"log.hang-{pids[0]}").touch()
    advance(trainer, 5)
    connection.send(pids)
    signal.pause()


def test_no_worker_outlives_a_killed_learner(tmp_path):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    learner = context.Process(target=learn_until_killed, args=(tmp_path / "log", theirs))
    learner.start()
    theirs.close()
    pids = ours.recv()
    assert len(pids) == 3 and all(map(psutil.pid_exists, pids))
    learner.kill()
    # The workers inherited the pipe's other end, so it closes when the last of them has gone.
    assert ours.poll(30)
    with pytest.raises(EOFError):
        ours.recv()
    learner.join()


def test_it_asks_for_a_cpu_per_worker_and_one_more_unless_the_study_decides():
    def threads(algorithm, **study):
        return grid_for(algorithm, "CartPole-v1", **study).cells[0].resources.threads

    assert threads("a3c", params={"num_workers": 6}) == 7
    assert threads("a3c", resources={"threads": 2}) == 2
    assert threads("a2c") is None


def test_a_gpu_is_refused_with_the_remedy():
    with pytest.raises(SeedbedError, match=r"a3c cannot use device cuda.*`device: cpu`"):
        grid_for("a3c", "CartPole-v1", device="cuda")
