"""`report.html`: one file that needs no network."""

import base64
import json
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from seedbed.analysis.results import Analysis
from seedbed.files import write_atomically
from seedbed.report import findings, verdicts, wording
from seedbed.report.figures.base import Section, plot_of
from seedbed.report.figures.registry import figures_of
from seedbed.report.markup import plain_text
from seedbed.report.names import Names
from seedbed.report.outputs import ReportFiles
from seedbed.report.page import performance_section, tuning_section
from seedbed.report.tables import score_tables
from seedbed.report.videos import Video, notices, read_videos
from seedbed.runs.paths import cell_folder
from seedbed.study.values import as_text
from seedbed.version import __version__

MAX_ROWS = 500
MAX_VIDEO_BYTES = 20_000_000


def write_page(analysis: Analysis, files: ReportFiles) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["plain"] = plain_text
    figures, summary = (
        _figures(analysis, files.folder / "figures"),
        score_tables.summary_table(analysis),
    )
    videos = read_videos(files) if files.videos else []
    html = environment.get_template("page.html.jinja").render(
        analysis=analysis,
        name=analysis.grid.study.name,
        version=__version__,
        overall=[*findings.overall(analysis), *tuning_section.unequal_effort(analysis.grid)],
        by_env=findings.by_env(analysis),
        figures=figures[Section.FIGURES],
        performance=performance_section.section(analysis)
        | {"figures": figures[Section.PERFORMANCE]},
        tuning=analysis.grid.searches and tuning_section.section(analysis),
        tuning_figures=figures[Section.TUNING],
        names=Names(analysis.grid),
        notices=[*analysis.notices, *notices(videos)],
        videos=_videos(videos, files.folder),
        summary=summary.rows,
        summary_caption=summary.caption,
        unusual_scores=wording.unusual_scores(analysis),
        evaluations=score_tables.evaluation_tables(analysis),
        evaluations_caption=wording.evaluations_caption(analysis)
        + score_tables.tied_note(wording.further_evaluations(analysis)),
        areas=_areas(analysis),
        per_env_method=wording.per_env_method(analysis),
        aggregates=score_tables.aggregates_table(analysis).rows,
        across_method=wording.across_envs_method(analysis),
        comparisons=verdicts.rows(analysis),
        comparisons_caption=verdicts.caption(analysis),
        absent=_absent(analysis),
        settings=_settings(analysis),
        max_rows=MAX_ROWS,
    )
    write_atomically(files.page, html)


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


def _figures(analysis: Analysis, folder: Path) -> dict[Section, list[tuple[str, str, bytes]]]:
    """The title, reading guide and picture of each figure that has data."""
    sections: dict[Section, list[tuple[str, str, bytes]]] = {section: [] for section in Section}
    for figure in figures_of(analysis.grid):
        if (plot := plot_of(figure, analysis)).has_data():
            picture = base64.b64encode((folder / f"{figure.name}.png").read_bytes())
            sections[Section(plot.section)].append((plot.title, plot.guide, picture))
    return sections


def _areas(analysis: Analysis) -> list[list[str]]:
    areas = analysis.summary.dropna(subset="auc")
    return [["Env", "Algorithm", "Mean height", "Steps", "n"]] + [
        [
            row.env,
            row.algorithm,
            wording.with_interval(row.auc, row),
            f"{row.auc_from:,.0f} to {row.auc_to:,.0f}",
            str(row.n),
        ]
        for row in areas.assign(low=areas.auc_low, high=areas.auc_high).itertuples()
    ]


def _absent(analysis: Analysis) -> list[dict[str, Any]]:
    runs = pd.concat(
        [
            analysis.planned[analysis.planned.status != "completed"],
            score_tables.unevaluated(analysis),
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
            if spec.evaluation:
                shown["evaluation"] = spec.evaluation.model_dump()
            text = ", ".join(f"{key}: {as_text(value)}" for key, value in shown.items())
            rows.append([cell.label, cell.env, text, str(cell_folder(analysis.grid.results, spec))])
    for variant in analysis.grid.variants:
        if source := variant.imports:
            reads = json.dumps(source.reads.model_dump(exclude_defaults=True))
            rows.append([variant.label, "", f"imported, reads: {reads}", source.source])
    return rows
