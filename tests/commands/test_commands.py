"""Other people's scripts and plug-ins."""

import json
import os
import shutil
import signal
import sys

import psutil
import pytest

from seedbed.analysis.analyse import analyse
from seedbed.commands import mirror, workspace
from seedbed.errors import SeedbedError
from seedbed.runs.store import Run
from seedbed.study.reads import Reads
from seedbed.study.spec import RESULTS
from workspace import CHECKOUT, wait_until

SCRIPT = """
    import json, os, pathlib, sys
    from helpers.scale import SCALE

    seed = int(os.environ["SEEDBED_SEED"])
    offset = float(pathlib.Path("data/offset.txt").read_text())
    pathlib.Path("runs").mkdir(exist_ok=True)
    is_new = not os.path.exists("runs/log.csv")
    with open("runs/log.csv", "a") as log:
        log.write("step,return,other\\n" * is_new)
        log.writelines(f"{step},{SCALE * step * seed + offset},7\\n" for step in (50, 100))
    seen = {"argv": sys.argv[1:], "env": dict(os.environ)}
    pathlib.Path(os.environ["SEEDBED_OUT"], "seen.json").write_text(json.dumps(seen))
"""
STUDY = """
seeds: 1
steps: 100
statistics: {resamples: 200}
envs: [NotInstalled-v0]
algorithms:
  mine:
    command: python train.py {env} --seed {seed}
"""


@pytest.fixture
def script(project):
    project.write("train.py", SCRIPT)
    project.write("helpers/scale.py", "from .inner import SCALE")
    project.write("helpers/inner.py", "SCALE = 2")
    project.write("data/offset.txt", "0.5")
    return project.study(STUDY)


def only_result(project):
    return json.loads(project.files()[0].read_text())


def failure_of(project, code, entry=""):
    project.write("train.py", code)
    project.study(STUDY + entry).call(project.job(), ok=False)
    assert not project.files()
    return json.loads(project.files("failure.json")[0].read_text())


def test_parallel_scripts_write_privately_and_find_their_files(script):
    earlier = script.write("runs/log.csv", "step,return,other\n50,999,7\n")
    script.study(STUDY.replace("seeds: 1", "seeds: 3")).tables_only()
    assert script.table("runs").score.tolist() == [200.5, 400.5, 600.5]
    assert script.table("curves").step.tolist() == [50, 100] * 3
    assert earlier.read_text() == "step,return,other\n50,999,7\n"
    attempt = script.files()[0].parent / "attempt-1"
    assert [path.name for path in (attempt / "work").rglob("*.*")] == ["log.csv"]
    assert all(value > 0 for value in only_result(script)["usage"].values())


def test_values_arrive_as_single_literal_arguments(script):
    env, note = "My Env $(touch pwned) 'v0'", 'a "b"; rm -rf {seed} `x` *'
    command = "python train.py {env} --note={note} {sizes} {n} {{x}} '{\"a\": 1}'"
    params = {"note": note, "sizes": [64, 32], "n": 1e6}
    entry = {"command": command, "params": params, "resources": {"threads": 3}}
    script.study(json.dumps({"seeds": 1, "steps": 100, "envs": [env], "algorithms": {"a": entry}}))
    script.environment["OMP_NUM_THREADS"] = "64"
    script.tables_only(cores=3)
    seen = json.loads(script.files("attempt-1/out/seen.json")[0].read_text())
    assert seen["argv"] == [env, f"--note={note}", "64", "32", "1000000", "{x}", '{"a": 1}']
    assert seen["env"]["OMP_NUM_THREADS"] == "3"
    assert not list(script.folder.rglob("pwned"))


def test_code_enters_the_identity_and_comments_do_not(script):
    script.study(STUDY + "    sources: [data]\n  other: {command: 'echo {seed}'}")

    def digests():
        return [cell.spec.digest for cell in script.grid().cells]

    seen = [digests()]
    script.write("train.py", SCRIPT + "    # a comment\n\n")
    script.write("helpers/unused.py", "x = 1")
    assert digests() == seen[0]
    edits = {"train.py": SCRIPT + "    pass", "helpers/inner.py": "SCALE = 3", "data/more.txt": ""}
    for name, text in edits.items():
        script.write(name, text)
        seen.append(digests())
    assert [len(set(column)) for column in zip(*seen, strict=True)] == [4, 1]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{command: 'python train.py {sed}'}", "{sed} has no value.*mean 'seed'"),
        ("{command: 'python train.py', params: {lr: 1}}", "no {lr} to take"),
        ("{command: 'python trian.py'}", "no file 'trian.py'"),
        ("{command: 'cd x && python train.py'}", "no shell runs it"),
        ('{command: "python \'train.py"}', "no closing quotation"),
        ("{command: 'python train.py', sources: [lib/*.py]}", "no file matches"),
        ("{command: 'python train.py', reads: {measure: train}}", "Set `score: train`"),
    ],
)
def test_mistakes_in_a_command_are_refused(script, entry, message):
    with pytest.raises(SeedbedError, match=message):
        script.study(f"envs: [A]\nalgorithms: {{a: {entry}}}").grid()


