"""Kept policies, the best policy and children, through Snakemake."""

import json
import os
import re
import signal
import zipfile

import numpy as np
import pytest

import seedbed
from seedbed.errors import SeedbedError
from workspace import wait_until

STUDY = """
seeds: 2
steps: 200
evaluation: {points: 4, episodes: 2}
params: {num_envs: 1, num_steps: 25, num_minibatches: 1, update_epochs: 1, anneal_lr: false}
envs:
  CartPole-v1: {}
algorithms:
  ppo: {}
"""
LONGER = "  longer: {uses: ppo, start_from: {algorithm: ppo}}\n"


def folders(project, label):
    runs = project.table("runs").query("algorithm == @label")
    return [(project.folder / path).parent for path in runs.path]


def digest(folder):
    return json.loads((folder / "metrics.json").read_bytes())["weights_digest"]


@pytest.mark.slow(forks=True)
def test_a_finished_study_gains_policies_children_and_curves(project):
    project.study(STUDY).tables_only()
    before, (first, _) = project.stored(), folders(project, "ppo")
    assert {x.name for x in first.iterdir() if x.name[0] != "."} == {"metrics.json", "policy.pt"}
    with pytest.raises(SeedbedError, match="keep_policies"):
        seedbed.load_policy(first, step=100)

    more = LONGER + "  straight: {uses: ppo, steps: 400}\n  half: {uses: ppo, steps: 100}\n"
    project.study(STUDY.replace("ppo: {}", "ppo: {keep_policies: all}") + more)
    project.edit(
        "study.yaml", "v1: {}", "v1: {evaluate_on: {short: {kwargs: {max_episode_steps: 9}}}}"
    )
    plan = project.snakemake("--dry-run")
    assert "2 finished runs of ppo on CartPole-v1 will be played again: 400 steps" in plan
    assert "will be played again" in project.seedbed("status", "--configfile", "study.yaml")
    view = "results/studies/study/ppo/CartPole-v1/seed-1/policy-100.pt"
    project.snakemake("aggregate", view)
    assert before.items() <= project.stored().items()
    assert [*map(digest, folders(project, "longer"))] == [
        *map(digest, folders(project, "straight"))
    ]
    half = digest(folders(project, "half")[0])
    for policy in (seedbed.load_policy(first, step=100), seedbed.load_policy(view)):
        assert policy._policy.digest(0) == half

    runs, curves = (project.table(x).query("algorithm == 'longer'") for x in ("runs", "curves"))
    assert (set(runs.steps), set(runs.parent_steps)) == ({400}, {200})
    assert set(curves.query("measure == 'eval'").step) == {250, 300, 350, 400}
    variant = project.table("metric_curves").query("metric == 'return on short'")
    assert list(zip(variant.algorithm, variant.step, strict=True)) == [
        ("ppo", 50 * x) for x in (1, 2, 3, 4)
    ]
    assert "Budgets differ" in (project.reports / "summary.md").read_text()
    assert "0 to train." in project.snakemake("--dry-run")

    assert "kept policies and" in project.seedbed("ls")
    for option, expected in (([], 0), (["--kept"], 8)):
        project.seedbed("export", "--configfile", "study.yaml", "-o", f"{expected}.zip", *option)
        names = zipfile.ZipFile(f"{expected}.zip").namelist()
        assert sum("policy-" in name or "state.bin" in name for name in names) == expected
    assert "Nothing to remove" in project.seedbed("clean", "--configfile", "study.yaml", "--yes")
    project.seedbed("clean", "--configfile", "study.yaml", "--kept", "--yes")
    assert (first / "policy-100.pt").exists() and not (first / "state.bin").exists()
    assert "The bits match" in project.seedbed("verify", folders(project, "longer")[0])
    project.seedbed("merge", "8.zip", "--trust")
    assert (first / "state.bin").exists()
    assert "The bits match" in project.seedbed("verify", folders(project, "longer")[0])


