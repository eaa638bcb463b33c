"""Saying why a cell would be trained, and accepting an edit."""

import json
import os
import shutil
import time

import pytest
from typer.testing import CliRunner

from seedbed.analysis.analyse import analyse
from seedbed.cli import app
from seedbed.errors import SeedbedError
from seedbed.orchestration.stamps import write_stamp
from seedbed.planning import similar
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import make_plan
from seedbed.report.outputs import ReportFiles
from seedbed.runs import checkpoints
from seedbed.runs.accepted import with_code_on_disk
from seedbed.runs.model import EvalPoint, Metrics, Training
from seedbed.runs.store import Run, read_spec
from seedbed.study.builtin import PPOSettings
from seedbed.study.fingerprint import refuse_changed_code
from seedbed.study.spec import RESULTS
from workspace import CHECKOUT

STUDY = """
seeds: {seeds}
statistics: {{resamples: 100}}
envs: [CartPole-v1]
algorithms:
  ppo: {{sources: lab.py, {ppo}}}
  {other}
"""


class Lab:
    """A study whose runs are stored as a job would store them, without training."""

    def __init__(self, project):
        self.project = project
        self.study().edit(1)

    def study(self, seeds=2, ppo="", other=""):
        self.project.study(STUDY.format(seeds=seeds, ppo=ppo, other=other))
        return self

    def edit(self, version):
        self.project.write("lab.py", f"VERSION = {version}")
        return self

    def plan(self):
        return make_plan(self.project.grid(), Capacity(1, 10**4))

    def missing(self):
        return [(pack.label, seed) for pack in self.plan().packs for seed in pack.seeds]

    def train(self, score=1.0, only=None):
        for pack in self.plan().packs:
            spec = with_code_on_disk(pack.spec, RESULTS)
            refuse_changed_code(spec.code_in_use)
            for seed in set(pack.seeds) & set(only or pack.seeds):
                point = EvalPoint(step=spec.steps, mean_return=score, returns=[score])
                names = {"algorithm": spec.algorithm, "env": spec.env, "seed": seed, "spec": spec}
                curves = {"eval": [point], "train": Training(), "steps": spec.steps}
                rest = {"status": "completed", "provenance": {}, "weights_digest": None}
                Run.of(spec, seed, RESULTS).publish(Metrics(**names, **curves, **rest))
        if not only:
            self.report()
        return self

    def report(self):
        grid = self.project.grid()
        write_stamp(grid, ReportFiles.of(grid).stamp)

    def seedbed(self, *arguments, code=0):
        result = CliRunner().invoke(app, [*arguments, "--configfile", "study.yaml"])
        assert result.exit_code == code, result.output
        return result.output

    def scores(self):
        return analyse(self.project.grid()).runs.score.tolist()

    def notices(self):
        return "\n".join(analyse(self.project.grid()).notices)


@pytest.fixture
def lab(project):
    return Lab(project).train()


def test_the_file_or_setting_that_differs_is_named(lab):
    (reason,) = lab.edit(2).plan().reasons
    assert "ppo on CartPole-v1" in reason and "lab.py differs" in reason and "accept" in reason
    assert reason in lab.seedbed("status")
    (reason,) = lab.study(ppo="params: {gamma: 0.9}, steps: 500").plan().reasons
    assert "params.gamma is 0.9 (stored: 0.99); steps is 500 (stored: 100000); the code" in reason
    assert "accept" not in reason


def test_the_nearest_stored_cell_is_the_one_named(lab):
    lab.study(ppo="params: {gamma: 0.5, gae_lambda: 0.5}").train()
    (reason,) = lab.study(ppo="steps: 500").plan().reasons
    assert reason.endswith("stored: steps is 500 (stored: 100000).")


def test_new_seeds_and_new_variants_need_no_reason(lab):
    assert not lab.study(seeds=3).plan().reasons
    assert not lab.study(ppo="sweep: {gamma: [0.99, 0.9]}").plan().reasons


def test_no_stored_run_is_looked_at_when_nothing_is_missing(lab, monkeypatch):
    lab.edit(2).train()
    monkeypatch.setattr(similar, "spec_of", None)
    assert not lab.plan().reasons


def test_a_damaged_run_of_another_cell_does_not_stop_the_plan(lab):
    lab.project.files()[0].write_text("{")
    assert len(lab.edit(2).missing()) == 2


