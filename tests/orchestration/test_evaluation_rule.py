"""The rule `evaluate`, through Snakemake."""

import json

import pytest

from measured_envs import STUDY, evaluation_files
from slurm_cluster import PROFILE, submitted
from workspace import CHECKOUT

pytestmark = pytest.mark.slow(forks=True)
DEAR = "    metrics: {cost: {reduce: sum}}\n    evaluate_on: {dear: {kwargs: {price: 2}}}\n"


def test_a_finished_study_gains_a_shifted_pendulum_without_training(project):
    shifted = (CHECKOUT / "examples/shifted/study.yaml").read_text()
    shifted = shifted.replace("steps: 20_000", "steps: 300").replace("seeds: 5", "seeds: 2")
    assert "evaluate" not in project.study(shifted.partition("    evaluate_on")[0]).tables_only()
    before = project.stored()

    assert "0 to train, 4 to evaluate" in project.study(shifted).snakemake("--dry-run")
    assert "To evaluate: 4 finished runs" in project.seedbed("status", "--configfile", "study.yaml")
    assert "rule train" not in project.snakemake()
    assert project.stored() == before
    table = project.table("evaluations").fillna({"variant": ""}).set_index(["variant", "algorithm"])
    assert table["mean"][""].tolist() == project.table("summary")["mean"].tolist()
    assert (table["mean"]["heavy"] != table["mean"][""]).all()
    assert set(table.n) == {2}
    page = (project.reports / "report.html").read_text()
    assert "Metrics and variants of Pendulum-v1" in page

    stored = evaluation_files(project)
    assert "Nothing to be done" in project.snakemake()
    project.snakemake("--delete-all-output")
    project.tables_only("--forceall")
    assert evaluation_files(project) == stored


def test_a_module_with_a_prefix_evaluates_after_training_and_reports_a_failure(project):
    project.study(STUDY + DEAR.replace("price: 2", "flaw: raise")).write("raise.flaw", "")
    module = f"""
        module rl:
            snakefile: "{CHECKOUT}/workflow/Snakefile"
            config: {{"configfile": "study.yaml"}}
            prefix: "sub"
        use rule * from rl as rl_*
        onerror:
            rl.study.on_error()
    """
    project.write("Snakefile", module)
    command = [project.snakemake_command()[0], "rl_aggregate", "--cores", "1"]
    assert "No return on dear: its evaluation failed" in project.call(command, ok=False)
    (project.folder / "raise.flaw").unlink()
    assert "0 to train, 2 to evaluate" in project.call(command)
    assert len(list(project.folder.glob("sub/results/runs/*/*/*/*/evaluations/*.json"))) == 4


@pytest.mark.slurm
def test_it_is_submitted_after_the_training_with_the_cells_resources(cluster):
    resources = "    resources: {slurm_account: lab, slurm_partition: other, mem_mb: 1000}\n"
    cluster.study(STUDY + DEAR + resources).tables_only(*PROFILE, cores=None)
    training, evaluation = submitted(cluster)
    assert training[1:] == evaluation[1:] == ["other", "lab", "60", "1000M", "1"]
    stored = map(json.loads, evaluation_files(cluster).values())
    assert {each["provenance"]["slurm_job_id"] for each in stored} == {evaluation[0]}
    assert cluster.table("evaluations").query("metric == 'cost'")["mean"].tolist() == [12, 24]
