"""What planning needs to know of an entry's `uses`. Only a class of the user's costs an import."""

from typing import NamedTuple

from seedbed.errors import SeedbedError, suggest
from seedbed.study.baselines import BASELINES, SHORT_NAMES, settings_of
from seedbed.study.builtin import BUILTIN, MASKED, ON_POLICY, RANDOM, RandomSettings
from seedbed.study.fingerprint import fingerprint_edits, fingerprint_module, is_installed
from seedbed.study.importing import LIBRARIES, package_of
from seedbed.study.settings import Actions, BaselineSettings, Settings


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
        model = self.settings_class
        # An agent finds it in its infos.
        may_read = self.native_spaces and not (
            self.is_library or issubclass(model, BaselineSettings)
        )
        return self.built_in in MASKED or model.uses_action_masks or may_read

    @property
    def takes_batched_envs(self) -> bool:
        return not self.native_spaces or self.settings_class.uses_batched_envs

    def fingerprints(self) -> dict[str, str]:
        if self.uses in BUILTIN:
            return fingerprint_edits([f"seedbed.algorithms.{self.uses}"])
        if self.uses == RANDOM:
            return {}
        module = self.uses.partition(":")[0]
        if self.uses in BASELINES.values():
            return fingerprint_edits([module])
        is_released = package_of(module) in LIBRARIES and is_installed(module)
        return {} if is_released else fingerprint_module(module)


def inspect_learner(uses: str) -> LearnerFacts:
    if uses in BUILTIN:
        return LearnerFacts(uses, BUILTIN[uses], built_in=uses)
    if uses == RANDOM:
        return LearnerFacts(uses, RandomSettings, native_spaces=True)
    if (uses := SHORT_NAMES.get(uses, uses)) in BASELINES.values():
        return LearnerFacts(uses, settings_of(uses), native_spaces=True)
    if ":" not in uses:
        raise SeedbedError(
            f"unknown algorithm '{uses}'. {suggest(uses, [*BUILTIN, *SHORT_NAMES, RANDOM])} "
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
