"""Moved. Plug-ins may import it from here."""

from seedbed.kernels.optimiser import *  # noqa: F403
