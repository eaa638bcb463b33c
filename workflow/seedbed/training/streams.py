"""Moved. Plug-ins may import it from here."""

from seedbed.kernels.streams import *  # noqa: F403
