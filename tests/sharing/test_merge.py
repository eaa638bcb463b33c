"""Merging adds runs, and whatever the source holds, it changes nothing else."""

import io
import json
import pickle
import shutil
import zipfile
from pathlib import Path

import pytest

from seedbed import files
from seedbed.runs.paths import run_folder
from seedbed.runs.stored_evaluations import StoredEvaluation
from seedbed.sharing import merging
from seedbed.study.evaluation_spec import EvaluationSpec
from stored_runs import RELEASED, seedbed, store, tree

STUDY = "seeds: 2\nsteps: 640\nenvs: [CartPole-v1]\nalgorithms: [ppo]"
RESULTS = Path("results")


@pytest.fixture
def spec(project):
    return project.study(STUDY).grid().specs[0]


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def evaluate(run, value):
    on = EvaluationSpec(env="CartPole-v1", episodes=1, max_episode_steps=9)
    weights = run.read().weights_digest
    stored = StoredEvaluation(
        spec=on, metric="return", weights_digest=weights, values=[value], lengths=[1]
    )
    files.write_atomically(run.folder / f"evaluations/{'a' * 16}.json", stored.model_dump_json())


@pytest.mark.parametrize("form", ["", "results", "results/runs", "results/runs/*", "zip"])
def test_released_runs_arrive_byte_for_byte(project, tmp_path, form):
    members = {f"wrapper/{name}": content for name, content in tree(RELEASED).items()}
    sources = [zipped(tmp_path / "x.zip", members)] if form == "zip" else [RELEASED / form]
    sources = list(RELEASED.glob(form)) if "*" in form else sources
    assert "Added 3 runs" in seedbed("merge", *sources)
    assert tree(project.folder) == {f"results/{x}": y for x, y in tree(RELEASED / RESULTS).items()}
    assert "Added 0 runs and 0 evaluations; 3 already here" in seedbed("merge", *sources)


def test_runs_on_both_sides_stay_and_are_named_if_they_differ(spec, tmp_path):
    theirs = [store(spec, seed, tmp_path / "theirs") for seed in range(1, 7)]
    for run in theirs:
        evaluate(run, 1)
    ours = [store(spec, seed, RESULTS, score) for seed, score in ((1, 1), (2, 9), (3, 3), (4, 4))]
    content = json.loads(ours[2].metrics_path.read_text()) | {"weights_digest": "0" * 64}
    ours[2].metrics_path.write_text(json.dumps(content))
    evaluate(ours[3], 2)
    before = tree(RESULTS)
    with files.lock(run_folder(RESULTS, spec, 6) / ".lock", wait=False):
        output = seedbed("merge", tmp_path / "theirs", code=1)
    assert "seed 2 of ppo on CartPole-v1 has other returns" in output
    assert "seed 3 of ppo on CartPole-v1 has other weights" in output
    assert "seed 4 of ppo on CartPole-v1 has another evaluation" in output
    assert "seed-6': it is training here" in output
    after = tree(RESULTS)
    assert before.items() < after.items()
    added = sorted(name.partition("seed-")[2][:8] for name in after.keys() - before)
    assert added == ["1/evalua", "5/evalua", "5/metric", "5/policy"]


@pytest.mark.parametrize("name", ["../x", "/tmp/x", "results/runs/../../x", "..\\x", "C:/x"])
def test_an_archive_that_points_outside_is_refused_whole(project, tmp_path, name):
    archive = zipped(tmp_path / "x.zip", tree(RELEASED) | {name: "x"})
    assert "points outside" in seedbed("merge", archive, code=2)
    assert not tree(project.folder)


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("metrics.json", lambda x: x[:500], "not a run's JSON"),
        ("metrics.json", lambda x: b"[" * 10**5, "cannot be read"),
        ("metrics.json", lambda x: x.replace(b'"seed":1', b'"seed":7'), "holds another run"),
        ("metrics.json", lambda x: x.replace(b'"CartPole-v1"', b'"../../x"'), "holds another run"),
        ("metrics.json", lambda x: x + b" " * 10**6, "past the limit of 1 MB"),
        ("policy.pt", lambda x: b"", "empty, cut off"),
    ],
)
def test_a_bad_run_is_named_and_the_others_are_merged(
    project, spec, tmp_path, monkeypatch, name, change, reason
):
    monkeypatch.setattr(merging, "MAX_JSON_MB", 1)
    bad, _ = (store(spec, seed, tmp_path / "theirs/results") for seed in (1, 2))
    (bad.folder / name).write_bytes(change((bad.folder / name).read_bytes()))
    assert reason in seedbed("merge", zipped(tmp_path / "x.zip", tree(tmp_path / "theirs")), code=1)
    assert [path.parent.name for path in project.files("[mp]*")] == ["seed-2"] * 2


class Touching:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


def test_nothing_is_unpickled_and_no_checkpoint_or_code_comes_along(project, spec, tmp_path):
    spec = spec.replace(algorithm="theirs:Agent")
    run, payload = (
        store(spec, 1, tmp_path / "theirs/results"),
        pickle.dumps({"pickled": Touching()}),
    )
    policy = zipped(io.BytesIO(), {"archive/data.pkl": payload})
    (run.folder / "policy.pt").write_bytes(policy.getvalue())
    run.checkpoint_path.write_bytes(payload)
    (run.folder / "conftest.py").write_text("")
    assert "1 of the added policies hold Python objects" in seedbed("merge", tmp_path / "theirs")
    names = sorted(Path(name).name for name in tree(project.folder))
    assert names == ["metrics.json", "policy.pt", "study.yaml", "untrusted"]


def test_a_source_without_runs_is_an_error(project, tmp_path):
    shutil.copy(RELEASED / "study.yaml", "x.zip")
    assert "neither a folder nor a whole zip" in seedbed("merge", "x.zip", code=2)
    assert "No such file" in seedbed("merge", "y.zip", code=2)
    assert "holds no finished run" in seedbed("merge", ".", code=2)
