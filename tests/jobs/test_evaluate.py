"""Evaluating stored policies: what is measured, what is stored, and what happens to failures."""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest

from measured_envs import STUDY, evaluation_files, finished, plan_of, run_jobs, study, values
from seedbed.analysis.analyse import analyse
from seedbed.errors import SeedbedError
from seedbed.monitor import status
from seedbed.planning.accepting import LastReport, accept
from seedbed.report import building
from seedbed.study.env import Metric
from seedbed.training.trainer import Trainer
from small_tasks import finish, outcome
from workspace import CHECKOUT

COST = "metrics: {cost: {reduce: sum}}"
ALL = (
    "metrics: {success: {info: is_success}, mark: {}, cost: {reduce: sum}, "
    + ", ".join(f"{how}: {{info: cost, reduce: {how}}}" for how in ("last", "mean", "max"))
    + "}"
)


def test_metrics_are_the_same_whether_recorded_in_training_or_added_later(project):
    more = STUDY.replace("episodes: 3", "episodes: 13")
    grid = study(project, ALL, text=more)
    assert not plan_of(grid).evaluation_packs
    recorded, weights = finished(grid), project.outcomes()
    assert not plan_of(grid).evaluation_packs
    for name, expected in {"cost": 12, "last": 3, "mean": 4, "max": 7}.items():
        assert values(recorded, name) == [expected] * 2
    assert all(0 < rate < 1 for rate in values(recorded, "success"))
    assert recorded.metric_curves.query("metric == 'cost'").step.tolist() == [100, 200]

    shutil.rmtree("results")
    finished(study(project, text=more))
    assert project.outcomes() == weights
    before, grid = project.stored(), study(project, ALL, text=more)
    assert plan_of(grid).headline.endswith("0 to train, 2 to evaluate in 1 job.")
    added = finished(grid)
    assert project.stored() == before
    assert added.evaluations.equals(recorded.evaluations)
    assert len(set(values(added, "mark"))) == 2
    assert set(added.metric_curves.metric) == {"return"}
    assert any("no curve of cost" in notice for notice in added.notices)
    assert not any("other returns" in notice for notice in added.notices)


def test_a_result_is_kept_through_new_names_and_made_anew_for_what_decides_it(project):
    variant = "evaluate_on: {dear: {kwargs: {price: 2}, wrappers: [RecordEpisodeStatistics]}}"
    assert values(finished(study(project, COST, variant)), "cost", "dear") == [24, 24]
    stored = evaluation_files(project)
    assert len(stored) == 4

    renamed = [COST.replace("cost: {", "bill: {info: cost, "), variant.replace("dear", "other")]
    grid = study(
        project, *renamed, text=STUDY.replace("Task", "Job").replace("ppo: {", "a: {uses: ppo, ")
    )
    assert plan_of(grid).headline.endswith("0 to train.")
    assert values(analyse(grid), "bill", "other") == [24, 24]

    finished(study(project, "metrics: {cost: {reduce: sum}, mark: {}}", variant))
    assert stored.items() < evaluation_files(project).items()
    assert len(evaluation_files(project)) == 8
    dearer = finished(study(project, COST, variant.replace("2", "3")))
    assert values(dearer, "cost", "dear") == [36, 36]

    # As if the run had been deleted, and trained again to other bits.
    path = project.files()[0]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"weights_digest": "other"}))
    grid = study(project, COST, variant)
    assert [pack.seeds for pack in plan_of(grid).evaluation_packs] == [[1]]
    assert not run_jobs(grid)
    assert "does not hold the weights" in analyse(grid).unevaluated.reason[0]


def test_an_edit_to_a_variants_code_evaluates_again_and_trains_nothing(project, monkeypatch):
    monkeypatch.syspath_prepend(project.folder)
    code = "import gymnasium\nclass Shift(gymnasium.Wrapper):\n    size = 1\n"
    project.write("own_shift.py", code)
    variant = "evaluate_on: {shifted: {wrappers: ['own_shift:Shift']}}"
    grid = study(project, variant)
    project.write("own_shift.py", code.replace("1", "2"))
    assert not run_jobs(grid)
    assert "own_shift changed" in analyse(grid).unevaluated.reason[0]
    finished(study(project, variant))
    project.write("own_shift.py", code.replace("1", "3"))
    assert plan_of(study(project, variant)).headline.endswith("0 to train, 2 to evaluate in 1 job.")


@pytest.mark.parametrize("env", ["measured_envs:Informing-v0", "Pendulum-v1"])
def test_more_episodes_train_nothing_and_score_as_new_runs_would(project, env):
    few = STUDY.replace("measured_envs:Informing-v0", env)
    many = few.replace("episodes: 3", "episodes: 25")
    first = finished(study(project, text=few))
    before, grid = project.stored(), study(project, text=many)
    assert plan_of(grid).headline.endswith("0 to train, 2 to evaluate in 1 job.")
    assert "`evaluation.episodes: 3`, which its curves show" in grid.notices[0]
    later = finished(grid)
    assert project.stored() == before
    assert later.runs.score.tolist() != first.runs.score.tolist()
    assert later.run_evaluations.episodes.tolist() == [25, 25]

    grown = finished(study(project, text=many.replace("seeds: 2", "seeds: 3")))
    assert len({path.parents[1] for path in project.files()}) == 1
    anew = finished(
        study(project, text=many.replace("seeds: 2", "seeds: 3\nretrain_outdated: true"))
    )
    assert len(project.files()) == 6
    assert anew.runs.score.tolist() == grown.runs.score.tolist()
    (reason,) = plan_of(study(project, text=few.replace("points: 2", "points: 4"))).reasons
    assert "evaluation.points is 4 (stored: 2)" in reason


