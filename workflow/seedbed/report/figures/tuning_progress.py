"""The best score against the number of trials, beside the chosen values' score on fresh seeds."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from seedbed.analysis.trial_ranking import env_score, leaders
from seedbed.report import wording
from seedbed.report.figures._trials import TrialsPlot
from seedbed.report.figures.base import Panels
from seedbed.report.figures.styles import label_axes


class TuningProgress(TrialsPlot):
    title = "Best score against trials"
    guide = "A line that still rises at its end asks for more trials."

    def panels(self) -> Panels:
        summary = self.analysis.summary
        summary = summary[summary.algorithm.isin([search.label for search in self.searches()])]
        note = "The line follows the trial that leads so far."
        if summary.n.any():
            note += (
                f" On the right is the winner's mean on fresh seeds, {wording.seeds(summary.n)},"
                f" with its {wording.per_env_method(self.analysis)} interval."
            )
        return self.with_note(note)

    def draw(self, axes: Sequence[Axes]) -> None:
        total = self.analysis.grid.study.tuning.trials
        summary = self.analysis.summary.set_index(["algorithm", "env"])
        for env, panel in zip(self.envs, axes, strict=True):
            searches = list(self.searches(env))
            places = total * np.linspace(1.08, 1.26, len(searches) + 2)[1:-1]
            for search, place in zip(searches, places, strict=True):
                colour, fresh = self.styles.colours[search.label], summary.loc[search.label, env]
                scored = [trial for trial in search.trials if trial.is_completed]
                x, y = [t.number + 1 for t in scored], [env_score(t, env) for t in scored]
                panel.scatter(x, y, s=8, color=colour, alpha=0.4, linewidths=0)
                best = np.array(leaders(search, env), float)
                trials = np.arange(len(best)) + 1
                panel.step(trials, best, where="post", **self.styles.line(search.label))
                panel.vlines(place, float(fresh.low), float(fresh.high), color=colour)
                panel.plot(place, fresh["mean"], "D", color=colour, markersize=4)
            ticks = sorted({1, (total + 1) // 2, total})
            panel.set_xticks([*ticks, 1.17 * total], [*map(str, ticks), "fresh"])
            panel.set_xlim(0, 1.28 * total)
        label_axes(axes, "Trials", "Score")
        self.mark_scores(axes, self.envs, "y", "return")
