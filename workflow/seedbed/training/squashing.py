"""Moved. Plug-ins may import it from here."""

from seedbed.kernels.squashing import *  # noqa: F403
