"""The program behind every rule.

Rules run it by path, so that it also works in a conda environment that has no Seedbed installed.
"""

import argparse
import importlib.util
import sys
from pathlib import Path

REPORT_JOBS = ("collect", "aggregate", "plot", "paper", "videos", "partial")
SIDE_RUNS = ("profile", "resolve", "trial", "try")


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
    from seedbed.processes import escape_unprintable, limit_threads

    limit_threads(1)
    escape_unprintable()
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
    pack.threads, pack.planned_at = arguments.threads, arguments.source.stat().st_mtime
    if pack.trials:
        from seedbed.jobs.trials import train_trials

        return train_trials(pack, arguments.log)
    return (train_pack if arguments.job == "train" else evaluate_pack)(pack, arguments.log)


def _report(job: str, source: Path, output: Path) -> None:
    from seedbed.processes import collect_garbage_rarely

    collect_garbage_rarely()
    if job in ("plot", "paper", "videos"):
        from seedbed.report.building import from_analysis

        from_analysis(job, source)
        return
    from seedbed.orchestration import frozen, stamps

    grid = frozen.read_grid(source)
    if job == "collect":
        stamps.write_stamp(frozen.latest_grid(grid, source.stem), output)
        return
    from seedbed.report import building

    if job == "aggregate":
        stamps.stamp_imports(grid, source)
        building.aggregate(grid, output.parent)
    else:
        from seedbed.planning.rounds import advance

        building.report_so_far(advance(grid), output)


def _side_run(job: str, source: Path, output: Path) -> None:
    if job == "profile":
        from seedbed.perf.profile.command import run_frozen_request

        run_frozen_request(source, output.parent)
        return
    if job == "try":
        from seedbed.perf.trying.job import try_cell

        try_cell(source, output)
        return
    from seedbed.perf.side_runs.job import resolve, train

    {"resolve": resolve, "trial": train}[job](source, output)


if __name__ == "__main__":
    _import_package()
    sys.exit(main())
