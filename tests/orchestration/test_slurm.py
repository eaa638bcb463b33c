"""On the real one-node cluster that tests/slurm_cluster.sh starts."""

import json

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
    assert code == 0, (cluster.folder.parent / "background.log").read_text()

    stored = [json.loads(content) for content in cluster.stored().values()]
    assert [len(metrics["resumes"]) for metrics in stored] == [1, 1]
    assert cluster.outcomes() == local_outcomes(cluster, STUDY)
    if how != "requeue":
        assert submitted(cluster)[-1][3:5] == ["20", "1500M"]
