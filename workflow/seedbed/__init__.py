"""Seedbed: reproducible reinforcement-learning benchmarks."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from seedbed.version import __version__ as __version__

if TYPE_CHECKING:
    from seedbed.training.policy import Policy


def load_policy(run: str | PathLike[str]) -> Policy:
    """The final policy of a run, given the run's folder or its metrics.json."""
    from seedbed.training.policy import Policy

    return Policy.load(run)
