"""The real `snakemake`: what it trains, what it skips, and what it never loses."""

import json
import shutil

import pytest

import seedbed
from workspace import BIN, CHECKOUT, Project

STUDY = """
    seeds: 5
    steps: 600
    evaluation: {points: 3, episodes: 2}
    statistics: {resamples: 200}
    params: {num_steps: 50, num_minibatches: 2, update_epochs: 2, learning_starts: 200}
    envs: [CartPole-v1, Pendulum-v1]
    algorithms:
      ppo: {params: {learning_rate: 3e-4}}
      dqn: {}
"""
NOTHING = "Nothing to be done"
COLUMNS = {
    "runs": "algorithm env seed status steps score wall_s path",
    "curves": "algorithm env seed measure step return",
    "summary": "algorithm env n mean low high measure method planned diverged",
    "aggregates": "algorithm metric estimate low high n envs method normalisation",
}


def test_a_study_from_start_to_report(project):
    project.study(STUDY).environment["OMP_NUM_THREADS"] = "64"
    plan = project.snakemake("--dry-run")
    assert "15 runs planned, 0 finished, 15 to train" in plan
    assert plan.count("dqn is not applicable to Pendulum-v1") == 1
    assert not (project.folder / "results").exists()

    project.snakemake()
    for name, columns in COLUMNS.items():
        assert list(project.table(name).columns[: len(columns.split())]) == columns.split()
    runs = project.table("runs")
    assert runs.status.tolist() == ["completed"] * 15 + ["not_applicable"] * 5
    metrics = json.loads((project.folder / runs.path[0]).read_text(), parse_constant=pytest.fail)
    assert runs.score[0] == metrics["eval"][-1]["mean_return"]
    assert metrics["provenance"]["threads"] == metrics["provenance"]["torch_threads"] == 1
    assert project.table("summary")["mean"][0] == pytest.approx(runs.score[:5].mean())
    assert set(project.table("curves").measure) == {"eval", "train"}
    assert (project.reports / "figures/learning_curves.pdf").read_bytes().startswith(b"%PDF")
    log = next((project.folder / "results/logs/train").glob("*/ppo.CartPole*.log")).read_text()
    assert all(word in log for word in ("step 600/600", "return", "steps/s", "left"))
    policy = seedbed.load_policy(runs.path[5])
    assert policy.make_env().action_space.contains(policy(policy.make_env().reset()[0]))

    # So far every process was a fresh interpreter. The rest can be forks, which start sooner.
    project.environment["OMP_NUM_THREADS"] = "1"
    assert NOTHING in project.snakemake()
    before, figure = (
        project.stored(),
        (project.reports / "figures/learning_curves.png").read_bytes(),
    )
    assert "15 finished, 6 to train" in project.snakemake("--config", "seeds=7")
    assert len(project.stored()) == 21
    assert before.items() <= project.stored().items()
    assert (project.reports / "figures/learning_curves.png").read_bytes() != figure

    before = project.stored()
    project.tables_only("--config", "seeds=3")
    assert project.table("summary").n.tolist() == [3, 3, 3, 0]
    assert project.stored() == before


@pytest.mark.slow(forks=True)
def test_no_edit_or_flag_loses_or_repeats_a_run(project):
    small = STUDY.replace(", Pendulum-v1", "").replace("seeds: 5", "seeds: 2")
    project.study(small).tables_only()
    first, summary = project.stored(), project.table("summary")

    project.study(small.replace("3e-4", "1e-2")).tables_only()
    assert [path.parts[2] for path in project.stored().keys() - first.keys()] == ["ppo", "ppo"]
    assert not project.table("summary").equals(summary)
    stored = project.stored()
    assert "0 to train" in project.study(small.replace("3e-4", "0.0003")).tables_only()
    assert project.table("summary").equals(summary)

    project.tables_only("-F")
    project.snakemake("--delete-all-output")
    assert not (project.reports / "summary.csv").exists()
    shutil.rmtree(project.folder / ".snakemake")
    moved = Project(project.folder.rename(project.folder.with_name("moved, with a space")))
    moved.study(small.replace("ppo: {", "mine: {uses: ppo, ") + "    report: {colors: {mine: red}}")
    assert "0 to train" in moved.snakemake()
    assert moved.stored() == stored
    assert moved.table("summary").algorithm.tolist() == ["mine", "dqn"]
    assert NOTHING in moved.snakemake()

    moved.snakemake("--report", "all.html")
    assert "learning_curves.png" in (moved.folder / "all.html").read_text()
    shutil.rmtree(moved.files()[0].parent)
    assert "1 to train" in moved.tables_only()
    assert moved.outcomes().keys() == stored.keys()


