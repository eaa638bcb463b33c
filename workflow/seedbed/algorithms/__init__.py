"""The algorithms, one to a file, and the interface that plug-ins share with them."""

from seedbed.algorithms.base import Algorithm, Losses, Pack, algorithm_class
from seedbed.study.settings import Settings

__all__ = ["Algorithm", "Losses", "Pack", "Settings", "algorithm_class"]