def test_a_spec_is_read_whatever_its_size(lab):
    path = lab.project.files()[0]
    content = json.loads(path.read_bytes())
    content["spec"]["kwargs"] = {"map": "é" * 20_000}
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8")
    assert read_spec(path).kwargs == content["spec"]["kwargs"]


def test_accepted_runs_count_again_unchanged_and_the_report_says_so(lab):
    stored = lab.project.stored()
    said = lab.edit(2).seedbed("accept")
    assert "edit to lab.py" in said and "ppo on CartPole-v1: 2 runs" in said
    assert (lab.missing(), lab.project.stored()) == ([], stored)
    assert "before an edit to lab.py still count" in lab.notices()
    assert "edit accepted" in lab.seedbed("status")
    assert "Nothing to accept" in lab.seedbed("accept")


def test_only_differences_in_code_are_accepted(lab):
    said = lab.edit(2).study(ppo="params: {gamma: 0.9}").seedbed("accept")
    assert "Nothing to accept" in said and "params.gamma" in said
    assert len(lab.missing()) == len(lab.study().missing()) == 2


def test_added_seeds_join_the_cell_and_say_so_for_good(lab):
    lab.edit(2).seedbed("accept")
    assert lab.study(seeds=3).missing() == [("ppo", 3)]
    lab.train()
    assert len({path.parents[1] for path in lab.project.files()}) == 1
    assert [bool(read_spec(x).edited_code) for x in lab.project.files()] == [False, False, True]
    assert lab.edit(1).missing() == []
    assert "seed 3 on CartPole-v1: trained after an edit to lab.py" in lab.notices()
    assert "still count" not in lab.notices()


def test_a_second_edit_needs_accepting_too_and_each_version_then_finds_the_runs(lab):
    lab.edit(2).seedbed("accept")
    assert len(lab.edit(3).missing()) == 2
    lab.seedbed("accept")
    assert [lab.edit(version).missing() for version in (1, 2, 3)] == [[], [], []]


def test_undoing_names_the_runs_that_edited_code_has_added(lab):
    lab.edit(2).seedbed("accept")
    stored = lab.study(seeds=3).train().project.stored()
    said = lab.seedbed("accept", "--undo")
    assert "no longer accepted" in said and "seed-3" in said and "seed-2" not in said
    assert (len(lab.missing()), lab.project.stored()) == (3, stored)
    assert "Nothing to undo" in lab.seedbed("accept", "--undo")


@pytest.mark.parametrize(("reported", "score"), [(2, 2), (1, 1)])
def test_among_several_versions_that_of_the_last_report_is_taken(lab, reported, score):
    lab.edit(2).train(score=2).edit(reported).report()
    lab.edit(3).seedbed("accept")
    assert lab.scores() == [score, score]


def test_without_a_recent_report_it_asks_which_version(lab):
    lab.edit(2).train(score=2, only=[1])
    later = time.time() + 5
    for path in lab.project.files():
        if json.loads(path.read_bytes())["eval"][0]["mean_return"] == 2:
            os.utime(path, (later, later))
    asked = lab.edit(3).seedbed("accept", code=2)
    assert len(lab.missing()) == 2
    lines = [line.split() for line in asked.splitlines() if "--from" in line]
    (version,) = (words[1] for words in lines if words[2] == "1")
    lab.seedbed("accept", "--from", "mistyped", code=2)
    lab.seedbed("accept", "--from", version)
    assert lab.missing() == [("ppo", 2)] and lab.scores()[0] == 2


def test_a_cell_that_has_only_a_still_older_version_is_left_out(project):
    lab, both = Lab(project), {"other": "a2c: {sources: lab.py}"}
    lab.study(**both).train().study().edit(2).train(score=2)
    assert "Not accepted for a2c" in lab.study(**both).edit(3).seedbed("accept")
    assert lab.missing() == [("a2c", 1), ("a2c", 2)]


def test_an_edit_is_accepted_only_for_the_cells_named(lab):
    lab.study(other="a2c: {sources: lab.py}").train().edit(2)
    assert "Did you mean 'a2c'" in lab.seedbed("accept", "--algorithm", "a2cc", code=2)
    lab.seedbed("accept", "--algorithm", "a2c")
    assert lab.missing() == [("ppo", 1), ("ppo", 2)]


