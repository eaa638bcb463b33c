"""The algorithms, one to a file, and the interface that plug-ins share with them."""

from seedbed.study.settings import Settings
from seedbed.training.algorithm import Algorithm, Losses, Pack
from seedbed.training.learners import algorithm_class

__all__ = ["Algorithm", "Losses", "Pack", "Settings", "algorithm_class"]