@pytest.mark.parametrize(
    ("flaw", "reason", "spares_return"),
    [
        ("absent", "must have 'cost' at every step", True),
        ("nan", "is nan, not one finite number", True),
        ("text", "is '7', not one finite number", True),
        ("several", "is [1, 2], not one finite number", True),
        ("infinite", "a return was not finite", False),
        ("raise", "the simulator broke", False),
        ("segfault", "the evaluation process", False),
    ],
)
def test_a_failed_evaluation_is_no_score_and_is_tried_again(
    project, capfd, flaw, reason, spares_return
):
    project.write(f"{flaw}.flaw", "")
    variants = f"evaluate_on: {{bad: {{kwargs: {{flaw: '{flaw}'}}}}, good: {{episodes: 4}}}}"
    scored = "scored_by: {metric: cost, variant: bad}"
    grid = study(project, COST, variants, scored, text=STUDY.replace("seeds: 2", "seeds: 1"))
    assert not run_jobs(grid)
    analysis = analyse(grid)
    assert analysis.runs.status.tolist() == ["failed"]
    assert reason in analysis.runs.reason[0]
    assert analysis.summary[["n", "note"]].to_numpy().tolist() == [[0, "failed"]]
    assert values(analysis, "cost", "good") == [12]
    assert np.isfinite(values(analysis, "return", "bad")).all() == spares_return
    status.show(grid, watch=False)
    assert "To evaluate: 1 finished run, of which 1 failed" in capfd.readouterr().out

    (project.folder / f"{flaw}.flaw").unlink()
    assert finished(grid).runs.score.tolist() == [12]
    assert not project.files("evaluations/*.failure")


def test_a_metric_that_training_cannot_record_costs_no_run_and_passes_for_nothing(project):
    project.write("nan.flaw", "")
    grid = study(project, COST, "kwargs: {flaw: nan}")
    analysis = finished(grid)
    assert analysis.runs.status.tolist() == ["completed"] * 2
    assert analysis.completeness == "Incomplete: all 2 runs finished, but 2 lack a metric."
    assert any("sum(cost) was not recorded: info['cost'] is nan" in x for x in analysis.notices)
    with pytest.raises(SeedbedError, match="some runs lack a metric"):
        building.aggregate(grid, project.reports)
    (project.folder / "nan.flaw").unlink()
    assert finished(grid).is_complete


def test_a_damaged_or_lost_file_is_named(project):
    grid = study(project, "evaluate_on: {more: {episodes: 4}}", "scored_by: {variant: more}")
    finished(grid)
    damaged, lost = evaluation_files(project)
    damaged.write_text("{")
    lost.unlink()
    (lost.parents[1] / "policy.pt").unlink()
    assert analyse(grid).runs.status.tolist() == ["failed", "missing"]
    assert not run_jobs(grid)
    analysis = analyse(grid)
    assert "is damaged. Delete it" in analysis.faults[0]
    assert "has lost its policy.pt" in analysis.runs.reason[1]


def test_a_seed_that_fails_to_train_does_not_hold_up_the_stored_ones(project):
    finished(study(project))
    more = STUDY.replace("seeds: 2", "seeds: 3")
    plan = plan_of(study(project, "evaluate_on: {more: {episodes: 4}}", text=more))
    assert [pack.seeds for pack in plan.evaluation_packs] == [[1, 2], [3]]


def test_two_names_for_the_same_runs_each_get_their_own_evaluations(project):
    text = STUDY + f"    {COST}\n  Twin:\n    id: measured_envs:Informing-v0\n"
    grid = study(
        project, "metrics: {cost: {reduce: max}}", "evaluate_on: {x: {episodes: 1}}", text=text
    )
    analysis = finished(grid)
    assert len(project.files()) == 2
    assert values(analysis, "cost") == [12, 12, 7, 7]
    assert analysis.is_complete


def test_an_episode_that_is_cut_off_has_its_metrics_and_says_so(project):
    text = STUDY.replace("episodes: 3", "episodes: 3, max_episode_steps: 5")
    metrics = "metrics: {cost: {reduce: sum}, last: {info: cost}}"
    analysis = finished(
        study(project, metrics, "evaluate_on: {long: {kwargs: {length: 9}}}", text=text)
    )
    assert values(analysis, "cost", "long") == [21, 21]
    assert values(analysis, "last", "long") == [7, 7]
    assert any(
        "on long, its last evaluation cut an episode off at 5" in x for x in analysis.notices
    )


