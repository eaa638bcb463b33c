"""Moved. Plug-ins may import it from here."""

from seedbed.envs.base import *  # noqa: F403
