"""Moved. Plug-ins may import it from here."""

from seedbed.kernels.jit import *  # noqa: F403
