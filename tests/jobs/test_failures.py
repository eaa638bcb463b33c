"""Crashes, signals and damage: nothing is lost, and nothing is passed off as complete."""

import json
import os
import shutil
import signal
import subprocess
import tracemalloc

import numpy as np
import psutil
import pytest

from seedbed import files
from seedbed.runs import checkpoints
from seedbed.runs.store import Run
from seedbed.study.spec import RESULTS
from workspace import BIN, CHECKOUT, wait_until

COMMON = """
steps: 600
evaluation: {points: 2, episodes: 2}
statistics: {resamples: 200}
algorithms: {ppo: {params: {num_steps: 10, num_envs: 1, num_minibatches: 1, update_epochs: 1}}}
"""
# Long enough that even on a busy machine it cannot finish while the gate is shut.
GATED = COMMON.replace("600", "5000") + "envs: ['toy_envs:Gated-v0']\n"
STUDY_FLAG = ("--configfile", "study.yaml")


def fragile(how, seeds):
    env = f"'toy_envs:Fragile-v0': {{kwargs: {{victim: 2, how: {how}}}}}"
    return f"{COMMON}seeds: {seeds}\nseeds_per_job: 4\nenvs: {{{env}}}\n"


def start_gated(project):
    project.write("gate", "")
    process = project.start(project.job(), forks=True)
    wait_until(lambda: project.files("progress.json"))
    return process


def stop_gated(project):
    process = start_gated(project)
    process.terminate()
    assert process.wait(60) == 1
    (project.folder / "gate").unlink()


@pytest.mark.slow(forks=True)
def test_one_crash_in_eight(project):
    project.study(fragile("raise", 8)).write("broken", "")
    output = project.snakemake(ok=False)
    stored = project.stored()
    assert len(stored) == 7
    log = json.loads(project.files("failure.json")[0].read_text())["log"]
    assert "caught fire" in (project.folder / log).read_text()
    for text in (output, (project.reports / "report.html").read_text()):
        assert all(part in text for part in ("7 of 8", "toy_envs.py", "caught fire", log))
    assert project.table("runs").status[1] == "failed"
    assert project.table("summary")[["n", "planned"]].to_numpy().tolist() == [[7, 8]]
    assert "7 finished, 0 running, 1 failed" in project.seedbed("status", *STUDY_FLAG)

    (project.folder / "broken").unlink()
    output = project.tables_only()
    assert "7 finished, 1 to train" in output
    # The page from after the failure is still there, but this call has built none.
    assert "Report:" not in output
    assert stored.items() < project.stored().items()
    assert project.table("summary").n.tolist() == [8]
    assert not project.files("failure.json")


@pytest.mark.slow
def test_a_segfault_takes_no_pack_mate_down(project):
    project.study(fragile("segfault", 3)).write("broken", "")
    project.call(project.job(), ok=False)
    assert [path.parent.name for path in project.files()] == ["seed-1", "seed-3"]
    assert "Segmentation fault" in project.files("failure.json")[0].read_text()


@pytest.mark.slow(forks=True)
def test_a_stopped_run_resumes_in_another_pack_with_the_same_bits(project):
    stop_gated(project.study(GATED + "seeds: [1, 2, 3]"))
    whole, torn, _ = project.files("checkpoint.bin")
    torn.write_bytes(torn.read_bytes()[:-9])
    project.study(GATED + "seeds: [1, 2, 4]")
    assert "seed 2: its checkpoint is torn" in project.call(project.job())
    resumes = [len(json.loads(path.read_text())["resumes"]) for path in project.files()]
    assert resumes == [1, 0, 0]
    assert not whole.exists() and not torn.exists()
    assert project.matches_undisturbed()


@pytest.mark.slow
def test_sigusr1_checkpoints_and_a_kill_leaves_no_process_or_lock(project):
    process = start_gated(project.study(GATED + "seeds: 1"))
    status = project.seedbed("status", *STUDY_FLAG)
    assert "1 running" in status and "%" in status
    assert "0 of 1" in project.seedbed("report", *STUDY_FLAG)
    process.send_signal(signal.SIGUSR1)
    wait_until(lambda: project.files("checkpoint.bin"))
    assert process.poll() is None
    workers = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    wait_until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers), 20)
    assert "will resume" in project.seedbed("status", *STUDY_FLAG)
    (project.folder / "gate").unlink()
    assert "resuming from step" in project.call(project.job())
    assert project.matches_undisturbed()


@pytest.mark.parametrize("call", ["compare x x", "profile x", "profile x --profiler sampling"])
@pytest.mark.slow(forks=True)
def test_ending_a_side_run_leaves_no_process_or_folder(project, tmp_path, call):
    mark, scratch = tmp_path / "pid", tmp_path / "scratch"
    scratch.mkdir()
    project.environment["TMPDIR"] = str(scratch)
    project.write(
        "x.py",
        f"import os, time\nprint(os.getpid(), file=open({str(mark)!r}, 'w'))\ntime.sleep(300)",
    )
    project.study("{envs: [E], algorithms: {x: {command: python x.py}}}")
    process = project.start([BIN / "seedbed", *call.split(), *STUDY_FLAG])
    script = int(wait_until(lambda: mark.exists() and mark.read_text()))
    process.terminate()
    assert process.wait(60) == 128 + signal.SIGTERM
    assert not psutil.pid_exists(script)
    assert not list(scratch.glob("seedbed-*"))


