"""The program behind every rule.

Rules run it by path, so that it also works in a conda environment that has no Seedbed installed.
"""

import argparse
import gc
import importlib.util
import sys
from pathlib import Path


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
    jobs = ["train", "collect", "aggregate", "plot", "page", "partial"]
    parser.add_argument("job", choices=[*jobs, "profile", "resolve", "trial"])
    parser.add_argument("source", type=Path)
    parser.add_argument("--pack")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--log", type=Path)
    parser.add_argument("--output", type=Path)
    arguments = parser.parse_args()

    from seedbed.errors import SeedbedError
    from seedbed.jobs import frozen
    from seedbed.processes import limit_threads

    limit_threads(1)
    try:
        if arguments.job == "train":
            from seedbed.jobs.train import train_pack

            pack = frozen.read_pack(arguments.source, arguments.pack)
            pack.threads = arguments.threads
            return 0 if train_pack(pack, arguments.log) else 1
        if arguments.job == "collect":
            frozen.write_stamp(frozen.read_grid(arguments.source), arguments.output)
            return 0
        if arguments.job not in jobs:
            from seedbed.trials import job

            getattr(job, arguments.job)(arguments.source, arguments.output)
            return 0
        # Nearly all that these jobs allocate is libraries, which the collector searches in vain.
        gc.set_threshold(200_000)
        from seedbed.jobs import reports

        getattr(reports, arguments.job)(arguments.source, arguments.output)
    except SeedbedError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    _import_package()
    sys.exit(main())
