"""Runs that hang, jobs that are told to stop, and what each leaves behind."""

import json
import math
import os
import signal
import sys
import time
import traceback

import psutil
import pytest

from seedbed import files, load_policy
from seedbed.errors import SeedbedError
from seedbed.processes.allocation import JOB_END
from seedbed.processes.crashes import reason_in
from seedbed.runs.store import Run
from workspace import BIN, Project, wait_until

COMMON = """
steps: 600
evaluation: {points: 2, episodes: 2}
statistics: {resamples: 200}
params: {num_steps: 10, num_envs: 1, num_minibatches: 1, update_epochs: 1}
"""
STUCK = COMMON + "envs: {'troubled_envs:Stuck-v0': {kwargs: {victim: 2}}}\n"
PPO = "algorithms: [ppo]\n"
GATED = COMMON.replace("600", "5000") + PPO + "seeds: 1\nenvs: ['toy_envs:Gated-v0']"
RUN = [BIN / "seedbed", "run", "aggregate", "--configfile", "study.yaml", "--cores", "1"]


def has_ended(processes):
    return all(not x.is_running() or x.status() == "zombie" for x in processes)


@pytest.mark.slow
def test_a_timeout_fails_the_stuck_seed_alone_and_shows_where(project):
    # As forks, its jobs spend little of the timeout on starting.
    project = Project(project.folder)
    project.study(STUCK + "seeds: 2\nalgorithms: {ppo: {timeout: 30s}}").write("broken", "")
    output = project.call(project.job(), ok=False)
    assert [path.parent.name for path in project.files()] == ["seed-1"]
    [failure] = project.files("failure.json")
    assert "ran past its timeout of 30 s" in json.loads(failure.read_text())["reason"]
    assert 'troubled_envs.py", line' in output


@pytest.mark.slow
@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_ends_a_stuck_run_and_frees_its_lock(project, presses):
    project.study(STUCK + PPO + "seeds: [2]").write("broken", "")
    # A shell makes its background jobs ignore it, and the job would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    job = project.start(project.job())
    wait_until((project.folder / "stuck").exists)
    workers = psutil.Process(job.pid).children(recursive=True)
    for _ in range(presses):
        os.killpg(job.pid, signal.SIGINT)
        time.sleep(1)
    assert job.wait(60 if presses == 1 else 15) == 1
    assert has_ended(workers)
    assert not project.files(".lock@*") and not files.is_locked(project.files(".lock")[0])
    assert not project.files("failure.json")


@pytest.mark.slow
def test_a_kill_of_the_call_alone_stops_training_with_a_checkpoint(project):
    project.study(GATED).write("gate", "")
    call = project.start(RUN)
    wait_until(lambda: project.files("progress.json"))
    jobs = psutil.Process(call.pid).children(recursive=True)
    call.terminate()
    wait_until(lambda: has_ended(jobs), 60)
    assert call.wait(120) == 1
    assert project.files("checkpoint.bin") and not project.files("failure.json")


def test_a_job_that_was_stopped_starts_no_further_pack(project):
    project.study(GATED).write("gate", "")
    script = (
        "import sys; from pathlib import Path\n"
        "from seedbed.jobs import train\n"
        "from seedbed.orchestration.frozen import read_pack\n"
        "train._built_in = lambda *_: lambda runs: (print('working'), sys.exit(train.STOPPED))\n"
        "pack = read_pack(Path(sys.argv[1]), 'train', sys.argv[3])\n"
        "print([train.train_pack(pack, None) for _ in range(2)])"
    )
    output = project.call([sys.executable, "-c", script, *project.job()[3:]])
    assert output.count("working") == 1 and "[False, False]" in output
    assert not project.files("failure.json")


def test_a_job_stops_ahead_of_its_end_and_keeps_its_checkpoint_if_memory_runs_out(project):
    project.study(COMMON + PPO + "seeds: 1\nenvs: ['troubled_envs:Hungry-v0']")
    command = project.job()
    output = project.call(["env", f"{JOB_END}={time.time() + 5}", *command], ok=False)
    assert "ahead of the job's time limit" in output and not project.files("failure.json")
    saved = project.files("checkpoint.bin")[0].read_bytes()

    flag = project.write("no-memory", "")
    project.call(command, ok=False)
    assert "allocate memory" in json.loads(project.files("failure.json")[0].read_text())["reason"]
    assert project.files("checkpoint.bin")[0].read_bytes() == saved
    flag.unlink()
    assert "resuming from step 10" in project.call(command)

    [policy] = project.files("policy.pt")
    whole = policy.read_bytes()
    for size in (0, 3, len(whole) // 2, len(whole) - 1):
        policy.write_bytes(whole[:size])
        with pytest.raises(SeedbedError, match=r"policy\.pt is damaged"):
            load_policy(policy.parent)


@pytest.mark.slow
def test_a_cluster_job_names_the_holder_of_its_lock_and_does_not_idle(project):
    project.study(GATED)
    command = ["env", f"{JOB_END}={math.inf}", *project.job()]
    with Run.of(project.grid().cells[0].spec, 1, project.folder / "results").claim(wait=False):
        output = project.call(command, ok=False, timeout=100)
    assert f"working on it: process {os.getpid()} on" in output
    assert not project.files("failure.json")


def test_the_reason_is_the_whole_message_of_an_error(project):
    project.study(COMMON + PPO + "seeds: 1\nenvs: ['troubled_envs:Wordy-v0']")
    project.write("broken", "no licence:\n  server down\n\nSee the manual.")
    project.call(project.job(), ok=False)
    reason = json.loads(project.files("failure.json")[0].read_text())["reason"]
    assert reason == "RuntimeError: no licence: server down See the manual."


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("try: 1 / 0\nexcept Exception: raise KeyError('k')", "KeyError: 'k'"),
        ("exec('a b')", "SyntaxError: invalid syntax"),
        ("raise ExceptionGroup('g', [ValueError('v')])", "ValueError: v"),
        ("raise ValueError('x' * 999)", f"ValueError: {'x' * 485}..."),
    ],
)
def test_the_reason_in_other_tracebacks(code, reason):
    with pytest.raises(Exception) as raised:
        exec(code)
    assert reason_in("".join(traceback.format_exception(raised.value))) == reason


@pytest.mark.slow(forks=True)
def test_the_terminal_and_the_table_say_that_runs_diverged(project):
    envs = "envs: {'toy_envs:Fragile-v0': {kwargs: {victim: 2, how: nan}}}\n"
    project.study(COMMON + PPO + envs + "seeds: 2").write("broken", "")
    output = project.tables_only(cores=1)
    assert "Diverged: ppo on toy_envs:Fragile-v0, seed 2: policy_loss became NaN" in output
    assert "1 diverged" in output
    assert "NaN or infinite at step 50" in project.table("runs").reason[1]
