"""Sharing runs nobody's code, leaks no hidden file, and removes no run that is in use."""

import json
import shutil
import zipfile

import pytest

import seedbed as package
from seedbed import files
from seedbed.errors import SeedbedError
from seedbed.orchestration import frozen
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import make_plan
from stored_runs import RELEASED, complete, seedbed
from workspace import CHECKOUT

STUDY = "seeds: 2\nsteps: 640\nenvs: [CartPole-v1]\nalgorithms: [ppo]\n"
AGENTS = CHECKOUT / "tests/released/f3a427d/trained"


def test_a_built_ins_policy_is_never_unpickled(project, tmp_path):
    theirs = shutil.copytree(RELEASED / "results", tmp_path / "theirs")
    (policy,) = theirs.glob("runs/ppo/*/*/seed-1/policy.pt")
    shutil.copy(next(AGENTS.glob("results/runs/*PPO*/*/*/seed-1/policy.pt")), policy)
    assert "does not hold the weights" in seedbed("merge", theirs, code=1)
    with pytest.raises(SeedbedError, match="as no policy of ppo does"):
        package.load_policy(policy.parent)


def test_a_merged_agent_is_unpickled_only_once_it_is_trusted(project):
    def load():
        return package.load_policy(next(project.folder.glob("results/runs/*DQN*/*/*/seed-1")))

    shutil.copytree(AGENTS, project.folder, dirs_exist_ok=True, ignore=lambda *_: ["results"])
    seedbed("merge", AGENTS)
    with pytest.raises(SeedbedError, match="--trust"):
        load()
    seedbed("merge", "--trust", AGENTS)
    assert callable(load())


@pytest.mark.parametrize("options", [[], ["--anonymous"]])
def test_a_hidden_file_leaves_only_if_it_is_named_in_full(project, options):
    for name in ("cfg/a.json", "cfg/.env", "cfg/sub/.netrc", ".git/config", ".env", ".named"):
        project.write(name, "{}")
    project.write("t.py", "")
    entry = "{a: {command: 'python t.py {seed}', sources: ['cfg/*']}}"
    complete(project, STUDY.replace("[ppo]", entry))
    included = ["--include", "*", "--include", ".named"]
    seedbed("export", "--configfile", "study.yaml", "--output", "x.zip", *included, *options)
    names = zipfile.ZipFile("x.zip").namelist()
    assert "cfg/a.json" in names
    assert [name for name in names if "/." in f"/{name}"] == [".named"]


def test_clean_keeps_the_runs_of_a_study_that_is_running(project):
    running = complete(project, STUDY + "params: {gamma: 0.5}")
    frozen.write_plan(make_plan(running, Capacity(1, 10**4)), "call")
    complete(project, STUDY)
    with files.lock(frozen.lock_path(running.results, "call"), wait=True):
        seedbed("clean", "study.yaml", "--yes")
        assert len(project.files()) == 4
    seedbed("clean", "study.yaml", "--yes")
    assert len(project.files()) == 2


@pytest.mark.slow(forks=True)
@pytest.mark.parametrize("name", ["study", "other"])
def test_clean_keeps_what_the_last_report_used_through_config(project, name):
    complete(project, STUDY.replace("640", "512"))
    project.study(STUDY).tables_only("--config", "steps=512", f"name={name}")
    seedbed("clean", "study.yaml", "--yes")
    assert [json.loads(x)["spec"]["steps"] for x in project.stored().values()] == [512, 512]
