"""The learning curves against a seed's share of the wall time."""

from seedbed.report.figures.learning_curves import LearningCurves


class LearningCurvesWallTime(LearningCurves):
    title = "Learning curves by wall time"
    guide = "Times depend on the machine and on how many seeds shared a job."
    x, x_label = "seconds", "Wall time per seed (s)"

    def footnote(self) -> str:
        shared = "A job's time is divided among the seeds that it trained together."
        return f"{super().footnote()} {shared}"
