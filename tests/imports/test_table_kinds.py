"""One table in every kind of file and shape, and what is kept between calls."""

import gzip
import json
import math
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from test_imports import imported, write_events
from test_workspace import evaluations, run_of, spare_other_tests_processes  # noqa: F401

from seedbed.errors import SeedbedError
from seedbed.imports import cache
from seedbed.imports.tables import loading
from seedbed.runs.store import Run
from workspace import CHECKOUT

ROWS = [("007", seed, step, seed * step + 0.1) for seed in (1, 2) for step in (0, 10, 20)]
LONG = pd.DataFrame(ROWS, columns=["env", "seed", "step", "return"])
WIDE = LONG.pivot(index="step", columns="seed", values="return")
LISTS = LONG.groupby(["env", "seed"], as_index=False).agg(list)
ENV = "envs: ['007']"


def rows_in(project, source, reads="{}", rest=ENV):
    runs = imported(project, source, reads, rest).runs
    return [(x.env, x.seed, point.step, point.mean_return) for x in runs for point in x.logs.eval]


def outcomes(project, source, reads="{}", rest=ENV):
    return [run.score or run.status for run in imported(project, source, reads, rest).runs]


def nested(path):
    curves = {x.seed: {"x": x.step, "y": x[4]} for x in LISTS.itertuples()}
    path.write_text(json.dumps({"007": curves}))


def array(values):
    return lambda path: np.save(path, values)


