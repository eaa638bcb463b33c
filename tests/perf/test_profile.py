"""`seedbed profile`, on real runs. Hit and call counts are exact, so they are what is checked."""

import json
import os
import pstats
import re
import signal
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

import pytest
from line_profiler import LineStats

from seedbed.errors import SeedbedError
from seedbed.perf.profile import recording
from seedbed.perf.profile.command import profile_cell
from seedbed.perf.profile.names import full_name
from seedbed.perf.profile.showing import columns
from seedbed.study.model import Profile
from slurm_cluster import PROFILE as ON_SLURM
from slurm_cluster import submitted
from workspace import BIN, wait_until

SCRIPT = """
    import multiprocessing, os, signal, subprocess, sys, threading, time
    from seedbed.log import RunLog
    from helpers import Maths

    @profile
    def marked(n):
        total = 0
        for i in range(n):
            total += i  # marked
        return Maths().squares(n)

    def burn():
        while time.process_time() < 0.8:
            pass

    def miss_sigterm():
        # Sent to another thread, it leaves this one waiting, as when it comes a moment too early.
        threading.Timer(0.5, lambda: signal.pthread_kill(threading.get_ident(), 15)).start()
        marked(60)
        multiprocessing.Semaphore(0).acquire()

    if __name__ == "__main__":
        how = sys.argv[1]
        marked(7)  # top
        if how in ("fork", "spawn"):
            with multiprocessing.get_context(how).Pool(2) as pool:
                pool.map(marked, [10, 20, 30])
        elif how == "thread":
            for n in (10, 20, 30):
                thread = threading.Thread(target=marked, args=(n,))
                thread.start()
                thread.join()
                time.sleep(0.05)  # so that the next one gets its id
        elif how == "subprocess":
            subprocess.run([sys.executable, "-c", "import train; train.marked(60)"], check=True)
        elif how == "burn":
            child = multiprocessing.Process(target=burn, name="burner")
            child.start()
            child.join()
        elif how == "kill":
            if not os.fork():
                os.kill(os.getpid(), 9)
            os.wait()
        elif how == "terminate":
            for _ in range(20):
                child = multiprocessing.Process(target=time.sleep, args=(60,))
                child.start()
                child.terminate()
                child.join()
        elif how == "missed":
            child = multiprocessing.Process(target=miss_sigterm)
            child.start()
            child.join(30)
            child.kill()
        elif how == "crash":
            print("about to")
            raise ValueError("no such luck")
        elif how == "hang":
            print("waiting", file=open(sys.argv[2], "w"), flush=True)
            time.sleep(600)
        RunLog().evaluation(100, [1.0])
"""
HELPERS = """
    class Maths:
        def squares(self, n):
            def square(i):
                return i * i  # square
            return sum(map(square, range(n)))

        def unused(self):
            return 0
"""


def slow(value):
    return pytest.param(value, marks=pytest.mark.slow)


def with_script(project, how, program="train.py"):
    project.write("train.py", SCRIPT)
    project.write("helpers.py", HELPERS)
    command = f"{BIN / 'python'} {program} {how}"
    project.study(f"{{envs: [E], steps: 100, algorithms: {{mine: {{command: {command}}}}}}}")
    return project


def profile(project, algorithm="mine", **settings):
    output = project.folder / "out"
    profile_cell(project.grid(), Profile(algorithm=algorithm, **settings), output)
    return output


def hits(path, text):
    """Of the lines that contain `text`, looked up in the files that the profile names."""
    total = 0
    for (file, _, _), lines in LineStats.from_files(path).timings.items():
        texts = Path(file).read_text().splitlines()
        total += sum(count for line, count, _ in lines if text in texts[line - 1])
    return total


@pytest.mark.slow(forks=True)
def test_lines_inside_a3c_workers_have_their_hit_counts(project):
    project.study("""
        envs: {CartPole-v1: {backend: gymnasium}}
        evaluation: {points: 1, episodes: 1}
        algorithms:
          a3c: {params: {num_workers: 2, num_envs: 1, num_steps: 5, asynchronous: false}}
    """)
    printed = project.seedbed(
        *("profile", "a3c", "--configfile", "study.yaml", "--steps", "2e2", "--by-process"),
        *("-f", "seedbed.algorithms.a3c:A3C.work", "-f", "seedbed.training.sampler.Sampler"),
    )
    [folder] = project.folder.glob("results/profiling/*")
    assert hits(folder / "profile.lprof", "self.model.collect(pack)") == 200 / 5
    assert hits(folder / "profile.lprof", "actions = act(") == 200
    for worker in ("worker_0", "worker_1"):
        assert hits(folder / "processes" / f"{worker}.lprof", "actions = act(") == 100
        # The trainer built a sampler before it forked, which the workers must not count again.
        assert hits(folder / "processes" / f"{worker}.lprof", "self.envs = envs") == 1
    assert hits(folder / "processes" / "trainer.lprof", "actions = act(") == 0
    assert re.search(r"\d+ +40 .* 20 .* 20 .*self\.model\.collect\(pack\)", printed)
    assert not (project.folder / "results" / "runs").exists()