@pytest.mark.slow(forks=True)
def test_bits_do_not_depend_on_packs_or_cores(project):
    found = []
    for size, cores in ((1, 2), (2, 2), (5, 1)):
        shutil.rmtree(project.folder / "results", ignore_errors=True)
        project.study(STUDY).tables_only("--config", f"seeds_per_job={size}", cores=cores)
        assert project.table("runs").pack_size.max() == size
        found.append(project.outcomes())
    assert found[0] == found[1] == found[2]
    assert len({digest for _, digest, *_ in found[0].values()}) == 15


@pytest.mark.slow(forks=True)
def test_odd_env_ids_get_their_own_folders_and_keep_their_names(project):
    ids = ["toy_envs:lab/Pole-v0", "lab/Pole-v0", "lab_Pole-v0"]
    project.study(f"seeds: 1\nsteps: 50\nalgorithms: [dqn]\nenvs: {json.dumps(ids)}")
    project.write("sitecustomize.py", "import toy_envs")
    project.environment["PYTHONPATH"] += f":{project.folder}"
    project.tables_only()
    assert project.table("summary").env.tolist() == ids
    assert len({path.parts[3] for path in project.stored()}) == 3


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("    seeds: 2", "the key 'seeds' is given twice"),
        ("      paper: {import: nowhere.csv}", "nothing matches 'nowhere.csv'"),
    ],
)
def test_a_mistake_stops_the_call_before_any_job_without_a_traceback(project, mistake, message):
    output = project.study(STUDY + mistake).snakemake(ok=False)
    assert message in output
    assert len(output.splitlines()) <= 4
    assert not (project.folder / "results").exists()


@pytest.mark.slow
def test_cuda_without_a_gpu_is_a_clear_error(project):
    project.study(STUDY + "    device: cuda").environment["CUDA_VISIBLE_DEVICES"] = ""
    assert "device: cuda was asked for, but torch" in project.snakemake(ok=False)


@pytest.mark.slow(forks=True)
def test_editing_an_import_refreshes_the_tables(project):
    project.study("algorithms: {paper: {import: scores.csv}}")
    for score in (1, 3):
        project.write("scores.csv", f"env,seed,score\nNotInstalled-v9,1,{score}\n")
        project.tables_only()
        assert project.table("summary")["mean"].tolist() == [score]


@pytest.mark.slow
def test_the_workflow_imports_as_a_module(project):
    project.write(
        "Snakefile",
        f"""
        module rl:
            snakefile: "{CHECKOUT}/workflow/Snakefile"
            config: {{"seeds": 2, "steps": "1e2", "envs": ["CartPole-v1"], "algorithms": ["dqn"]}}

        use rule * from rl as rl_*

        onerror:
            rl.study.on_error()

        rule paper:
            default_target: True
            input: "results/reports/study/summary.tex"
            output: "table.tex"
            shell: "cp {{input}} {{output}}"
        """,
    )
    project.call([BIN / "snakemake", "--cores", "1"])
    assert "n = 2 seeds" in (project.folder / "table.tex").read_text()
    assert NOTHING in project.call([BIN / "snakemake", "--cores", "1"])
    project.files()[0].write_text("{")
    assert "1 of 2 runs finished" in project.call([BIN / "snakemake", "--cores", "1"], ok=False)
