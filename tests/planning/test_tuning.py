"""The rounds of a tuned study, over stored runs whose scores the tests choose."""

import math
import random
import re
import shutil

import pytest

from seedbed.analysis.analyse import analyse
from seedbed.errors import SeedbedError
from seedbed.planning import accepting, rounds
from seedbed.planning.outlook import outlook
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import make_plan
from seedbed.planning.proposing import propose
from seedbed.planning.resolving import resolve
from seedbed.report import findings
from seedbed.report.tables.tuning_files import trial_runs, tuned_study
from seedbed.runs.model import EvalPoint, Metrics, Training
from seedbed.runs.store import Run
from seedbed.study.builtin import BUILTIN
from seedbed.study.loading import load_study
from seedbed.study.spec import digest_of
from seedbed.study.tuning import TUNING_SEEDS
from stored_scores import page_text

STUDY = """
seeds: 3
steps: 100
statistics: {resamples: 200}
tuning: {trials: 14, seeds: 2}
envs: [A]
algorithms:
  mine:
    command: x {env} {seed} {lr} {layers} {kind}
    params: {lr: 0.5}
    tune: {lr: {log: [1e-5, 0.1]}, layers: [3, 1, 2], kind: [a, b]}
"""


def peak(spec, seed):
    return 100 - abs(math.log10(spec.params["lr"]) + 3) + random.Random(seed).random()