@pytest.mark.parametrize("how", ["fork", "spawn", *map(slow, ["thread", "subprocess"])])
def test_bare_profile_and_named_functions_count_in_children(project, how):
    output = profile(with_script(project, how), functions=["helpers.Maths.squares"])
    assert hits(output / "profile.lprof", "# marked") == 67
    assert hits(output / "profile.lprof", "# square") == 67
    assert hits(output / "profile.lprof", "# top") == 0
    assert "killed" not in (output / "summary.txt").read_text()


@pytest.mark.parametrize("program", ["train.py", slow("-m train")])
def test_a_scripts_own_lines_can_be_chosen(project, program):
    with_script(project, "spawn", program)
    project.write("train.py", SCRIPT.replace("@profile", ""))
    output = profile(project, functions=["train", "helpers.Maths.unused"])
    assert hits(output / "profile.lprof", "# top") == 1
    assert hits(output / "profile.lprof", "# marked") == 67
    assert "no line of helpers.Maths.unused ran" in (output / "summary.txt").read_text()


@pytest.mark.slow
def test_line_profilers_own_decorator_works_too(project):
    with_script(project, "fork")
    project.write(
        "train.py", SCRIPT.replace("@profile", "from line_profiler import profile\n    @profile")
    )
    assert hits(profile(project, profiler="line") / "profile.lprof", "# marked") == 67


@pytest.mark.slow
def test_choosing_a_module_leaves_its_numba_kernels_cached(project):
    with_script(project, "", "fast.py").write(
        "kernels.py",
        """
        import numba

        @numba.njit(cache=True)
        def double(x):
            return 2 * x

        def call():
            return double(2)  # call
        """,
    )
    script = """
        import kernels
        from seedbed.log import RunLog
        RunLog().evaluation(100, [kernels.call()])
        open({record!r}, "w").write(kernels.double.py_func.__code__.co_code.hex())
    """
    project.write("fast.py", script.format(record=str(project.folder / "code.txt")))
    output = profile(project, functions=["kernels"])
    assert hits(output / "profile.lprof", "# call") == 1
    # Numba files compiled code under a digest of the bytecode.
    plain = (lambda x: 2 * x).__code__.co_code
    assert (project.folder / "code.txt").read_text() == plain.hex()


def test_cprofile_merges_processes_and_names_the_users_files(project):
    output = profile(with_script(project, "fork"))
    key = (str(project.folder / "helpers.py"), 3, "square")
    assert pstats.Stats(str(output / "profile.prof")).stats[key][1] == 67
    assert pstats.Stats(str(output / "processes" / "train.py.prof")).stats[key][1] == 7
    assert len(list((output / "processes").iterdir())) == 3


def test_sampling_sees_the_busy_child(project):
    output = profile(with_script(project, "burn"), profiler="sampling")
    assert json.loads((output / "profile.speedscope.json").read_text())["profiles"]
    assert "burn (train.py" in (output / "summary.txt").read_text()
    assert "burn (train.py" in "".join(ElementTree.parse(output / "flame.svg").getroot().itertext())


def test_sampling_waits_for_a_profile_that_is_slow_to_be_written(project, monkeypatch):
    real = Path(sysconfig.get_path("scripts"), "py-spy")
    late = project.write(
        "bin/py-spy",
        f"""#!/bin/sh
case "$5" in *flamegraph) exec {real} "$@";; esac
{real} "$@"
mv out/profile.speedscope.json late.json; sleep 1; mv late.json out/profile.speedscope.json
""",
    )
    late.chmod(0o755)
    monkeypatch.setattr(recording.sysconfig, "get_path", lambda _: str(late.parent))
    output = profile(with_script(project, "burn"), profiler="sampling")
    assert "burn (train.py" in (output / "summary.txt").read_text()


def test_columns_keep_numbers_and_indented_code_as_they_are():
    rows = [["s", "hits", ""], ["1.500", "1,000", "    007"], ["", "2", "1e3"]]
    assert columns(rows) == "    s   hits\n1.500  1,000      007\n           2  1e3"


def test_a_killed_process_is_reported_as_left_out(project):
    assert "Left out: 1" in (profile(with_script(project, "kill")) / "summary.txt").read_text()


def test_a_crash_is_reported_with_its_cause_and_keeps_profile_and_output(project):
    with pytest.raises(SeedbedError, match="no such luck"):
        profile(with_script(project, "crash"), functions=["train"])
    assert hits(project.folder / "out/profile.lprof", "# marked") == 7
    assert "did not finish" in (project.folder / "out/summary.txt").read_text()


def test_the_temporary_folder_may_be_the_working_directory(project, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(project.folder))
    output = profile(with_script(project, "plain"), profiler="line")
    assert hits(output / "profile.lprof", "# marked") == 7


def test_a_commands_output_is_kept(project):
    with_script(project, "plain").write("train.py", SCRIPT + "        print('all', 'done')")
    assert "all done" in (profile(project) / "output.log").read_text()


