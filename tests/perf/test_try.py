"""`seedbed try`, from a terminal and from a pipe."""

import os
import pty
import re
import select
import signal
import subprocess
from contextlib import suppress

import pytest

from seedbed.perf.trying.learner import _is_steady, _later_half
from seedbed.perf.trying.script import _line_through
from seedbed.planning.timings import timing_of
from seedbed.runs.store import read_metrics
from workspace import BIN

AGENT = """
    import numpy as np
    import torch

    import seedbed


    class Settings(seedbed.Settings):
        learning_starts: int = 30
        fault: str = ""


    class Method(seedbed.Agent):
        settings_class = Settings

        def __init__(self, settings, envs):
            super().__init__(settings, envs)
            envs.reset()

        def iterate(self):
            self.envs.step(np.zeros(1, int))
            if self.envs.steps <= self.settings.learning_starts:
                return {}
            return self.update()

        def update(self):
            secret = 6 * 7
            if self.settings.fault == "raise":
                raise KeyError("planted")
            q_loss = torch.tensor(torch.nan if self.settings.fault == "nan" else 1.0)
            return {"actor_loss": 1.0, "q_loss": q_loss}

        def act(self, observations, infos, memory):
            return np.zeros(len(observations), int), None
"""
SCRIPT = """
    import sys, time
    from seedbed.log import RunLog

    log, secret = RunLog(), 6 * 7
    for step in range(1000, int(sys.argv[1]) + 1, 1000):
        time.sleep(0.002)
        log.evaluation(step, [1])
"""
TRY = [BIN / "seedbed", "try", "--configfile", "study.yaml", "--seconds", "0"]


def study(project, algorithms, steps=1000):
    project.write("method.py", AGENT)
    project.write("train.py", SCRIPT)
    rest = f"seeds: 2\nsteps: {steps}\nevaluation: {{episodes: 1}}\nenvs: [CartPole-v1]"
    return project.study(f"{rest}\nalgorithms: {{{algorithms}}}")


def agent(fault=""):
    return f"{{uses: 'method:Method', params: {{fault: '{fault}'}}}}"


def typed(project, text, *options):
    done = subprocess.run(
        [*TRY, *options], input=text, env=project.environment, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


class Terminal:
    def __init__(self, project):
        self._end, theirs = pty.openpty()
        # As a shell would start it: the terminal is its own, and Ctrl-C reaches all its processes.
        self.process = subprocess.Popen(
            TRY, env=project.environment, preexec_fn=lambda: os.login_tty(theirs)
        )
        os.close(theirs)

    def answer(self, keys, until=b"(Pdb) "):
        os.write(self._end, keys)
        shown = b""
        while until not in shown:
            assert select.select([self._end], [], [], 60)[0], shown
            shown += os.read(self._end, 4096)
        return shown.decode()

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self._end)


@pytest.mark.parametrize("kind", [pytest.param("agent", marks=pytest.mark.slow), "script"])
def test_a_breakpoint_stops_in_a_real_terminal(project, kind):
    study(project, f"a: {agent() if kind == 'agent' else '{command: python train.py 1000}'}", 31)
    project.edit("method.py", "6 * 7\n", "6 * 7\n        breakpoint()\n")
    project.edit("train.py", "6 * 7\n", "6 * 7\nbreakpoint()\n")
    terminal = Terminal(project)
    try:
        assert re.search(r"(method|train)\.py\(\d+\)", terminal.answer(b""))
        terminal.answer(b"print('a' + 'sleep'); __import__('time').sleep(50)\n", until=b"asleep")
        assert "KeyboardInterrupt" in terminal.answer(b"\x03")
        shown = terminal.answer(b"import os; print(secret, os.environ['TORCHDYNAMO_DISABLE'])\n")
        assert "42 1" in shown
        terminal.answer(b"continue\n", until=b"it is not timed")
        assert terminal.process.wait(60) == 0
    finally:
        terminal.close()
    grid = project.grid()
    assert timing_of(grid, grid.cells[0]) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"), [("nan", "q_loss is not finite"), ("raise", "planted")]
)
def test_pdb_opens_in_the_users_function(project, fault, cause):
    code, shown = typed(study(project, f"a: {agent(fault)}"), "p secret\nquit\n", "--pdb")
    assert code == 1
    assert cause in shown
    assert re.search(r"method\.py\(\d+\)update\(\).*\(Pdb\) 42", shown, re.DOTALL), shown


def test_pdb_opens_in_a_script(project):
    study(project, "a: {command: python train.py 1000}").edit(
        "train.py", "step, [1])", "step, [1e999])"
    )
    code, shown = typed(project, "up\nup\np secret\nquit\n", "--pdb")
    assert code == 1
    assert "a return is not finite" in shown
    assert "(Pdb) 42" in shown


@pytest.mark.slow
def test_it_reaches_an_update_goes_on_after_a_failure_and_leaves_only_timings(project):
    dqn = "dqn: {params: {learning_starts: 300}}"
    code, shown = typed(study(project, f"a: {agent('nan')}, {dqn}"), "", "--cores", "1")
    assert code == 1
    assert "seed 1 diverged, as q_loss became NaN or infinite at step 31" in shown
    assert re.search(r"[\d,]+ steps/s with 2 seeds in a job, [\d,]+ MB", shown)
    assert "no loss" not in shown
    assert "on 1 core. That leaves out a on CartPole-v1" in shown
    assert re.search(r"dqn: \{resources: \{mem_mb: \d+, runtime: \d+\}\}", shown)
    assert not (project.folder / "results").exists()


def test_a_stored_run_names_the_number_that_was_not_finite(project):
    study(project, f"a: {agent('nan')}").tables_only("--config", "seeds=1")
    assert read_metrics(project.files()[0]).not_finite == "q_loss"
    assert project.table("runs").reason[0] == "q_loss became NaN or infinite at step 31"


@pytest.mark.slow
def test_scripts_get_fewer_steps_or_are_stopped(project):
    short, endless = (f"{{command: 'python train.py {x}'}}" for x in ("{steps}", 10**12))
    study(project, f"a: {short}, b: {endless}, c: {{command: 'true'}}", 10**12)
    code, shown = typed(project, "")
    assert code == 1
    assert "python train.py 5000\n" in shown
    assert "left no logs" in shown
    assert "Failed: c on CartPole-v1." in shown
    grid = project.grid()
    assert [bool(timing_of(grid, cell)) for cell in grid.cells] == [True, True, False]
    assert not (project.folder / "results").exists()
    assert "no algorithm 'd'" in typed(project, "", "--algorithm", "d")[1]


def test_time_that_is_paid_once_is_not_taken_for_training():
    def marks(spans):
        return [(10 * count, sum(spans[:count])) for count in range(len(spans) + 1)]

    compiled_early = _later_half(marks([30, 20, 1, 1, 1, 1]))
    assert _is_steady(compiled_early, 3)
    assert _line_through([compiled_early[0], compiled_early[-1]]) == (48, 0.1)
    assert not _is_steady(_later_half(marks([1, 20])), 3)
    assert not _is_steady(_later_half(marks([1, 1, 1, 1, 20, 1])), 3)
    assert _is_steady(_later_half(marks([1, 20] * 4)), 3)
