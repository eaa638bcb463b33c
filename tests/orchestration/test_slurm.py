"""On the real one-node cluster that tests/slurm_cluster.sh starts."""

import json
import re
import sys

import pytest

from slurm_cluster import PROFILE, queued, slurm, submitted
from workspace import Project, wait_until

STUDY = """
seeds: 2
steps: 20000
evaluation: {points: 2, episodes: 2}
statistics: {resamples: 200}
resources: {slurm_account: lab, runtime: 10, mem_mb: 1000}
envs: ['toy_envs:Gated-v0']
algorithms:
  ppo: {params: {num_steps: 20, num_envs: 1, num_minibatches: 1, update_epochs: 1}}
"""

pytestmark = [pytest.mark.slurm, pytest.mark.slow]


def local_outcomes(project, study):
    local = Project(project.folder.with_name("local"))
    local.study(study).tables_only()
    return local.outcomes()


def test_a_study_on_slurm_equals_a_local_one_and_a_new_seed_is_submitted_alone(cluster):
    study = STUDY.replace("20000", "1000")
    study += "  dqn: {resources: {slurm_partition: other, threads: 2, runtime: 1h}}\n"
    cluster.study(study).snakemake(*PROFILE, cores=None)
    assert (cluster.reports / "report.html").exists()
    assert sorted(job[1:] for job in submitted(cluster)) == [
        ["main", "lab", "10", "1000M", "1"],
        ["other", "lab", "60", "1000M", "2"],
    ]
    before = cluster.stored()
    job_ids = {json.loads(content)["provenance"]["slurm_job_id"] for content in before.values()}
    assert job_ids == {job[0] for job in submitted(cluster)}

    study = study.replace("seeds: 2", "seeds: 3").replace("runtime: 10", "runtime: 20")
    cluster.study(study).tables_only(*PROFILE, cores=None)
    assert len(submitted(cluster)) == 4
    added = [json.loads(cluster.stored()[path]) for path in cluster.stored().keys() - before.keys()]
    assert [metrics["pack"]["seeds"] for metrics in added] == [[3], [3]]
    assert before.items() < cluster.stored().items()
    assert cluster.outcomes() == local_outcomes(cluster, study)


@pytest.mark.parametrize("how", ["cancel", "requeue", "time limit"])
def test_an_interrupted_job_resumes_to_the_same_bits(cluster, how):
    cluster.study(STUDY).write("gate", "")
    workflow = cluster.start(cluster.snakemake_command("aggregate", *PROFILE, cores=None))
    wait_until(lambda: len(cluster.files("progress.json")) == 2)
    (job,) = queued(cluster)
    # Neither the running job nor its next attempt may see this.
    cluster.study("seeds: [half-made edit")
    if how == "cancel":
        slurm("scancel", job)
    elif how == "requeue":
        slurm("scontrol", "requeue", job)
    else:
        slurm("scontrol", "update", f"JobId={job}", "EndTime=now+2")
    wait_until(lambda: len(cluster.files("checkpoint.bin")) == 2)
    (cluster.folder / "gate").unlink()
    code = workflow.wait(400)
    assert code == 0, background_log(cluster)

    stored = [json.loads(content) for content in cluster.stored().values()]
    assert [len(metrics["resumes"]) for metrics in stored] == [1, 1]
    assert cluster.outcomes() == local_outcomes(cluster, STUDY)
    runtime, memory = submitted(cluster)[-1][3:5]
    assert memory == "1000M"
    if how != "requeue":
        assert runtime == {"cancel": "10", "time limit": "20"}[how]


def background_log(project):
    return (project.folder.parent / "background.log").read_text()


def test_a_run_outlasts_the_partitions_limit_without_a_retry(cluster):
    study = STUDY.replace("20000", "3000").replace("runtime: 10", "qos: brief, constraint: fast")
    study = study.replace("slurm_account: lab, ", "").replace("seeds: 2", "seeds: 1")
    cluster.study(study).write("gate", "")
    site = ["--default-resources", "slurm_account=lab", "slurm_partition=short", "--retries", "0"]
    workflow = cluster.start(cluster.snakemake_command("aggregate", *site, *PROFILE, cores=None))
    wait_until(lambda: cluster.files("checkpoint.bin"))
    (cluster.folder / "gate").unlink()
    assert workflow.wait(200) == 0, background_log(cluster)
    assert "reached its time limit. It goes on in a new job." in background_log(cluster)
    first, *later = submitted(cluster, "Partition,Account,TimelimitRaw,QOS,Constraints,State")
    # Not TIMEOUT: it stopped by itself.
    assert first == ["short", "lab", "1", "brief", "fast", "FAILED"]
    assert later[-1] == [*first[:-1], "COMPLETED"]
    assert cluster.outcomes() == local_outcomes(cluster, study)


