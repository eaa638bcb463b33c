"""Moved to `seedbed.envs`."""
