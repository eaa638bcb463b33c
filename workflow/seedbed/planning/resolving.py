"""Expanding a study into its grid, refusing what cannot run."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError, listed, suggest
from seedbed.planning.env_facts import EnvFacts, inspect_env
from seedbed.planning.episodes import keeps_episodes
from seedbed.planning.evaluations import EvaluationPlanner
from seedbed.planning.learner_facts import inspect_learner
from seedbed.planning.protocols import StoredProtocols
from seedbed.planning.revisions import (
    FALSE_BOUNDS,
    SHORT_EPISODES,
    Outdated,
    choose_revision,
    earlier_revisions,
)
from seedbed.runs.accepted import AcceptedEdits
from seedbed.study import commands
from seedbed.study.builtin import BUILTIN, action_spaces_of, uses_action_masks
from seedbed.study.env import Wrapper
from seedbed.study.fingerprint import (
    fingerprint_function,
    fingerprint_module,
    fingerprint_scripts,
    source_files,
)
from seedbed.study.grid import Cell, Grid, Import, Variant
from seedbed.study.level import Level
from seedbed.study.loading import validated
from seedbed.study.model import DEFAULT_STEPS, AlgorithmEntry, Study
from seedbed.study.resources import Resources
from seedbed.study.seeds import MAX_RUNS
from seedbed.study.settings import Settings
from seedbed.study.spec import COMMAND, RESULTS, Spec

MAX_CELLS = 5_000
GYMNASIUM_ENV_MB = 0.5
IMAGE_ENV_MB = 5
WORKER_MB = 130  # while the kernels are not cached, each worker compiles them


def resolve(study: Study, results: Path = RESULTS) -> Grid:
    return _Resolver(study, results).grid()


@contextmanager
def _at(key: str) -> Iterator[None]:
    try:
        yield
    except SeedbedError as error:
        raise SeedbedError(f"{key}: {error}") from None


def _most_particular(levels: Sequence[Any], name: str) -> Any:
    given = (getattr(level, name) for level in reversed(levels))
    return next((value for value in given if value is not None), None)


class _Resolver:
    def __init__(self, study: Study, results: Path) -> None:
        self.study = study
        self.results = results
        self.facts: dict[tuple[str, str], EnvFacts] = {}
        self.edits = AcceptedEdits(results)
        self.outdated: dict[str, list[Spec]] = {}
        self.protocols = StoredProtocols(study, results, self.edits)
        self.evaluations = EvaluationPlanner(study)
        self.notices: list[str] = []
        self.known_params: set[str] = set()
        self.fingerprints: dict[tuple[str, ...], dict[str, str]] = {}
        self.encoders: dict[tuple[str, str], tuple[int, str | None]] = {}

    def grid(self) -> Grid:
        self._refuse_large_grid()
        variants, cells = [], []
        for name, entry in self.study.algorithms.items():
            for variant in self._variants(name, entry):
                variants.append(variant)
                if not entry.imports:
                    cells += [self._cell(variant, entry, env) for env in self.study.envs]
        self._refuse_stray_keys(variants)
        if not any(cell.spec for cell in cells) and not any(v.imports for v in variants):
            raise SeedbedError("\n".join([*self.notices, "So there is nothing to run."]))
        self._note_shared_runs(cells)
        self.notices += self.edits.notices(cells)
        notices = list(dict.fromkeys([*self.notices, *self.evaluations.notices]))
        return Grid(
            study=self.study, variants=variants, cells=cells, notices=notices, results=self.results
        )

    def _refuse_large_grid(self) -> None:
        entries = [entry for entry in self.study.algorithms.values() if not entry.imports]
        variants = sum(math.prod(map(len, entry.sweep.values())) for entry in entries)
        cells, seeds = variants * len(self.study.envs), len(self.study.seeds)
        if cells > MAX_CELLS or cells * seeds > MAX_RUNS:
            raise SeedbedError(
                f"algorithms x envs x seeds is {variants:,} x {len(self.study.envs):,} x {seeds:,},"
                f" past the limit of {MAX_RUNS:,} runs or {MAX_CELLS:,} cells. Split the study."
            )

    def _levels(self, entry: AlgorithmEntry, env: str) -> list[Level]:
        on_env = self.study.envs.get(env, Level())
        return [self.study, on_env, entry, entry.envs.get(env, Level())]

    def _variants(self, name: str, entry: AlgorithmEntry) -> Iterator[Variant]:
        for env in entry.envs:
            if self.study.envs and env not in self.study.envs:
                hint = suggest(env, self.study.envs)
                raise SeedbedError(f"algorithms.{name}.envs: '{env}' is not under envs. {hint}")
        if entry.imports:
            envs = ["", *self.study.envs, *entry.envs]
            steps = {env: _most_particular(self._levels(entry, env), "steps") for env in envs}
            source = Import(source=entry.imports, reads=entry.reads, steps=steps)
            yield Variant(label=name, entry=name, imports=source)
            return
        for env, level in entry.envs.items():
            if fixed := entry.sweep.keys() & level.params.keys():
                raise SeedbedError(
                    f"algorithms.{name}.envs.{env}.params: '{min(fixed)}' is also swept"
                )
        for values in product(*entry.sweep.values()):
            swept = dict(zip(entry.sweep, values, strict=True))
            setting = ",".join(f"{key}={commands.as_text(value)}" for key, value in swept.items())
            yield Variant(label=f"{name}[{setting}]" if swept else name, entry=name, swept=swept)

    def _cell(self, variant: Variant, entry: AlgorithmEntry, env: str) -> Cell:
        levels = self._levels(entry, env)
        requested = [level.resources for level in levels]
        resources = {name: _most_particular(requested, name) for name in Resources.model_fields}
        common = {
            "env": self.study.envs[env].id or env,
            "steps": _most_particular(levels, "steps") or DEFAULT_STEPS,
            "device": _most_particular(levels, "device") or "cpu",
        }
        if resources["gpus"] is None:
            resources["gpus"] = int(common["device"] == "cuda")
        cell = Cell(
            label=variant.label, env=env, spec=None, seeds=self.study.seeds, timeout=entry.timeout
        )
        if entry.command is not None:
            with _at(f"algorithms.{variant.entry}"):
                cell.spec = self.edits.filed(self._command_spec(variant, entry, env, common))
        else:
            cell.spec, cell.seed_mb, workers = self._trained_spec(variant, entry, env, common)
            cell.outdated = self.outdated.get(cell.spec.digest, []) if cell.spec else []
            cell.workers_mb = workers * WORKER_MB
            if cell.spec:
                cell.evaluations = self.evaluations.of(env, cell.spec, entry.wrappers)
            if workers and resources["threads"] is None:
                resources["threads"] = workers + 1
        cell.resources = Resources(**resources)
        return cell

    def _params(
        self, variant: Variant, entry: AlgorithmEntry, env: str, accepted: set[str]
    ) -> dict[str, Any]:
        """The study's and the env's parameters reach only the algorithms that have them."""
        self.known_params |= accepted
        study, on_env, own, own_on_env = (level.params for level in self._levels(entry, env))
        general = {key: value for key, value in (study | on_env).items() if key in accepted}
        return general | own | own_on_env | variant.swept

    @cached_property
    def _older_names(self) -> set[str]:
        """Of parameters that the study's general `params` reached before a built-in gained them."""
        names, models = set(), list(BUILTIN.values())
        for name, entry in self.study.algorithms.items():
            with _at(f"algorithms.{name}"):
                if entry.command is not None:
                    names |= commands.placeholders(commands.split_command(entry.command))
                elif not entry.imports:
                    models.append(inspect_learner(entry.uses or name).settings_class)
        return names.union(
            *(model.model_fields.keys() - model.yielding_names() for model in models)
        )

    def _accepted(
        self, variant: Variant, entry: AlgorithmEntry, env: str, model: type[Settings]
    ) -> set[str]:
        """The general parameters that reach it. An upgrade must not change what they mean."""
        general = self.study.params | self.study.envs[env].params
        withheld = model.yielding_names() & general.keys()
        # A plug-in may inherit such a parameter and never read it.
        if withheld and (entry.uses or variant.entry) in BUILTIN:
            withheld &= self._older_names
        self.known_params |= withheld
        for name in sorted(withheld - self._params(variant, entry, env, set()).keys()):
            self.notices.append(
                f"{variant.entry} takes `{name}` only from its own params, and not from the "
                "study's or an env's."
            )
        return model.model_fields.keys() - withheld

    def _encoder(self, variant: Variant, name: str, env: str, facts: EnvFacts) -> int:
        """Tries and fingerprints it, and returns how many more numbers a seed keeps in memory."""
        from seedbed.planning.encoders import inspect_encoder

        if (key := (name, repr(facts.observation_space))) not in self.encoders:
            with _at(f"algorithms.{variant.entry}.params.encoder: {name} on {env}"):
                self.encoders[key] = inspect_encoder(name, facts.observation_space)
            self.fingerprints[name,] = fingerprint_module(name.partition(":")[0])
        floats, caveat = self.encoders[key]
        if caveat:
            self.notices.append(f"{variant.entry} {caveat}.")
        return floats

    def _sources(self, entry: AlgorithmEntry) -> dict[str, str]:
        key = ("sources", *entry.sources)
        if key not in self.fingerprints:
            self.fingerprints[key] = fingerprint_scripts(source_files(entry.sources, self.results))
        return self.fingerprints[key]

    def _trained_spec(
        self, variant: Variant, entry: AlgorithmEntry, env: str, common: dict[str, Any]
    ) -> tuple[Spec | None, float, int]:
        """The spec, a seed's memory in MB, and the number of the algorithm's worker processes."""
        uses, on_env = entry.uses or variant.entry, self.study.envs[env]
        with _at(f"algorithms.{variant.entry}"):
            learner = inspect_learner(uses)
            model = learner.settings_class
            code = self._sources(entry)
        facts = self._facts(env, variant.entry, entry.wrappers)
        defaults = model.continuous_defaults if facts.shape.actions == "continuous" else {}
        defaults = defaults | (model.image_defaults if facts.shape.image else {})
        accepted = self._accepted(variant, entry, env, model)
        params = defaults | self._params(variant, entry, env, accepted)
        settings = validated(model, params, f"algorithms.{variant.entry}.params")
        need = facts.need or settings.unmet_need(facts.shape)
        kinds = action_spaces_of(uses, settings)
        # An agent takes any action space, unless its settings name some.
        takes_any = learner.native_spaces and kinds is Settings.action_spaces
        if not takes_any and facts.shape.actions not in kinds:
            need = f"{' or '.join(kinds)} actions, and the env's are {facts.action_space}"
        if need:
            if facts.has_stand_in_bounds and "bounds" in need:
                need += ", and the env's only stand for infinity"
            self.notices.append(f"{variant.entry} is not applicable to {env}: it needs {need}.")
            if not facts.has_stand_in_bounds:
                return None, 0, 0
        if facts.not_flat and not learner.native_spaces:
            raise SeedbedError(f"envs.{env}: {variant.entry} cannot run on it, as {facts.not_flat}")
        if common["device"] not in model.devices:
            raise SeedbedError(
                f"algorithms.{variant.entry}: {uses} cannot use device {common['device']}. "
                f"Give this algorithm `device: {model.devices[0]}`."
            )
        if learner.own_module:
            if (uses,) not in self.fingerprints:
                self.fingerprints[uses,] = fingerprint_module(learner.own_module)
            code = code | self.fingerprints[uses,]
        floats = settings.floats_per_seed(facts.shape, common["steps"])
        if encoder := settings.added("encoder"):
            floats += self._encoder(variant, encoder, env, facts)
            code = code | self.fingerprints[encoder,]
        # An agent of the user's own finds the mask in its infos.
        reads_mask = uses_action_masks(uses, settings) or (
            learner.native_spaces and learner.own_module
        )
        if on_env.action_mask and not reads_mask:
            self.notices.append(
                f"{variant.entry} ignores the action mask of {env}, and may take illegal actions: "
                "its settings do not declare `uses_action_masks`."
            )
        backend = _most_particular(self._levels(entry, env), "backend")
        batched = facts.can_batch and backend != "gymnasium" and not learner.native_spaces
        spec = Spec(
            algorithm=uses,
            revision=model.revision,
            params=settings.identity(),
            kwargs=facts.kwargs,
            wrappers=facts.wrappers,
            backend="batched" if batched else "gymnasium",
            native_spaces=learner.native_spaces,
            action_mask=on_env.action_mask,
            evaluation=self.study.evaluation,
            code=dict(sorted((code | facts.code).items())),
            **common,
        )
        if caveat := settings.caveat(spec.steps):
            self.notices.append(f"{variant.label} {caveat}.")
        if warning := settings.learning_warning(facts.shape):
            self.notices.append(f"{variant.entry} may learn poorly on {env}: {warning}.")
        seed_mb = 4e-6 * floats
        if not batched:
            envs = settings.num_envs * (settings.worker_processes + 1) + 10
            seed_mb += envs * (IMAGE_ENV_MB if facts.shape.image else GYMNASIUM_ENV_MB)
        chosen = self._stored_or_new(spec, facts, not need, f"{variant.label} on {env}")
        return chosen, seed_mb, settings.worker_processes

    def _facts(self, env: str, algorithm: str, outer: Sequence[Wrapper] = ()) -> EnvFacts:
        """Of the env with an algorithm's wrappers around it."""
        key, on_env = (env, algorithm if outer else ""), self.study.envs[env]
        if key in self.facts:
            return self.facts[key]
        if outer:
            self._facts(env, algorithm)  # so that the env's own faults are reported as such
        with _at(f"algorithms.{algorithm}.wrappers, on {env}" if outer else f"envs.{env}"):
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

    def _stored_or_new(self, spec: Spec, facts: EnvFacts, applies: bool, cell: str) -> Spec | None:
        before_fixes = [] if applies else [Outdated(spec, FALSE_BOUNDS)]
        if facts.with_shorter_limits:
            before_fixes.append(Outdated(spec.replace(**facts.with_shorter_limits), SHORT_EPISODES))
        outdated = earlier_revisions(spec, before_fixes)
        versions = [spec, *(old.spec for old in outdated)]
        protocols = self.protocols.others(versions)
        if (protocol := self.protocols.choose(versions, protocols)) != spec.evaluation:
            self.notices.append(self.protocols.notice(protocol, cell))
            return self._stored_or_new(spec.replace(evaluation=protocol), facts, applies, cell)
        others = [x.replace(evaluation=protocol) for protocol in protocols for x in versions]
        if (outdated or others) and not self.study.retrain_outdated:
            self.outdated[spec.digest] = [*versions[1:], *others]
        chosen, notice = choose_revision(
            spec if applies else None, outdated, self.study, self.results, self.edits, cell
        )
        self.notices += filter(None, [notice])
        return chosen

    def _command_spec(
        self, variant: Variant, entry: AlgorithmEntry, env: str, common: dict[str, Any]
    ) -> Spec:
        arguments = commands.split_command(entry.command or "")
        named = commands.placeholders(arguments)
        params = self._params(variant, entry, env, named - set(commands.GIVEN))
        for name in params:
            if name in commands.GIVEN:
                raise SeedbedError(f"params: Seedbed fills in {{{name}}} itself")
            if name not in named:
                raise SeedbedError(f"params: the command has no {{{name}}} to take '{name}'")
        for name in sorted(named - {*commands.GIVEN, *params}):
            hint = suggest(name, [*commands.GIVEN, *params])
            raise SeedbedError(f"command: {{{name}}} has no value under params. {hint}")
        if self.study.envs[env].kwargs or self.study.envs[env].wrappers:
            raise SeedbedError(
                f"a command makes its own env, so it would lack the kwargs and wrappers of {env}. "
                "Register the changed env under an id of its own and use that."
            )
        if scored_on := self.study.scored_by(env).variant:
            self.notices.append(
                f"{variant.entry} gets no score on {env}, which is scored on the variant "
                f"{scored_on}: a command leaves Seedbed no policy to evaluate."
            )
        if entry.reads.measure not in (None, self.study.score):
            raise SeedbedError(
                f"it reads {entry.reads.measure} returns, but the study's score is "
                f"{self.study.score}. Set `score: {entry.reads.measure}`."
            )
        for name, values in (("seed", self.study.seeds), ("env", self.study.envs)):
            if name not in named and len(values) > 1:
                self.notices.append(
                    f"The command of {variant.entry} has no {{{name}}}; unless it reads "
                    f"SEEDBED_{name.upper()}, its runs do not differ in {name}."
                )
        key = ("command", *commands.fill(arguments, params | {"env": common["env"]}))
        if key not in self.fingerprints:
            self.fingerprints[key] = commands.fingerprint_command(key[1:])
        return Spec(
            algorithm=COMMAND,
            params=params,
            command=arguments,
            conda=entry.conda,
            reads=entry.reads,
            reads_code=fingerprint_function(entry.reads.uses),
            code=dict(sorted((self.fingerprints[key] | self._sources(entry)).items())),
            **common,
        )

    def _refuse_stray_keys(self, variants: list[Variant]) -> None:
        labels = [variant.label for variant in variants]
        for label, times in Counter(labels).items():
            if times > 1:
                raise SeedbedError(f"algorithms: '{label}' appears {times} times")
        general = {"params": self.study.params}
        general |= {f"envs.{env}.params": entry.params for env, entry in self.study.envs.items()}
        for where, params in general.items():
            for name in params.keys() - self.known_params:
                hint = suggest(name, sorted(self.known_params))
                raise SeedbedError(f"{where}: no algorithm has the parameter '{name}'. {hint}")
        report = self.study.report
        for where, named in (("order", report.order), ("colors", report.colors)):
            valid = [*labels, *self.study.algorithms] if where == "order" else labels
            for label in set(named) - set(valid):
                raise SeedbedError(
                    f"report.{where}: no algorithm '{label}'. {suggest(label, valid)}"
                )

    def _note_shared_runs(self, cells: list[Cell]) -> None:
        sharing: dict[str, list[Cell]] = {}
        for cell in cells:
            if cell.spec:
                sharing.setdefault(cell.spec.digest, []).append(cell)
        for twins in sharing.values():
            if len(twins) > 1:
                labels = dict.fromkeys(cell.label for cell in twins)
                names = listed(labels if len(labels) > 1 else (cell.env for cell in twins))
                self.notices.append(f"{names} have equal settings, so they show the same runs.")
