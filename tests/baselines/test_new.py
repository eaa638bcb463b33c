"""`seedbed new`, and the guide that starts with it."""

import difflib
import re
import sys

import pytest
from test_single_files import start
from torch import nn
from typer.testing import CliRunner

from seedbed.cli import app
from small_tasks import finish, outcome, trainer_for
from workspace import CHECKOUT


def new(file, baseline="sac"):
    return CliRunner().invoke(app, ["new", file, "--from", baseline])


def follow_the_guide(project):
    """Applies its diff to a new copy, and returns the changed lines."""
    new("my_sac.py")
    sys.modules.pop("my_sac", None)
    diff = re.search("```diff\n(.*?)```", (CHECKOUT / "docs/agent.md").read_text(), re.DOTALL)[1]
    before = (project.folder / "my_sac.py").read_text().splitlines()
    lines, place = list(before), 0
    for change in filter(None, diff.splitlines()):
        if change[0] == "+":
            lines.insert(place, change[1:])
        else:
            place = lines.index(change[1:], place)
        if change[0] == "-":
            del lines[place]
        else:
            place += 1
    (project.folder / "my_sac.py").write_text("\n".join(lines))
    return [line for line in difflib.ndiff(before, lines) if line[0] in "+-"]


def test_the_printed_lines_are_a_study_whose_two_entries_give_the_same_bits(project):
    lines = new("methods/mine.py").output.partition("algorithms:")[2]
    cells = project.study(f"envs: [Pendulum-v1]\nalgorithms:{lines}").grid().cells
    assert [cell.label for cell in cells] == ["mine", "sac-unedited"]
    runs = [finish(start("sac", "Pendulum-v1", 40, uses=x.spec.algorithm))[0] for x in cells]
    assert outcome(runs[0]) == outcome(runs[1])
    assert list(cells[0].spec.code) == ["module:methods.mine"]


def test_the_guides_change_is_short_and_does_what_it_says(project):
    assert len(follow_the_guide(project)) <= 15
    trainer = start("sac", "Pendulum-v1", 70, uses="my_sac:Method", reset_every=30)
    assert finish(trainer)[0].status == "completed"
    agent = trainer.algorithm.agent
    assert (agent.resets, agent.critic_optimiser.steps, agent.actor_optimiser.steps) == (2, 10, 50)
    networks = agent.actor, agent.critics, agent.targets
    assert [sum(isinstance(x, nn.LayerNorm) for x in y.modules()) for y in networks] == [0, 2, 2]


@pytest.mark.parametrize(
    ("file", "baseline", "cause"),
    [
        ("kept.py", "sac", "File exists"),
        ("mine.py", "sax", "Did you mean 'sac'"),
        ("my-sac.py", "sac", "could not import"),
        ("mine", "sac", "could not import"),
        ("random.py", "sac", "already has a module 'random'"),
        ("../mine.py", "sac", "must lie in the folder"),
    ],
)
def test_a_bad_request_writes_nothing(project, file, baseline, cause):
    project.write("kept.py", "work = 1")
    result = new(file, baseline)
    assert result.exit_code == 2 and cause in result.output
    assert [x.read_text() for x in project.folder.parent.rglob("*.py")] == ["work = 1"]


def test_the_references_subclass_of_a_packed_built_in_trains_with_its_own_loss(project):
    page = (CHECKOUT / "docs/reference/agents.md").read_text()
    project.write("huber.py", re.search("```python\n(.*?)```", page, re.DOTALL)[1])
    study = {"steps": 40, "params": {"learning_starts": 20, "learning_rate": 0}}
    own, packed = (
        finish(trainer_for(uses, "CartPole-v1", [1], **study))[0].train.losses["td_loss"][-1]
        for uses in ("huber:HuberDQN", "dqn")
    )
    assert own == pytest.approx(packed / 2, rel=0.1), "errors near 1 count half"
