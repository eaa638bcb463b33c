"""Moved. Plug-ins may import it from here."""

from seedbed.kernels.normalisers import *  # noqa: F403
