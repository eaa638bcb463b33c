"""What a release stored stays readable and is never trained again. Never edit tests/released/."""

import json
import shutil

import pytest

import seedbed
from seedbed.analysis.analyse import analyse
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import make_plan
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