@pytest.mark.slow
def test_ctrl_c_keeps_the_profile_so_far(project):
    mark = project.folder.parent / "mark"
    with_script(project, f"hang {mark}")
    options = ["--configfile=study.yaml", "--profiler=line", "--output=out"]
    process = project.start([BIN / "seedbed", "profile", "mine", *options])
    wait_until(mark.exists)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) == 2
    assert hits(project.folder / "out/profile.lprof", "# marked") == 7


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("scripts/go.py", "go"),
        ("./scripts/go.py:work", "go.work"),
        ("scripts.go.work", "go.work"),
        ("work", "go.work"),
        ("src/agent/__init__.py", "agent"),
        ("src/agent/net.py:Net", "agent.net.Net"),
        ("Net.forward", "agent.net.Net.forward"),
        ("scripts.tools.help", "scripts.tools.help"),
        ("scripts/tools.py:help", "scripts.tools.help"),
        ("elsewhere.update", "elsewhere.update"),
    ],
)
def test_own_functions_go_by_path_or_bare_name_too(project, given, meant):
    project.write("scripts/go.py", "import agent.net, scripts.tools\ndef work(): 0\ndef act(): 0")
    project.write("scripts/tools.py", "def help(): ...")
    project.write("src/agent/__init__.py", "def act(): ...")
    project.write("src/agent/net.py", "class Net:\n  def forward(self): ...")
    [spec] = with_script(project, "", "scripts/go.py").grid().specs
    assert full_name(given, spec) == meant
    with pytest.raises(SeedbedError, match="'act' could be any of"):
        full_name("act", spec)


def test_a_command_that_cannot_be_reached_is_an_error(project):
    with_script(project, "", "-E plain.py")
    project.write("plain.py", "from seedbed.log import RunLog; RunLog().evaluation(100, [1])")
    with pytest.raises(SeedbedError, match="none of its processes could be profiled"):
        profile(project)


def test_earlier_output_is_never_overwritten(project):
    with_script(project, "").write("out/summary.txt", "mine")
    with pytest.raises(SeedbedError, match="not empty"):
        profile(project)


@pytest.mark.slow
def test_a_plug_ins_bare_profile_and_env_workers(project):
    project.write(
        "mine.py",
        """
        import time, gymnasium
        from seedbed.algorithms.ppo import PPO

        class Slow(gymnasium.Wrapper):
            @profile
            def step(self, action):
                time.sleep(0.002)  # slow
                return self.env.step(action)

        class Mine(PPO):
            @profile
            def iterate(self):
                return super().iterate()  # iterate
        """,
    )
    project.study("""
        steps: 64
        resources: {threads: 2}
        evaluation: {points: 1, episodes: 1}
        envs: {CartPole-v1: {wrappers: ["mine:Slow"]}}
        algorithms: {mine: {uses: "mine:Mine", params: {num_envs: 4, num_steps: 8}}}
    """)
    project.seedbed("profile", "mine", "--configfile=study.yaml", "--profiler=line", "--output=out")
    assert hits(project.folder / "out" / "profile.lprof", "# iterate") == 2
    assert hits(project.folder / "out" / "processes" / "envs.lprof", "# slow") == 32


def test_a_child_that_misses_its_sigterm_still_saves_and_ends(project):
    output = profile(with_script(project, "missed"), profiler="line")
    assert hits(output / "profile.lprof", "# marked") == 67


@pytest.mark.slow
def test_the_workflow_target_profiles_afresh_and_trains_nothing(project):
    with_script(project, "fork")
    asked = ["profile", "--config", "profile={functions: [helpers], top: 5}"]
    project.snakemake(*asked, "--dry-run")
    assert not (project.folder / "results" / "profiling").exists()
    for times in (1, 2):
        assert "# square" in project.snakemake(*asked)
        found = list(project.folder.glob("results/profiling/*/profile.lprof"))
        assert [hits(path, "# square") for path in found] == [67] * times
    assert not project.files()
    assert not project.reports.exists()
    printed = project.snakemake("profile", "--config", "profile={algorithm: min}", ok=False)
    assert "Did you mean 'mine'" in printed
    assert "Traceback" not in printed


@pytest.mark.slow
@pytest.mark.slurm
def test_the_workflow_target_runs_on_slurm(cluster):
    with_script(cluster, "fork")
    asked = [
        "profile={functions: helpers}",
        "resources={slurm_account: lab, runtime: 7, mem_mb: 900}",
    ]
    printed = cluster.snakemake("profile", "--config", *asked, *ON_SLURM, cores=None)
    assert "# square" in printed
    [found] = cluster.folder.glob("results/profiling/*/profile.lprof")
    assert hits(found, "# square") == 67
    assert [job[2:] for job in submitted(cluster)] == [["lab", "7", "900M", "1"]]


def test_a_child_ended_at_birth_does_not_repeat_its_parents_counts(project):
    output = profile(with_script(project, "terminate"), profiler="line")
    assert hits(output / "profile.lprof", "# marked") == 7
