"""Makes the files in workflow/seedbed/suites/published/ from their sources' pinned commits.

    python scripts/make_published.py CLONES

CLONES has a clone of each repository in sources.yaml, as in CLONES/SonyResearch/simba.
"""

import gzip
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

from seedbed.study.frames import frames_per_step
from seedbed.suites.catalogue import Source, shipped_suite, sources

COLUMNS = ["task", "seed", "frames", "score"]


def plain(name: str) -> str:
    """The sources write `cheetah_run`, `dmc_cheetah_run`, `atari_bank_heist` and the like."""
    return re.sub("^(dmc|atari)_|[-_]", "", name).lower()


def read(source: Source, clones: Path, tasks: dict[str, int]) -> pd.DataFrame:
    """`tasks` has the frames in each one's budget, for a file of final scores."""

    def show(file: str) -> bytes:
        where = f"{source.origin.commit}:{file}"
        return subprocess.check_output(["git", "-C", clones / source.repository, "show", where])

    if "{task}" in source.file:
        files = {task: source.file.format(task=task.replace("_", "-")) for task in tasks}
        parts = (pd.read_csv(io.BytesIO(show(x))).assign(task=task) for task, x in files.items())
        return pd.concat(parts).rename(columns={"step": "frames", "reward": "score"})
    if source.file.endswith(".csv"):
        rows = pd.read_csv(io.BytesIO(show(source.file))).query("metric == 'avg_return'")
        return rows.rename(columns={"env_name": "task", "env_step": "frames", "value": "score"})
    if source.file.endswith(".gz"):
        runs = pd.DataFrame(json.loads(gzip.decompress(show(source.file)))).explode(["xs", "ys"])
        return runs.rename(columns={"xs": "frames", "ys": "score"})
    finals = json.loads(show(source.file))
    rows = [(x, seed, tasks[x], y) for x in finals for seed, y in enumerate(finals[x], 1)]
    return pd.DataFrame(rows, columns=COLUMNS)


def in_windows(run: pd.Series, window: int, end: int) -> pd.Series:
    """The mean of the episodes that end in each window, or else the latest episode."""
    episodes = run.groupby(-(-run.index // window) * window)
    ends = range(window, end + 1, window)
    return episodes.mean().reindex(ends).fillna(episodes.last().reindex(ends).ffill())


def make(source: Source, clones: Path) -> None:
    suites = {task: x for x in map(shipped_suite, source.suites) for task in x.envs}
    repeats = {task: frames_per_step(task, x.envs[task]) or 1 for task, x in suites.items()}
    budgets = {task: suite.steps * repeats[task] for task, suite in suites.items()}
    rows = read(source, clones, budgets)[COLUMNS].astype({"frames": int, "score": float}).dropna()
    lines = []
    for task in suites:
        own = rows[rows.task.map(plain) == plain(task)]
        runs = {int(seed): run.set_index("frames").score for seed, run in own.groupby("seed")}
        if source.window:
            runs = {seed: in_windows(x, source.window, budgets[task]) for seed, x in runs.items()}
        if not runs:
            continue
        # pandas refuses a run that has a step twice.
        table = pd.concat(runs, axis=1).sort_index().dropna(how="all").round(2)
        assert table.index.is_unique and not (table.index % repeats[task]).any()
        content = {
            "steps": (table.index // repeats[task]).tolist(),
            "returns": {
                seed: x.to_numpy(object, na_value=None).tolist() for seed, x in table.items()
            },
        }
        lines.append(f'"{task}":{json.dumps(content, separators=(",", ":"))}')
    source.path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for each in sources():
        make(each, Path(sys.argv[1]))