def test_writing_a_checkpoint_does_not_copy_its_arrays(project):
    run, state = Run.of(project.study(GATED).grid().cells[0].spec, 1, RESULTS), np.arange(2e6)
    tracemalloc.start()
    checkpoints.save(run, 120, state)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < state.nbytes / 4
    assert not checkpoints.why_unusable(run, reads_all=True)
    assert np.array_equal(checkpoints.load(run), state)


def test_a_stale_checkpoint_is_never_used(project):
    spec = project.study(GATED).grid().cells[0].spec
    run = Run.of(spec, 1, RESULTS)
    checkpoints.save(run, 120, "state")
    assert (checkpoints.why_unusable(run, reads_all=True), checkpoints.load(run)) == ("", "state")
    changed = project.study(GATED + "params: {gamma: 0.5}").grid().cells[0].spec
    assert not Run.of(changed, 1, RESULTS).checkpoint_path.exists()
    for other in (Run(changed, 1, run.folder), Run(spec, 2, run.folder)):
        assert "another run's" in checkpoints.why_unusable(other)


@pytest.mark.slow(forks=True)
def test_two_attempts_at_once_leave_one_result(project):
    first = start_gated(project.study(GATED + "seeds: 1"))
    second = project.start(project.job(), forks=True)
    log = project.folder.parent / "background.log"
    wait_until(lambda: "waiting for another process" in log.read_text())
    (project.folder / "gate").unlink()
    assert (first.wait(60), second.wait(60)) == (0, 0)
    assert log.read_text().count("starting") == 1
    run = Run.of(project.grid().cells[0].spec, 1, RESULTS)
    stored = run.metrics_path.read_bytes()
    with pytest.raises(FileExistsError):
        run.publish(run.read().model_copy(update={"steps": 1}))
    assert run.metrics_path.read_bytes() == stored


@pytest.mark.slow(forks=True)
def test_a_damaged_result_is_named_and_left_alone(project):
    project.study(GATED + "seeds: 3").tables_only()
    first, second, third = project.files()
    second.write_bytes(second.read_bytes()[:200])
    shutil.copy(first, third)
    stored, output = project.stored(), project.snakemake(ok=False)
    for path in (second, third):
        assert f"{path.relative_to(project.folder)} is damaged" in output
    assert "delete it to train the run again" in output
    assert project.table("runs").status.tolist() == ["completed", "failed", "failed"]
    assert project.stored() == stored


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_leaves_no_half_written_result(project):
    disk = project.folder / "results"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32k", "tmpfs", disk]).returncode:
        pytest.skip("cannot mount a tmpfs here")
    try:
        project.study(GATED + "seeds: 1")
        assert "No space left" in project.call(project.job(), ok=False)
        left = {path.name for path in disk.rglob("*") if path.is_file()}
        assert left <= {".lock", "failure.json", "progress.json", "policy.pt"}
        subprocess.run(["mount", "-o", "remount,size=4m", disk], check=True)
        project.call(project.job())
        assert len(project.outcomes()) == 1
    finally:
        subprocess.run(["umount", disk], check=True)


def test_a_job_refuses_code_that_changed_after_planning(project):
    source = (CHECKOUT / "tests/toy_envs.py").read_text()
    project.write("my_envs.py", source)
    project.study(COMMON + "seeds: 1\nenvs: ['my_envs:Guessing-v0']")
    command = project.job()
    project.write("my_envs.py", source.replace("> 0.5", "> 0.6"))
    assert "my_envs changed after this run was planned" in project.call(command, ok=False)
    assert not project.files()


@pytest.mark.slow(forks=True)
def test_verify_tells_matching_bits_from_others(project):
    (project.folder / "results").symlink_to(project.folder.parent)
    project.write("my_envs.py", (CHECKOUT / "tests/toy_envs.py").read_text())
    project.call(project.study(GATED.replace("toy_envs", "my_envs") + "seeds: 2").job())
    path, stored = project.files()[1], project.stored()
    assert "The bits match" in project.seedbed("verify", path.parent)
    assert project.stored() == stored
    metrics = json.loads(path.read_text())
    metrics["weights_digest"] = "0"
    metrics["provenance"]["packages"]["torch"] = "1.0"
    output = project.seedbed("verify", project.write("copy.json", json.dumps(metrics)), ok=False)
    assert "weights_digest: 0 then" in output
    assert "torch: 1.0 then" in output


def test_a_lock_is_exclusive_until_it_is_closed(tmp_path):
    with files.lock(tmp_path / "lock", wait=False):
        assert files.is_locked(tmp_path / "lock")
        assert files.lock(tmp_path / "lock", wait=False) is None
    assert not files.is_locked(tmp_path / "lock")


@pytest.mark.slow
def test_a_few_random_kills_change_nothing(project):
    script = CHECKOUT / "benchmarks/stress.py"
    output = project.call([BIN / "python", script, "--kills", "4", "--steps", "15000"])
    assert "identical" in output
