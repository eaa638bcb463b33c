"""From an entry's `uses` to the class that the training loop runs."""

import importlib.util
from typing import Any, cast

from seedbed.errors import SeedbedError
from seedbed.study.builtin import BUILTIN, RANDOM
from seedbed.study.importing import LIBRARIES, load_object, package_of
from seedbed.study.settings import Settings
from seedbed.training.agents.agent import Agent
from seedbed.training.agents.learner import learner_for
from seedbed.training.algorithm import Algorithm


def algorithm_class(uses: str) -> type[Algorithm[Any]]:
    if uses in BUILTIN:
        uses = f"seedbed.algorithms.{uses}:{uses.upper()}"
    elif uses == RANDOM:
        uses = "seedbed.algorithms.random_actions:RandomActions"
    if (package := package_of(uses)) in LIBRARIES and not importlib.util.find_spec(package):
        raise SeedbedError("needs the 'sb3' extra. In the checkout: pip install -e '.[sb3]'")
    found = load_object(uses)
    parents = getattr(found, "__mro__", ())
    if Agent in parents:
        return learner_for(found)
    if Settings in getattr(getattr(found, "settings_class", None), "__mro__", ()):
        return cast(type[Algorithm[Any]], found)
    if hasattr(found, "learn") and any(package_of(x.__module__) in LIBRARIES for x in parents):
        from seedbed.training.agents.stable_baselines import agent_for

        return learner_for(agent_for(found))
    raise SeedbedError(
        f"'{uses}' is not a subclass of seedbed.Agent, of seedbed.algorithms.Algorithm with a "
        "settings_class, or of an algorithm of Stable-Baselines3"
    )