def test_exit_0_without_returns_fails_and_lists_the_tags(project):
    code = """
        from tensorboard.summary import Writer
        writer = Writer("runs/x"); writer.add_scalar("charts/SPS", 5, 100); writer.close()
    """
    assert "It wrote the tags charts/SPS" in failure_of(project, code)["reason"]


LOG = "from seedbed.log import RunLog; log = RunLog(); "


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("print('fine')", "exited with 0, but it left no logs"),
        (LOG + "log.evaluation(40, [1])", "end at step 40 of 100"),
        (LOG + "log.evaluation(100, [1]); 1 / 0", "exited with code 1"),
    ],
)
def test_a_run_without_a_whole_result_fails_with_the_reason(project, code, reason):
    failure = failure_of(project, code)
    assert reason in failure["reason"]
    assert failure["detail"] == (project.folder / failure["log"]).read_text().strip()


def test_a_loss_that_is_not_finite_marks_a_script_as_diverged(project):
    project.write("train.py", LOG + "log.evaluation(10, [1, 2]); log.loss(20, float('nan'))")
    project.study(STUDY).call(project.job())
    assert (only_result(project)["status"], only_result(project)["diverged_at"]) == ("diverged", 20)


def test_the_wrong_score_is_explained_and_costs_no_training(project):
    project.write("train.py", LOG + "log.episode(60, 1); log.episode(100, 4)")
    project.study(STUDY).call(project.job())
    assert "Set `score: train`" in analyse(project.grid()).faults[0]
    assert analyse(project.study(STUDY + "score: train").grid()).runs.score.tolist() == [2.5]


OTHER_READS = STUDY + "    reads: {columns: {return: other}}"


def test_other_reads_use_the_logs_that_are_there(script):
    script.call(script.job())
    output = script.study(OTHER_READS).call(script.job())
    assert "read from the earlier attempt" in output
    assert len(script.files("attempt-*")) == 1
    assert analyse(script.grid()).runs.score.tolist() == [7]


@pytest.mark.parametrize("deleted", [STUDY, OTHER_READS], ids=["first", "second"])
def test_a_deleted_run_is_trained_again_whatever_logs_other_reads_left(script, deleted):
    for study in (STUDY, OTHER_READS):
        script.study(study).call(script.job())
    for _ in range(2):
        shutil.rmtree(Run.of(script.study(deleted).grid().specs[0], 1, RESULTS).folder)
        assert "its output goes to" in script.call(script.job())


WORKERS = """
    import multiprocessing, os, sys, time
    from seedbed.log import RunLog

    def burn():
        while time.process_time() < 0.5:
            pass

    if __name__ == "__main__":
        for _ in range(2):
            worker = multiprocessing.get_context("forkserver").Process(target=burn)
            worker.start()
            worker.join()
        RunLog().evaluation(100, [1])
"""


def test_cpu_time_includes_the_workers_of_a_fork_server(project):
    project.write("train.py", WORKERS)
    project.study(STUDY).call(project.job())
    assert only_result(project)["usage"]["cpu_s"] >= 2 * 0.5


def test_a_small_command_is_not_charged_with_seedbeds_memory(project):
    project.write("train.sh", "sleep 0.2; printf 'step,return\\n100,1' > t.csv")
    project.study(STUDY.replace("python train.py", "sh train.sh")).call(project.job())
    assert 0 < only_result(project)["usage"]["peak_memory_mb"] < 15


DAEMON = """
    import os, subprocess, time
    child = subprocess.check_output("setsid sleep 600 > /dev/null & echo $!", shell=True, text=True)
    print(os.getpid(), child, flush=True)
    time.sleep(600)
"""


@pytest.mark.parametrize("how", ["timeout", signal.SIGTERM, signal.SIGKILL])
def test_the_whole_process_tree_ends_with_the_job(project, how):
    project.write("train.py", DAEMON)
    process = project.start(project.study(STUDY + "    timeout: 3s" * (how == "timeout")).job())
    log = wait_until(lambda: project.files("attempt-1/output.log"))[0]
    pids = [int(pid) for pid in wait_until(lambda: log.read_text().split())]
    if how != "timeout":
        os.killpg(process.pid, how)
    assert process.wait(60) != 0
    wait_until(lambda: not any(map(psutil.pid_exists, pids)), 20)
    assert bool(project.files("failure.json")) == (how == "timeout")


