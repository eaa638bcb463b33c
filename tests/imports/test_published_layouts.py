"""Invented data in the layouts of real tools: the folders in cases/, and the manual's table."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from test_imports import write_events

from seedbed.errors import SeedbedError
from seedbed.imports.cache import import_runs
from seedbed.monitor import status
from workspace import CHECKOUT

CASES = Path(__file__).with_name("cases")
RIGHT = {
    "atari-monitor-frames": [63.42, 79.85],
    "leading-nan-in-events": [264.6, 285.4, 305.9],
    "wandb-state-column": [471.5, 488.0, "failed", "failed", "failed", 480.5],
    "table-per-env": [779.0, 776.6, 805.9, 957.9, 936.5, 957.9],
    "table-per-env-with-agent": [879.3, 923.7, 883.3, 794.8, 793.9, 799.8],
    "column-per-algorithm": [2269.0, 2382.5, 2365.5, 2680.1, 3825.4, 3937.9, 4152.9, 4157.4],
    "json-array-of-records": [13.0, 12.6, 10.4, 19.8, 18.6, 20.3],
    "json-gz-xs-ys": [574.5, 554.4, 568.6, 716.8, 735.3, 691.6],
    "csv-without-header": [43, 44],
    "env-name-spelling": [11, 12, 13, 21, 22, 23],
    "json-key-per-evaluation": [40, 41, 40, 41],
    "npz-transposed": [10, 1010, 2010] * 2,
    "tab-aligned-blocks": [30, 60, 90, 120],
    "env-in-tag": [440.1, 463.9, 166.3, 198.5],
    "resumed-in-second-folder": [451.0, 473.9],
    "progress-txt-and-gzip": [1641.7, 1442.7, 1870.1, 1829.9],
}
ONCE_SETTLED = {
    "running-means-as-episodes": ("`reads.averaged: true`", {"averaged": True}, [799, 948]),
    "all-imports-fail": ("eval_reward", {"columns": {"return": "eval_reward"}}, [451.4, 465.0]),
    "column-per-seed": (
        "`return: 'rew:seed_{seed}*'`",
        {"columns": {"step": "env_step", "return": "rew:seed_{seed}*"}},
        [2241.0, 2213.7, 2533.1],
    ),
    "npy-without-steps": ("step_size", {"step_size": 5000}, [3037.2, 2991.1, 2925.3]),
    "csv-without-steps": ("step_size", {"step_size": 5000}, [23.84, 23.41, 23.51]),
}


def case(project, name):
    shutil.copytree(CASES / name, project.folder, dirs_exist_ok=True)
    return project


def load(project, source=None, **reads):
    """The runs of all entries, and all that is said about them."""
    grid, runs, said = project.grid(), [], []
    for variant in grid.variants:
        entry = variant.imports.model_dump()
        entry |= {"reads": entry["reads"] | reads, "source": source or entry["source"]}
        try:
            found = import_runs(variant.label, type(variant.imports)(**entry), grid.study)
        except SeedbedError as error:
            return [], str(error)
        runs += found.runs
        said += [*found.notices, *found.faults, *(run.reason for run in found.runs)]
        said += [notice for run in found.runs if run.logs for notice in run.logs.notices]
    return runs, " ".join(filter(None, said))


def scores(runs):
    return [round(run.score, 2) if run.status == "completed" else run.status for run in runs]


@pytest.mark.parametrize("name", RIGHT)
def test_a_study_as_first_written_gives_the_right_values(project, name):
    assert scores(load(case(project, name))[0]) == RIGHT[name]


@pytest.mark.parametrize("name", ONCE_SETTLED)
def test_what_the_files_leave_open_is_named_and_can_be_settled(project, name):
    remedy, reads, right = ONCE_SETTLED[name]
    assert remedy in load(case(project, name))[1]
    runs, said = load(project, **reads)
    assert (scores(runs), said) == (right, "")


@pytest.mark.slow(forks=True)
def test_a_study_without_any_result_fails_and_says_why(project):
    output = case(project, "all-imports-fail").snakemake("aggregate", ok=False)
    assert "none of its runs has a result" in output
    assert "seed 1 on CartPole-v1: logs/CartPole-v1/seed1/progress.csv has no column" in output


def test_status_counts_imported_runs_and_gives_their_states(project, capsys):
    status.show(case(project, "wandb-state-column").grid(), watch=True)
    output = capsys.readouterr().out
    assert re.search(r"ppo +CartPole-v1 +3 +\. +3 +\. +imported", output)
    assert "Failed: seed 3 of ppo on CartPole-v1: its state is 'crashed'" in output
    (project.folder / "runs.csv").unlink()
    status.show(project.grid(), watch=False)
    assert "nothing matches 'runs.csv'" in capsys.readouterr().out


def test_frames_are_converted_only_where_the_files_or_the_study_say_so(project):
    runs, said = load(case(project, "atari-monitor-frames"))
    assert said == ""
    assert all(95_000 < run.logs.train.steps[-1] <= 101_000 for run in runs)
    for path in project.folder.glob("logs/*/evaluations.npz"):
        path.unlink()
    runs, said = load(project)
    assert scores(runs) == ["failed", "failed"]
    assert "`reads.step_size` to 0.25" in said
    assert scores(load(project, step_size=0.25)[0]) == RIGHT["atari-monitor-frames"]


@pytest.mark.parametrize("source", ["logs/{env}/seed{seed}", "logs/{env}/seed{seed}/part_*"])
def test_a_resumed_run_has_its_whole_curve(project, source):
    runs, said = load(case(project, "resumed-in-second-folder"), source)
    assert [point.step for point in runs[0].logs.eval] == list(range(5000, 100_001, 5000))
    assert said == ""


def test_runs_that_follow_one_another_are_pointed_out_and_can_be_attempts(project):
    said = load(case(project, "json-array-of-records"))[1]
    assert "each pass is taken for a run" in said
    assert "'Iteration' is taken for env steps" in said
    assert scores(load(project, repeats="attempts")[0]) == [10.4, 20.3]


def cleanrl(project):
    write_events("runs/A-v1__ppo__1__17", [("charts/episodic_return", t, t) for t in (10, 30)])
    return [20]


def stable_baselines3(project):
    from stable_baselines3.common.logger import configure

    logger = configure("logs/A-v1_1", ["csv"])
    for step in (10, 20):
        logger.record("time/total_timesteps", step)
        logger.record("rollout/ep_rew_mean", step / 2)
        logger.dump(step)
    logger.close()
    return [10]


def zoo_benchmark(project):
    episodes = "".join(f"{value},10,1\n" for value in range(201))
    project.write("logs/benchmark/ppo-A-v1/0.monitor.csv", f"#{{}}\nr,l,t\n{episodes}")
    return [100]


def rllib(step, column):
    def write(project):
        for trial in (0, 1):
            folder = f"ray_results/PPO_A-v1_3f2a1_0000{trial}_{trial}_2025-01-01_12-00-00"
            rows = f"nan,4000.0,False,3f2a1\n20,8000.0,False,3f2a1\n{30 + trial},12000.0,True,3f2a1"
            project.write(f"{folder}/progress.csv", f"{column},{step},done,trial_id\n{rows}\n")
            project.write(f"{folder}/params.json", '{"env": "A-v1"}')
            write_events(folder, [(f"ray/tune/{column}", 1, 0)])
        return [30, 31]

    return write


def wandb_chart(project):
    keys = ["_step", "eval/mean_reward", "eval/mean_reward__MIN", "eval/mean_reward__MAX"]
    header = ["global_step", *(f"{run} - {key}" for run in ("calm-1", "warm-2") for key in keys)]
    rows = [[10, 1, 2, 2, 2, 1, 3, 3, 3], [20, 2, 5, 5, 5, *[""] * 4], [21, *[""] * 4, 2, 7, 7, 7]]
    pd.DataFrame(rows, columns=header).to_csv("A-v1.csv", index=False, quoting=1)
    return [5, 7]


def tensorboard_csv(project):
    project.write("A-v1_1.csv", "Wall time,Step,Value\n1700000000.5,10,1\n1700000001.5,20,4\n")
    return [4]


def scores_per_game(project):
    project.write("scores.json", json.dumps({"Alien": [1.5, 2], "Pong": [3, np.nan, 5]}))
    return [1.5, 2, 3, "diverged", 5]


def seedbeds_own(project):
    released = CHECKOUT / "tests/released/format-1"
    shutil.copytree(released / "results", project.folder / "other/results")
    (path,) = (released / "results/runs/ppo").rglob("metrics.json")
    return [round(json.loads(path.read_text())["eval"][-1]["mean_return"], 2)]


def of_case(name, right=None):
    def write(project):
        case(project, name)
        return right or RIGHT.get(name) or ONCE_SETTLED[name][2]

    return write


def zoo_training(project):
    case(project, "atari-monitor-frames")
    files = sorted(project.folder.glob("logs/*/evaluations.npz"))
    return [round(np.load(path)["results"][-1].mean(), 2) for path in files]


LIFETIME, MEAN = "num_env_steps_sampled_lifetime", "env_runners/episode_return_mean"
TOOLS = {
    "CleanRL": cleanrl,
    "Stable-Baselines3 or RL Zoo": zoo_training,
    "Stable-Baselines3, `progress.csv` alone": stable_baselines3,
    "RL Zoo, `logs/benchmark`": zoo_benchmark,
    "RLlib": rllib(LIFETIME, MEAN),
    "RLlib, evaluations": rllib(LIFETIME, f"evaluation/{MEAN}"),
    "RLlib, older releases": rllib("timesteps_total", "episode_reward_mean"),
    "Spinning Up": of_case("progress-txt-and-gzip", [1641.7, 1442.7]),
    "Tianshou, merged curves": of_case("column-per-seed"),
    "Weights & Biases, table of runs": of_case("wandb-state-column"),
    "Weights & Biases, a chart's CSV": wandb_chart,
    "TensorBoard, any tag": of_case("env-in-tag"),
    "TensorBoard, a downloaded CSV": tensorboard_csv,
    "Dopamine's baselines": of_case("json-array-of-records", [13.0, 12.6, 10.4]),
    "DreamerV3's scores": of_case("json-gz-xs-ys"),
    "DrQ-v2's curves": of_case("table-per-env-with-agent"),
    "TD-MPC2's curves": of_case("table-per-env"),
    "TD3's `.npy` curves": of_case("npy-without-steps"),
    "JSON with a list of scores per game": scores_per_game,
    "marl-eval, Mava or BenchMARL": of_case("json-key-per-evaluation", [40, 41]),
    "AdaStop's input": of_case("column-per-algorithm", RIGHT["column-per-algorithm"][:4]),
    "Seedbed": seedbeds_own,
}
MANUAL = (CHECKOUT / "docs/importing.md").read_text()
ROWS = re.findall(r"^\| (.+?) \| (`import: .+?) \| (\w+).* \|$", MANUAL, re.MULTILINE)


def test_the_manual_lists_every_tool():
    assert [tool for tool, _, _ in ROWS] == list(TOOLS)


@pytest.mark.parametrize(("tool", "lines", "score"), ROWS, ids=[row[0] for row in ROWS])
def test_the_manuals_lines_read_what_the_tool_writes(project, tool, lines, score):
    right = TOOLS[tool](project)
    entry = "".join(f"\n    {line.strip('`')}" for line in lines.split("<br>"))
    envs = "envs: [A]\n" * tool.startswith("AdaStop")
    assert (
        scores(load(project.study(f"{envs}score: {score}\nalgorithms:\n  a:{entry}"))[0]) == right
    )
