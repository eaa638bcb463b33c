"""A folder with a study in it, driven as a user would drive it."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import fork_server
from seedbed.orchestration import frozen
from seedbed.orchestration.invocation import ENTRY
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import make_plan
from seedbed.planning.resolving import resolve
from seedbed.planning.rounds import advance
from seedbed.study.loading import load_study

CHECKOUT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent


class Project:
    def __init__(self, folder, forks=True):
        """With `forks`, `call` runs Snakemake and Seedbed's jobs through `fork_server`.

        They start afresh once a test changes `environment`, which libraries read as they load.
        """
        self.folder = folder
        self.study_file = folder / "study.yaml"
        self.reports = folder / "results" / "reports" / "study"
        path = os.pathsep.join([str(BIN), os.environ["PATH"]])
        self.environment = os.environ | {"PATH": path, "PYTHONPATH": str(CHECKOUT / "tests")}
        self._forks_in = dict(self.environment) if forks else None

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def study(self, text):
        self.write("study.yaml", text)
        return self

    def case(self, name):
        """Copies one of tests/cases here."""
        shutil.copytree(CHECKOUT / "tests/cases" / name, self.folder, dirs_exist_ok=True)
        return self

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def scores(self, *arguments, **options):
        """Runs the study. For each algorithm, its scores by env and seed."""
        self.tables_only(*arguments, **options)
        return self.table("runs").groupby("algorithm").score.agg(list).to_dict()

    def grid(self):
        """In this process, which must be in the folder."""
        return advance(resolve(load_study([self.study_file])))

    def snakemake_command(self, *arguments, cores=2):
        where = ["-s", CHECKOUT / "Snakefile", "--configfile", self.study_file, "-d", self.folder]
        return [BIN / "snakemake", *arguments, *where, *(["--cores", str(cores)] if cores else [])]

    def _forking_environment(self):
        is_unchanged = self.environment == self._forks_in
        return fork_server.serving(self.environment) if is_unchanged else self.environment

    def call(self, command, ok=True, timeout=600):
        """Returns all that it printed. `ok` says whether the exit code must be 0 or must not be."""
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self._forking_environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=timeout,
        )
        assert (done.returncode == 0) == ok, f"exit code {done.returncode}\n{done.stdout}"
        return done.stdout

    def snakemake(self, *arguments, cores=2, ok=True):
        return self.call(self.snakemake_command(*arguments, cores=cores), ok)

    def tables_only(self, *arguments, **options):
        """Trains and aggregates, but spares the test the time that figures take."""
        return self.snakemake("aggregate", *arguments, **options)

    def seedbed(self, *arguments, ok=True):
        return self.call([BIN / "seedbed", *arguments], ok)

    def job(self):
        """The command of the first training job, as its rule would run it.

        Another process plans it, so that this one does not import the study's own modules.
        """
        printed = self.call([sys.executable, "-W", "ignore", __file__])
        return [sys.executable, *json.loads(printed.splitlines()[-1])]

    def matches_undisturbed(self):
        found = self.outcomes()
        shutil.rmtree(self.folder / "results")
        self.call(self.job())
        return found == self.outcomes()

    def start(self, command, forks=False):
        """In the background and in a process group of its own."""
        environment = self._forking_environment() if forks else self.environment
        with (self.folder.parent / "background.log").open("ab") as log:
            options = {"stdout": log, "stderr": log, "start_new_session": True}
            return subprocess.Popen(command, cwd=self.folder, env=environment, **options)

    def table(self, name):
        import pandas as pd

        return pd.read_csv(self.reports / f"{name}.csv", keep_default_na=False, na_values=[""])

    def files(self, name="metrics.json"):
        return sorted((self.folder / "results" / "runs").glob(f"*/*/*/seed-*/{name}"))

    def stored(self):
        """Each result file's bytes; they hold times, so a retrained run never matches."""
        return {path.relative_to(self.folder): path.read_bytes() for path in self.files()}

    def outcomes(self):
        """What must not depend on how the runs were scheduled."""
        return {path: outcome(json.loads(content)) for path, content in self.stored().items()}


def outcome(metrics):
    evaluations = [(p["step"], p["returns"], p["lengths"]) for p in metrics["eval"]]
    train = {key: value for key, value in metrics["train"].items() if key != "wall_s"}
    return metrics["status"], metrics["weights_digest"], metrics["counters"], evaluations, train


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return result


if __name__ == "__main__":
    plan = make_plan(Project(Path.cwd()).grid(), Capacity(1, 10**4))
    frozen.write_plan(plan, "test")
    where = [str(frozen.plan_path("test")), "--pack", plan.packs[0].name]
    print(json.dumps([str(ENTRY), "train", *where]))
