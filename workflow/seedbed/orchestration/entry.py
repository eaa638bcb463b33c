"""The program behind every rule.

Rules run it by path, so that it also works in a conda environment that has no Seedbed installed.
"""

import argparse
import gc
import importlib.util
import sys
from pathlib import Path

REPORT_JOBS = ("collect", "aggregate", "plot", "paper", "videos", "partial")
SIDE_RUNS = ("profile", "resolve", "trial")


def _import_package() -> None:
    """From beside this file, without putting the packages around it on the path."""
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("seedbed", here.parent / "__init__.py")
    assert spec and spec.loader
    sys.modules["seedbed"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["seedbed"])


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "job", choices=[*REPORT_JOBS, *SIDE_RUNS, "train", "evaluate", "plan", "view"]
    )
    parser.add_argument("source", type=Path)
    parser.add_argument("--pack")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--log", type=Path)
    parser.add_argument("--output", type=Path)
    arguments = parser.parse_args()

    from seedbed.errors import SeedbedError
    from seedbed.processes import limit_threads

    limit_threads(1)
    try:
        if arguments.job in ("train", "evaluate"):
            return 0 if _pack_job(arguments) else 1
        if arguments.job == "view":
            from seedbed.runs.views import show

            show(arguments.source, arguments.output)
            return 0
        if arguments.job == "plan":
            from seedbed.orchestration.rounds import plan_round

            plan_round(arguments.source, arguments.output)
            return 0
        run = _report if arguments.job in REPORT_JOBS else _side_run
        run(arguments.job, arguments.source, arguments.output)
    except SeedbedError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0


def _pack_job(arguments: argparse.Namespace) -> bool:
    from seedbed.jobs.evaluate import evaluate_pack
    from seedbed.jobs.train import train_pack
    from seedbed.orchestration import frozen

    pack = frozen.read_pack(arguments.source, arguments.job, arguments.pack)
    pack.threads = arguments.threads
    if pack.trials:
        from seedbed.jobs.trials import train_trials

        return train_trials(pack, arguments.log)
    return (train_pack if arguments.job == "train" else evaluate_pack)(pack, arguments.log)


def _report(job: str, source: Path, output: Path) -> None:
    from seedbed.orchestration import frozen, stamps

    if job == "collect":
        stamps.write_stamp(frozen.latest_grid(frozen.read_grid(source), source.stem), output)
        return
    if job == "aggregate":
        stamps.stamp_imports(frozen.read_grid(source), source)
    # Nearly all that these jobs allocate is libraries, which the collector searches in vain.
    gc.set_threshold(200_000)
    from seedbed.report import building

    if job == "aggregate":
        building.aggregate(frozen.read_grid(source), output.parent)
    elif job == "partial":
        from seedbed.planning.rounds import advance

        building.report_so_far(advance(frozen.read_grid(source)), output)
    else:
        building.from_analysis(job, source)
    gc.freeze()  # or the interpreter would search them once more as it exits


def _side_run(job: str, source: Path, output: Path) -> None:
    if job == "profile":
        from seedbed.perf.profile.running import run_frozen_request

        run_frozen_request(source, output.parent)
        return
    from seedbed.perf.side_runs.job import resolve, train

    {"resolve": resolve, "trial": train}[job](source, output)


if __name__ == "__main__":
    _import_package()
    sys.exit(main())
