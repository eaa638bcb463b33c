"""`--executor seedbed`. Snakemake finds this package by its name."""

from snakemake_executor_plugin_slurm import common_settings

from seedbed.orchestration.executor import Executor, ExecutorSettings

__all__ = ["Executor", "ExecutorSettings", "common_settings"]
