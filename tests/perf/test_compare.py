"""`seedbed compare` from end to end. Nothing here asserts how long anything took."""

import json
import shutil
import subprocess
import venv

import pytest

from seedbed.errors import SeedbedError
from seedbed.perf.compare.model import Comparison, Settings
from seedbed.perf.compare.revisions import Repository
from seedbed.perf.compare.timing import set_up, split_name, timing_of
from seedbed.perf.side_runs.choosing import study_of
from seedbed.perf.side_runs.job import pack_of
from seedbed.perf.side_runs.site import PACKAGE
from seedbed.study.loading import validated
from workspace import BIN, CHECKOUT

SCRIPT = """
    import os, sys
    from seedbed.log import RunLog
    from version import BONUS

    seed = int(sys.argv[1])
    with open({calls!r}, "a") as calls:
        print(BONUS, seed, open("data.bin").read(), file=calls)
    RunLog().evaluation(100, [seed * BONUS])
"""


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", "--no-optional-locks", *identity, *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--message", "change")


@pytest.fixture
def versions(project):
    """BONUS is 1 and then 2 in the two commits, and 3 in the working tree."""
    project.write("train.py", SCRIPT.format(calls=str(project.folder.parent / "calls.txt")))
    project.write(".gitignore", "data.bin\n__pycache__\n")
    project.write("data.bin", "ignored")
    git(project.folder, "init")
    for bonus in (1, 2):
        project.write("version.py", f"BONUS = {bonus}")
        commit(project.folder)
    project.write("version.py", "BONUS = 3")
    return project.study(f"""
        envs: [E]
        steps: 100
        seeds: [7]
        algorithms:
          mine: {{command: "{BIN / "python"} train.py {{seed}}"}}
          a@b: {{command: "{BIN / "python"} {project.folder}/train.py {{seed}}", steps: 50}}
    """)


def compare(project, *arguments, ok=True):
    output = project.folder.parent / "out"
    where = ["--configfile", "study.yaml", "--output", output]
    printed = project.seedbed("compare", *arguments, *where, ok=ok)
    return printed, json.loads((output / "comparison.json").read_text()), output


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def prepared(project, baseline, candidate, repo=None, **settings):
    settings = validated(Settings, {"baseline": baseline, "candidate": candidate} | settings)
    comparison = Comparison(settings=settings, hardware="")
    scratch = project.folder.parent / "scratch"
    return comparison, set_up(project.grid(), project.study_file, comparison, repo, scratch)


@pytest.mark.slow
def test_a_revision_against_the_working_tree_which_stays_untouched(versions):
    before = contents(versions.folder)
    printed, saved, output = compare(versions, "mine@HEAD~1", "mine", "--pairs", "2")
    assert contents(versions.folder) == before
    calls = (versions.folder.parent / "calls.txt").read_text().splitlines()
    warm_up, first, second = ["1 7", "3 7"], ["1 7", "3 7"], ["3 1", "1 1"]
    assert calls == [f"{call} ignored" for call in [*warm_up, *first, *second]]
    assert saved["commits"] == {"baseline": git(versions.folder, "rev-parse", "HEAD~1").strip()}
    learning = saved["result"]["learning"]
    assert (learning["identical"], learning["score"]["estimate"]) == (False, (14 + 2) / 2)
    assert "Learning differs" in printed
    assert "| wall time |" in (output / "comparison.md").read_text()
    assert (output / "comparison.png").read_bytes().startswith(b"\x89PNG")


def test_a_variant_beside_itself_is_pointed_out(versions):
    comparison, _ = prepared(versions, "mine@HEAD", "mine@HEAD")
    assert comparison.notices == ["The two variants have the same settings and code fingerprint."]


def test_code_outside_git_is_pointed_out(versions):
    versions.write("version.py", "from extra import BONUS")
    commit(versions.folder)
    versions.write("extra.py", "BONUS = 5")
    comparison, _ = prepared(versions, "mine@HEAD~1", "mine@HEAD")
    assert comparison.notices == ["Not in git, so taken from the working tree: extra.py."]


def test_a_changed_study_file_is_pointed_out(versions):
    commit(versions.folder)
    versions.study(versions.study_file.read_text().replace("steps: 100", "steps: 90"))
    comparison, _ = prepared(versions, "mine@HEAD", "mine")
    assert "study.yaml differs at HEAD; both use today's." in comparison.notices


FINDER = """
    import sys
    from importlib.machinery import PathFinder

    class Finder:
        def find_spec(name, path, target):
            return PathFinder.find_spec(name, [{folder!r}]) if name == "agent" else None

    sys.meta_path.append(Finder)
"""


