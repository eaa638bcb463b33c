"""Other people's rules around a study: the view of its runs, modules, and imports that are made."""

import json
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest

import seedbed
from seedbed.orchestration.rounds import Rounds
from seedbed.orchestration.training_jobs import TrainingJobs
from seedbed.orchestration.view import View
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import Plan
from seedbed.runs import views
from slurm_cluster import PROFILE, slurm
from workspace import BIN, CHECKOUT

NOTHING = "Nothing to be done"
MODULE = """
module {name}:
    snakefile: seedbed.snakefile()
    config: {{"configfile": "{name}.yaml"}}
    {prefix}
use rule * from {name} as {name}_*
"""
SCORES = """
rule score:
    input: "results/studies/rl/{algorithm}/{env}/seed-{seed}/metrics.json"
    output: "{kind}/{algorithm}/{env}/{seed}.json"
    wildcard_constraints: kind="first|second"
    shell: "cp {input} {output}"
"""
COMMANDS = """
    seeds: 2
    steps: 100
    statistics: {resamples: 200}
    envs: [A, B]
    algorithms:
      mine: {command: "sh log.sh {env} {seed} {bonus}", params: {bonus: 10}}
"""


def with_rules(project, rules, **prefixes):
    modules = [
        MODULE.format(name=name, prefix=prefix and f'prefix: "{prefix}"')
        for name, prefix in (prefixes or {"rl": ""}).items()
    ]
    project.write("Snakefile", "\n".join(["import seedbed", *modules, rules]))
    project.write("log.sh", 'printf "step,return\\n100,$(($2 + $3))" > log.csv')
    return lambda *words, ok=True: project.call([BIN / "snakemake", *words, "--cores", "2"], ok)


def score_in(path):
    return json.loads(path.read_text())["eval"][-1]["mean_return"]


@pytest.mark.slow(forks=True)
def test_a_users_output_follows_its_run_through_every_change(project):
    snakemake = with_rules(project, SCORES)
    first, second = (project.folder / kind / "mine/B/2.json" for kind in ("first", "second"))
    both = ["first/mine/B/2.json", "second/mine/B/2.json"]
    project.write("rl.yaml", COMMANDS)
    output = snakemake(*both)
    assert "wildcards: algorithm=mine, env=B, seeds=2" in output
    assert "Report:" not in output
    assert [path.parts[3::2] for path in project.stored()] == [("B", "seed-2")]
    assert NOTHING in snakemake(*both)

    project.write("rl.yaml", COMMANDS.replace("10}", "20}"))
    snakemake(*both)
    assert (score_in(first), score_in(second)) == (22, 22)
    stored = project.stored()

    # Back to the older run, which the second rule learns of only in a later call.
    project.write("rl.yaml", COMMANDS)
    for target in both:
        shutil.rmtree(project.folder / ".snakemake")
        snakemake(target)
    assert (score_in(first), score_in(second)) == (12, 12)
    assert NOTHING in snakemake(*both)
    assert project.stored() == stored

    for path in stored:
        shutil.rmtree(path.parent)
    snakemake(*both)
    assert [first.read_bytes()] == list(project.stored().values())


@pytest.mark.slow(forks=True)
def test_two_studies_are_two_modules_and_one_has_a_prefix(project):
    rules = """
use rule train from other as other_train with:
    priority: 5

rule both:
    default_target: True
    input:
        "results/reports/rl/summary.csv",
        "below/results/reports/other/summary.csv",
        other.study.expand("below/results/studies/other/{algorithm}/{env}/seed-{seed}/metrics.json")
"""
    snakemake = with_rules(project, rules, rl="", third="", other="below")
    for name in ("rl", "third"):
        project.write(f"{name}.yaml", COMMANDS.replace("A, B", "A"))
    project.write("other.yaml", COMMANDS.replace("10}", "20}"))
    snakemake()
    below = project.folder / "below/results"
    assert pd.read_csv("results/reports/rl/summary.csv")["mean"].tolist() == [11.5]
    assert pd.read_csv(below / "reports/other/summary.csv")["mean"].tolist() == [21.5, 21.5]
    assert score_in(below / "studies/other/mine/B/seed-1/metrics.json") == 21
    runs = list(below.glob("runs/*/*/*/seed-*"))
    assert (len(project.stored()), len(runs)) == (2, 4)
    assert NOTHING in snakemake()
    status = project.seedbed("status", "--configfile", "other.yaml", "--prefix", "below")
    assert "4 finished" in status
    assert "The bits match" in project.seedbed("verify", runs[0])

    project.write("third.yaml", COMMANDS + "    name: rl")
    assert "two modules have a study named 'rl'" in snakemake(ok=False)


