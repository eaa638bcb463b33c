"""Moved. Plug-ins may import it from here."""

from seedbed.training.algorithm import *  # noqa: F403