def store(run, score):
    """`score` may be "crash", "diverged", or the returns at half the steps and at the end."""
    run.folder.mkdir(parents=True, exist_ok=True)
    if score == "crash":
        return run.fail("it crashed")
    steps, has_diverged = run.spec.steps, score == "diverged"
    curve = score if isinstance(score, tuple) else (0, 0 if has_diverged else score)
    points = [EvalPoint(step=steps * k // 2, mean_return=x) for k, x in enumerate(curve, 1)]
    metrics = Metrics(
        algorithm=run.spec.algorithm,
        env=run.spec.env,
        seed=run.seed,
        status="diverged" if has_diverged else "completed",
        steps=steps,
        diverged_at=steps if has_diverged else None,
        spec=run.spec,
        eval=points,
        train=Training(),
        provenance={},
        weights_digest=None,
    )
    run.metrics_path.write_text(metrics.model_dump_json())


def planned_runs(grid, cores=1):
    return [
        Run.of(spec, seed, grid.results)
        for pack in make_plan(grid, Capacity(cores, 10**5)).packs
        for spec in pack.trials.values() or [pack.spec]
        for seed in pack.seeds
    ]


def finish(project, study=STUDY, score=peak, share=1, cores=1):
    """The last grid and how many runs it took. With `share`, each round is left half done."""
    grid, trained = project.study(study).grid(), 0
    while runs := planned_runs(grid, cores):
        for run in runs[::-1][: math.ceil(share * len(runs))]:
            store(run, score(run.spec, run.seed))
            trained += 1
        grid = project.grid() if share < 1 else rounds.advance(grid)
    return grid, trained


def tried(grid):
    return [trial.values for search in grid.searches for trial in search.trials]


def test_the_best_trial_is_trained_on_fresh_seeds_and_only_those_reach_the_results(project):
    grid, trained = finish(project)
    table, (cell,) = trial_runs(grid), grid.cells
    assert trained == 14 * 2 + 3
    assert table.lr[0] == 0.5
    assert set(table.seed) == set(TUNING_SEEDS[:2])
    means = table.groupby("trial").score.mean().astype(float)
    assert set(table.trial[table.chosen == "true"]) == {means.idxmax()}
    assert cell.spec.params == cell.tuned == grid.searches[0].trials[means.idxmax()].values
    analysis = analyse(grid)
    assert analysis.runs.seed.tolist() == [1, 2, 3]
    overstated = float(re.search(r", n = 3\|(.*?)\|", page_text(analysis))[1])
    assert overstated == pytest.approx(means.max() - analysis.runs.score.mean(), rel=0.01)


def test_later_trials_lie_nearer_the_optimum_than_random_ones(project):
    def distance(trials):
        return sum(abs(math.log10(values["lr"]) + 3) for values in trials) / len(trials)

    grid, _ = finish(project, STUDY.replace("trials: 14, seeds: 2", "trials: 32, seeds: 1"))
    assert distance(tried(grid)[8:]) < distance(propose(grid.searches[0].space, [], range(200)))


def test_the_trials_do_not_depend_on_cores_interruptions_or_the_order_of_keys(project):
    straight, _ = finish(project)
    shutil.rmtree("results")
    study = STUDY.replace("layers: [3, 1, 2], kind: [a, b]", "kind: [a, b], layers: [1, 2, 3]")
    interrupted, _ = finish(project, study.replace("mine", "ours"), share=0.6, cores=7)
    assert tried(interrupted) == tried(straight)


def test_raising_trials_keeps_those_done(project):
    before, _ = finish(project)
    more = project.study(STUDY.replace("trials: 14", "trials: 19")).grid()
    assert tried(more)[:14] == tried(before)
    assert len(planned_runs(more)) == 2 * 2
    assert "round 3 of 5, tuning, with 14 of 19 trials done" in rounds.describe(more)[0]


def test_the_trials_of_a_release_stay_the_same(project):
    """Or an upgrade, of Optuna too, would tune every stored study again."""
    study = """
        steps: 100
        tuning: {trials: 10, seeds: 1}
        envs: [CartPole-v1, Pendulum-v1]
        algorithms:
    """ + "".join(f"\n          {name}: {{tune: auto}}" for name in BUILTIN)
    grid, _ = finish(project, study, lambda spec, _: spec.params["learning_rate"] * 100 % 1)
    assert all(trial.is_completed for search in grid.searches for trial in search.trials)
    untuned = project.study(study.replace("{tune: auto}", "").replace("tuning:", "x-t:")).grid()
    firsts = {search.trials[0].cells[0].spec.digest for search in grid.searches}
    assert firsts == {spec.digest for spec in untuned.specs}
    assert digest_of(tried(grid)) == "fe7a6653c54c024d"


def test_a_trial_without_a_score_ranks_last_and_is_not_tried_again(project):
    def score(spec, seed):
        if spec.params["layers"] < 3 and seed == TUNING_SEEDS[0]:
            return ["crash", "diverged"][spec.params["layers"] - 1]
        return 1000 if spec.params["layers"] < 3 else -5

    grid, _ = finish(project, score=score)
    assert grid.cells[0].tuned["layers"] == 3
    assert set(trial_runs(grid).status) == {"completed", "failed", "diverged"}
    assert not planned_runs(project.grid())
    assert analyse(grid).is_complete


@pytest.mark.parametrize(
    ("reason", "is_tried_again"),
    [
        ("MemoryError", True),
        ("[Errno 28] No space left on device", True),
        ("torch.OutOfMemoryError: CUDA out of memory", False),
    ],
)
def test_a_shortage_on_the_node_is_not_the_trials_fault(project, reason, is_tried_again):
    first = planned_runs(project.study(STUDY).grid())[0]
    first.folder.mkdir(parents=True)
    first.fail(reason)
    assert (first in planned_runs(project.grid())) == is_tried_again


def test_where_no_trial_gives_a_score_there_are_no_results_and_all_can_be_tried_again(project):
    grid, _ = finish(project, score=lambda *_: "crash")
    (search,) = grid.searches
    assert search.has_failed
    assert rounds.why_failed(search).endswith("it crashed")
    rounds.forget_failures(grid, search)
    assert finish(project)[0].searches[0].chosen is not None


def test_a_damaged_run_does_not_pass_for_a_bad_trial(project):
    finish(project)
    project.files()[0].write_text("{")
    with pytest.raises(SeedbedError, match="is damaged"):
        project.grid()


def test_at_a_cap_the_faster_trial_wins(project):
    grid, _ = finish(project, score=lambda spec, seed: (peak(spec, 0), 500))
    assert grid.cells[0].tuned == max(tried(grid), key=lambda x: -abs(math.log10(x["lr"]) + 3))


def test_values_that_do_not_go_together_are_an_invalid_trial(project):
    study = """
        tuning: {trials: 8, seeds: 1}
        envs: [CartPole-v1]
        algorithms:
          ppo: {tune: {num_steps: [2, 64], update_epochs: {range: [1, 9]}}, params: {num_envs: 1}}
    """
    table = trial_runs(finish(project, study, lambda *_: 9)[0])
    assert ((table.status == "invalid") == (table.num_steps == 2)).all()
    assert "num_minibatches is too large" in table.reason[table.num_steps == 2].iloc[0]
    assert {type(epochs) for epochs in table.update_epochs} == {int}


def test_per_study_chooses_one_setting_and_no_env_outweighs_the_others(project):
    def score(spec, _):
        return {"A": [1000, 0, 0], "B": [0, 1, 0.9], "C": [0, 0.5, 1]}[spec.env][
            spec.params["layers"] - 1
        ]

    study = STUDY.replace("[A]", "[A, B, C]").replace("seeds: 2", "seeds: 1, per: study")
    grid, _ = finish(project, study, score)
    assert [cell.tuned["layers"] for cell in grid.cells] == [3, 3, 3]
    assert list(rounds.chains(grid).values()) == [["A", "B", "C"]]


def test_the_tuned_study_spells_out_the_rule_for_adding_seeds(project):
    grid = project.study("{seeds: {max: 30}, envs: [CartPole-v1], algorithms: [ppo]}").grid()
    assert "seeds:\n  start: 5\n  add: 5\n  max: 30\n" in tuned_study(grid)


def test_the_tuned_study_finds_the_same_runs_and_the_outlook_held(project):
    study = STUDY.replace("[A]", "{A: {}, 'b: c': {steps: 50}}").replace("{kind}", "{kind} {v}")
    study = study.replace("seeds: 3", "seeds: {start: 2, add: 3, max: 8}\nreport: {order: [mine]}")
    study += (
        "    sweep: {v: [0, '1e3']}\n  other: {command: 'y {env} {seed} {lr}', params: {lr: 9}}"
    )
    (line,) = outlook(project.study(study).grid())
    assert "at least 124 and at most 160 runs" in line
    grid, trained = finish(project, study)
    assert 124 < trained <= 160
    assert not outlook(grid)
    again = rounds.advance(resolve(load_study([project.write("tuned.yaml", tuned_study(grid))])))
    assert not again.searches
    assert analyse(again).runs.path.tolist() == analyse(grid).runs.path.tolist()
    assert "but not other" in " ".join(findings.doubts(analyse(grid)))


def test_an_accepted_edit_covers_every_round(project):
    project.write("x.py", "a = 1")
    before, _ = finish(project, STUDY.replace("command: x", "command: python x.py"))
    project.write("x.py", "a = 2")
    edited = project.grid()
    assert len(planned_runs(edited)) == 8 * 2
    said = accepting.accept(edited, edited.cells, accepting.LastReport(), [])
    assert "  mine on A: 14 trials" in said
    assert not planned_runs(project.grid())
    assert tried(project.grid()) == tried(before)


def test_short_trials_share_a_job_but_leave_no_core_idle(project):
    def jobs(steps, capacity):
        study = f"{{steps: {steps}, envs: [CartPole-v1], algorithms: {{ppo: {{tune: auto}}}}}}"
        return len(make_plan(project.study(study).grid(), capacity).packs)

    assert jobs(10_000, Capacity(1, 10**5)) == jobs(10_000, Capacity(100)) == 1
    assert jobs(10_000, Capacity(4, 10**5)) == 4
    assert jobs(10**6, Capacity(100)) == 8


@pytest.mark.parametrize(
    ("entry", "rest", "message"),
    [
        ("{tune: auto}", "seeds: [1, 1000000002]", "1000000002 is among those kept for tuning"),
        ("{}", "tuning: {trials: 5}", "no algorithm has `tune`"),
        ("{tune: true}", "", "tune: expected `auto`, or a mapping"),
        ("{tune: {gama: [0.9]}}", "", "Did you mean 'gamma'"),
        ("{tune: {gamma: 0.9}}", "", "tune.gamma: expected a list"),
        ("{tune: {gamma: {range: [0.5, 2]}}}", "", "tune.gamma: it cannot be 2"),
        ("{tune: {gamma: {log: [0, 1]}}}", "", "must start above 0"),
        ("{tune: {gamma: {log: [1, 0.1]}}}", "", "low end must come first"),
        ("{tune: {num_steps: {range: [8.5, 64]}}}", "", "ends must be whole"),
        ("{tune: {gamma: [1]}, sweep: {gamma: [1]}}", "", "both swept and tuned"),
        ("{tune: auto, command: x}", "", "`auto` is for ppo"),
        ("{tune: {seed: [1]}, command: 'x {seed}'}", "", "has no {seed} of its own"),
        ("{tune: auto, steps: 5}, a2c: {tune: auto}", "", "tuning.steps: is needed"),
        ("{tune: auto}", "tuning: {trials: 1000, seeds: 1000}", "past the limit"),
    ],
)
def test_a_mistake_is_named(project, entry, rest, message):
    with pytest.raises(SeedbedError, match=message):
        project.study(f"envs: [CartPole-v1]\nalgorithms: {{ppo: {entry}}}\n{rest}").grid()
