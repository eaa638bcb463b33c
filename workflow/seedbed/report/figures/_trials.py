"""What the figures of tuning share: a panel per env, with its searches' trials."""

from collections.abc import Iterator

from seedbed.errors import counted
from seedbed.report.figures.base import Panels, Plot, Section, in_order
from seedbed.study.grid import Search


class TrialsPlot(Plot):
    section = Section.TUNING

    def searches(self, env: str | None = None) -> Iterator[Search]:
        """Those of the algorithms shown that have a score, and this figure's parameter."""
        for search in self.analysis.grid.searches:
            is_shown = search.label in self.analysis.algorithms and env in (None, *search.envs)
            has_score = any(trial.is_completed for trial in search.trials)
            if is_shown and has_score and self.parameter in ("", *search.space):
                yield search

    @property
    def envs(self) -> list[str]:
        return [env for env in self.analysis.envs if any(self.searches(env))]

    def has_data(self) -> bool:
        return bool(self.envs)

    def with_note(self, note: str) -> Panels:
        labels = in_order(self.analysis.algorithms, (search.label for search in self.searches()))
        seeds = counted(self.analysis.grid.study.tuning.seeds, "tuning seed")
        note = f"A dot is a trial's mean over {seeds}. {note}"
        return Panels(self.envs, note, legend=labels, references_of=self.envs)
