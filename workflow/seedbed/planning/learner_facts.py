"""What planning needs to know of an entry's `uses`. Only a class of the user's costs an import."""

from typing import NamedTuple

from seedbed.errors import SeedbedError, suggest
from seedbed.study.builtin import BUILTIN, MASKED, ON_POLICY, RANDOM, RandomSettings
from seedbed.study.fingerprint import fingerprint_edits, fingerprint_module, is_installed
from seedbed.study.importing import LIBRARIES, package_of
from seedbed.study.settings import Actions, Settings


class LearnerFacts(NamedTuple):
    uses: str
    settings_class: type[Settings]
    built_in: str = ""
    """The one that it is, or was derived from."""
    native_spaces: bool = False
    is_library: bool = False
    """Stable-Baselines3, or a subclass of one of its algorithms."""

    @property
    def action_spaces(self) -> tuple[Actions, ...] | None:
        """None for any: an agent takes all, unless its settings name some."""
        kinds = self.settings_class.action_spaces
        if kinds is not Settings.action_spaces:
            return kinds
        if self.built_in in ON_POLICY:
            return (*kinds, "multi_discrete", "multi_binary")
        return None if self.native_spaces else kinds

    @property
    def reads_mask(self) -> bool:
        is_own_agent = self.native_spaces and not self.is_library  # It finds it in its infos.
        return self.built_in in MASKED or self.settings_class.uses_action_masks or is_own_agent

    def fingerprints(self) -> dict[str, str]:
        if self.uses in BUILTIN:
            return fingerprint_edits([f"seedbed.algorithms.{self.uses}"])
        if self.uses == RANDOM:
            return {}
        module = self.uses.partition(":")[0]
        is_released = package_of(module) in LIBRARIES and is_installed(module)
        return {} if is_released else fingerprint_module(module)


def inspect_learner(uses: str) -> LearnerFacts:
    if uses in BUILTIN:
        return LearnerFacts(uses, BUILTIN[uses], built_in=uses)
    if uses == RANDOM:
        return LearnerFacts(uses, RandomSettings, native_spaces=True)
    if ":" not in uses:
        raise SeedbedError(
            f"unknown algorithm '{uses}'. {suggest(uses, [*BUILTIN, RANDOM])} "
            "For your own, give `uses: module:Class`, `command` or `import`."
        )
    from seedbed.training.agents.learner import AgentLearner
    from seedbed.training.learners import algorithm_class

    found = algorithm_class(uses)
    is_agent = issubclass(found, AgentLearner)
    is_library = hasattr(getattr(found, "agent_class", None), "model_class")
    return LearnerFacts(
        uses, found.settings_class, getattr(found, "built_in", ""), is_agent, is_library
    )