def test_seeds_trained_since_the_edit_are_not_trained_again(lab):
    stored = lab.edit(2).study(seeds=4).train(only=[2, 3]).project.stored()
    assert "copies of seed 3" in lab.seedbed("accept")
    assert lab.missing() == [("ppo", 4)]
    assert stored.items() <= lab.project.stored().items()
    assert "seed 3 on CartPole-v1: trained after" in lab.notices()


def test_an_edit_that_has_shown_other_results_is_refused(lab):
    lab.edit(2).train(score=2, only=[1])
    assert "does change results: seed 1" in lab.seedbed("accept", code=2)
    assert lab.missing() == [("ppo", 2)]


def test_a_queued_job_follows_what_is_accepted_when_it_starts(lab):
    def start(pack):
        spec = with_code_on_disk(pack.spec, RESULTS)
        refuse_changed_code(spec.code_in_use)
        return spec

    (early,) = lab.study(seeds=3).plan().packs
    lab.edit(2)
    with pytest.raises(SeedbedError, match="changed after"):
        start(early)
    lab.seedbed("accept")
    (late,) = lab.plan().packs
    assert start(early) == start(late) == late.spec != early.spec
    lab.edit(1)
    assert start(late) == early.spec
    lab.edit(2).seedbed("accept", "--undo")
    with pytest.raises(SeedbedError, match="changed after"):
        start(late)


def test_a_checkpoint_of_edited_code_is_not_resumed_as_if_by_the_earlier(lab):
    before = Run.of(lab.project.grid().specs[0], 3, RESULTS)
    lab.edit(2).seedbed("accept")
    after = Run.of(lab.project.grid().specs[0], 3, RESULTS)
    checkpoints.save(before, 10, None)
    assert not checkpoints.why_unusable(after)
    checkpoints.save(after, 20, None)
    assert not checkpoints.why_unusable(after)
    assert "another edit" in checkpoints.why_unusable(before)


@pytest.mark.parametrize("upgraded_first", [False, True])
def test_an_accepted_edit_and_an_upgrade_together_retrain_nothing(lab, monkeypatch, upgraded_first):
    monkeypatch.setattr(PPOSettings, "revision", 1 + upgraded_first)
    lab.edit(2).seedbed("accept")
    monkeypatch.setattr(PPOSettings, "revision", 2)
    assert lab.missing() == []
    assert "revision 1" in lab.notices() and "still count" in lab.notices()


def test_a_damaged_record_is_an_error_and_not_a_retraining(lab):
    lab.edit(2).seedbed("accept")
    (RESULTS / "accepted/edits.json").write_text("[{")
    with pytest.raises(SeedbedError, match=r"edits\.json is damaged"):
        lab.plan()


@pytest.mark.slow(forks=True)
def test_a_plug_in_its_env_and_a_command_through_the_workflow(project):
    for name in ("corridor.py", "policy_gradient.py"):
        shutil.copy(CHECKOUT / "examples/plugin" / name, project.folder)
    script = """
        import os
        with open(os.environ["SEEDBED_OUT"] + "/log.csv", "w") as log:
            log.write("step,return\\n500,1\\n")
    """
    project.write("train.py", script)
    project.study("""
        seeds: 1
        steps: 500
        statistics: {resamples: 100}
        envs: ["corridor:Corridor-v0"]
        algorithms:
          mine: {uses: "policy_gradient:PolicyGradient"}
          script: {command: "python train.py {seed}"}
    """)
    project.tables_only()
    stored = project.stored()
    for name in ("corridor.py", "train.py"):
        with (project.folder / name).open("a") as file:
            file.write("\n\ndef unused():\n    pass\n")
    dry = project.snakemake("--dry-run")
    assert "module corridor differs" in dry and "train.py differs" in dry
    project.seedbed("accept", "--configfile", "study.yaml")
    shutil.rmtree(project.folder / ".snakemake")
    assert "2 finished, 2 to train" in project.snakemake("--config", "seeds=2")
    assert stored.items() < project.stored().items()
    assert len({path.parents[1] for path in project.files()}) == 2
    page = (project.reports / "report.html").read_text()
    assert page.count("still count") == page.count("trained after an edit") == 2
    for path in project.files()[2:]:
        assert "The bits match" in project.seedbed("verify", path)
