"""An edit to any file that a run depends on trains it again, and no other edit does."""

import shutil
import sys

import pytest

from seedbed.study import own_code
from workspace import CHECKOUT


def digests(project):
    return project.call([sys.executable, "-c", DIGESTS]).split()[-1]


DIGESTS = """
from seedbed.planning.resolving import resolve
from seedbed.study.loading import load_study
from pathlib import Path
print("".join(spec.digest for spec in resolve(load_study([Path("study.yaml")])).specs))
"""


@pytest.mark.slow(forks=True)
def test_a_config_file_and_the_script_behind_a_shell_script(project):
    assert project.case("script-config").scores() == {"config": [101, 102], "wrapper": [101, 102]}
    project.edit("mine.json", "100", "400")
    project.edit("inner.py", "100", "400")
    assert project.scores() == {"config": [401, 402], "wrapper": [401, 402]}


@pytest.mark.slow(forks=True)
def test_a_file_in_an_envs_kwargs(project):
    assert project.case("env-data-file").scores() == {"random": [1]}
    project.write("level.txt", "2")
    assert project.scores() == {"random": [2]}


@pytest.mark.parametrize(
    ("entry", "file"),
    [
        ("command: 'python t.py --config=cfg/a.json {seed}'", "cfg/a.json"),
        ("command: 'python t.py cfg/{env}.yaml {seed}'", "cfg/CartPole-v1.yaml"),
        ("command: 'python t.py demos/{seed}.npy'", "demos/2.npy"),
        ("command: 'python t.py {data} {seed}', params: {data: cfg/a.json}", "cfg/a.json"),
        ("command: 'sh outer.sh {seed}'", "helper.py"),
    ],
)
def test_each_way_to_name_a_file(project, entry, file):
    project.study(f"seeds: 2\nenvs: [CartPole-v1]\nalgorithms: {{a: {{{entry}}}}}")
    project.write("outer.sh", 'bash inner.sh "$@"')
    project.write("inner.sh", "python -u behind.py")
    project.write("behind.py", "import helper")
    for name in ("t.py", file, "unnamed.json"):
        project.write(name, "x = 1")
    before = project.grid().specs
    project.write("unnamed.json", "x = 2")
    assert project.grid().specs == before
    project.write(file, "x = 22")
    assert project.grid().specs[0].digest != before[0].digest


def test_the_table_of_released_code_is_current():
    assert own_code.present() == own_code.released(), "run `make reference`"


@pytest.mark.slow
def test_an_edited_built_in_runs_as_edited_and_a_comment_changes_nothing(project, tmp_path):
    copy = shutil.copytree(CHECKOUT / "workflow/seedbed", tmp_path / "own/seedbed")
    project.environment["PYTHONPATH"] = str(copy.parent)
    project.study("{seeds: 1, steps: 512, envs: [CartPole-v1], algorithms: [ppo]}")
    fingerprint = "from seedbed.study.own_code import *; print(training_fingerprint())"
    released, source = digests(project), (copy / "algorithms/ppo.py").read_text()

    (copy / "algorithms/ppo.py").write_text(f"{source}# A comment.\n")
    assert digests(project) == released
    assert own_code.training_fingerprint() in project.call([sys.executable, "-c", fingerprint])

    head, _, body = source.partition("def _losses(")
    signature, _, rest = body.partition(":\n")
    edited = f"{head}def _losses({signature}:\n        raise KeyError('edited')\n{rest}"
    (copy / "algorithms/ppo.py").write_text(edited)
    assert digests(project) != released
    command = project.job()
    command[1] = str(copy / "orchestration/entry.py")
    assert "KeyError: 'edited'" in project.call(command, ok=False)
