"""An export gives the same tables somewhere else, and an anonymous one tells nothing."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from seedbed.analysis.analyse import analyse
from seedbed.planning.rounds import advance
from seedbed.sharing.anonymity import Anonymiser
from seedbed.sharing.relocating import Relocation
from stored_runs import MODEL, complete, seedbed, tree
from workspace import Project

HOST = "gpu7.famous-lab.example"
ALICE = """
# By Alice.
seeds: 2
steps: 640
statistics: {resamples: 100}
resources: {slurm_account: famous-lab}
tuning: {trials: 2, seeds: 1}
envs: [CartPole-v1]
algorithms:
  ppo: {tune: {gamma: [0.8, 0.9]}}
  mine: {command: "PYTHON OUTSIDE/train.py --seed {seed} --data=/scratch/alice/demos"}
  theirs: {import: OUTSIDE/scores.csv}
"""


def unpacked(archive, folder, monkeypatch):
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder)
    monkeypatch.chdir(folder)
    return Project(folder)


def scores(project):
    return analyse(advance(project.grid())).summary


@pytest.mark.slow
def test_an_anonymous_export_rebuilds_the_tables_and_names_nobody(project, tmp_path, monkeypatch):
    outside = Project(tmp_path / "alice")
    script = outside.write("train.py", "import helper")
    outside.write("helper.py", "CACHE = 1")
    outside.write("scores.csv", "env,seed,score\nCartPole-v1,1,5\nCartPole-v1,2,7")
    text = ALICE.replace("OUTSIDE", str(outside.folder)).replace("PYTHON", sys.executable)
    complete(project, text)
    script.write_text("import helper\nmore = 1")
    seedbed("accept", "--configfile", "study.yaml")
    for path in project.files():
        content = json.loads(path.read_text())
        content["provenance"] |= {"host": HOST, "git": {"commit": "c0ffee" * 7, "dirty": False}}
        content["notices"] = [f"/home/alice/logs/x.csv was cut off on {HOST}"]
        path.write_text(json.dumps(content))
    pickled, *_ = project.files("policy.pt")
    with zipfile.ZipFile(pickled, "w") as policy:
        policy.writestr("archive/data.pkl", "pickled /home/alice/agent.py")
    (pickled.parent / "checkpoint.bin").write_text("/home/alice")
    expected, before = scores(project), tree(project.folder / "results")

    output = seedbed("export", "--configfile", "study.yaml", "--anonymous", "-o", "../x.zip")
    assert "the policies of 1 run" in output
    assert "Warning" not in output
    assert tree(project.folder / "results") == before
    shutil.rmtree(outside.folder)
    reviewer = unpacked(tmp_path / "x.zip", tmp_path / "reviewer", monkeypatch)
    secrets = ["alice", "famous-lab", "gpu7", "c0ffee" * 2, str(tmp_path), sys.prefix, "/scratch/"]
    for name, content in tree(reviewer.folder).items():
        content = name.encode() + content.lower()
        assert not [x for x in secrets if x.lower().encode() in content], name
    assert len(reviewer.files()) == 6
    assert scores(reviewer).equals(expected)
    assert reviewer.table("summary")["mean"].tolist() == [1.5, 1.5, 6]


@pytest.mark.slow
def test_an_export_holds_the_studys_own_and_nothing_else(project, tmp_path, monkeypatch):
    project.write("lab/__init__.py", "")
    project.write("lab/gain.txt", "2")
    project.write(
        "lab/wrappers.py",
        """
        import gymnasium, pathlib
        GAIN = int(pathlib.Path(__file__).with_name("gain.txt").read_text())
        class Own(gymnasium.Wrapper): ...
        """,
    )
    project.write("diary.txt", "")
    monkeypatch.setattr(sys, "path", list(sys.path))
    text = "# Mine.\nenvs: {CartPole-v1: {wrappers: 'lab.wrappers:Own'}}\nalgorithms: [ppo]\n"
    try:
        complete(project, text + "seeds: 3")
        project.study(text + "seeds: 2")
        export = ["export", "--configfile", "study.yaml"]
        assert "gain.txt" in seedbed(*export, code=2)
        assert not Path("study.zip").exists()
        assert "2 runs" in seedbed(*export, "--include", "lab/*.txt")
        assert "exists already" in seedbed(*export, code=2)
    finally:
        for name in ("lab", "lab.wrappers"):
            sys.modules.pop(name, None)
    found = tree(unpacked("study.zip", tmp_path / "other", monkeypatch).folder)
    assert "results/reports/study/report.html" in found
    versions = json.loads((MODEL / "metrics.json").read_text())["provenance"]["packages"]
    assert f"numpy=={versions['numpy']}" in found.pop("requirements.txt").decode()
    del found["README.md"]
    own = {
        x: y for x, y in tree(project.folder).items() if "seed-3" not in x and "pycache" not in x
    }
    del own["diary.txt"], own["study.zip"]
    assert {name: x for name, x in found.items() if "/reports/" not in name} == own


@pytest.mark.parametrize(
    ("text", "usually", "anonymously"),
    [
        ("HERE/train.py", "train.py", "train.py"),
        ("../logs/{env}/s{seed}", "external/1/{env}/s{seed}", "external/1/{env}/s{seed}"),
        ("/opt/alice/bin/python", "/opt/alice/bin/python", "python"),
        ("--data=~/demos/x.h5", "--data=~/demos/x.h5", "--data=x.h5"),
        ("ALE/Pong-v5", "ALE/Pong-v5", "ALE/Pong-v5"),
        ("/dev/null", "/dev/null", "/dev/null"),
    ],
)
def test_paths_change_if_their_files_travel_or_they_could_tell(project, text, usually, anonymously):
    text = text.replace("HERE", str(project.folder))
    files = [project.write("train.py", ""), project.write("../logs/Pong/s1/progress.csv", "")]
    assert [Relocation([text], files, x).text(text) for x in (False, True)] == [
        usually,
        anonymously,
    ]


def test_two_paths_with_the_same_last_part_stay_distinct(project):
    paths = ["/envs/old/bin/python", "/envs/new/bin/python", "/envs/old/bin/python"]
    assert Relocation(paths, [], True).content(paths) == ["python", "2/python", "python"]


def test_traces_in_the_users_own_files_are_pointed_out(project):
    anonymiser = Anonymiser()
    anonymiser.record({"provenance": {"host": HOST}})
    lines = {
        "a.py": "x = 1\ndata = '/home/bob/x'",
        "b.py": "# ran on gpu7",
        "c.py": "gpu77 = a/data/b",
    }
    names = [project.write(*item).relative_to(project.folder) for item in lines.items()]
    found = list(anonymiser.traces(project.folder, names))
    assert found == ["a.py, line 2: '/home/bob/x'", "b.py, line 1: 'gpu7'"]
    assert "gpu7" not in anonymiser.file_name(f"events.out.tfevents.1700000000.{HOST}.41.0")
