"""Tables and logs from elsewhere, as people really save them."""

import json

import numpy as np
import pandas as pd
import pytest

from seedbed.analysis.analyse import analyse
from seedbed.errors import SeedbedError
from seedbed.imports.cache import import_runs
from seedbed.imports.paths import files_under
from seedbed.imports.readers import read_logs
from seedbed.runs.model import final_score
from seedbed.study.reads import Reads

CLEAN = [("Pong", 1, 1234.5), ("Pong", 2, -0.25)]


def imported(project, source, reads="{}", rest=""):
    grid = project.study(
        f"algorithms: {{a: {{import: '{source}', reads: {reads}}}}}\n{rest}"
    ).grid()
    return import_runs("a", grid.variants[0].imports, grid.study)


def runs_in(project, text, reads="{}", rest=""):
    (project.folder / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [(run.env, run.seed, run.score) for run in imported(project, "t.csv", reads, rest).runs]


@pytest.mark.parametrize(
    "text",
    [
        "env,seed,score\nPong,1,1234.5\nPong,2,-0.25",
        "\ufeff Env ; SEED ; Score \r\nPong;1;1234,5\r\n;;\r\n\r\nPong;2;-0,25\r\n",
        "score\tnote\tseed\tGame\n-.25\t\t2.0\tPong \n1.2345e3\ta, b; c\t1\tPong\n",
        'Results, final\n\nsep=,\n,env,seed,score,\n0,Pong,1,"1,234.50",\n1,Pong,2,\u22120.25,\n',
        "env,seed,score\nPong,1,1234.5\nPONG.,2,-0.25",
        "env;seed;score\rPong;1;1.234,5\rPong;2;-0,25\r",
        "env;seed;score\nPong;1;1\u00a0234.5\nenv;seed;score\nPong;2;-0.25\nPong;2;-0.25\n",
        'env,seed,score,note\nPong,1,1234.5,"two\nlines, here"\nPong,2,-0.25\n',
        '{"env": "Pong", "seed": 1, "score": 1234.5}\n\n{"seed": 2, "env": "Pong", "score": -0.25}',
    ],
)
def test_a_table_as_saved_reads_like_a_clean_one(project, text):
    assert runs_in(project, text) == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("env;seed;score\nA;1;1,234\n", r"line 2: '1,234' .* could be 1234 or 1.234.*decimal"),
        ("env;seed;score\nA;1;1.234\n", r"could be 1.234 or 1234"),
        ("env,seed,score\nA,1,12,5\n", "line 2: has more cells"),
        ("env,seed,score\nA,1,3\nA,1,4\n", "two scores: see lines 2 and 3"),
        ("env,score\nA,3\nA,4\n", "no seed column"),
        ("env,seed,score\nA,1,3 +/- 1\n", "line 2: '3 \\+/- 1' in column 'score' is not a number"),
        ("env,seed,score\nA,1,3\nA,mean,3\n", "line 3: 'mean' in column 'seed'"),
        ("env,seed,score\nA,1,3\n,2,4\n", "line 3: .* 'env' is empty"),
        ("env,seed,score,Score\nA,1,3,4\n", "could each be 'score'"),
        ("env,seed,reward\nA,1,3\n", "no column 'return' or 'score'.*reads.columns"),
        ("env,seed,score\n", "no rows"),
        ("env,seed,score\nA,1,3\nA,2,3\nTotal,3,6\n", "'Total' does not look like an env"),
        ('env,seed,score,note\nA,1,3,"oops\nA,2,4,x\nA,3,5,x\n', "a quote is never closed"),
        ("algorithm,env,seed,score\nx,A,1,3\ny,A,2,4\n", "several algorithms.*where"),
        ("env,seed,score,measure\nA,1,3,train\n", "Set `score: train`"),
        ("env,seed,score\nÄ,1,3\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(project, text, expected):
    with pytest.raises(SeedbedError, match=expected):
        runs_in(project, text)


def test_options_settle_what_is_ambiguous(project):
    text = "algo;task;run;final\nx;A;1;1,234\ny;A;1;2,000\n"
    reads = "{decimal: ',', where: {algo: x}, columns: {score: final}}"
    assert runs_in(project, text, reads) == [("A", 1, 1.234)]


def test_the_order_of_a_curves_rows_does_not_matter(project):
    rows = [f"A,1,{step},{step / 10}" for step in range(100, 1300, 100)]
    for order in (rows[::-1], sorted(rows), list(np.random.default_rng(0).permutation(rows))):
        assert runs_in(project, "\n".join(["env,seed,step,return", *order])) == [("A", 1, 120)]


def test_longer_runs_are_cut_to_the_budget_and_other_envs_are_named(project):
    text = "env,seed,step,return\na,1,100,1\na,1,200,2\nB,1,100,3\n"
    assert runs_in(project, text, rest="envs: [A]\nsteps: 100") == [("A", 1, 1)]
    notices = " ".join(imported(project, "t.csv", rest="envs: [A]\nsteps: 100").notices)
    assert "not under envs: B" in notices
    assert "are cut" in notices


def test_rllibs_early_nan_is_not_divergence(project):
    text = "timesteps_total,episode_reward_mean\n100,nan\n200,20\n300,30\n"
    reads = "{columns: {step: timesteps_total, return: episode_reward_mean}}"
    assert runs_in(project, text, reads, "envs: [A]\nscore: train") == [("A", 1, 30)]


def write_events(folder, scalars, suffix=""):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(folder, filename_suffix=suffix, max_queue=10**6) as writer:
        for tag, step, value in scalars:
            writer.add_scalar(tag, value, step)


def test_every_tensorboard_scalar_arrives(project):
    write_events("log", [("charts/episodic_return", i // 3, i) for i in range(10_500)])
    logs = read_logs(files_under(project.folder), Reads(), "train")
    assert logs.train.returns == list(range(10_500))


def test_a_resumed_tensorboard_log_is_one_rising_curve(project):
    write_events("log", [("eval/x", step, 1) for step in (10, 20, 30)], ".a")
    write_events("log", [("eval/x", step, 2) for step in (20, 30, 40)], ".b")
    logs = read_logs(files_under(project.folder), Reads(tag="eval/x"), "eval")
    assert [(p.step, p.mean_return) for p in logs.eval] == [(10, 1), (20, 2), (30, 2), (40, 2)]


def test_only_a_loss_that_is_not_finite_means_divergence(project):
    healthy = [("charts/episodic_return", 5, 1), ("losses/explained_variance", 5, np.nan)]
    write_events("a", healthy)
    write_events("b", [*healthy, ("losses/td_loss", 7, np.inf)])
    found = [read_logs(files_under(project.folder / name), Reads(), "train") for name in "ab"]
    assert [logs.diverged_at for logs in found] == [None, 7]


def test_a_pattern_finds_envs_with_a_slash(project):
    for seed in (1, 12):
        project.write(f"logs/ALE/Pong-v5/seed{seed}/log.csv", f"step,return\n10,{seed}\n")
    runs = imported(
        project, "logs/{env}/seed{seed}", "{counts: decisions}", "envs: [ALE/Pong-v5]"
    ).runs
    assert [(run.env, run.seed, run.score) for run in runs] == [
        ("ALE/Pong-v5", s, s) for s in (1, 12)
    ]


class TestRealLogs:
    STUDY = "envs: [CartPole-v1]\nsteps: 10000\n"

    def test_cleanrl(self, project, data):
        pattern = data / "logs/cleanrl/{env}__my_ppo__{seed}__*"
        found = imported(project, pattern, "tensorboard", self.STUDY + "score: train")
        assert [run.score for run in found.runs] == pytest.approx([38.10, 38.87, 46.31], abs=0.005)
        assert len(found.notices) == 2
        assert "__2__1798198975: its logs end at step 3,0" in found.notices[1]
        with pytest.raises(SeedbedError, match="Set `score: train`"):
            imported(project, pattern, "tensorboard", self.STUDY)

    def test_faulty_cleanrl(self, project, data):
        silent, diverged = (
            imported(project, data / f"logs/cleanrl_faulty/{{env}}__{name}__{{seed}}__*").runs[0]
            for name in ("ppo", "dqn_nan")
        )
        assert (silent.status, diverged.status) == ("failed", "diverged")
        assert "losses/value_loss" in silent.reason

    @pytest.mark.parametrize("reads", ["sb3", "tensorboard", "{}"])
    def test_stable_baselines3(self, project, data, reads):
        runs = imported(project, data / "logs/sb3/{env}/seed{seed}", reads, self.STUDY).runs
        assert [run.status for run in runs] == ["completed", "failed", "completed"]
        assert [runs[0].score, runs[2].score] == pytest.approx([161.0, 190.67], abs=0.005)

    def test_zoo(self, project, data):
        train = read_logs([data / "logs/zoo/ppo-Pendulum-v1.monitor.csv"], Reads(), "train").train
        assert (len(train.returns), train.steps[-1]) == (750, 150_000)
        assert np.mean(train.returns) == pytest.approx(-172.225, abs=5e-4)
        (run,) = imported(project, data / "logs/zoo/dqn-{env}.*", "sb3").runs
        means = [point.mean_return for point in run.logs.eval]
        assert means == pytest.approx([134.5, 182.8, 500, 98.2, 171.1])
        assert final_score([], run.logs.train, "train") == pytest.approx(158.39)

    def test_weights_and_biases(self, project, data):
        reads = "{columns: {step: counters/total_frames, return: eval/reward/episode_reward_mean}}"
        (run,) = imported(project, data / "logs/wandb/history_export.csv", reads, "envs: [A]").runs
        means = [point.mean_return for point in run.logs.eval]
        assert (len(means), np.mean(means)) == (26, pytest.approx(0.0120307, abs=5e-8))


@pytest.mark.slow
def test_names_that_the_locale_cannot_spell_reach_the_tables(project):
    project.write("scores.csv", "env,seed,score\nPong,1,3\nPong,2,5\nGröße,1,7\n")
    project.study("{envs: [Pong], algorithms: {λ-return: {import: scores.csv}}}")
    project.environment |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert r"not under envs: Gr\xf6\xdfe" in project.tables_only()
    assert project.table("runs").set_index("algorithm").score["λ-return"].tolist() == [3, 5]
    assert r"\u03bb-return" in project.seedbed("status", "--configfile", "study.yaml")


@pytest.mark.slow(forks=True)
def test_diamonds_published_aggregates_through_snakemake(project, data):
    games = json.loads((data / "scores/atari100k_diamond.json").read_text())
    rows = [(game, seed, x) for game, scores in games.items() for seed, x in enumerate(scores)]
    pd.DataFrame(rows, columns=["env", "seed", "score"]).to_csv("diamond.csv", index=False)
    ranges = pd.read_csv(data / "scores/atari_human_random.csv").itertuples()
    study = {
        "envs": {row.game: {"score_range": [row.random, row.human]} for row in ranges},
        "algorithms": {"diamond": {"import": "diamond.csv"}},
        "statistics": {"intervals": "percentile"},
    }
    project.study(json.dumps(study)).snakemake()
    found = project.table("aggregates").set_index("metric")
    expected = {"iqm": 0.640787, "mean": 1.459024, "median": 0.373414, "optimality_gap": 0.480196}
    assert found.estimate.to_dict() == pytest.approx(expected, abs=1e-6)
    assert (found.low.iqm, found.high.iqm) == pytest.approx((0.578, 0.707), abs=0.002)


@pytest.mark.slow(forks=True)
def test_td3s_published_curves_through_snakemake(project, data):
    reads = "{format: table, columns: {return: eval_return}}"
    source = data / "scores/td3_paper_curves.csv"
    project.study(f"algorithms: {{td3: {{import: {source}, steps: 1e6, reads: {reads}}}}}")
    project.tables_only()
    assert project.table("summary")["mean"].tolist() == pytest.approx(
        [9566.56, 3390.79, 4412.89], abs=0.005
    )
    peaks = analyse(project.grid()).bands.groupby("env")["mean"].max()
    assert peaks.tolist() == pytest.approx([9636.95, 3564.07, 4682.82], abs=0.01)
