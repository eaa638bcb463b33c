"""What is to be measured of each cell's policies, refusing what cannot be."""

import contextlib
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from seedbed.envs.making import GymEnv, layout_of, make_env
from seedbed.envs.masks import MASK, random_action
from seedbed.envs.metrics import value_in
from seedbed.errors import SeedbedError, described, suggest
from seedbed.planning.env_facts import inspect_env
from seedbed.study.env import RETURN, Env, EnvVariant, Metric, Wrapper
from seedbed.study.evaluation_spec import EvaluationSpec, PlannedEvaluation
from seedbed.study.fingerprint import MODULE
from seedbed.study.model import Study
from seedbed.study.spec import ENV_FIELDS, Spec

MAX_TRIED_STEPS = 1_000


class EvaluationPlanner:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.notices: list[str] = []
        self._planned: dict[str, list[PlannedEvaluation]] = {}

    def of(
        self, env: str, trained: Spec, outer: Sequence[Wrapper], kept: Sequence[int]
    ) -> list[PlannedEvaluation]:
        """None where the runs' own returns are all that is asked for.

        `outer` are the algorithm's wrappers, which stay outermost on every variant. `kept` are
        the steps of the earlier policies, which are evaluated for the curves.
        """
        entry = self.study.envs[env]
        if not entry.asks_for_more and trained.evaluation == self.study.evaluation:
            return []
        key = repr([env, outer, *(getattr(trained, name) for name in ENV_FIELDS)])
        if key not in self._planned:
            _refuse_unknown_score(env, entry)
            self._planned[key] = list(self._variants(env, trained, outer))
        planned, scored = self._planned[key], entry.scored_by
        # Training has recorded the curve of the return on the env itself.
        curves = [x for x in planned if x.metrics or not x.spec.is_task_of(trained)]
        steps = [*kept, trained.steps] if scored.policy == "best" else kept
        earlier = [x.model_copy(update={"step": step}) for x in curves for step in steps]
        if scored.policy == "best":
            best_by = entry.metrics[scored.metric].key if scored.metric != RETURN else RETURN
            planned = [each.model_copy(update={"best_by": best_by}) for each in planned]
        return [*earlier, *planned]

    def _variants(
        self, env: str, trained: Spec, outer: Sequence[Wrapper]
    ) -> Iterable[PlannedEvaluation]:
        entry, seen = self.study.envs[env], None
        for name, variant in {"": EnvVariant(), **entry.evaluate_on}.items():
            try:
                spec = self._spec(env, name, trained, outer)
                if not name or variant.changes_env:
                    with (
                        warnings.catch_warnings(action="ignore"),
                        contextlib.chdir(Path.cwd()),
                        make_env(
                            spec.env, spec.kwargs, spec.wrappers, action_mask=entry.action_mask
                        ) as made,
                    ):
                        seen = seen or made
                        _refuse_other_spaces(made, seen)
                        _try_metrics(made, entry)
            except Exception as error:
                why = error if isinstance(error, SeedbedError) else described(error)
                where = f"envs.{env}.evaluate_on.{name}" if name else f"envs.{env}"
                raise SeedbedError(f"{where}: {why}") from None
            yield PlannedEvaluation(variant=name, spec=spec, metrics=list(entry.metrics.values()))

    def _spec(self, env: str, name: str, trained: Spec, outer: Sequence[Wrapper]) -> EvaluationSpec:
        entry = self.study.envs[env]
        variant = entry.evaluate_on.get(name, EnvVariant())
        env_id, wrappers = variant.id or trained.env, [*entry.wrappers, *variant.wrappers, *outer]
        facts = inspect_env(env_id, entry.kwargs | variant.kwargs, wrappers, entry.action_mask)
        made_from: list[Any] = [env_id, facts.kwargs, facts.wrappers, "gymnasium"]
        if not variant.changes_env:
            made_from = [getattr(trained, name) for name in ENV_FIELDS]
        elif facts.notice:
            self.notices.append(f"{env}, variant {name}: {facts.notice}")
        protocol = self.study.evaluation
        # The files that training named are in the run's own identity.
        return EvaluationSpec(
            **dict(zip(ENV_FIELDS, made_from, strict=True)),
            episodes=variant.episodes or protocol.episodes,
            max_episode_steps=protocol.max_episode_steps,
            deterministic=variant.deterministic,
            has_lives=facts.has_lives and variant.changes_env,
            code={
                k: x
                for k, x in sorted(facts.code.items())
                if k.startswith(MODULE) or k not in trained.code_in_use
            },
        )


def _refuse_unknown_score(env: str, entry: Env) -> None:
    """Not in the model, as a study of scripts alone need not define their metrics."""
    if (name := entry.scored_by.metric) not in (known := [RETURN, *entry.metrics]):
        raise SeedbedError(
            f"envs.{env}.scored_by.metric: '{name}' is not under metrics. {suggest(name, known)}"
        )


def _refuse_other_spaces(variant: GymEnv, trained: GymEnv) -> None:
    for kind, outline in (("observation", layout_of), ("action", lambda space: space)):
        new, old = (getattr(env, f"{kind}_space") for env in (variant, trained))
        if outline(new) != outline(old):
            raise SeedbedError(
                f"its {kind} space is {new}, but the policies are trained on {old}. "
                "Give it a wrapper that restores the space."
            )


def _try_metrics(env: GymEnv, entry: Env) -> None:
    """With random actions, so that a mistyped key shows before hours of training."""
    unseen: dict[str, Metric] = dict(entry.metrics)
    if not unseen:
        return
    env.action_space.seed(0)
    _, info = env.reset(seed=0)
    for _ in range(MAX_TRIED_STEPS):
        action = random_action(env.action_space, info[MASK] if entry.action_mask else None)
        try:
            _, _, terminated, truncated, info = env.step(action)
        except Exception:
            return  # An env may refuse a random action. The jobs check every value anyway.
        for name, metric in list(unseen.items()):
            try:
                value_in(info, metric)
                del unseen[name]
            except SeedbedError as error:
                if metric.reduce != "last" or terminated or truncated:
                    raise SeedbedError(f"metrics.{name}: {error}") from None
        if not unseen:
            return
