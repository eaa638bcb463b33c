"""The registry of figures, and the kinds as they draw on axes that are not their own."""

import base64
import shutil
import subprocess
import sys

import pytest
from matplotlib.figure import Figure

from seedbed.analysis.analyse import analyse
from seedbed.errors import SeedbedError
from seedbed.report import building, figures
from seedbed.report.figures.base import plot_of
from seedbed.report.figures.layout import make_figure
from seedbed.report.figures.learning_curves import LearningCurves
from seedbed.report.figures.registry import KINDS, Kind, figures_of
from seedbed.report.outputs import ReportFiles
from seedbed.runs.model import EvalPoint, Metrics, PackRecord, Training, Usage
from seedbed.runs.store import Run
from workspace import CHECKOUT

SEED_CURVES = '''
"""Each seed's own learning curve, with a panel per env."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot
from seedbed.report.figures.styles import label_axes


class SeedCurves(Plot):
    title = "Curves of single seeds"
    guide = "Lines of one colour that part ways show an unstable algorithm."

    def has_data(self) -> bool:
        return not self.analysis.curves.empty

    def panels(self) -> Panels:
        note = f"A line per seed, {wording.seeds(self.analysis.summary.n)}."
        return Panels(self.analysis.envs, note, legend=self.analysis.algorithms)

    def draw(self, axes: Sequence[Axes]) -> None:
        curves = self.analysis.curves
        curves = curves[curves.measure == self.analysis.grid.measure]
        for env, panel in zip(self.analysis.envs, axes, strict=True):
            for (label, _), run in curves[curves.env == env].groupby(["algorithm", "seed"]):
                panel.plot(run.step, run["return"], **self.styles.line(label))
        label_axes(axes, "Env steps", "Return")
'''
SWEEP = "{ppo: {sweep: {gamma: [0.99, 0.9], learning_rate: [0.001, 0.01]}}}"


def stored_study(project, algorithms="[ppo, a2c]", seeds=(1, 2, 3)):
    text = "envs: [CartPole-v1, Acrobot-v1], steps: 1000, seeds: 3, statistics: {resamples: 200}"
    grid = project.study(f"{{{text}, algorithms: {algorithms}}}").grid()
    for index, spec in enumerate(grid.specs):
        for seed in seeds:
            metrics = Metrics(
                status="completed",
                steps=1000,
                algorithm=spec.algorithm,
                env=spec.env,
                seed=seed,
                spec=spec,
                eval=[
                    EvalPoint(step=step, mean_return=index + seed * step, wall_s=step / 1000)
                    for step in (0, 500, 1000)
                ],
                train=Training(losses={"step": [500, 1000], "value_loss": [seed, index]}),
                timers={},
                pack=PackRecord(size=1, seeds=[seed]),
                usage=Usage(wall_s=seed, share_s=seed, cpu_s=seed, peak_memory_mb=1),
                provenance={},
                weights_digest=None,
            )
            Run.of(spec, seed, grid.results).publish(metrics)
    return grid


@pytest.fixture
def add_kind(tmp_path, monkeypatch):
    """Makes a file and a line the only kind, as the others would take seconds to draw."""
    monkeypatch.setattr(figures, "__path__", [*figures.__path__, str(tmp_path)])
    standard = list(KINDS)

    def add(kind, source=SEED_CURVES):
        (tmp_path / "seed_curves.py").write_text(source)
        KINDS[:] = [kind]

    yield add
    KINDS[:] = standard
    sys.modules.pop(f"{figures.__name__}.seed_curves", None)


def assert_shown(files):
    picture = (files.folder / "figures" / "seed_curves.png").read_bytes()
    page = files.page.read_text()
    assert "<h3>Curves of single seeds</h3>" in page
    assert "Lines of one colour that part ways" in page
    assert base64.b64encode(picture).decode() in page


def test_a_new_kind_gets_the_runs_curves_and_reaches_the_page(project, add_kind):
    add_kind(Kind("seed_curves", "SeedCurves"))
    grid = stored_study(project)
    files = ReportFiles.of(grid)
    building.aggregate(grid, files.folder)
    building.from_analysis("plot", files.analysis)
    assert set((files.folder / "figures").iterdir()) == {
        *files.figures("png"),
        *files.figures("pdf"),
    }
    assert_shown(files)
    figure = make_figure(plot_of(*figures_of(grid), building.Analysis.load(files.analysis)))
    assert [len(panel.lines) for panel in figure.axes] == [6, 6]
    assert {line.get_ydata()[1] for line in figure.axes[0].lines} >= {500, 1000, 1500}


