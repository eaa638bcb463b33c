"""Seedbed: reproducible reinforcement-learning benchmarks."""

from __future__ import annotations

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from seedbed.version import __version__ as __version__

if TYPE_CHECKING:
    from seedbed.study.settings import Settings as Settings
    from seedbed.training.agents.agent import Agent as Agent
    from seedbed.training.loading import Policy

_ON_DEMAND = {"Agent": "seedbed.training.agents.agent", "Settings": "seedbed.study.settings"}


def __getattr__(name: str) -> Any:
    """So that a Snakefile or a script that imports Seedbed does not wait for torch."""
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'seedbed' has no attribute '{name}'")
    return getattr(import_module(_ON_DEMAND[name]), name)


def load_policy(run: str | PathLike[str]) -> Policy:
    """The final policy of a run, given the run's folder or a file in it."""
    from seedbed.training.loading import Policy

    return Policy.load(run)


def snakefile() -> str:
    """The path to give a Snakemake `module` as its `snakefile`."""
    from seedbed.orchestration.shipped import SNAKEFILE

    return str(SNAKEFILE)
