"""What planning needs to know of an entry's `uses`. Only a class of the user's costs an import."""

from typing import NamedTuple

from seedbed.errors import SeedbedError, suggest
from seedbed.study.builtin import BUILTIN, RANDOM, RandomSettings
from seedbed.study.settings import Settings


class LearnerFacts(NamedTuple):
    settings_class: type[Settings]
    native_spaces: bool = False
    own_module: str | None = None
    """The module of the user's that defines it."""


def inspect_learner(uses: str) -> LearnerFacts:
    if uses in BUILTIN:
        return LearnerFacts(BUILTIN[uses])
    if uses == RANDOM:
        return LearnerFacts(RandomSettings, native_spaces=True)
    if ":" not in uses:
        raise SeedbedError(
            f"unknown algorithm '{uses}'. {suggest(uses, [*BUILTIN, RANDOM])} "
            "For your own, give `uses: module:Class`, `command` or `import`."
        )
    from seedbed.training.agents.learner import AgentLearner
    from seedbed.training.learners import LIBRARIES, algorithm_class, package_of

    found = algorithm_class(uses)
    module = None if package_of(uses) in LIBRARIES else uses.partition(":")[0]
    return LearnerFacts(found.settings_class, issubclass(found, AgentLearner), module)
