"""`report.html`: one file that needs no network."""

import base64
import json
from pathlib import Path
from typing import Any

import pandas as pd

from seedbed.analysis.performance import KEYS
from seedbed.analysis.results import Analysis
from seedbed.analysis.trial_ranking import env_score
from seedbed.files import write_atomically
from seedbed.report import findings
from seedbed.report.figures.base import Section, plot_of
from seedbed.report.figures.registry import figures_of
from seedbed.report.names import Names
from seedbed.report.outputs import ReportFiles
from seedbed.report.prose import template
from seedbed.report.protocol import Protocol
from seedbed.report.tables import scores
from seedbed.report.videos import Video, notices, read_videos
from seedbed.runs.paths import cell_folder
from seedbed.study.tuning import RANDOM_TRIALS
from seedbed.study.values import as_text
from seedbed.version import __version__

MAX_VIDEO_BYTES = 20_000_000
Figures = dict[Section, list[tuple[str, str, bytes]]]
"""The title, reading guide and picture of each figure that has data."""


def write_page(analysis: Analysis, files: ReportFiles) -> None:
    videos = read_videos(files) if files.videos else []
    figures = _figures(analysis, files.folder / "figures")
    write_atomically(files.page, render(analysis, figures, videos, files.folder))


def render(analysis: Analysis, figures: Figures, videos: list[Video], folder: Path) -> str:
    return template("report/page/page.html.jinja").render(
        analysis=analysis,
        grid=analysis.grid,
        version=__version__,
        findings=findings,
        scores=scores,
        names=Names(analysis.grid),
        figures=figures,
        notices=[*findings.doubts(analysis), *notices(videos)],
        videos=_videos(videos, folder),
        absent=_absent(analysis),
        settings=_settings(analysis),
        timer_groups=analysis.timer_tree.groupby(KEYS, sort=False),
        protocol=Protocol(analysis),
        env_score=env_score,
        random_trials=RANDOM_TRIALS,
    )


def _videos(videos: list[Video], folder: Path) -> list[tuple[Video, str]]:
    """Each with its source: the video itself while the page has room, and then a link."""
    found, room = [], MAX_VIDEO_BYTES
    for video in (video for video in videos if video.file):
        path, source = folder / video.file, video.file
        if (size := path.stat().st_size) <= room:
            room -= size
            source = f"data:video/mp4;base64,{base64.b64encode(path.read_bytes()).decode()}"
        found.append((video, source))
    return found


def _figures(analysis: Analysis, folder: Path) -> Figures:
    sections: Figures = {section: [] for section in Section}
    for figure in figures_of(analysis.grid):
        if (plot := plot_of(figure, analysis)).has_data():
            picture = base64.b64encode((folder / f"{figure.name}.png").read_bytes())
            sections[Section(plot.section)].append((plot.title, plot.guide, picture))
    return sections


def _absent(analysis: Analysis) -> list[dict[str, Any]]:
    runs = pd.concat(
        [
            analysis.planned[analysis.planned.status != "completed"],
            scores.unevaluated(analysis),
        ]
    )
    keys = ["algorithm", "env", "status", "reason"]
    return [
        dict(alike.iloc[0], seeds=", ".join(str(int(seed)) for seed in alike.seed.dropna()))
        for _, alike in runs.groupby(keys, sort=False)
    ]


def _settings(analysis: Analysis) -> list[list[str]]:
    rows = [["Algorithm", "Env", "Settings", "Stored in"]]
    for cell in analysis.grid.cells:
        if (spec := cell.spec) and cell.seeds:
            shown = spec.model_dump(exclude={"env", "params"}, exclude_defaults=True) | spec.params
            if cell.parent:
                shown["start_from"] = " on ".join(cell.parent)
            if spec.evaluation:
                shown["evaluation"] = spec.evaluation.model_dump()
            text = ", ".join(f"{key}: {as_text(value)}" for key, value in shown.items())
            rows.append([cell.label, cell.env, text, str(cell_folder(analysis.grid.results, spec))])
    for variant in analysis.grid.variants:
        if (source := variant.imports) and not source.is_published:
            reads = json.dumps(source.reads.model_dump(exclude_defaults=True))
            rows.append([variant.label, "", f"imported, reads: {reads}", source.source])
    return rows
