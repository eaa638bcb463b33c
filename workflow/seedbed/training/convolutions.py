"""Moved. Plug-ins may import it from here."""

from seedbed.kernels.convolutions import *  # noqa: F403
