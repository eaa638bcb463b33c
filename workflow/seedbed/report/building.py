"""Building a report: in the workflow's three steps, or all at once from the runs so far."""

import shutil
import textwrap
from itertools import islice
from pathlib import Path

from seedbed.analysis.measured import NOT_YET
from seedbed.analysis.results import Analysis
from seedbed.errors import SeedbedError, listed
from seedbed.report.outputs import ReportFiles
from seedbed.study.grid import Grid

MAX_FAILURES_SHOWN = 5
TRACEBACK_LINES = 8


def _analyse(grid: Grid, folder: Path) -> Analysis:
    from seedbed.analysis.analyse import analyse
    from seedbed.report.tables import write_tables

    analysis = analyse(grid)
    write_tables(analysis, folder)
    analysis.save(ReportFiles(folder).analysis)
    return analysis


def aggregate(grid: Grid, folder: Path) -> None:
    analysis = _analyse(grid, folder)
    print("\n".join(analysis.notices))
    if analysis.faults:
        raise SeedbedError("\n".join(analysis.faults))
    rows = analysis.run_evaluations
    if (rows.reason == NOT_YET).any():
        # A metric that training was to record, but could not.
        raise SeedbedError("some runs lack a metric. Start the workflow again to evaluate them.")


def plot(analysis: Path) -> None:
    from seedbed.report.plotting import write_figures

    write_figures(Analysis.load(analysis), analysis.parent / "figures")


def page(analysis: Path, output: Path) -> None:
    from seedbed.report.page import write_page

    write_page(Analysis.load(analysis), output)


def report_so_far(grid: Grid, folder: Path) -> list[str]:
    """From whichever runs exist. It leaves no stamp, so the workflow will build it again.

    Returns the faults that the user has to mend.
    """
    import pandas as pd

    from seedbed.report.page import write_page
    from seedbed.report.plotting import write_figures
    from seedbed.report.tables import unevaluated

    files = ReportFiles(folder)
    for old in [files.stamp, files.page, *files.tables]:
        old.unlink(missing_ok=True)
    shutil.rmtree(folder / "figures", ignore_errors=True)
    analysis = _analyse(grid, folder)
    write_figures(analysis, folder / "figures")
    write_page(analysis, files.page)
    failed = pd.concat([analysis.runs, unevaluated(analysis)]).query("status == 'failed'")
    kinds = failed.groupby(["algorithm", "env", "reason"], sort=False)
    for _, alike in islice(kinds, MAX_FAILURES_SHOWN):
        run, seeds = alike.iloc[0], listed(alike.seed)
        print(f"\nFailed: {run.algorithm} on {run.env}, seed {seeds}: {run.reason}")
        if run.detail:
            print(textwrap.indent("\n".join(run.detail.splitlines()[-TRACEBACK_LINES:]), "    "))
        if run.log:
            print(f"    Log: {run.log}")
    print(f"\n{analysis.completeness} Report: {files.page.absolute()}")
    return analysis.faults
