"""Building a report: in the workflow's three steps, or all at once from the runs so far."""

import os
import shutil
import textwrap
from dataclasses import replace
from itertools import islice
from pathlib import Path

from seedbed.analysis.measured import NOT_YET
from seedbed.analysis.results import Analysis
from seedbed.errors import SeedbedError, listed
from seedbed.report.checking import check_report, unused_names
from seedbed.report.figures.registry import KINDS
from seedbed.report.markup import GENERATED
from seedbed.report.outputs import ENDS_WITH_SUMMARY, PROTOCOL_FILES, ReportFiles, print_summary
from seedbed.runs.events import write_stored_events
from seedbed.study.grid import Grid

MAX_FAILURES_SHOWN = 5
TRACEBACK_LINES = 8


def _files(grid: Grid, folder: Path) -> ReportFiles:
    return replace(ReportFiles.of(grid), folder=folder)


def _remove_unwanted(files: ReportFiles) -> None:
    """What the study no longer asks for, which a paper would otherwise go on including."""
    figures = files.folder / "figures"
    wanted = {*files.named, *files.figures("png"), *files.figures("pdf")}
    patterns = [f"{kind.name}[._]*" for kind in KINDS if not kind.is_in_every_report]
    old = [path for pattern in patterns for path in figures.glob(pattern)]
    for caption in [*figures.glob("*.tex"), *files.folder.glob("tables/*.tex")]:
        if caption.read_bytes().startswith(GENERATED.encode()):
            old += [caption.with_suffix(f".{x}") for x in ("tex", "md", "pdf", "svg", "png")]
    if (files.folder / PROTOCOL_FILES[0]).exists() and not files.has_protocol:
        old += [files.folder / name for name in PROTOCOL_FILES]
    for path in set(old) - wanted:
        path.unlink(missing_ok=True)
    if not files.videos and files.video_index.exists():
        shutil.rmtree(files.video_index.parent)


def _analyse(grid: Grid, folder: Path) -> Analysis:
    from seedbed.analysis.analyse import analyse
    from seedbed.report.protocol import Protocol
    from seedbed.report.summary_text import write_summary
    from seedbed.report.tables.writing import write_tables

    analysis = analyse(grid)
    analysis.notices += unused_names(grid, [*analysis.envs, *analysis.evaluations.metric])
    _remove_unwanted(_files(grid, folder))
    write_tables(analysis, folder)
    write_summary(analysis, folder)
    if ReportFiles.of(grid).has_protocol:
        Protocol(analysis).write(folder)
    write_stored_events(grid)
    analysis.save(ReportFiles(folder).analysis)
    return analysis


def aggregate(grid: Grid, folder: Path) -> None:
    analysis = _analyse(grid, folder)
    if ENDS_WITH_SUMMARY not in os.environ:
        print_summary(folder)
    if analysis.faults:
        raise SeedbedError("\n".join(analysis.faults))
    rows = analysis.run_evaluations
    if (rows.reason == NOT_YET).any():
        # A metric that training was to record, but could not.
        raise SeedbedError("some runs lack a metric. Start the workflow again to evaluate them.")


def plot(analysis: Analysis, folder: Path) -> None:
    from seedbed.report.figures.layout import write_figures
    from seedbed.report.page.rendering import write_page

    write_figures(analysis, folder / "figures")
    write_page(analysis, _files(analysis.grid, folder))


def paper(analysis: Analysis, folder: Path) -> None:
    from seedbed.report.paper import write_named

    write_named(analysis, folder)


def videos(analysis: Analysis, folder: Path) -> None:
    from seedbed.report.videos import notices, read_videos, write_videos

    files = _files(analysis.grid, folder)
    write_videos(analysis, files)
    for notice in notices(read_videos(files)):
        print(notice)


def from_analysis(job: str, saved: Path) -> None:
    {"plot": plot, "paper": paper, "videos": videos}[job](Analysis.load(saved), saved.parent)


def report_so_far(grid: Grid, folder: Path) -> list[str]:
    """From whichever runs exist. It leaves no stamp, so the workflow will build it again.

    Returns the faults that the user has to mend.
    """
    import pandas as pd

    from seedbed.report.tables.scores import unevaluated

    check_report(grid)
    files = _files(grid, folder)
    for old in [files.stamp, files.page, *files.tables, *files.named]:
        old.unlink(missing_ok=True)
    shutil.rmtree(folder / "figures", ignore_errors=True)
    analysis = _analyse(grid, folder)
    faults = list(analysis.faults)
    if files.videos:
        videos(analysis, folder)
    plot(analysis, folder)
    try:
        paper(analysis, folder)
    except SeedbedError as error:
        faults.append(str(error))
    print_summary(folder)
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
    return faults
