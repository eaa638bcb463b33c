"""What a release stored stays readable and is never trained again. Never edit tests/released/."""

import json
import shutil

import pytest

import seedbed
from seedbed.analysis.analyse import analyse
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import make_plan
from seedbed.study.loading import parse_study_file
from workspace import CHECKOUT

RELEASES = pytest.mark.parametrize("release", sorted(CHECKOUT.glob("tests/released/format-*")))


@RELEASES
def test_stored_runs_open_whole_and_count_as_finished(project, release):
    shutil.copytree(release, project.folder, dirs_exist_ok=True)
    grid = project.grid()
    assert make_plan(grid, Capacity(1, 10**4)).packs == []
    analysis = analyse(grid)
    expected = json.loads((release / "scores.json").read_text())
    assert dict(zip(analysis.runs.algorithm, analysis.runs.score, strict=True)) == expected
    assert not analysis.faults
    for path in project.files("policy.pt"):
        policy = seedbed.load_policy(path.parent)
        env = policy.make_env()
        assert env.action_space.contains(policy(env.reset(seed=0)[0]))


@RELEASES
def test_default_settings_keep_their_digests(project, release):
    expected = json.loads((release / "digests.json").read_text())
    study = {"envs": ["CartPole-v1", "Pendulum-v1"], "algorithms": list(expected)}
    found = {name: [] for name in expected}
    for cell in project.study(json.dumps(study)).grid().cells:
        found[cell.label].append(cell.spec and cell.spec.replace(revision=1).digest)
    assert found == expected


@pytest.mark.slow(forks=True)
def test_what_f3a427d_stored_trains_nothing_and_follows_edits_from_then_on(project):
    release = CHECKOUT / "tests/released/f3a427d/trained"
    shutil.copytree(release, project.folder, dirs_exist_ok=True)
    before, expected = project.stored(), json.loads((release / "scores.json").read_text())
    assert "0 to train" in project.tables_only()
    runs = project.table("runs")
    assert dict(zip(runs.algorithm, runs.score, strict=True)) == pytest.approx(expected)
    assert set(project.table("evaluations").query("variant == 'longer'").n) == {1}

    # The stored policies must play their last evaluation again.
    project.edit("study.yaml", "evaluate_on: {", "evaluate_on: {again: {episodes: 3}, ")
    assert "0 to train, 7 to evaluate" in project.tables_only()
    for path in project.folder.glob("results/runs/*/*/*/seed-1/evaluations/*.json"):
        again, run = (
            json.loads(path.read_text()),
            json.loads((path.parents[1] / "metrics.json").read_text()),
        )
        if "max_episode_steps" not in again["spec"].get("kwargs", {}):
            assert again["values"][:2] == pytest.approx(run["eval"][-1]["returns"])
    assert project.stored() == before

    project.write("level.txt", "5")
    assert "0 to train" not in project.snakemake("-n")


def test_a_script_that_f3a427d_ran_follows_its_named_file_from_then_on(project):
    shutil.copytree(CHECKOUT / "tests/released/f3a427d/script", project.folder, dirs_exist_ok=True)
    assert project.scores() == {"script": [7]}
    assert len(project.files()) == 1
    project.write("score.txt", "8")
    assert project.scores() == {"script": [8]}


@pytest.mark.slow(forks=True)
def test_what_f3a427d_stored_can_be_a_parent(project):
    shutil.copytree(CHECKOUT / "tests/released/f3a427d/trained", project.folder, dirs_exist_ok=True)
    study, before = parse_study_file(project.study_file), project.stored()
    parents = {label: x or {} for label, x in study["algorithms"].items()}
    for label, entry in parents.items():
        kept = {key: x for key, x in entry.items() if key != "tune"}
        study["algorithms"][f"{label}+"] = {
            "uses": label,
            "start_from": {"algorithm": label},
        } | kept
    project.study(json.dumps(study)).tables_only()
    assert project.table("runs").status.tolist() == ["completed"] * 2 * len(parents)
    assert before.items() <= project.stored().items()
