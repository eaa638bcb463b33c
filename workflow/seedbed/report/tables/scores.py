"""The rows and captions of the tables of scores, aggregates and metrics."""

from typing import Any

import pandas as pd

from seedbed.analysis.measured import Quantity
from seedbed.analysis.results import Analysis
from seedbed.errors import counted
from seedbed.report import standing, wording
from seedbed.report.markup import BETTER, WORSE, Best, Table
from seedbed.report.names import Names, joined, separated

MAX_COLUMNS = 3


class ScoreTable:
    """Each algorithm on each env, and then across them."""

    def __init__(self, analysis: Analysis, digits: int | None = None) -> None:
        self._analysis, self._names = analysis, Names(analysis.grid)
        summary, self._marks = analysis.summary, standing.marks(analysis)
        counts = summary.n[summary.n > 0]
        usual = counts.max() if counts.nunique() == 1 else None
        self._on_envs: dict[str, dict[str, str]] = {env: {} for env in analysis.envs}
        for row in summary.itertuples():
            mark = self._marks.get((row.algorithm, row.env), "")
            self._on_envs[row.env][row.algorithm] = f"{_cell(row, usual, digits)} {mark}".strip()
        for env, means in standing.means_by_env(analysis).items():
            _embolden(self._on_envs[env], standing.best_of(means, digits))
        self._reference = standing.reference(analysis)
        last = {wording.METRIC_NAMES[x]: self._aggregates(x) for x in ("iqm", "estimated_median")}
        last = last | {"Verdict": self._verdicts()} if len(analysis.envs) > 1 else {}
        self.last = {name: cells for name, cells in last.items() if cells}

    def _aggregates(self, metric: str) -> dict[str, str]:
        rows = standing.aggregates(self._analysis, metric)
        cells = {label: wording.with_interval(x.estimate, x, 2) for label, x in rows.items()}
        _embolden(cells, standing.best_of({label: x.estimate for label, x in rows.items()}, 2))
        return cells

    def _verdicts(self) -> dict[str, str]:
        cells = {}
        for label, pair in standing.rivals(self._analysis, self._reference).items():
            is_ahead = pair.algorithm == label
            found = "worse" if pair.verdict == "better" and not is_ahead else pair.verdict
            found = "runs missing" if pair.waiting else found
            chance = pair.probability if is_ahead else 1 - pair.probability
            fewer = f", {counted(pair.envs, 'env')}" * (pair.envs < len(self._analysis.envs))
            cells[label] = f"{found} ({chance:.2f}{fewer})"
        untested = dict.fromkeys(self._analysis.algorithms, "not tested")
        return cells and untested | cells | {str(self._reference): "reference"}

    def rows(self, down: str | None = None) -> list[list[str]]:
        """The header and the body. Without `down`, the longer of envs and algorithms runs down."""
        labels, envs = self._analysis.algorithms, self._analysis.envs
        named = [*((self._names(env), self._on_envs[env]) for env in envs), *self.last.items()]
        body = [[name, *(cells.get(x, "\N{EN DASH}") for x in labels)] for name, cells in named]
        header = list(map(self._names, labels))
        if down == "envs" or (not down and len(labels) <= max(MAX_COLUMNS, len(envs))):
            return [["Env", *header], *body]
        return list(map(list, zip(["Algorithm", *header], *body, strict=True)))

    def table(self, down: str | None = None) -> Table:
        rows = self.rows(down)
        has_last_rows = self.last and rows[0][0] == "Env"
        return Table(
            rows, self.caption(), rule_before=len(rows) - len(self.last) if has_last_rows else 0
        )

    def caption(self, has_bold: bool = True, is_brief: bool = False) -> str:
        analysis = self._analysis
        sentences: list[str] = [
            "" if analysis.is_complete else f"{analysis.completeness} ",
            f"Score: {wording.score_name(analysis)}. Mean over {wording.seeds(analysis.summary.n)}",
            f", with a {wording.per_env_method(analysis)} interval.",
            wording.budget_note(analysis),
            "" if is_brief else f" {wording.diverged_note(analysis.summary)}".rstrip(),
        ]
        cells = (cell for own in self._on_envs.values() for cell in own.values())
        if has_bold and not is_brief and any(isinstance(cell, Best) for cell in cells):
            sentences.append(" Bold: the highest mean and its ties.")
        focus = [self._names(x) for x in analysis.grid.focus if x in analysis.algorithms]
        against = focus[0] if len(focus) == 1 else "the focus" if focus else "the highest mean"
        for mark, word in ((WORSE, "worse"), (BETTER, "better")):
            if mark in self._marks.values():
                sentences += [f" {mark}: a test found it {word} than ", against, "."]
        if self._marks and not is_brief:
            sentences.append(
                " A pair must pass Welch's and a permutation test, at 5% over all pairs."
            )
        has_iqm = not is_brief or analysis.shared_envs != analysis.envs
        return joined(*sentences, self.caption_of_last(has_iqm))

    def caption_of_last(self, has_iqm: bool = True) -> str:
        analysis, sentences = self._analysis, list[str]()
        if has_iqm and "IQM" in self.last:
            sentences += [
                " IQM: ",
                wording.across_envs_footnote(analysis, analysis.aggregates.algorithm),
            ]
        if wording.METRIC_NAMES["estimated_median"] in self.last:
            sentences.append(" Estimated median: of the larger suite that these tasks stand for.")
        if "Verdict" in self.last:
            counts = sorted({x.envs for x in standing.rivals(analysis, self._reference).values()})
            envs = "up to " * (len(counts) > 1) + counted(counts[-1], "env")
            sentences.append(f" Verdict: by ranks within {envs}, with the probability of beating ")
            sentences += [self._names(str(self._reference)), "."]
        return joined(*sentences)