@pytest.mark.parametrize(
    ("change", "said"),
    [({"exact": False}, "cannot be played again"), ({"weights_digest": "0" * 64}, "did not give")],
)
def test_no_look_alike_is_offered(project, change, said):
    project.study(STUDY).tables_only("--config", "seeds=1")
    (path,) = project.files()
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    project.study(STUDY + "keep_policies: [0.5]\n").edit(
        "study.yaml", "  ppo: {}\n", "  ppo: {}\n" + LONGER
    )
    project.tables_only(ok=False)
    assert not [*path.parent.rglob("policy-*"), *path.parent.rglob("state.bin")]
    children = project.table("runs").query("algorithm == 'longer'")
    assert children.status.tolist() == ["failed", "completed"] and said in children.reason.iloc[0]
    assert said in (project.reports / "summary.txt").read_text()
    assert "play again in" not in project.snakemake("--dry-run")


def test_a_script_starts_from_its_parents_folder_and_shares_its_fate(project):
    project.write(
        "train.py",
        """
        import os, pathlib, sys
        from seedbed.log import RunLog
        seed, out, *parent = sys.argv[1:]
        assert seed != "3"
        score = float(pathlib.Path(*parent, "w").read_text()) * 10 if parent else int(seed)
        pathlib.Path(out, "w").write_text(str(score))
        RunLog().evaluation(10, [float("nan") if seed == "2" else score])
        """,
    )
    project.study(
        """
        seeds: 3
        steps: 10
        envs: {A: {score_range: [0, 1]}}
        algorithms:
          a: {command: "python train.py {seed} {out}"}
          b: {command: "python train.py {seed} {out} {start_from}", start_from: {algorithm: a}}
        """
    )
    trying = ["try", "--configfile", "study.yaml", "--algorithm", "b", "--seconds", "0"]
    assert "once its parent is trained" in project.seedbed(*trying)
    project.tables_only(ok=False)
    assert "steps/s" in project.seedbed(*trying)
    runs = project.table("runs").query("algorithm == 'b'")
    assert runs.status.tolist() == ["completed", "diverged", "failed"]
    assert (runs.score.iloc[0], runs.steps.iloc[0]) == (10, 20)
    assert all(reason.startswith("its parent") for reason in runs.reason[1:])


def test_a_child_waits_for_its_parents_tuning_and_added_seeds(project):
    tuned = "ppo: {tune: {learning_rate: [0.1, 0.01]}}"
    project.study(STUDY.replace("ppo: {}", tuned) + LONGER + "tuning: {trials: 2, seeds: 1}")
    project.edit("study.yaml", "seeds: 2", "seeds: {start: 2, add: 1, max: 3}")
    assert "but not longer" not in project.tables_only()
    runs = project.table("runs")
    assert runs.groupby("algorithm").size().to_dict() == {"longer": 3, "ppo": 3}
    spec = json.loads((folders(project, "longer")[0] / "metrics.json").read_bytes())["spec"]
    assert spec["params"]["learning_rate"] == runs.learning_rate.iloc[0]


def test_the_best_of_equally_good_policies_is_scored_without_bias(project):
    project.write(
        "lab.py",
        """
        import gymnasium

        class Lottery(gymnasium.Env):
            observation_space = action_space = gymnasium.spaces.Discrete(2)

            def reset(self, seed=None, options=None):
                super().reset(seed=seed)
                return 0, {}

            def step(self, action):
                return 0, self.np_random.normal(), True, False, {}

        gymnasium.register("Lottery-v0", Lottery)
        """,
    )
    project.study(
        """
        seeds: 100
        steps: 10
        evaluation: {points: 10, episodes: 1}
        params: {num_envs: 1, num_steps: 1, hidden_sizes: [2]}
        envs: {"lab:Lottery-v0": {scored_by: {policy: best}}}
        algorithms: [a2c]
        """
    ).tables_only()
    runs, curves = project.table("runs"), project.table("curves").query("measure == 'eval'")
    np.testing.assert_allclose(runs.picked_with, curves.groupby("seed")["return"].max())
    # The true mean is 0, with a standard error of 0.1. The highest of ten is 1.54 on average.
    assert abs(runs.score.mean()) < 0.3 and runs.picked_with.mean() > 1.3
    gap = (runs.picked_with - runs.score).mean()
    assert f"overstated them by {gap:.3g}" in (project.reports / "summary.txt").read_text()


