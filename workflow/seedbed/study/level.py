"""The settings that a study, an env and an algorithm all take."""

from typing import Literal

from seedbed.study.resources import Resources
from seedbed.study.values import Count, Params, Section

Device = Literal["cpu", "cuda"]


class Level(Section):
    """Settings that resolve from the general to the particular."""

    steps: Count | None = None
    """Env steps per run, which are the agent's decisions; the suite's or 100,000 if set nowhere."""
    device: Device | None = None
    """Where networks compute; `cpu` if set nowhere."""
    backend: Literal["auto", "gymnasium"] | None = None
    """`auto` uses Seedbed's batched classic-control envs where it can; `gymnasium` never does."""
    resources: Resources = Resources()
    """What a job asks for."""
    params: Params = {}
    """Algorithm parameters. Those of the study or an env go to each algorithm that has them."""
