"""The specs of the algorithms that Seedbed trains itself, refusing what cannot run."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from seedbed.errors import SeedbedError, listed
from seedbed.planning.env_facts import EnvFacts, inspect_env
from seedbed.planning.episodes import keeps_episodes
from seedbed.planning.learner_facts import LearnerFacts, inspect_learner
from seedbed.planning.parameters import CellRequest, at, most_particular
from seedbed.planning.protocols import StoredProtocols
from seedbed.planning.revisions import choose_revision
from seedbed.runs.accepted import AcceptedEdits
from seedbed.runs.migrations import on_each_backend, outdated_versions
from seedbed.runs.paths import cell_folder
from seedbed.study import command_templates
from seedbed.study.builtin import BUILTIN, MASKED
from seedbed.study.compiler import NO_COMPILER, cpp_compiler
from seedbed.study.env import Wrapper
from seedbed.study.fingerprint import fingerprint_module, fingerprint_settings
from seedbed.study.grid import Variant
from seedbed.study.loading import validated
from seedbed.study.model import Study
from seedbed.study.named_files import texts_in
from seedbed.study.settings import Settings
from seedbed.study.spec import Spec
from seedbed.study.suite import Suite

GYMNASIUM_ENV_MB = 0.5
IMAGE_ENV_MB = 5


class LearnerSpecs:
    def __init__(
        self, study: Study, suite: Suite | None, edits: AcceptedEdits, notices: list[str]
    ) -> None:
        self._of_suite = suite.built_in_params if suite else {}
        self.study, self.edits, self.notices = study, edits, notices
        self.results = edits.results
        self.facts: dict[tuple[str, str], EnvFacts] = {}
        self.outdated: dict[str, list[Spec]] = {}
        self.protocols = StoredProtocols(study, self.results, edits)
        self.known_params: set[str] = set()
        self.encoders: dict[tuple[str, str], tuple[int, str | None]] = {}
        self._fingerprints: dict[object, dict[str, str]] = {}

    def given(self, request: CellRequest) -> tuple[type[Settings], dict[str, Any]]:
        """The algorithm's settings class, and the values that replace its defaults."""
        with at(request.key):
            model = inspect_learner(request.uses).settings_class
        shape = self.env_of(request).shape
        defaults = model.continuous_defaults if shape.actions == "continuous" else {}
        defaults = defaults | (model.image_defaults if shape.image else {})
        if request.uses in BUILTIN:
            defaults |= {k: x for k, x in self._of_suite.items() if k in model.model_fields}
        return model, defaults | request.params(self._accepted(request, model))

    def spec(self, request: CellRequest, code: dict[str, str]) -> tuple[Spec | None, float, int]:
        """The spec, a seed's memory in MB, and the number of the algorithm's worker processes."""
        variant, env, uses = request.variant, request.env, request.uses
        on_env, common = self.study.envs[env], request.common
        settings = validated(*self.given(request), f"{request.key}.params")
        learner, model = inspect_learner(uses), type(settings)
        facts = self.env_of(request)
        need = facts.need or settings.unmet_need(facts.shape)
        if (kinds := learner.action_spaces) and facts.shape.actions not in kinds:
            theirs = type(facts.action_space).__name__
            need = f"{' or '.join(kinds)} actions, and the env's are {theirs}"
        if need:
            if facts.has_stand_in_bounds and "bounds" in need:
                need += ", and the env's only stand for infinity"
            self.notices.append(f"{variant.entry} is not applicable to {env}: it needs {need}.")
            if not facts.has_stand_in_bounds:
                return None, 0, 0
        if facts.not_flat and (learner.is_library or not learner.native_spaces):
            raise SeedbedError(f"envs.{env}: {variant.entry} cannot run on it, as {facts.not_flat}")
        if common["device"] not in model.devices:
            raise SeedbedError(
                f"algorithms.{variant.entry}: {uses} cannot use device {common['device']}. "
                f"Give this algorithm `device: {model.devices[0]}`."
            )
        if uses not in self._fingerprints:
            self._fingerprints[uses] = learner.fingerprints()
        if (texts := tuple(texts_in(params := settings.identity()))) not in self._fingerprints:
            self._fingerprints[texts] = fingerprint_settings(texts)
        code = code | self._fingerprints[uses] | self._fingerprints[texts]
        floats = settings.floats_per_seed(facts.shape, common["steps"])
        if encoder := settings.added("encoder"):
            floats += self._encoder(variant, encoder, env, facts)
            code = code | self._fingerprints[encoder]
        if on_env.action_mask and not learner.reads_mask:
            self.notices.append(
                f"{variant.entry} ignores the action mask of {env}, and may take illegal actions: "
                "its settings do not declare `uses_action_masks`."
            )
        backend = most_particular(request.levels, "backend")
        batched = facts.can_batch and backend != "gymnasium" and learner.takes_batched_envs
        spec = Spec(
            algorithm=learner.uses,
            revision=model.revision,
            params=params,
            kwargs=facts.kwargs,
            wrappers=facts.wrappers,
            backend="batched" if batched else "gymnasium",
            native_spaces=learner.native_spaces,
            **_mended(learner, facts, on_env.action_mask),
            evaluation=self.study.evaluation,
            code=dict(sorted((code | facts.code).items())),
            **common,
        )
        spec = next(filter(self._is_stored, on_each_backend(spec)), spec)
        if caveat := settings.caveat(spec.steps):
            self.notices.append(f"{variant.label} {caveat}.")
        if params.get("compile") is True and not cpp_compiler():
            self.notices.append(f"{variant.entry}: {NO_COMPILER}.")
        if warning := settings.learning_warning(facts.shape):
            self.notices.append(f"{variant.entry} may learn poorly on {env}: {warning}.")
        seed_mb = 4e-6 * floats
        if not batched:
            envs = settings.num_envs * (settings.worker_processes + 1) + 10
            seed_mb += envs * (IMAGE_ENV_MB if facts.shape.image else GYMNASIUM_ENV_MB)
        chosen = self._stored_or_new(
            spec, facts, not need, on_env.action_mask, f"{variant.label} on {env}"
        )
        return chosen, seed_mb, settings.worker_processes

    def env_of(self, request: CellRequest) -> EnvFacts:
        return self._facts(request.env, request.variant.entry, request.wrappers)

    def _facts(self, env: str, algorithm: str, outer: Sequence[Wrapper] = ()) -> EnvFacts:
        """Of the env with an algorithm's wrappers around it."""
        key, on_env = (env, algorithm if outer else ""), self.study.envs[env]
        if key in self.facts:
            return self.facts[key]
        if outer:
            self._facts(env, algorithm)  # so that the env's own faults are reported as such
        with at(f"algorithms.{algorithm}.wrappers, on {env}" if outer else f"envs.{env}"):
            wrappers = [*on_env.wrappers, *outer]
            facts = inspect_env(on_env.id or env, on_env.kwargs, wrappers, on_env.action_mask)
        if facts.notice:
            self.notices.append(f"{f'{algorithm} on ' if outer else ''}{env}: {facts.notice}")
        if changing := [wrapper.uses for wrapper in outer if not keeps_episodes(wrapper)]:
            self.notices.append(
                f"{algorithm} is trained and scored under {listed(changing)}, which may change "
                "when an episode ends or what counts as a step. If so, its scores and steps do "
                "not mean what those of the other algorithms do."
            )
        self.facts[key] = facts
        return facts

    def _is_stored(self, spec: Spec) -> bool:
        protocol = self.protocols.choose([spec], self.protocols.others([spec]))
        return cell_folder(self.results, spec.replace(evaluation=protocol)).exists()

    def _stored_or_new(
        self, spec: Spec, facts: EnvFacts, applies: bool, mask: str | None, cell: str
    ) -> Spec | None:
        outdated = outdated_versions(spec, mask, facts.with_shorter_limits, not applies)
        versions = [spec, *(old.spec for old in outdated)]
        protocols = self.protocols.others(versions)
        if (protocol := self.protocols.choose(versions, protocols)) != spec.evaluation:
            self.notices.append(self.protocols.notice(protocol, cell))
            return self._stored_or_new(
                spec.replace(evaluation=protocol), facts, applies, mask, cell
            )
        others = [x.replace(evaluation=protocol) for protocol in protocols for x in versions]
        if (outdated or others) and not self.study.retrain_outdated:
            self.outdated[spec.digest] = [*versions[1:], *others]
        chosen, notice = choose_revision(
            spec if applies else None, outdated, self.study, self.results, self.edits, cell
        )
        self.notices += filter(None, [notice])
        return chosen

    @cached_property
    def _older_names(self) -> set[str]:
        """Of parameters that the study's general `params` reached before a built-in gained them."""
        names, models = set(), list(BUILTIN.values())
        for name, entry in self.study.algorithms.items():
            with at(f"algorithms.{name}"):
                if entry.command is not None:
                    names |= command_templates.placeholders(
                        command_templates.split_command(entry.command)
                    )
                elif not entry.imports:
                    models.append(inspect_learner(entry.uses or name).settings_class)
        return names.union(
            *(model.model_fields.keys() - model.yielding_names() for model in models)
        )

    def _accepted(self, request: CellRequest, model: type[Settings]) -> set[str]:
        """The general parameters that reach it. An upgrade must not change what they mean."""
        self.known_params |= model.model_fields.keys()
        withheld = model.yielding_names() & request.general_params.keys()
        # A plug-in may inherit such a parameter and never read it.
        if withheld and request.uses in BUILTIN:
            withheld &= self._older_names
        for name in sorted(withheld - request.params(set()).keys()):
            self.notices.append(
                f"{request.variant.entry} takes `{name}` only from its own params, and not from "
                "the study's or an env's."
            )
        return model.model_fields.keys() - withheld

    def _encoder(self, variant: Variant, name: str, env: str, facts: EnvFacts) -> int:
        """Tries and fingerprints it, and returns how many more numbers a seed keeps in memory."""
        from seedbed.planning.encoders import inspect_encoder

        if (key := (name, repr(facts.observation_space))) not in self.encoders:
            with at(f"algorithms.{variant.entry}.params.encoder: {name} on {env}"):
                self.encoders[key] = inspect_encoder(name, facts.observation_space)
            self._fingerprints[name] = fingerprint_module(name.partition(":")[0])
        floats, caveat = self.encoders[key]
        if caveat:
            self.notices.append(f"{variant.entry} {caveat}.")
        return floats


def _mended(learner: LearnerFacts, facts: EnvFacts, mask: str | None) -> dict[str, Any]:
    """A spec's `mended` and `action_mask`."""
    declares_masks = learner.settings_class.uses_action_masks
    is_derived = learner.built_in in MASKED and learner.uses not in BUILTIN and not declares_masks
    # As sb3-contrib does by itself.
    own_mask = facts.mask_method if learner.is_library and declares_masks and not mask else None
    applies = {
        "lives": facts.has_lives,
        "masks": own_mask or (mask and is_derived),
        "actions": learner.is_library and facts.has_shifted_actions,
    }
    return {"mended": [name for name in applies if applies[name]], "action_mask": mask or own_mask}
