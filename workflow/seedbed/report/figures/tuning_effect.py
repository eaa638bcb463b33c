"""The trials' scores against one tuned parameter, with a panel per env."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from seedbed.analysis.trial_ranking import env_score
from seedbed.report.figures._trials import TrialsPlot
from seedbed.report.figures.base import Panels
from seedbed.report.figures.styles import label_axes
from seedbed.report.names import joined
from seedbed.study.tuning import is_number
from seedbed.study.values import as_text

GROUPS = 4


class TuningEffect(TrialsPlot):
    guide = "The other parameters vary too, and later trials gather where scores are high."

    @property
    def title(self) -> str:  # type: ignore[override]
        return joined("Effect of ", self.names(self.parameter))

    def panels(self) -> Panels:
        return self.with_note(
            "A line joins the medians of trials with like values, and a ring marks the chosen one."
            " Trials without a score are left out."
        )

    def draw(self, axes: Sequence[Axes]) -> None:
        spaces = [search.space[self.parameter] for search in self.searches()]
        values = [t.values[self.parameter] for x in self.searches() for t in x.trials]
        # Choices stand evenly spaced, as do values that are not all numbers.
        is_scale = all(map(is_number, values)) and not all(space.choices for space in spaces)
        values = sorted(values) if all(map(is_number, values)) else values
        ticks = list(dict.fromkeys(map(as_text, values)))
        is_log = is_scale and all(x.log and x.log[1] >= 20 * x.log[0] for x in spaces)
        # An algorithm's own value may be 0, which then stands at the low end.
        lowest = min(space.extremes[0] for space in spaces) if is_log else None
        for env, panel in zip(self.envs, axes, strict=True):
            for search in self.searches(env):
                scored = [trial for trial in search.trials if trial.is_completed]
                own = [trial.values[self.parameter] for trial in scored]
                x = own if is_scale else [ticks.index(as_text(value)) for value in own]
                dots = pd.DataFrame(
                    {"x": x, "y": [env_score(trial, env) for trial in scored]},
                    index=[trial.number for trial in scored],
                )
                dots["x"] = dots.x.where(dots.x > 0, lowest) if is_log else dots.x
                colour = self.styles.colours[search.label]
                panel.scatter(dots.x, dots.y, s=10, color=colour, alpha=0.5, linewidths=0)
                like = (dots.x.rank() - 1) * GROUPS // len(dots) if is_scale else dots.x
                medians = dots.groupby(like.to_numpy()).median()
                panel.plot(medians.x, medians.y, **self.styles.line(search.label))
                if search.chosen is not None:
                    panel.plot(*dots.loc[search.chosen], "o", color=colour, fillstyle="none", ms=8)
            if is_log:
                panel.set_xscale("log")
                # Matplotlib's own labels are maths, which the figures do not parse.
                panel.xaxis.set(major_locator=LogLocator(numticks=5), major_formatter="{x:g}")
                panel.xaxis.set_minor_locator(NullLocator())
            elif not is_scale:
                is_crowded = sum(map(len, ticks)) > 30
                panel.set_xticks(range(len(ticks)), ticks, rotation=30 if is_crowded else 0)
                panel.set_xlim(-0.5, len(ticks) - 0.5)
        label_axes(axes, self.names(self.parameter), "Score")
        self.mark_scores(axes, self.envs, "y", "return")
