"""Moved. Plug-ins may import it from here."""

from seedbed.algorithms.off_policy_actor_critic import *  # noqa: F403