@pytest.mark.parametrize(
    ("name", "write", "reads"),
    [
        *((f"t.csv{x}", LONG.to_csv, "{}") for x in ("", ".gz", ".bz2", ".xz")),
        ("t.dat", LONG.sample(frac=1, random_state=0).to_csv, "{}"),
        (
            "t.csv",
            lambda path: path.write_text("T\r\r" + LONG.to_csv(lineterminator="\r")),
            "{}",
        ),
        ("t.parquet", LONG.set_index(["env", "seed"]).to_parquet, "{}"),
        ("t.parquet", LISTS.to_parquet, "{}"),
        ("t.xlsx", lambda path: LONG.to_excel(path, startrow=2), "{}"),
        ("t.json", lambda path: LONG.to_json(path, orient="records", indent=1), "{}"),
        ("t.json", lambda path: LONG.to_json(path, orient="split"), "{}"),
        ("t.json", LONG.to_json, "{}"),
        ("t.json", lambda path: path.write_text(json.dumps(LONG.to_dict("list"))), "{}"),
        ("t.jsonl.gz", lambda path: LISTS.to_json(path, orient="records", lines=True), "{}"),
        ("t.json", nested, "{columns: {step: '{env}/{seed}/x', return: '{env}/{seed}/y'}}"),
        ("t.csv", WIDE.assign(mean=1).to_csv, "{columns: {return: '{seed}'}}"),
        ("t.csv", WIDE.set_axis(["a - r", "b - r"], axis=1).to_csv, "{columns: {return: '* - r'}}"),
        ("t.csv", LONG.assign(seed=list("bbbaaa")).to_csv, "{columns: {seed: seed}}"),
        ("t.csv", LONG.drop(columns="step").to_csv, "{step_size: 10}"),
        ("t.csv", LONG.assign(step=LONG.step / 100).to_csv, "{step_size: 100}"),
        ("t.csv", LONG.drop(columns="seed").to_csv, "{}"),
        (
            "t.csv",
            LONG.sort_values(["step", "seed"]).drop(columns="seed").to_csv,
            "{repeats: runs}",
        ),
        ("t.npy", array(WIDE.T), "{repeats: runs, step_size: 10}"),
        ("t.npz", lambda path: np.savez(path, **LONG.to_dict("list")), "{}"),
    ],
)
def test_every_kind_of_file_gives_the_same_curves(project, name, write, reads):
    write(project.folder / name)
    assert rows_in(project, name, reads) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("t.csv.gz", b"env,seed,score", "cannot be read"),
        ("t.csv.gz", gzip.compress(b"env,seed,score\n" * 99, mtime=0)[:30], "cannot be read"),
        ("t.xlsx", b"env,seed,score", "cannot be read"),
        ("t.parquet", b"env,seed,score", "cannot be read"),
        ("t.npy", b"", "cannot be read"),
        ("t.pkl", b"", "`reads.uses`"),
        ("t.json", b'[{"seed": 1, "score": 1},\n{"seed": 2 "score": 2}]', "line 2: is not JSON"),
        ("t.json", b'[{"seed": 1, "score": 1}, {"seed": 2, "score": "x"}]', "record 2: 'x'"),
        ("t.jsonl", b'{"seed": 1, "score": 1}\n\n{"seed": 2, "score": true}', "line 3: 'True'"),
        ("t.json", b'[{"step": [1, 2], "return": [1]}]', "record 1: .* is not as long as"),
        ("t.json", b"[[1, 2], [3, 4]]", r"shape \(2, 2\).*repeats: runs"),
        ("t.csv", b'seed,score,note\n1,1,"two\nlines"\n2,x,\n', "line 4: 'x'"),
        ("t.csv", b"seed,score\n" + b"1,1\n" * 99 + b"2,1,5\n", "line 101: has more cells"),
        ("t.csv", b"step,seed_1,seed_2\n1,2,3\n", "return: 'seed_{seed}'"),
        ("t.csv", b"step,return,metric\n1,2,reward\n1,1,success\n", "several metrics"),
        ("t.csv", b",return\n0,1\n1,2\n", "repeats: runs.*step_size"),
        ("t.csv", b"0\n1.5\n2.5\n", "no column 'return'"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(project, name, content, expected):
    (project.folder / name).write_bytes(content)
    with pytest.raises(SeedbedError, match=expected):
        imported(project, name, rest=ENV)


def test_the_size_limit_holds_for_what_a_compressed_file_contains(project, monkeypatch):
    monkeypatch.setattr(loading, "MAX_MB", 1)
    (project.folder / "t.csv.gz").write_bytes(gzip.compress(b"seed,score\n" + b"1,1\n" * 300_000))
    with pytest.raises(SeedbedError, match="more than the limit of 1 MB"):
        imported(project, "t.csv.gz", rest=ENV)


def test_pickled_arrays_are_not_loaded(project):
    np.save("t.npy", np.array([{"a": 1}]))
    with pytest.raises(SeedbedError, match="allow_pickle"):
        imported(project, "t.npy", rest=ENV)


def test_one_of_several_sheets_must_be_chosen(project):
    with pd.ExcelWriter("t.xlsx") as book:
        LONG.assign(seed=LONG.seed + 5).to_excel(book, sheet_name="SAC")
        LONG.to_excel(book, sheet_name="PPO")
    with pytest.raises(SeedbedError, match=r"where: {sheet: 'SAC'}"):
        rows_in(project, "t.xlsx")
    assert rows_in(project, "t.xlsx", "{where: {sheet: PPO}}") == ROWS


def test_bare_numbers_start_at_the_first_step(project):
    np.savetxt("t.txt", [1.5, 2.5])
    reads = "{step_size: 10, first_step: 5}"
    assert rows_in(project, "t.txt", reads) == [("007", 1, 5, 1.5), ("007", 1, 15, 2.5)]


@pytest.mark.parametrize(
    ("log", "other", "content"),
    [
        ("step,reward\n10,1", "seed.txt", "42"),
        ("step,reward\n10,1", "sizes.json", "[64]"),
        ("step,return\n10,1,5", "best.json", '{"score": 99}'),
    ],
)
def test_another_file_does_not_stand_in_for_a_log_that_is_not_read(project, log, other, content):
    project.write("1/log.csv", log)
    project.write(f"1/{other}", content)
    assert outcomes(project, "{seed}") == ["failed"]


def test_runs_with_one_evaluation_each_are_not_parts_of_one(project):
    for step in (1000, 1024):
        project.write(f"t{step}.csv", f"step,return\n{step},1")
    with pytest.raises(SeedbedError, match="matches several runs"):
        imported(project, "t*.csv", rest=ENV)


def test_a_seeds_column_that_ends_early_is_a_failed_run(project):
    project.write("t.csv", "step,mean,seed1,seed2\n10,1,1,1\n20,2,2,\n")
    assert outcomes(project, "t.csv", "{columns: {return: 'seed{seed}'}}") == [2, "failed"]


def test_a_crashed_row_gives_way_to_its_rerun(project):
    project.write("t.csv", "State,seed,score,agent,Agent\nfinished,1,9,a,A\ncrashed,1,2,a,A\n")
    found = imported(project, "t.csv", rest=ENV)
    assert [run.score for run in found.runs] == [9]
    assert "its state is 'crashed'" in found.notices[0]


def test_passes_that_a_column_tells_apart_are_not_numbered_as_seeds(project):
    LONG.drop(columns="seed").assign(level=list("aaabbb")).to_csv("t.csv", index=False)
    (run,) = imported(project, "t.csv", rest=ENV).runs
    assert "rows that differ in 'level'" in " ".join(run.logs.notices)


def test_a_path_and_a_column_may_not_disagree_on_the_number_of_runs(project):
    LONG.to_csv("t_1.csv")
    assert "several seeds (1, 2)" in imported(project, "t_{seed}.csv", rest=ENV).faults[0]


def test_tables_of_a_resumed_run_are_joined_and_those_of_two_runs_are_not(project):
    project.write("1/a/log.csv", "step,return\n10,1\n20,1\n30,1\n")
    project.write("1/b/log.csv", "step,return\n30,2\n40,2\n")
    assert [row[2:] for row in rows_in(project, "{seed}")] == [(10, 1), (20, 1), (30, 2), (40, 2)]
    project.write("1/b/log.csv", "step,return\n11,2\n41,2\n")
    assert "several tables hold returns" in imported(project, "{seed}", rest=ENV).faults[0]


@pytest.mark.parametrize(
    ("returns", "losses", "expected"),
    [
        ([math.nan, 1, math.nan, 2], [math.nan, 1, 1, 1], 2),
        ([math.nan, 1, math.nan, math.nan], [1] * 4, "diverged"),
        ([math.nan] * 4, [1] * 4, "diverged"),
        ([1] * 4, [math.nan] * 4, "diverged"),
        ([1] * 4, [1, math.nan, 1, 1], "diverged"),
    ],
)
def test_nan_in_events(project, returns, losses, expected):
    tags = {"eval/mean_reward": returns, "loss": losses}
    write_events("1", [(tag, t, x) for tag in tags for t, x in enumerate(tags[tag])])
    assert outcomes(project, "{seed}") == [expected]


@pytest.mark.parametrize(("counts", "is_doubted"), [(1, False), (3, True), (0, True)])
def test_evenly_spaced_rows_may_be_means_unless_episodes_are_counted(project, counts, is_doubted):
    rows = pd.DataFrame({"step": range(1000, 400_000, 1000), "return": 1})
    (rows.assign(episode=rows.index * counts) if counts else rows).to_csv("t.csv", index=False)
    (run,) = imported(project, "t.csv", rest=f"{ENV}\nscore: train").runs
    assert ("reads.averaged" in " ".join(run.logs.notices)) == is_doubted


class TestStoredRuns:
    PATTERN = "other/runs/ppo/{env}/*/seed-{seed}"

    @pytest.fixture
    def folder(self, project):
        shutil.copytree(CHECKOUT / "tests/released/format-1/results", project.folder / "other")
        return next(project.folder.glob("other/runs/ppo/*/*/seed-1"))

    def test_a_failed_run_stays_failed(self, project, folder):
        run = Run(None, 2, folder.with_name("seed-2"))
        run.claim(wait=False).close()
        run.fail("out of memory")
        project.write(run.folder / "attempt-1/out/log.csv", "step,return\n999999,1\n")
        runs = imported(project, self.PATTERN).runs
        assert [(run.status, run.reason) for run in runs[1:]] == [("failed", "out of memory")]

    def test_other_settings_are_not_attempts(self, project, folder):
        metrics = json.loads((folder / "metrics.json").read_text())
        metrics["spec"]["params"]["gamma"] = 0.5
        project.write(folder.parent.with_name("x") / "seed-1/metrics.json", json.dumps(metrics))
        with pytest.raises(SeedbedError, match="trained with different settings"):
            imported(project, self.PATTERN)


class TestOwnFunction:
    READS = "{uses: 'own_reader:read'}"

    @pytest.fixture
    def reader(self, project, monkeypatch):
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        monkeypatch.setattr(sys, "path", list(sys.path))

        def write(body):
            sys.modules.pop("own_reader", None)
            project.write("own_reader.py", f"import pandas as pd\ndef read(path): return {body}")

        yield write
        sys.modules.pop("own_reader", None)

    def test_it_gets_the_folder_and_an_edit_applies(self, project, reader):
        project.write("1/x.dat", "10 3\n")
        for factor in (1, 2):
            reader(f"{factor} * pd.read_csv(path / 'x.dat', sep=' ', names=['step', 'return'])")
            assert outcomes(project, "{seed}", self.READS) == [3 * factor]

    @pytest.mark.parametrize(
        ("body", "cause"), [("1 / 0", "ZeroDivisionError"), ("[]", "not list")]
    )
    def test_its_fault_is_named(self, project, reader, body, cause):
        reader(body)
        with pytest.raises(SeedbedError, match=f"own_reader:read .*{cause}"):
            imported(project, project.write("x.dat", "").name, self.READS, ENV)

    def test_an_edit_reads_a_commands_logs_again_without_training(self, project, reader):
        for factor in (1, 2):
            reader(f"{factor} * pd.read_csv(path / 'x', sep=' ', names=['step', 'return'])")
            run = run_of(project, "echo 100 3 > $SEEDBED_OUT/x", self.READS)
            assert evaluations(run) == [3 * factor]
        assert len(project.files("attempt-*")) == 1


class TestReadingOnce:
    @pytest.fixture
    def reads(self, monkeypatch):
        calls, read_csv = [], pd.read_csv
        monkeypatch.setattr(pd, "read_csv", lambda *a, **k: calls.append(a) or read_csv(*a, **k))
        return calls

    def test_a_second_call_reads_nothing_until_a_file_or_setting_changes(
        self, project, monkeypatch
    ):
        project.write("t.csv", "seed,step,return\n1,10,1\n1,20,2\n")
        assert outcomes(project, "t.csv") == [2]
        with monkeypatch.context() as patch:
            patch.delattr(loading, "load")
            assert outcomes(project, "t.csv") == [2]
        assert outcomes(project, "t.csv", rest=f"{ENV}\nsteps: 10") == [1]
        project.write("t.csv", "seed,step,return\n1,10,7\n1,20,2\n")
        assert outcomes(project, "t.csv", rest=f"{ENV}\nsteps: 10") == [7]
        (kept,) = cache.CACHE.iterdir()
        kept.write_bytes(kept.read_bytes()[:50])
        assert outcomes(project, "t.csv", rest=f"{ENV}\nsteps: 10") == [7]

    def test_entries_share_one_reading_of_their_table(self, project, reads):
        project.write("t.csv", "algo,seed,score\nx,1,1\ny,1,2\n")
        assert [outcomes(project, "t.csv", f"{{where: {{algo: {x}}}}}") for x in "xy"] == [[1], [2]]
        assert len(reads) == 1

    @pytest.mark.slow
    def test_a_large_table_is_checked_before_training_but_not_in_a_dry_run(self, project):
        project.write("t.csv", "step,return\n" + "1000000,1\n" * 600_000 + "2,oops\n")
        project.study("{envs: [A], algorithms: {a: {import: t.csv}, b: {command: 'true {seed}'}}}")
        assert "oops" not in project.snakemake("--dry-run")
        assert "line 600002: 'oops'" in project.snakemake(ok=False)
        assert not (project.folder / "results/runs").exists()