@pytest.mark.slow(forks=True)
def test_an_import_is_made_and_made_again_by_another_rule(project):
    rules = """
rule table:
    input: "score.txt"
    output: "made/scores.csv"
    shell: "printf 'env,seed,score\\\\nA,1,%s' $(cat {input}) > {output}"

rule curve:
    output: "made/{env}/{seed}.csv"
    shell: "printf 'step,return\\\\n100,{wildcards.seed}' > {output}"
"""
    snakemake = with_rules(project, rules, rl="below")
    imports = "{a: {import: made/scores.csv}, b: {import: 'made/{env}/{seed}.csv'}}"
    project.write("rl.yaml", f"{{seeds: 2, envs: [A], algorithms: {imports}}}")
    for score in (3, 4):
        project.write("score.txt", str(score))
        snakemake("rl_aggregate")
        assert pd.read_csv("below/results/reports/rl/summary.csv")["mean"].tolist() == [score, 1.5]
        assert NOTHING in snakemake("rl_aggregate")
    project.write("rl.yaml", "algorithms: {a: {import: nowhere.csv}}")
    assert "nothing matches 'nowhere.csv'" in snakemake("rl_aggregate", ok=False)


def run_example(project, *options):
    shutil.copytree(
        CHECKOUT / "examples/own-rule",
        project.folder,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("results", "probes*", ".snakemake"),
    )
    study = project.study_file.read_text()
    project.study(study.replace("20_000", "600").replace("seeds: 2", "seeds: 1"))
    project.call([BIN / "snakemake", *options])
    table = pd.read_csv("probes.csv")
    cells = [["ppo", "CartPole-v1"], ["ppo", "Pendulum-v1"], ["dqn", "CartPole-v1"]]
    assert table[table.noise == 0][["algorithm", "env"]].to_numpy().tolist() == cells
    assert table["return"].notna().all()


@pytest.mark.slow
def test_the_example_probes_every_policy_and_no_flag_harms_a_run(project):
    run_example(project, "--cores", "2")
    stored = {path: path.read_bytes() for path in [*project.files(), *project.files("policy.pt")]}
    for flag in ("-F", "--delete-all-output"):
        project.call([BIN / "snakemake", "--cores", "2", flag])
    assert not list(project.folder.glob("results/studies/**/policy.pt"))
    assert {path: path.read_bytes() for path in stored} == stored


@pytest.mark.slow
@pytest.mark.slurm
def test_the_example_runs_on_slurm(cluster):
    run_example(cluster, *PROFILE, "--slurm-no-account")
    rows = (
        line.split("|") for line in slurm("sacct", "-XnP", "-o", "WorkDir,Comment").splitlines()
    )
    comments = {comment for folder, comment in rows if folder == str(cluster.folder)}
    assert {"rule_rl_train_wildcards_dqn_CartPole-v1_1", "rule_table"} <= comments


@pytest.fixture
def view(project):
    grid = project.study("""
        seeds: [1, 7]
        envs: {CartPole-v1: {}, low g: {id: Pendulum-v1}}
        algorithms:
          dqn: {sweep: {gamma: [0.5]}}
          mine: {command: "x {env} {seed}"}
          paper: {import: scores.csv}
    """).grid()
    workflow = SimpleNamespace(locate=project.folder.joinpath, is_job=False)
    jobs = [TrainingJobs([], "call"), TrainingJobs([], "call")]
    rounds = Rounds(workflow, Plan(grid, Capacity(1), []), "call", jobs, is_stale=False)
    return View(workflow, grid, jobs[0], rounds, project.study_file)


def test_expand_gives_each_run_that_applies(view):
    paths = [path.split("/") for path in view.expand("{algorithm}/{env}/{seed}")]
    named = [(view.labels[algorithm], view.labels[env], seed) for algorithm, env, seed in paths]
    cells = [("dqn[gamma=0.5]", "CartPole-v1"), ("mine", "CartPole-v1"), ("mine", "low g")]
    assert named == [(*cell, seed) for cell in cells for seed in "17"]
    assert view.expand("{seed}-{k}", k=[0, 1], algorithm="dqn") == ["1-0", "1-1", "7-0", "7-1"]
    assert view.expand("{algorithm}", env="low g", seed=7) == ["mine"]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"algorithm": "mien"}, "no algorithm 'mien'. Did you mean 'mine'"),
        ({"algorithm": "paper"}, "no algorithm 'paper'"),
        ({"env": "Cartpole-v1"}, "no env 'Cartpole-v1'"),
        ({"seed": "2"}, "seed 2 is not among"),
        ({"file": "policy.pt"}, "mine is a command"),
    ],
)
def test_a_path_that_names_no_run_is_explained(view, wrong, message):
    right = {"algorithm": "mine", "env": "CartPole-v1", "seed": "1", "file": "metrics.json"}
    with pytest.raises(SystemExit, match=message):
        view.inputs(SimpleNamespace(**right | wrong))


def test_a_view_shows_one_run_and_loads_as_it(project):
    shutil.copytree(CHECKOUT / "tests/released/format-1", project.folder, dirs_exist_ok=True)
    ppo, sac = (path.parent for path in project.files("policy.pt"))
    folder = project.folder / "results/studies/a/b/c/seed-1"
    views.show(ppo / "metrics.json", folder / "metrics.json")
    views.show(sac / "policy.pt", folder / "policy.pt")
    assert not (folder / "metrics.json").exists()
    assert {seedbed.load_policy(x).spec.algorithm for x in (folder, folder / "policy.pt")} == {
        "sac"
    }
