"""Counters, gauges and nested timers. Standard library only."""

from seedbed.telemetry.context import Telemetry

__all__ = ["Telemetry"]
