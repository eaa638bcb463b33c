"""Moved. Plug-ins may import it from here."""

from seedbed.kernels.state import *  # noqa: F403
