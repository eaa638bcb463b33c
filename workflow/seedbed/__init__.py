"""Seedbed: reproducible reinforcement-learning benchmarks."""

from __future__ import annotations

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from seedbed.version import __version__ as __version__

if TYPE_CHECKING:
    from seedbed.parts.adam import Adam as Adam
    from seedbed.parts.compiling import compile as compile
    from seedbed.parts.flat_spaces import FlatSpaces as FlatSpaces
    from seedbed.parts.replay import ReplayBuffer as ReplayBuffer
    from seedbed.parts.running_statistics import RunningStatistics as RunningStatistics
    from seedbed.study.settings import BaselineSettings as BaselineSettings
    from seedbed.study.settings import LayerSizes as LayerSizes
    from seedbed.study.settings import Settings as Settings
    from seedbed.study.values import Count as Count
    from seedbed.study.values import Fraction as Fraction
    from seedbed.study.values import NonNegative as NonNegative
    from seedbed.study.values import Positive as Positive
    from seedbed.study.values import Whole as Whole
    from seedbed.training.agents.agent import Agent as Agent
    from seedbed.training.loading import Policy

_ON_DEMAND = {
    "Agent": "training.agents.agent",
    "Adam": "parts.adam",
    "compile": "parts.compiling",
    "FlatSpaces": "parts.flat_spaces",
    "ReplayBuffer": "parts.replay",
    "RunningStatistics": "parts.running_statistics",
    **dict.fromkeys(["Settings", "BaselineSettings", "LayerSizes"], "study.settings"),
    **dict.fromkeys(["Count", "Whole", "Positive", "NonNegative", "Fraction"], "study.values"),
}


def __getattr__(name: str) -> Any:
    """So that a Snakefile or a script that imports Seedbed does not wait for torch."""
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'seedbed' has no attribute '{name}'")
    return getattr(import_module(f"seedbed.{_ON_DEMAND[name]}"), name)


def load_policy(run: str | PathLike[str], step: int | None = None) -> Policy:
    """A run's final policy, or that of an evaluation. `run` is its folder or a file in it."""
    from seedbed.training.loading import Policy

    return Policy.load(run, step)


def snakefile() -> str:
    """The path to give a Snakemake `module` as its `snakefile`."""
    from seedbed.orchestration.shipped import SNAKEFILE

    return str(SNAKEFILE)
