"""Moved. Plug-ins may import it from here."""

from seedbed.envs.atari import *  # noqa: F403
