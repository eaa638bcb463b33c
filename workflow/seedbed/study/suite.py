"""A suite: standard tasks with their protocol, which a study takes as its defaults."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from seedbed.errors import SeedbedError, suggest
from seedbed.study.builtin import BUILTIN
from seedbed.study.env import ATARI, REPEAT, Env, Wrapper
from seedbed.study.frames import frames_per_step
from seedbed.study.level import Level
from seedbed.study.model import Evaluation, Study
from seedbed.study.resources import Resources
from seedbed.study.values import (
    Count,
    Params,
    Positive,
    Section,
    Text,
    as_list,
    as_text,
    merged,
    named,
)

SHIPPED = Path(__file__).resolve().parents[1] / "suites"


def shipped_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"), key=lambda x: x.stem)}


class Suite(Section):
    """A suite file."""

    title: Text
    """What the report calls it."""
    protocol: str = ""
    """Sentences for the appendix, on what the keys below do not say."""
    citation: str = ""
    """BibTeX entries for the protocol."""
    steps: Count
    """The budget, in decisions."""
    evaluation: Evaluation = Evaluation()
    """As in a study."""
    resources: Resources = Resources()
    """As in a study."""
    built_in_params: Params = {}
    """Parameters for the built-in algorithms that have them."""
    every_env: dict[str, Any] = {}
    """Keys that all its envs share. In `id`, `{env}` stands for the label."""
    envs: Annotated[dict[Text, Env], Field(min_length=1)]
    """Its tasks, as in a study."""
    episode_steps: Count | None = None
    """The most decisions in an episode."""
    median_weights: dict[Text, Positive] = {}
    """Each task's weight in an estimate of the median over a larger suite, as in Atari-5."""

    @field_validator("envs", mode="before")
    @classmethod
    def _with_shared_keys(cls, given: Any, info: ValidationInfo) -> Any:
        envs, shared = {}, info.data.get("every_env", {})
        for label, own in named(given).items():
            envs[label] = env = merged(shared, own or {})
            if isinstance(env, dict) and isinstance(env.get("id"), str):
                envs[label] = env | {"id": env["id"].replace("{env}", str(label))}
        return envs

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        params = {name: None for model in BUILTIN.values() for name in model.model_fields}
        for key, known in (("built_in_params", params), ("median_weights", self.envs)):
            for name in getattr(self, key).keys() - known.keys():
                raise ValueError(f"{key}: unknown key '{name}'. {suggest(name, known)}")
        return self

    def beneath(self, study: dict[str, Any]) -> dict[str, Any]:
        """A study's content with the suite's settings wherever it has none of its own."""
        chosen = named(study.get("envs")) or dict.fromkeys(self.envs)
        given = self.model_dump(include={"steps", "evaluation", "resources"}, exclude_unset=True)
        own = {key: value for key, value in study.items() if value is not None}
        envs = {label: self._env(str(label), env or {}, own) for label, env in chosen.items()}
        return dict(merged(given, own)) | {"envs": envs}

    def _env(self, label: str, own: Any, study: dict[str, Any]) -> Any:
        if not isinstance(own, dict):
            return own
        if label not in self.envs:
            if "id" not in own and not re.search(r"-v\d+$", label):
                hint = suggest(label, self.envs)
                raise SeedbedError(f"envs: '{label}' is not a task of the suite. {hint}")
            return own
        task = self.envs[label]
        general = {key: study[key] for key in Level.model_fields.keys() & study.keys()}
        overruled: Any = {
            key: set(x) if isinstance(x, dict) else True for key, x in general.items()
        }
        given = task.model_dump(exclude_unset=True, exclude=overruled)
        wrappers = [x.model_dump() for x in task.wrappers if x.uses != REPEAT]
        unchanged = list(wrappers)
        # A wrapper that the suite has too changes that one's arguments. Others go outside.
        for wrapper in as_list(own.get("wrappers") or []):
            wrapper = wrapper if isinstance(wrapper, dict) else {"uses": wrapper}
            if twin := next((x for x in unchanged if x["uses"] == wrapper.get("uses")), None):
                unchanged.remove(twin)
                twin.update(merged(twin, wrapper))
            else:
                wrappers.append(wrapper)
        return merged(given, own) | {"wrappers": wrappers}

    def changes(self, task: str, study: Study, label: str) -> list[str]:
        """Why a score on the study's env `label` is not a score on this task."""
        ours, theirs = _definition(label, study.envs[label]), _definition(task, self.envs[task])
        found = [
            f"{key} is {as_text(ours[key])} in place of {as_text(theirs[key])}"
            for key in ours
            if ours[key] != theirs[key]
        ]
        if (limit := study.evaluation.max_episode_steps) < (self.episode_steps or 0):
            found.append(f"evaluation episodes may be cut off after {limit:,} decisions")
        return found


def _definition(label: str, env: Env) -> dict[str, Any]:
    return {
        "the env": (env.id or label).rpartition(":")[2],
        "kwargs": env.kwargs,
        "the action repeat": frames_per_step(label, env),
        "the list of wrappers": list(filter(None, map(_effect_on_scores, env.wrappers))),
        "the action mask": env.action_mask,
    }


def _effect_on_scores(wrapper: Wrapper) -> Any:
    """Scores are whole games, whatever ends the learner's episode."""
    kwargs = {key: x for key, x in wrapper.kwargs.items() if key != "terminal_on_life_loss"}
    if wrapper.uses == REPEAT or (wrapper.uses == ATARI and not kwargs):
        return None
    return {wrapper.uses: kwargs} if kwargs else wrapper.uses