def test_jobs_that_are_refused_or_can_never_start_are_named_with_the_reason(cluster):
    study = """
        seeds: 1
        envs: [E]
        algorithms:
          refused: {command: 'true 1', resources: {constraint: absent}}
          too-long: {command: 'true 2', resources: {slurm_partition: short, runtime: 5}}
    """
    output = cluster.study(study).tables_only(*PROFILE, cores=None, ok=False)
    summary = dict(re.findall(r"Not finished: (\S+) on E, seed 1: (.*)", output))
    reasons = cluster.table("runs").set_index("algorithm").reason
    for said in (summary, reasons):
        assert "Invalid feature specification" in said["refused"]
        assert "can never start (PartitionTimeLimit)" in said["too-long"]
    assert len(submitted(cluster)) == 1
    assert not queued(cluster) and not cluster.files("failure.json")


def test_memory_grows_only_after_it_ran_out_and_only_to_the_nodes(cluster):
    study = STUDY.replace("toy_envs:Gated", "troubled_envs:Wordy").replace("seeds: 2", "seeds: 1")
    cluster.study(study.replace("mem_mb: 1000", "mem_mb: 50000"))
    cluster.write("broken", "DefaultCPUAllocator: can't allocate memory")
    cluster.tables_only("--no-hooks", "--retries", "1", *PROFILE, cores=None, ok=False)
    assert submitted(cluster, "TimelimitRaw,ReqMem") == [["10", "50000M"], ["10", "62.50G"]]


def test_a_call_waits_for_the_job_of_a_killed_one_and_a_kill_cancels_its_own(cluster):
    cluster.study(STUDY.replace("20000", "3000").replace("seeds: 2", "seeds: 1")).write("gate", "")
    command = cluster.snakemake_command("aggregate", "--no-hooks", *PROFILE, cores=None)
    stopped = cluster.start(command)
    wait_until(lambda: queued(cluster))
    stopped.terminate()
    assert stopped.wait(60) == 1
    wait_until(lambda: not queued(cluster))

    killed = cluster.start(command)
    wait_until(lambda: queued(cluster) and cluster.files("progress.json"))
    killed.kill()
    (job,) = queued(cluster)
    waiting = cluster.start(command)
    wait_until(lambda: f"(SLURM job {job}) is working on it" in background_log(cluster))
    (cluster.folder / "gate").unlink()
    assert waiting.wait(120) == 0, background_log(cluster)
    assert len(submitted(cluster)) == 2 and len(cluster.stored()) == 1


def test_the_plain_executor_resumes_with_a_retry(cluster):
    cluster.study(STUDY.replace("20000", "3000").replace("seeds: 2", "seeds: 1")).write("gate", "")
    plain = ["--no-hooks", *PROFILE, "--executor", "slurm"]
    workflow = cluster.start(cluster.snakemake_command("aggregate", *plain, cores=None))
    wait_until(lambda: cluster.files("progress.json"))
    slurm("scancel", *queued(cluster))
    wait_until(lambda: cluster.files("checkpoint.bin"))
    (cluster.folder / "gate").unlink()
    assert workflow.wait(200) == 0, background_log(cluster)
    assert len(json.loads(cluster.files()[0].read_text())["resumes"]) == 1


@pytest.mark.parametrize("reason", ["InvalidAccount", "PartitionNodeLimit"])
def test_a_job_that_may_start_later_is_named_once_and_keeps_waiting(project, reason):
    """On mocks of SLURM's clients, as the test cluster cannot be made to give these reasons."""
    project.case("slurm-passing-reason").environment["REASON"] = reason
    project.environment["PATH"] = f"{project.folder / 'bin'}:{project.environment['PATH']}"
    project.edit("bin/squeue", "case", 'echo "squeue $*" >> calls.txt\ncase')
    calls = project.write("calls.txt", "")
    workflow = project.start(project.snakemake_command("--no-hooks", *PROFILE, cores=None))
    wait_until(lambda: calls.read_text().count("%r") >= 2)
    wait_until(lambda: calls.read_text().rpartition("%r")[2].count("squeue"))
    assert "scancel" not in calls.read_text()
    workflow.terminate()
    workflow.wait(60)
    assert background_log(project).count(f"is waiting: {reason}") == 1


def test_a_kill_interrupts_the_call_once_though_the_first_signal_is_missed(project):
    project.write(
        "call.py",
        """
        import os, signal, time
        from seedbed.orchestration.stopping import end_promptly

        send = signal.pthread_kill
        signal.pthread_kill = lambda *_: setattr(signal, "pthread_kill", send)
        end_promptly(submits=True)
        signal.signal(signal.SIGTERM, lambda *_: None)
        try:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(30)
        except KeyboardInterrupt:
            os.kill(os.getpid(), signal.SIGUSR2)
            print("cancelled")
        """,
    )
    assert "cancelled" in project.call([sys.executable, "call.py"])


def test_a_child_waits_for_its_parent(cluster):
    study = STUDY.replace("20000", "100") + "  longer: {uses: ppo, start_from: {algorithm: ppo}}\n"
    cluster.study(study).tables_only(*PROFILE, cores=None)
    assert len(submitted(cluster)) == 2
    assert cluster.table("runs").steps.tolist() == [100, 100, 200, 200]
