"""`--logger seedbed`. Snakemake finds this package by its name."""

from seedbed.orchestration.logger import LogHandler

__all__ = ["LogHandler"]