def scores(project, sides):
    return [side.time([1], project.folder.parent / "log").scores[0] for side in sides]


@pytest.mark.parametrize(
    ("by_finder", "mark"), [(False, "__init__.py"), (True, "__init__.py"), (True, "namespace")]
)
@pytest.mark.slow(forks=True)
def test_an_editable_install_in_the_commands_venv_follows_the_revision(versions, by_finder, mark):
    """These are the two ways in which setuptools installs one."""
    venv.create(versions.folder / ".venv")
    [installed] = versions.folder.glob(".venv/lib/*/site-packages")
    folder = str(versions.folder / "lib")
    versions.write(installed / "finder.py", FINDER.format(folder=folder))
    versions.write(installed / "agent.pth", "import finder" if by_finder else folder)
    versions.write(".gitignore", ".venv")
    versions.write(f"lib/agent/{mark}", "")
    versions.write("lib/agent/skill.py", "SCORE = 1")
    script = "from agent.skill import *; open('t.csv', 'w').write(f'step,return\\n100,{SCORE}')"
    versions.write("train.py", script)
    versions.study("{envs: [E], steps: 100, algorithms: {x: {command: .venv/bin/python train.py}}}")
    commit(versions.folder)
    versions.write("lib/agent/skill.py", "SCORE = 22")
    assert scores(versions, prepared(versions, "x@HEAD", "x")[1]) == [1, 22]


@pytest.mark.slow(forks=True)
def test_an_untracked_folder_in_a_tracked_one_is_not_written_to(versions):
    versions.write("exp/README", "")
    versions.write("version.py", "BONUS = open('exp/saved/model', 'w').write('four')")
    commit(versions.folder)
    model = versions.write("exp/saved/model", "precious")
    assert scores(versions, prepared(versions, "mine@HEAD", "mine")[1]) == [4, 4]
    assert model.read_text() == "precious"


@pytest.mark.slow(forks=True)
def test_a_study_in_an_untracked_folder_runs_the_revisions_code(versions, monkeypatch):
    versions.write("study/data.bin", "")
    versions.study(versions.study_file.read_text().replace(" train.py", " ../train.py"))
    monkeypatch.chdir("study")
    assert scores(versions, prepared(versions, "mine@HEAD", "mine")[1]) == [2, 3]


@pytest.mark.parametrize(
    ("variants", "settings", "message"),
    [
        (("mine@nowhere", "mine"), {}, "no revision 'nowhere'"),
        (("mine@--all", "mine"), {}, "no revision '--all'"),
        (("mien@HEAD", "mine"), {}, "Did you mean 'mine'"),
        (("a@b@HEAD", "a@b"), {}, "would run train.py, version.py from the working tree"),
        (("mine", "a@b"), {}, r"budgets differ \(50, 100\)"),
        (("mine", "mine"), {"fail_if_slower": "0.05"}, "such as 5%"),
        (("mine", "mine"), {"metric": "speed"}, "'wall', 'cpu' or 'throughput'"),
    ],
)
def test_what_would_mislead_is_refused(versions, variants, settings, message):
    with pytest.raises(SeedbedError, match=message):
        prepared(versions, *variants, **settings)


def test_a_temporary_folder_inside_the_repository_is_refused(versions):
    with pytest.raises(SeedbedError, match="set TMPDIR"):
        Repository(versions.folder).check_out(None, versions.folder / "tmp")


def test_labels_and_revisions_may_hold_an_at_sign(versions):
    grid = versions.grid()
    assert split_name("a@b", grid) == ("a@b", None)
    assert split_name("a@b@HEAD@{1}", grid) == ("a@b", "HEAD@{1}")


@pytest.mark.slow
def test_a_failure_names_the_variant_and_keeps_the_pairs_so_far(versions):
    versions.write("version.py", "import sys\nBONUS = 1 / (int(sys.argv[1]) - 1)")
    printed, saved, _ = compare(versions, "mine@HEAD", "mine", ok=False)
    assert "Error: mine: seed 1 failed" in printed
    assert "ZeroDivisionError" in printed
    assert (len(saved["pairs"]), saved["result"]) == (1, None)


STATED_TIME = """
def _publish(self, metrics, publish=Run.publish):
    metrics.usage.wall_s = {seconds} + self.seed / 4
    publish(self, metrics)
Run.publish = _publish
"""


