"""Reading all that an import names, and sorting it by env and seed."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from seedbed.errors import SeedbedError, listed
from seedbed.imports.env_names import EnvNames
from seedbed.imports.frames import in_decisions
from seedbed.imports.logs import Failed, Found, Logs, resumed
from seedbed.imports.paths import for_run, matches
from seedbed.imports.readers import format_of, read_runs, sb3
from seedbed.study.grid import Import
from seedbed.study.model import Study

Attempt = tuple[Path, Found]


def is_table(source: Import) -> bool:
    """Whether it names table files, rather than logs or folders."""
    paths = [path for path, _, _ in matches(source)]
    return all(map(Path.is_file, paths)) and format_of(paths, source.reads) == "table"


class Attempts:
    def __init__(self, source: Import, study: Study) -> None:
        self._source, self._study, self._envs = source, study, EnvNames(study)
        self._is_one_table = Path(source.source).expanduser().is_file() and is_table(source)
        self.notices: list[str] = []
        self.by_run: dict[tuple[str, int], list[Attempt]] = {}
        """In the order of their paths."""
        found = list(self._read_all())
        self._envs.prefer_exact(run.env for _, run in found)
        self._sort(found if self._is_one_table else self._on_the_only_env(found))
        if strangers := self._envs.strangers:
            if not self.by_run:
                raise SeedbedError(
                    f"none of its envs ({listed(strangers)}) is under envs ({listed(study.envs)})"
                )
            self.notices.append(f"left out, as they are not under envs: {listed(strangers, 30)}")

    def _read_all(self) -> Iterator[Attempt]:
        """What a path says of a run's env and seed goes before what its files say."""
        places: dict[tuple[Path, str | None, int | None], list[Path]] = defaultdict(list)
        for path, env, seed in matches(self._source):
            if env is None or self._envs.of(env):
                # Stable-Baselines3 spreads one attempt over several files.
                places[path.parent if sb3.recognises(path) else path, env, seed].append(path)
        for (place, env, seed), paths in places.items():
            for run in self._read(paths, env, seed):
                yield (
                    place,
                    replace(run, env=env or run.env, seed=run.seed if seed is None else seed),
                )

    def _read(self, paths: list[Path], env: str | None, seed: int | None) -> list[Found]:
        reads, envs = self._source.reads, self._study.envs
        if env is None and len(envs) == 1:
            # Elsewhere {env} stands for several columns, or is the file's to fill.
            ((key, entry),) = envs.items()
            reads = reads.model_copy(update={"tag": for_run(reads, entry.id or key, None).tag})
        try:
            runs = read_runs(paths, for_run(reads, env, seed), self._study.score)
            for name, given in (("env", env), ("seed", seed)):
                held = dict.fromkeys(getattr(run, name) for run in runs)
                if given is not None and len(held) > 1:
                    raise SeedbedError(
                        f"{paths[0]} holds several {name}s ({listed(held)}) where its path names "
                        f"one; write * in place of {{{name}}}"
                    )
        except SeedbedError as error:
            if self._is_one_table:
                raise
            return [Found(Failed(str(error)))]
        return runs

    def _on_the_only_env(self, found: list[Attempt]) -> list[Attempt]:
        """A run's own log may have a column such as `task`, which is not the env's name."""
        names = {run.env for _, run in found} - {None}
        if len(names) != 1 or len(self._study.envs) != 1 or "{env}" in self._source.source:
            return found
        are_logs = len(dict(found)) == len(found) and not any(run.settings for _, run in found)
        if EnvNames(self._study).of(name := names.pop()) or not are_logs:
            return found
        self.notices.append(f"its logs say '{name}', which is taken for the study's only env")
        return [(path, replace(run, env=None)) for path, run in found]

    def _sort(self, found: list[Attempt]) -> None:
        runs: dict[tuple[str, int], list[Attempt]] = defaultdict(list)
        settings: dict[str, dict[str, Path]] = defaultdict(dict)
        numbered: Counter[str] = Counter()
        has_seeds = "{seed}" in self._source.source
        is_numbered = self._source.reads.repeats == "runs" and not has_seeds
        is_numbered &= len({path for path, _ in found}) > len({run.env for _, run in found})
        for path, run in found:
            if run.env is None and isinstance(run.result, Failed) and len(self._study.envs) != 1:
                raise SeedbedError(run.result.reason)
            if not (env := self._envs.of(run.env)) or env not in (self._source.only_on or [env]):
                continue
            if isinstance(run.result, Logs):
                counted = in_decisions(run.result, path, self._source.reads, self._study, env)
                run = replace(run, result=counted)
            numbered[env] += 1
            seed = numbered[env] if is_numbered else 1 if run.seed is None else run.seed
            runs[env, seed].append((path, run))
            self.notices += [run.notice] if run.notice else []
            if run.settings:
                settings[env].setdefault(run.settings, path)
        for env, paths in settings.items():
            if len(paths) > 1:
                raise SeedbedError(
                    f"its runs on {env} were trained with different settings; put one of their "
                    f"folders in the path: {listed(paths)}"
                )
        for key, attempts in sorted(runs.items()):
            self.by_run[key] = self._checked(key, attempts, has_seeds)

    def _checked(
        self, key: tuple[str, int], attempts: list[Attempt], has_seeds: bool
    ) -> list[Attempt]:
        (path, last), paths = attempts[-1], {path for path, _ in attempts}
        if len(paths) == 1:
            if len({run.env for _, run in attempts}) > 1:
                raise SeedbedError(f"{path} has seed {key[1]} of '{key[0]}' under two spellings")
            return attempts
        if whole := resumed([run.result for _, run in attempts]):
            return [(path, replace(last, result=whole))]
        if not has_seeds and self._source.reads.repeats != "attempts":
            failed = [x.result.reason for _, x in attempts if isinstance(x.result, Failed)]
            raise SeedbedError(
                "the pattern matches several runs; mark their seeds with {seed}, or have them "
                f"numbered with `reads: {{repeats: runs}}`. {listed(failed, 1)}".strip()
            )
        return attempts