@pytest.mark.slow(forks=True)
@pytest.mark.parametrize("uses", ["sac", "seedbed.baselines.sac:Method", "stable_baselines3:SAC"])
def test_500_and_500_more_steps_are_1000_though_killed(project, uses):
    params = {"learning_starts": 100, "batch_size": 16, "buffer_size": 2000}
    params |= {"policy_kwargs": {"net_arch": [8]}} if "3" in uses else {"hidden_sizes": [8]}
    params |= {"compile": False} if "Method" in uses else {}
    entries = {"a": {}, "b": {"start_from": {"algorithm": "a"}}, "straight": {"steps": 1000}}
    content = {"seeds": 1, "steps": 500, "envs": ["Pendulum-v1"], "params": params}
    content |= {"evaluation": {"points": 2, "episodes": 1}, "checkpoint_every": "0.02s"}
    content["algorithms"] = {label: {"uses": uses} | entry for label, entry in entries.items()}
    grid = project.study(json.dumps(content)).grid()
    for cell in grid.cells[:2]:
        running = project.start(project.snakemake_command("aggregate", cores=1))
        pattern = f"results/runs/*/*/{cell.spec.digest}/seed-1/checkpoint.bin"
        wait_until(lambda pattern=pattern: any(project.folder.glob(pattern)))
        os.killpg(running.pid, signal.SIGKILL)
        running.wait()
    project.tables_only()
    (child,), (straight,) = folders(project, "b"), folders(project, "straight")
    assert digest(child) == digest(straight)
    assert json.loads((child / "metrics.json").read_bytes())["resumes"]


def test_an_accepted_edit_covers_the_children_and_budgets_are_compared_by_env(project):
    project.write("x.py", "a = 1")
    study = STUDY.replace("ppo: {}", "ppo: {sources: x.py}").replace("seeds: 2", "seeds: 1")
    study = study.replace("v1: {}", "v1: {}\n  Acrobot-v1: {steps: 400}")
    project.study(study + LONGER.replace("ppo,", "ppo, sources: x.py, only_on: CartPole-v1,"))
    printed = project.tables_only()
    assert re.search("Their budgets differ: .00 against .00 steps on CartPole-v1", printed)
    assert "The aggregates are over 1 of 2 envs" in printed
    assert project.table("summary").auc.notna().tolist() == [True, True, False, False]
    project.write("x.py", "a = 2")
    project.seedbed("accept", "--configfile", "study.yaml")
    assert "3 finished, 0 to train" in project.snakemake("--dry-run")


def test_a_child_with_a_wrapper_of_its_own_goes_on_where_its_parent_ended(project):
    clipped = "ppo, wrappers: [{uses: ClipReward, kwargs: {max_reward: 0.5}}],"
    project.study(STUDY + LONGER.replace("ppo,", clipped)).tables_only("--config", "seeds=1")
    curves = project.table("curves").query("algorithm == 'longer' and measure == 'eval'")
    assert curves.step.tolist() == [250, 300, 350, 400]


def test_a_command_has_no_best_policy(project):
    project.study(
        "envs: {A: {scored_by: {policy: best}}}\nalgorithms: {x: {command: 'true {seed}'}}"
    )
    assert "x gets no score on A, which is scored by the best policy" in project.grid().notices[0]


def test_an_imported_child_names_its_parents_steps(project):
    project.study(STUDY + LONGER).tables_only("--config", "seeds=1")
    (child,) = folders(project, "longer")
    project.study(f"algorithms: {{theirs: {{import: '{child}'}}}}")
    assert "its steps leave out the 200 of its parents" in project.tables_only()


def test_a_seed_from_after_an_accepted_edit_brings_what_it_kept(project):
    project.write("x.py", "a = 1")
    project.study(STUDY.replace("ppo: {}", "ppo: {sources: x.py, keep_policies: all}"))
    project.tables_only("--config", "seeds=[1]")
    project.write("x.py", "a = 2")
    project.tables_only("--config", "seeds=[2]")
    assert "joined by copies of seed 2" in project.seedbed("accept", "--configfile", "study.yaml")
    assert "2 finished, 0 to train." in project.snakemake("--dry-run")
