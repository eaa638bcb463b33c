"""The specs of the algorithms that are commands, refusing what cannot run."""

from typing import Any

from seedbed.errors import SeedbedError, suggest
from seedbed.planning.parameters import CellRequest
from seedbed.study import command_templates
from seedbed.study.fingerprint import fingerprint_function
from seedbed.study.model import Study
from seedbed.study.reads import Reads
from seedbed.study.spec import COMMAND, Spec
from seedbed.study.suite import Suite


class CommandSpecs:
    def __init__(self, study: Study, suite: Suite | None, notices: list[str]) -> None:
        self.study, self.suite, self.notices = study, suite, notices
        self.known_params: set[str] = set()
        self._fingerprints: dict[tuple[Any, ...], dict[str, str]] = {}

    def given(self, request: CellRequest) -> dict[str, Any]:
        named = command_templates.placeholders(
            command_templates.split_command(request.entry.command or "")
        )
        self.known_params |= (accepted := named - set(command_templates.GIVEN))
        return request.params(accepted)

    def spec(self, request: CellRequest, code: dict[str, str]) -> Spec:
        variant, entry, env = request.variant, request.entry, request.env
        arguments = command_templates.split_command(entry.command or "")
        named, params = command_templates.placeholders(arguments), self.given(request)
        for name in params:
            if name in command_templates.GIVEN:
                raise SeedbedError(f"params: Seedbed fills in {{{name}}} itself")
            if name not in named:
                raise SeedbedError(f"params: the command has no {{{name}}} to take '{name}'")
        known = [*command_templates.GIVEN, command_templates.SEEDS, *params]
        if entry.start_from:
            known.append(command_templates.START_FROM)
            if command_templates.START_FROM not in named:
                raise SeedbedError("command: has no {start_from} to take its parent's folder")
        for name in sorted(named.difference(known)):
            hint = suggest(name, known)
            raise SeedbedError(f"command: {{{name}}} has no value under params. {hint}")
        if command_templates.SEEDS in named - params.keys():
            if "seed" in named:
                raise SeedbedError(
                    "command: has both {seed} and {seeds}. With {seeds} it runs once for several "
                    "seeds, so there is no single one."
                )
            named.add("seed")
        reads = self._reads(request)
        if (scored := self.study.scored_by(env)).variant or scored.policy == "best":
            how = f"on the variant {scored.variant}" if scored.variant else "by the best policy"
            self.notices.append(
                f"{variant.entry} gets no score on {env}, which is scored {how}: a command leaves "
                "Seedbed no policy to evaluate."
            )
        if entry.reads.measure not in (None, self.study.score):
            raise SeedbedError(
                f"it reads {entry.reads.measure} returns, but the study's score is "
                f"{self.study.score}. Set `score: {entry.reads.measure}`."
            )
        for name, count in (("seed", len(self.study.seeds)), ("env", len(self.study.envs))):
            if name not in named and count > 1:
                self.notices.append(
                    f"The command of {variant.entry} has no {{{name}}}; unless it reads "
                    f"SEEDBED_{name.upper()}, its runs do not differ in {name}."
                )
        given = {name: request.common[name] for name in ("env", "steps", "device")}
        filled = tuple(command_templates.fill(arguments, given | params))
        if (key := (filled, entry.conda)) not in self._fingerprints:
            self._fingerprints[key] = command_templates.fingerprint_command(*key)
        return Spec(
            algorithm=COMMAND,
            params=params,
            command=arguments,
            conda=entry.conda,
            reads=reads,
            reads_code=fingerprint_function(entry.reads.uses),
            code=dict(sorted((self._fingerprints[key] | code).items())),
            **request.common,
        )

    def _reads(self, request: CellRequest) -> Reads:
        """With frames turned into decisions. A suite's task is one that a script can know."""
        study, env, reads = self.study, request.env, request.entry.reads
        on_env, frames = study.envs[env], study.frames_per_step(env) or 1
        if on_env.kwargs or on_env.wrappers:
            if not self.suite or env not in self.suite.envs or self.suite.changes(env, study, env):
                raise SeedbedError(
                    f"a command makes its own env, so it would lack the kwargs and wrappers of "
                    f"{env}. Register the changed env under an id of its own and use that."
                )
            if frames > 1 and not reads.counts:
                raise SeedbedError(
                    f"on {env} the script has to hold each action for {frames} frames, and "
                    "{steps} counts decisions. Say what its logs count: `reads: {counts: "
                    "decisions}` or `reads: {counts: frames}`."
                )
        if reads.counts != "frames":
            return reads
        size, first = (reads.step_size or 1) / frames, reads.first_step // frames
        return reads.model_copy(update={"step_size": size, "first_step": first})
