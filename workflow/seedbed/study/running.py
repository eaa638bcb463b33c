"""What a report may show of a run that is still training."""

from pydantic import BaseModel


class RunningCurve(BaseModel):
    label: str
    env: str
    seed: int
    points: list[tuple[int, float]]
    """Its steps and returns so far."""
