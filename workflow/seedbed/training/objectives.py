"""Moved. Plug-ins may import it from here."""

from seedbed.kernels.objectives import *  # noqa: F403
