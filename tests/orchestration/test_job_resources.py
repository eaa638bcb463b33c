"""What jobs ask of an executor, as a dry run shows it."""

import re

import pytest

from seedbed.orchestration.training_jobs import TrainingJobs
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import make_plan

STUDY = """
seeds: 12
resources: {lsf_queue: long, qos: high, gpu_model: a100}
envs: {CartPole-v1: {evaluate_on: {long: {episodes: 3}}}}
algorithms:
  ppo: {}
  dqn: {resources: {slurm_account: own, runtime: 2h, mem_mb: 1500, gpus: 2, disk_mb: 7}}
  a2c: {resources: {gres: 'gpu:v100:1', gpus: 1, constraint: a&b}}
"""


def requests(output):
    jobs = re.findall(r"rule train:.*?algorithm=(\w+).*?resources: (.*?)\n", output, re.DOTALL)
    return {name: dict(item.split("=") for item in line.split(", ")) for name, line in jobs}


def test_the_study_comes_before_default_resources_and_those_before_seedbeds_own(project):
    defaults = ["slurm_account=lab", "slurm_partition=cpu", "runtime=30", "mem_mb=threads*9000"]
    options = ["-n", "--executor", "slurm", "--jobs", "9", "--default-resources", *defaults]
    asked = requests(project.study(STUDY).snakemake(*options, cores=None))
    shared = {"lsf_queue": "long", "qos": "high", "slurm_partition": "cpu"}
    ppo = {"slurm_account": "lab", "runtime": "30", "mem_mb": "9000"}
    dqn = {"slurm_account": "own", "runtime": "120", "mem_mb": "1500", "disk_mb": "7"}
    assert (shared | ppo).items() <= asked["ppo"].items()
    assert (shared | dqn | {"gpu": "2", "gpu_model": "a100"}).items() <= asked["dqn"].items()
    assert (asked["a2c"]["gres"], asked["a2c"]["constraint"]) == ("gpu:v100:1", "a&b")
    for name in ("ppo", "a2c"):
        assert not {"gpu", "gpu_model"} & asked[name].keys()


def test_jobs_beside_cores_is_no_cluster(project):
    output = project.study(STUDY.replace("12", "1")).snakemake("-n", "--jobs", "4", cores=4)
    asked = requests(output)
    # On a cluster it would be 2000.
    assert int(asked["ppo"]["mem_mb"]) < 1000
    assert "disk_mb" not in asked["ppo"] and asked["dqn"]["disk_mb"] == "7"
    assert "unchecked: lsf_queue, disk_mb." in output


def test_a_default_that_depends_on_inputs_does_not_hold_up_evaluation_jobs(project):
    options = ["-n", "--executor", "slurm", "--jobs", "9", "--default-resources", "slurm_account=a"]
    assert "rule evaluate" in project.study(STUDY).snakemake(*options, cores=None)


@pytest.mark.slow
def test_a_storage_provider_is_refused_with_the_reason(project):
    plugin = "snakemake_storage_plugin_far"
    project.write(
        f"plugins/{plugin}/__init__.py",
        """
        from snakemake_interface_storage_plugins import storage_object
        from snakemake_interface_storage_plugins.storage_provider import StorageProviderBase

        class StorageProvider(StorageProviderBase):
            def is_valid_query(*_): return True
            def default_max_requests_per_second(self): return 1

        class StorageObject(storage_object.StorageObjectRead, storage_object.StorageObjectWrite):
            pass

        StorageProvider.__abstractmethods__ = frozenset()
        """,
    )
    project.environment["PYTHONPATH"] += f":{project.folder / 'plugins'}"
    storage = ["--default-storage-provider", "far", "--default-storage-prefix", "far"]
    output = project.study(STUDY).snakemake("-n", *storage, ok=False)
    assert "cannot use the storage provider 'far'" in output


def test_a_tuning_job_is_done_when_each_trial_has_failed_or_been_evaluated(project):
    variant = "{CartPole-v1: {evaluate_on: {long: {episodes: 3}}}}"
    grid = project.study(f"seeds: 1\nsteps: 20\nenvs: {variant}\nalgorithms: [random]").grid()
    [pack] = make_plan(grid, Capacity(1)).packs
    pack.trials = {0: pack.spec, 1: pack.spec.replace(steps=30)}
    jobs = TrainingJobs([pack], "call")
    _, second = jobs.runs()
    progress = [jobs.progress(pack)]
    second.fail("its settings do not work")
    progress.append(jobs.progress(pack))
    assert jobs.failures(pack) == [None]
    project.call(project.job())
    progress.append(jobs.progress(pack))
    assert progress == sorted(set(progress)) and not jobs.is_done(pack)
    for evaluation in jobs.unfinished(pack):
        evaluation.fail("no such env")
    assert jobs.is_done(pack)