@pytest.mark.slow
def test_two_revisions_of_seedbed_each_run_their_own_code(project):
    """Each revision states a time of its own, so the verdict does not depend on the machine."""
    clone = project.folder.parent / "clone"
    package = clone / "workflow" / "seedbed"
    shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__"))
    git(clone, "init")
    store = (package / "runs" / "store.py").read_text()
    for seconds in (200, 300):
        (package / "runs" / "store.py").write_text(store + STATED_TIME.format(seconds=seconds))
        commit(clone)
    project.write("train.py", "from seedbed.log import RunLog; RunLog().evaluation(100, [1])")
    project.study(
        f"{{envs: [E], steps: 100, algorithms: {{x: {{command: {BIN}/python train.py}}}}}}"
    )
    options = ["--repo", clone, "--pairs", "2", "--fail-if-slower", "5%"]
    printed, saved, _ = compare(project, "x@HEAD~1", "x@HEAD", *options, ok=False)
    assert [pair["baseline"]["wall_s"] for pair in saved["pairs"]] == [200.25, 200.5]
    assert [pair["candidate"]["wall_s"] for pair in saved["pairs"]] == [300.25, 300.5]
    assert "The candidate is slower" in printed
    assert "Gate failed" in printed
    assert "identical bits on all 2 seeds" in printed


@pytest.mark.slow
def test_the_working_tree_compares_with_the_first_release(project):
    """Its modules lie elsewhere, and it is today's code that must find and drive them."""
    try:
        release = Repository(CHECKOUT).commit("468c129")
    except SeedbedError:
        pytest.skip("git does not have revision 468c129")
    project.study("{envs: [CartPole-v1], steps: 512, evaluation: {points: 1}, algorithms: [ppo]}")
    printed, saved, _ = compare(project, "ppo@468c129", "ppo", "--repo", CHECKOUT, "--pairs", "2")
    assert saved["commits"] == {"baseline": release}
    assert len(saved["pairs"]) == 2
    for pair in saved["pairs"]:
        assert pair["baseline"]["steps"] == pair["candidate"]["steps"] == 512
        assert "startup" in pair["baseline"]["timers"].keys() & pair["candidate"]["timers"].keys()
    assert "same settings and code fingerprint" not in printed
    # Its kernels round differently, which so short a run shows in the weights alone.
    assert "Learning differs in its bits" in printed and "a difference of +0 " in printed


@pytest.mark.slow(forks=True)
@pytest.mark.parametrize(("uses", "jobs"), [("ppo", 1), ("random", 2)])
def test_a_pack_is_timed_whole_whether_its_seeds_train_together_or_in_turn(project, uses, jobs):
    project.study(
        f"envs: [CartPole-v1]\nsteps: 512\nevaluation: {{points: 1}}\nalgorithms: [{uses}]"
    )
    _, (side, _) = prepared(project, uses, uses)
    runs = side.site.train(
        side.pack | {"seeds": [1, 2]}, side.scratch / "runs", project.folder / "log"
    )
    timing, clocks = timing_of(runs, "eval"), sorted(run.usage.wall_s for run in runs)
    assert timing.wall_s == sum(clocks[-jobs:])
    assert timing.steps == 1024
    assert len(set(timing.bits)) == 2
    assert sum(timing.timers.values()) == pytest.approx(timing.wall_s)
    assert timing.throughput == pytest.approx(1024 / (timing.wall_s - timing.timers["startup"]))
    assert not (project.folder / "results").exists()


@pytest.mark.slow
def test_one_call_of_a_script_for_several_seeds_is_timed_once(project):
    script = "import sys; from seedbed.log import RunLog\n"
    project.write("all.py", script + "for x in sys.argv[1:]: RunLog(seed=x).evaluation(9, [1])")
    project.study("{envs: [E], steps: 9, algorithms: {a: {command: 'python all.py {seeds}'}}}")
    _, (side, _) = prepared(project, "a", "a")
    runs = side.site.train(
        side.pack | {"seeds": [1, 2]}, side.scratch / "runs", project.folder / "log"
    )
    assert timing_of(runs, "eval").wall_s == runs[0].usage.wall_s


def test_a_child_is_timed_with_the_wrappers_that_it_has_from_its_parent(project):
    project.study("""
        envs: [CartPole-v1]
        algorithms:
          a: {uses: ppo, wrappers: [TimeAwareObservation], params: {gamma: 0.5}}
          b: {uses: ppo, start_from: {algorithm: a}}
          c: {uses: ppo, start_from: {algorithm: b}}
          d: {command: "echo {start_from}", start_from: {algorithm: a}}
    """)
    grid = project.grid()
    first, _, last, script = grid.cells
    assert pack_of(study_of(grid, last, None), [1]).spec == first.spec
    with pytest.raises(SeedbedError, match="d needs its parent's files"):
        study_of(grid, script, None)
