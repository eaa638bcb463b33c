"""Moved. Plug-ins may import it from here."""

from seedbed.kernels.networks import *  # noqa: F403