@pytest.mark.slow
def test_one_file_and_one_line_reach_the_rules(project, tmp_path):
    files = ReportFiles.of(stored_study(project))
    package = shutil.copytree(CHECKOUT / "workflow" / "seedbed", tmp_path / "copy" / "seedbed")
    folder = package / "report" / "figures"
    (folder / "seed_curves.py").write_text(SEED_CURVES)
    registry = (folder / "registry.py").read_text()
    line = 'KINDS = [\n    Kind("seed_curves", "SeedCurves"),'
    (folder / "registry.py").write_text(registry.replace("KINDS = [", line))
    project.environment["PYTHONPATH"] = str(package.parent)
    # Snakemake refuses a target that is no rule's output.
    project.snakemake(files.folder / "figures" / "seed_curves.pdf", files.page)
    assert_shown(files)


@pytest.mark.parametrize(
    ("kind", "source", "message"),
    [
        (Kind("seed_curve", "SeedCurves"), SEED_CURVES, r"needs the file .*seed_curve\.py"),
        (Kind("seed_curves", "Seedcurves"), SEED_CURVES, "Did you mean 'SeedCurves'"),
        (
            Kind("seed_curves", "SeedCurves"),
            SEED_CURVES.replace("guide =", "help =").replace("def draw", "def plot"),
            "lacks guide, draw",
        ),
        (
            Kind("seed_curves", "SeedCurves"),
            SEED_CURVES.replace("Panels(self.analysis.envs", "Panels('Seeds'"),
            "a title per panel, not 'Seeds'",
        ),
    ],
    ids=["file", "class", "parts", "titles"],
)
def test_a_mistake_in_a_new_kind_is_named(project, add_kind, kind, source, message):
    add_kind(kind, source)
    with pytest.raises(SeedbedError, match=message):
        building.report_so_far(stored_study(project), project.reports)


def test_two_figures_cannot_share_a_file(project, add_kind):
    add_kind(Kind("sensitivity_gamma", "SeedCurves"))
    KINDS.append(Kind("sensitivity", "Sensitivity", per_parameter=True))
    with pytest.raises(SeedbedError, match="two figures are named 'sensitivity_gamma'"):
        figures_of(stored_study(project, SWEEP, seeds=[]))


def test_the_rules_know_a_figure_for_each_swept_parameter(project):
    names = ReportFiles.of(stored_study(project, SWEEP, seeds=[])).figure_names
    assert [name for name in names if name.startswith("sensitivity")] == [
        "sensitivity_gamma",
        "sensitivity_learning_rate",
    ]


def test_the_file_names_need_no_heavy_library():
    code = "import sys, seedbed.report.outputs; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "seedbed.report.figures.registry" in loaded
    assert not {"pandas", "matplotlib", "torch", "numba"} & set(loaded)


def test_every_kind_draws_on_the_axes_it_is_given_and_nowhere_else(project):
    analysis = analyse(stored_study(project, SWEEP))
    for entry in figures_of(analysis.grid):
        plot = plot_of(entry, analysis)
        assert plot.has_data(), entry.name
        assert "n = 3" in plot.caption()
        figure, titles = Figure(figsize=(3.25, 9)), plot.panels().titles
        other, *axes = figure.subplots(len(titles) + 1)
        plot.render(axes)
        assert [panel.get_title() for panel in axes] == list(titles)
        assert all(panel.has_data() for panel in axes), entry.name
        assert figure.axes == [other, *axes]
        assert not (other.has_data() or figure.texts or figure.legends)


def test_labels_go_to_the_outer_panels_of_any_layout(project):
    plot = LearningCurves(analyse(stored_study(project)))

    def labels(axes):
        plot.render(axes)
        return [(bool(panel.get_xlabel()), bool(panel.get_ylabel())) for panel in axes]

    grid, free = Figure().subplots(3, 3), Figure()
    assert labels(grid[0, 1:]) == [(True, True), (True, False)]
    assert labels(grid[1:, 2]) == [(False, True), (True, True)]
    diagonal = [free.add_axes((corner, corner, 0.3, 0.3)) for corner in (0.1, 0.6)]
    assert labels(diagonal) == [(True, True), (True, True)]
    with pytest.raises(ValueError, match="has 2 panels, but was given axes for 3"):
        plot.render(grid[0])


def test_the_caption_warns_of_missing_runs(project):
    plot = LearningCurves(analyse(stored_study(project, seeds=[1, 2])))
    assert plot.caption().startswith("Incomplete: 8 of 12 runs finished")
