"""An evaluation's identity: all that decides its result, apart from the policy and the metric."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from seedbed.study.env import Metric, Wrapper
from seedbed.study.model import Evaluation
from seedbed.study.spec import ENV_FIELDS, Spec


class EvaluationSpec(BaseModel):
    """Fields at their default stay out of the digest."""

    model_config = ConfigDict(frozen=True)

    env: str
    kwargs: dict[str, Any] = {}
    wrappers: list[Wrapper] = []
    backend: Literal["batched", "gymnasium"] | None = None
    episodes: int
    max_episode_steps: int
    deterministic: bool = True
    has_lives: bool = False
    """Whether a variant's wrapper ends an episode at a lost life."""
    code: dict[str, str] = {}
    """A fingerprint for each of the user's modules that the env is made from."""

    @property
    def protocol(self) -> Evaluation:
        return Evaluation(episodes=self.episodes, max_episode_steps=self.max_episode_steps)

    def applied_to(self, trained: Spec) -> Spec:
        """What its envs are made from."""
        spec = trained.replace(**{name: getattr(self, name) for name in ENV_FIELDS})
        return spec.replace(mended=[*spec.mended, "lives"]) if self.has_lives else spec

    def is_task_of(self, trained: Spec) -> bool:
        """Whether it measures what the run's own evaluations did, if with other episodes."""
        is_same_env = all(getattr(self, name) == getattr(trained, name) for name in ENV_FIELDS)
        return is_same_env and self.deterministic

    def is_protocol_of(self, trained: Spec) -> bool:
        """Whether it is the run's own last evaluation."""
        own = trained.evaluation or Evaluation()
        same = (own.episodes, own.max_episode_steps) == (self.episodes, self.max_episode_steps)
        return same and self.is_task_of(trained)


class PlannedEvaluation(BaseModel):
    variant: str
    """As the study calls it; "" for the env itself."""
    spec: EvaluationSpec
    metrics: list[Metric] = []
    """Measured besides the return."""
    step: int | None = None
    """That of a kept policy, in place of the final one."""
    best_by: str | None = None
    """For the best policy in place of the final one: the key of the metric that picks it."""
