"""Seedbed against Stable-Baselines3 and rejax: one core, equal settings, interleaved runs.

python benchmarks/speed.py [--repeats 3] [--rejax ENVIRONMENT] [--scaling] [--compiling]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from seedbed.errors import counted
from seedbed.processes import limit_threads

PEERS = Path(__file__).resolve().parent / "peers"
REJAX = ["rejax==0.1.3", "gymnax==0.0.9"]


class Case(NamedTuple):
    algorithm: str
    env: str
    steps: int


class Timing(NamedTuple):
    seconds: float
    rate: float
    score: float
    memory_mb: float | None = None


CARTPOLE = Case("ppo", "CartPole-v1", 102_400)
PACK_SIZES = {
    CARTPOLE: [1, 10],
    Case("ppo", "Acrobot-v1", 51_200): [10],
    Case("dqn", "CartPole-v1", 25_000): [10],
    Case("sac", "HalfCheetah-v5", 700): [1],
    Case("ppo", "HalfCheetah-v5", 8_192): [1],
}
SB3, WHOLE_CALL = "Stable-Baselines3, 1 seed", "`seedbed run`, 10 seeds, with its report"


def timed(*command: object, folder: str | None = None) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - began, done.stdout


def seedbed(case: Case, seeds: int) -> Timing:
    """The whole call, with its 20 evaluations and the report."""
    study = {
        "seeds": seeds,
        "steps": case.steps,
        "envs": [case.env],
        "algorithms": [case.algorithm],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(json.dumps(study))
        run = ["-m", "seedbed", "run", "--configfile", "study.yaml", "--cores", 1]
        seconds, _ = timed(sys.executable, *run, folder=folder)
        runs = [json.loads(path.read_text()) for path in Path(folder).rglob("metrics.json")]
    assert runs[0]["pack"]["size"] == seeds
    totals = {name: timer["total"] for name, timer in runs[0]["timers"].items()}
    learning = case.steps - runs[0]["spec"]["params"].get("learning_starts", 0)
    per_step = (totals["sample"] + totals.get("store", 0)) / case.steps + totals["learn"] / learning
    score = mean(run["eval"][-1]["mean_return"] for run in runs)
    return Timing(seconds, seeds / per_step, score, runs[0]["usage"]["peak_memory_mb"])


def peer(*command: object) -> Timing:
    seconds, output = timed(*command)
    return Timing(seconds, **json.loads(output.splitlines()[-1]))


def rejax_python(environment: Path) -> Path:
    if not environment.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "--quiet", *REJAX], check=True)
    return environment / "bin/python"


def compare(repeats: int, rejax: Path | None) -> None:
    timings: dict[tuple[Case, str], list[Timing]] = defaultdict(list)
    for seed in range(1, repeats + 1):
        for case, sizes in PACK_SIZES.items():
            contenders: dict[str, Callable[[], Timing]] = {
                SB3: partial(peer, sys.executable, PEERS / "with_sb3.py", *case, seed)
            }
            for size in sizes:
                script = (sys.executable, PEERS / "with_seedbed.py", *case, seed * size, size)
                contenders[f"Seedbed, {counted(size, 'seed')}"] = partial(peer, *script)
            if case == CARTPOLE:
                contenders[WHOLE_CALL] = partial(seedbed, case, 10)
                if rejax:
                    script = (rejax_python(rejax), PEERS / "with_rejax.py")
                    contenders["rejax, 10 seeds"] = partial(peer, *script, *case[1:], 10)
            for name, contender in contenders.items():
                timings[case, name].append(contender())
                print(*case, name, timings[case, name][-1], file=sys.stderr)
    print("| Task | | Steps/s | Against SB3 | Whole process | Final return |")
    print("|---|---|--:|--:|--:|--:|")
    for (case, name), found in timings.items():
        rate = median(t.rate for t in found)
        ratio = rate / median(t.rate for t in timings[case, SB3])
        task = f"{case.algorithm.upper()}, {case.env}, {case.steps:,} steps" if name == SB3 else ""
        speed = " |" if name == WHOLE_CALL else f"{rate:,.0f} | {ratio:.1f}"
        print(
            f"| {task} | {name} | {speed} | {median(t.seconds for t in found):.0f} s "
            f"| {mean(t.score for t in found):.0f} |"
        )


def compiling() -> None:
    """The same short job without compiled kernels, and then with them."""
    for case in (CARTPOLE._replace(steps=1024), Case("sac", "Pendulum-v1", 110)):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["NUMBA_CACHE_DIR"] = folder
            job = (sys.executable, PEERS / "with_seedbed.py", *case, 1, 1)
            first, second = timed(*job)[0], timed(*job)[0]
        print(f"{case.algorithm.upper()} on {case.env}: {first - second:.0f} s of compiling")


def scaling() -> None:
    for steps in (CARTPOLE.steps, 10 * CARTPOLE.steps):
        found = seedbed(CARTPOLE._replace(steps=steps), 10)
        print(
            f"10 seeds x {steps:,} steps: {10 * steps / found.rate:.1f} s of training, "
            f"{found.seconds:.1f} s in all, {found.memory_mb:.0f} MB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rejax", type=Path, help="a virtual environment for it; made if absent")
    parser.add_argument("--scaling", action="store_true", help="only time 1 and 10 times the steps")
    parser.add_argument("--compiling", action="store_true", help="only time the first compilation")
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    limit_threads(1)
    # Kernels are compiled once per installation, not once per study.
    timed(sys.executable, PEERS / "with_seedbed.py", *CARTPOLE._replace(steps=1024), 1, 1)
    if options.compiling:
        compiling()
    elif options.scaling:
        scaling()
    else:
        compare(options.repeats, options.rejax and options.rejax.absolute())