def test_sampled_actions_differ_from_the_best_ones_and_repeat(project):
    text = STUDY.replace("measured_envs:Informing-v0", "Pendulum-v1")
    variants = "evaluate_on: {sampled: {deterministic: false}, same: {kwargs: {g: 10}}}"
    grid = study(project, variants, text=text)
    first = finished(grid)
    assert values(first, variant="same") == pytest.approx(values(first), rel=1e-4)
    assert values(first, variant="sampled") != pytest.approx(values(first), rel=1e-4)
    for path in evaluation_files(project):
        path.unlink()
    assert finished(grid).evaluations.equals(first.evaluations)


def test_an_algorithms_wrappers_stay_outermost_on_a_variant(project):
    stack = "wrappers: [{uses: FrameStackObservation, kwargs: {stack_size: 2}}]"
    text = STUDY.replace("ppo: {", f"ppo: {{{stack}, ")
    grid = study(project, COST, "evaluate_on: {x: {wrappers: FlattenObservation}}", text=text)
    wrappers = grid.cells[0].evaluations[1].spec.wrappers
    assert [each.uses for each in wrappers] == ["FlattenObservation", "FrameStackObservation"]
    analysis = finished(grid)
    assert values(analysis, variant="x") == values(analysis)


def test_more_episodes_and_an_accepted_edit_together_train_nothing(project):
    text = STUDY.replace("ppo: {", "ppo: {sources: notes.txt, ")
    project.write("notes.txt", "before")
    finished(study(project, text=text))
    before, text = project.stored(), text.replace("episodes: 3", "episodes: 5")
    project.write("notes.txt", "after")
    grid = study(project, text=text)
    assert plan_of(grid).packs
    accept(grid, grid.cells, LastReport(), [])
    assert finished(study(project, text=text)).run_evaluations.episodes.tolist() == [5, 5]
    assert project.stored() == before


def test_an_agent_is_evaluated_on_the_episodes_that_it_ended_with(project):
    text = STUDY.replace("seeds: 2", "seeds: 1").replace("algorithms:", "algorithms:\n  random: {}")
    first = finished(study(project, text=text))
    added = finished(study(project, COST, "evaluate_on: {dear: {kwargs: {price: 2}}}", text=text))
    assert values(added, "return", "dear") == values(first)
    assert values(added, "cost", "dear") == [24, 24]
    assert not any("other returns" in notice for notice in added.notices)


def test_the_first_releases_policies_are_evaluated_without_training(project):
    shutil.copytree(CHECKOUT / "tests/released/format-1", project.folder, dirs_exist_ok=True)
    before, text = project.stored(), project.study_file.read_text()
    envs = "{Pendulum-v1: {evaluate_on: {same: {kwargs: {g: 10}}}}}"
    analysis = finished(project.study(text.replace("[Pendulum-v1]", envs)).grid())
    assert project.stored() == before
    assert values(analysis, variant="same")[:2] == pytest.approx(values(analysis)[:2], rel=1e-4)


def test_the_metrics_may_change_across_a_resume(project):
    spec = study(project).cells[0].spec
    cost, mark, last = Metric(info="cost", reduce="sum"), Metric(info="mark"), Metric(info="cost")
    (straight,) = finish(Trainer(spec, [1], metrics=[cost, mark, last]))
    with closing(Trainer(spec, [1], metrics=[cost, mark])) as first:
        while first.steps < 140:
            first.advance()
        second = Trainer(spec, [1], metrics=[mark, last])
        second.restore([first.seed_state(0)])
    (resumed,) = finish(second)
    assert outcome(resumed) == outcome(straight)
    assert resumed.metrics[mark.key] == straight.metrics[mark.key]
    assert resumed.metrics[last.key] == straight.metrics[last.key][1:]
    assert set(resumed.values_at()) == {"return", mark.key, last.key}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("metrics: {cots: {reduce: sum}}", r"envs.Task: metrics.cots: .* Did you mean 'cost'"),
        ("metrics: {success: {}}", "at the end of an episode.* Did you mean 'is_success'"),
        ("metrics: {is_success: {reduce: max}}", "must have 'is_success' at every step"),
        ("metrics: {cost: {reduce: min}}", "'last', 'sum', 'mean' or 'max'"),
        ("metrics: {return: {}}", "'return' is always measured"),
        ("scored_by: {metric: cost}", "'cost' is not under metrics"),
        ("scored_by: {variant: heavy}", "'heavy' is not under evaluate_on"),
        ("evaluate_on: {x: {id: CartPole-v1}}", r"evaluate_on.x: its observation space is Box"),
        ("evaluate_on: {x: {id: MountainCar-v0}}", r"its action space is Discrete\(3\)"),
        ("evaluate_on: {x: {kwargs: {prize: 2}}}", "evaluate_on.x: .*prize"),
        ("evaluate_on: {x: {episode: 2}}", "Did you mean 'episodes'"),
        ("references: {expert: high}", "expected a number"),
        ("metrics: {cost: }\n    scored_by: {metric: cost}\nscore: train", "`score: train`"),
    ],
)
def test_a_mistake_is_refused_before_any_job(project, line, message):
    with pytest.raises(SeedbedError, match=message):
        study(project, line)
