"""Seedbed: reproducible reinforcement-learning benchmarks."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from seedbed.version import __version__ as __version__

if TYPE_CHECKING:
    from seedbed.training.loading import Policy


def load_policy(run: str | PathLike[str]) -> Policy:
    """The final policy of a run, given the run's folder or a file in it."""
    from seedbed.training.loading import Policy

    return Policy.load(run)


def snakefile() -> str:
    """The path to give a Snakemake `module` as its `snakefile`."""
    from seedbed.orchestration.shipped import SNAKEFILE

    return str(SNAKEFILE)
