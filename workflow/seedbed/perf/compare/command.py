"""`seedbed compare`: did the change make it faster?"""

import os
import sys
from pathlib import Path

from seedbed.errors import counted
from seedbed.files import write_atomically
from seedbed.perf.compare import wording
from seedbed.perf.compare.figure import write_figure
from seedbed.perf.compare.model import Comparison, Settings
from seedbed.perf.compare.timing import run_pairs, set_up
from seedbed.perf.compare.verdict import compare_pairs, notices
from seedbed.perf.side_runs.choosing import dated_name, make_empty
from seedbed.perf.side_runs.site import scratch_folder
from seedbed.runs.provenance import cpu_name
from seedbed.study.grid import Grid
from seedbed.study.spec import RESULTS

COMPARISONS = RESULTS / "compare"


def compare_variants(
    grid: Grid, study_file: Path, settings: Settings, repo: Path | None, output: Path | None
) -> bool:
    """False if the gate fails."""
    hardware = f"{cpu_name()}, {counted(os.cpu_count() or 1, 'CPU')}"
    comparison = Comparison(settings=settings, hardware=hardware)
    folder = output or COMPARISONS / dated_name(settings.baseline, settings.candidate)

    def save() -> None:
        write_atomically(folder / "comparison.json", comparison.model_dump_json(indent=1))

    with scratch_folder() as scratch:
        sides = set_up(grid, study_file, comparison, repo, scratch)
        make_empty(folder)
        print("warming up", file=sys.stderr)
        for pair in run_pairs(grid, sides, comparison, folder / "output.log"):
            comparison.pairs.append(pair)
            save()
            times = f"{pair.baseline.wall_s:.2f} s, {pair.candidate.wall_s:.2f} s"
            print(f"pair {len(comparison.pairs)} of {settings.pairs}: {times}", file=sys.stderr)

    comparison.result = result = compare_pairs(
        comparison.pairs, settings.metric, settings.fail_if_slower
    )
    comparison.notices += notices(comparison.pairs)
    save()
    write_atomically(folder / "comparison.md", wording.as_markdown(comparison, result))
    write_figure(comparison, result, folder / "comparison.png")
    print(wording.as_text(comparison, result))
    print(f"Saved in {folder}: comparison.json, .md and .png")
    return result.gate != "failed"