def _embolden(cells: dict[str, str], labels: list[str]) -> None:
    cells |= {label: Best(cells[label]) for label in labels}


def _cell(row: Any, usual_n: int | None, digits: int | None = None) -> str:
    if not row.n:
        return str(row.note)
    text = wording.with_interval(row.mean, row, digits, row.note.partition(":")[0].split("; ")[-1])
    remarks = [f"{row.diverged} diverged"] if row.diverged else []
    if row.n < row.planned:
        remarks.insert(0, f"{row.n} of {row.planned} seeds")
    elif row.n != usual_n and "all " not in text:
        remarks.insert(0, f"n = {row.n}")
    return f"{text} ({', '.join(remarks)})" if remarks else text


def aggregates_table(analysis: Analysis, digits: int | None = None) -> Table:
    frame, names = analysis.aggregates, Names(analysis.grid)
    rows = [["Algorithm", *wording.metrics(analysis).values(), "n"]]
    for label, metrics in frame.groupby("algorithm", sort=False):
        decimals = 3 if digits is None else digits
        values = [wording.with_interval(x.estimate, x, decimals) for x in metrics.itertuples()]
        notes = "; ".join(dict.fromkeys(filter(None, metrics.note)))
        rows.append([names(label), *values, f"{metrics.n.min()}{f' ({notes})' if notes else ''}"])
    sentences = [
        "" if analysis.is_complete else analysis.completeness,
        "The algorithms share no env."
        if frame.empty
        else wording.across_envs_footnote(analysis, frame.algorithm),
    ]
    caption = separated(list(filter(None, sentences)), " ")
    return Table(rows, joined(caption, wording.budget_note(analysis)))


def evaluation_tables(analysis: Analysis) -> dict[str, list[list[str]]]:
    """For each env that measures more than its return, a column per metric."""
    found, names = {}, Names(analysis.grid)
    for env, rows in wording.further_evaluations(analysis).groupby("env", sort=False):
        metrics = list(dict.fromkeys(rows.metric))
        texts = {
            (x.variant, x.algorithm, x.metric): _cell(x, rows.n.max()) for x in rows.itertuples()
        }
        found[env] = [["Variant", "Algorithm", *map(names, metrics)]] + [
            [
                names(variant) or "as trained",
                names(label),
                *(texts[variant, label, x] for x in metrics),
            ]
            for variant in dict.fromkeys(rows.variant)
            for label in analysis.algorithms
        ]
    return found


def unevaluated(analysis: Analysis) -> pd.DataFrame:
    """As rows of `runs`, each with a reason that names what is lacking."""
    rows = analysis.unevaluated
    reasons = [f"No {Quantity(x.variant, x.metric)}: {x.reason}" for x in rows.itertuples()]
    return rows.assign(reason=reasons)