@pytest.mark.slow(forks=True)
def test_two_local_jobs_get_different_gpus(project):
    code = f"""
        import os, pathlib, time
        meeting = pathlib.Path({str(project.folder.parent)!r})
        (meeting / f"gpu-{{os.environ['CUDA_VISIBLE_DEVICES']}}-{{os.getpid()}}").touch()
        while len(list(meeting.glob("gpu-*"))) < 2:
            time.sleep(0.1)
        {LOG}log.evaluation(100, [1])
    """
    project.write("train.py", code)
    project.environment["CUDA_VISIBLE_DEVICES"] = "3,5"
    project.study(STUDY.replace("seeds: 1", "seeds: 2") + "    resources: {gpus: 1}").tables_only()
    assert sorted(path.name[:5] for path in project.folder.parent.glob("gpu-*")) == [
        "gpu-3",
        "gpu-5",
    ]


def test_launch_with_no_workers_only_prints(project):
    flags = ["--env-ids", "A", "B", "--command", "python x.py -a 'b c'", "--num-seeds", "2"]
    lines = project.seedbed("launch", *flags, "--start-seed", "5").splitlines()
    expected = [f"python x.py -a 'b c' --env-id {e} --seed {s}" for s in (5, 6) for e in "AB"]
    assert lines[:-1] == expected
    assert not list(project.folder.iterdir())


@pytest.mark.slow(forks=True)
def test_launch_runs_reports_and_skips_finished_seeds(project):
    project.write("x.py", LOG + "import sys; log.episode(100, int(sys.argv[-1]))")
    flags = ["--env-ids", "A", "B", "--command", f"{sys.executable} x.py --total-timesteps 100"]
    project.seedbed("launch", *flags, "--num-seeds", "2", "--workers", "2")
    assert "4 finished, 2 to train" in project.seedbed("launch", *flags, "--workers", "2")
    project.reports = project.reports.with_name("x")
    assert project.table("summary")["mean"].tolist() == [2, 2]
    assert only_result(project)["spec"]["steps"] == 100


def example(project, name):
    ignored = shutil.ignore_patterns("results", ".snakemake")
    shutil.copytree(
        CHECKOUT / "examples" / name, project.folder, ignore=ignored, dirs_exist_ok=True
    )
    project.reports = project.reports.with_name(name)
    return project


@pytest.mark.slow
def test_built_in_ppo_beside_stable_baselines3(project):
    example(project, "sb3").tables_only("--config", "seeds=2", "steps=10000")
    summary = project.table("summary")
    assert summary[["algorithm", "n"]].to_numpy().tolist() == [["ppo", 2], ["sb3-ppo", 2]]
    assert (summary["mean"] > 50).all()
    curves = project.table("curves").query("algorithm == 'sb3-ppo' and measure == 'eval'")
    assert curves.step.tolist() == list(range(1000, 10_001, 1000)) * 2


@pytest.mark.slow(forks=True)
def test_the_script_example_draws_its_sweep_and_warns(project):
    example(project, "script").snakemake("--config", "seeds=2", "steps=3000")
    page = (project.reports / "report.html").read_text()
    assert "Sensitivity to noise" in page
    assert "biased upward" in page
    assert project.table("summary").algorithm[1] == "search[noise=0.1]"


@pytest.mark.slow(forks=True)
def test_the_plugin_example_learns_packed_and_resumes_exactly(project):
    example(project, "plugin").tables_only("--config", "seeds_per_job=3")
    summary = project.table("summary").set_index(["algorithm", "env"])["mean"]
    assert summary["policy-gradient", "corridor:Corridor-v0"] > -8
    assert set(project.table("runs").pack_size) == {3}

    shutil.rmtree("results")
    project.study("""
        seeds: 2
        steps: 3000
        checkpoint_every: 0.01s
        envs: ['toy_envs:Gated-v0']
        algorithms: {mine: {uses: 'policy_gradient:PolicyGradient'}}
    """).write("gate", "")
    command = project.job()
    process = project.start(command)
    wait_until(lambda: len(project.files("checkpoint.bin")) == 2)
    process.kill()
    (project.folder / "gate").unlink()
    assert "resuming from step" in project.call(command)
    assert project.matches_undisturbed()


def test_a_large_folder_is_linked_rather_than_copied(project, tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "MAX_ENTRIES", 10)
    for index in range(24):
        project.write(f"data/class{index % 3}/{index}.txt", str(index))
    project.write("../shared.txt", "above")
    private = workspace.Workspace(tmp_path / "project/results/runs/work", Reads(), RESULTS)
    private.build()
    assert (private.cwd / "data/class2/5.txt").read_text() == "5"
    assert (private.cwd / "../shared.txt").read_text() == "above"
    assert sum(path.is_symlink() for path in (private.cwd / "data").iterdir()) >= 2
    private.keep_only_new()
    assert not list(private.root.iterdir())
    assert len(list(project.folder.glob("data/*/*"))) == 24
