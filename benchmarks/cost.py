"""How near the estimate of `seedbed try` comes to the real time, on four kinds of study.

    python benchmarks/cost.py [CORES [STUDY ...]]

The real time runs from the call of `seedbed run` to the last stored run. Each try begins with empty
caches, as a new user's does. Keep the machine idle.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from seedbed.cli.options import open_study
from seedbed.planning.cost import estimate
from seedbed.planning.packing import Capacity, available_mb
from seedbed.processes import usable_cores

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
STUDIES = {
    "tuned built-in": """
        seeds: 4
        steps: 200_000
        envs: [Pendulum-v1]
        tuning: {trials: 4, seeds: 2, steps: 50_000}
        algorithms: {ppo: {tune: {learning_rate: {log: [1e-4, 1e-3]}}}}
    """,
    "Stable-Baselines3": """
        seeds: 2
        steps: 3_000
        evaluation: {points: 5}
        envs: [Pendulum-v1]
        algorithms: {sac: {uses: "stable_baselines3:SAC", params: {learning_starts: 1000}}}
    """,
    "compiled agent": """
        seeds: 2
        steps: 8_000
        envs: [Pendulum-v1]
        algorithms: {sac: {uses: "seedbed.baselines.sac:Method", params: {learning_starts: 1000}}}
    """,
    "script with {seeds}": """
        seeds: 5
        steps: 120_000
        envs: [FrozenLake-v1]
        algorithms:
          mine: {command: "python q_learning.py --env {env} --seeds {seeds} --steps {steps}"}
    """,
}


def seedbed(*arguments: str) -> None:
    command = [sys.executable, "-m", "seedbed", *arguments, "--configfile", "study.yaml"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def measure(study: str, cores: int) -> tuple[float, float, float]:
    """The estimate, the training's real time, and that of the whole call with its tables."""
    Path("study.yaml").write_text(study)
    os.environ["NUMBA_CACHE_DIR"] = os.environ["XDG_CACHE_HOME"] = str(Path("cache").absolute())
    shutil.copy(EXAMPLES / "many-seeds/q_learning.py", ".")
    seedbed("try", "--cores", str(cores))
    least, _, _ = estimate(
        open_study(Path("study.yaml"), None, []), Capacity(cores, available_mb())
    )
    began = time.time()
    seedbed("run", "aggregate", "--cores", str(cores))
    last = max(path.stat().st_mtime for path in Path("results/runs").rglob("metrics.json"))
    return least.wall_s, last - began, time.time() - began


def main() -> None:
    cores = int(sys.argv[1]) if sys.argv[1:] else usable_cores()
    print("| Study | Estimate | Real | Error | With the tables |\n|---|--:|--:|--:|--:|")
    for name in sys.argv[2:] or STUDIES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            guess, real, whole = measure(STUDIES[name], cores)
        error = guess / real - 1
        print(
            f"| {name} | {guess:.0f} s | {real:.0f} s | {error:+.0%} | {whole:.0f} s |", flush=True
        )


if __name__ == "__main__":
    main()
