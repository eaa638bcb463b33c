"""Results from elsewhere: a table, or a pattern of run folders. Nothing is trained or stored."""

import glob
import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from seedbed.errors import SeedbedError, listed
from seedbed.external.logs import PAST_BUDGET, Failed, Logs, lacks_measure
from seedbed.external.readers import files_under, format_of, read_logs, sb3
from seedbed.external.readers.table import FinalScore, read_table
from seedbed.external.spreadsheet import MAX_WHOLE
from seedbed.runs.model import final_score
from seedbed.study.grid import Import
from seedbed.study.model import Study

SUMMARY_ROWS = {"total", "sum", "mean", "average", "median", "iqm", "overall", "all"}
_FIELDS = r"(\{env\}|\{seed\}|\*|\?)"
_WITH_NAMESPACE = re.compile(r"(?!.*-v\d.*/)[^/]+/[^/]+-v\d+")


@dataclass
class ImportedRun:
    env: str
    seed: int
    path: Path
    status: str = "completed"
    score: float | None = None
    logs: Logs | None = None
    reason: str = ""


@dataclass
class Imported:
    runs: list[ImportedRun] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def is_table(source: Import) -> bool:
    path = Path(source.source).expanduser()
    return path.is_file() and format_of([path], source.reads) == "table"


def matches(source: Import) -> list[tuple[Path, str | None, int | None]]:
    """Each path that the source names, with the env and seed in its name."""
    pattern = Path(source.source).expanduser()
    if pattern.exists():
        return [(pattern, None, None)]
    parts = re.split(_FIELDS, str(pattern))
    # An id such as ALE/Pong-v5 makes a folder of its own.
    envs = ["*", "*/*-v[0-9]*", *(glob.escape(env) for env in source.steps if "/" in env)]
    hits = {hit for env in envs for hit in glob.glob(_wildcard(parts, env))}  # noqa: PTH207
    found = []
    for match in filter(None, map(_expression(parts).fullmatch, sorted(hits))):
        env = match.groupdict().get("env")
        if env and "/" in env and env not in source.steps and not _WITH_NAMESPACE.fullmatch(env):
            continue
        seed = int(match["seed"]) if "{seed}" in parts else None
        if seed and seed > MAX_WHOLE:
            raise SeedbedError(f"the seed of {match[0]} is above the limit of {MAX_WHOLE:,}")
        found.append((Path(match[0]), env, seed))
    if not found:
        raise SeedbedError(f"nothing matches '{source.source}' in {Path.cwd()}")
    holders = {parent for path, _, _ in found for parent in path.parents}
    return [match for match in found if match[0] not in holders]


def _wildcard(parts: list[str], env: str) -> str:
    fields = {"{env}": env, "{seed}": "*", "*": "*", "?": "?"}
    return "".join(fields.get(part) or glob.escape(part) for part in parts)


def _expression(parts: list[str]) -> re.Pattern[str]:
    fields = {"{env}": "(?P<env>.+?)", "{seed}": "(?P<seed>[0-9]+)", "*": "[^/]*", "?": "[^/]"}
    text = ""
    for part in parts:
        text += fields.get(part) or re.escape(part)
        if part in ("{env}", "{seed}"):
            fields[part] = f"(?P={part[1:-1]})"
    # A star before the seed must leave it all its digits.
    return re.compile(text.replace("[^/]*(?P<seed>", "[^/]*?(?P<seed>"))


def import_runs(label: str, source: Import, study: Study) -> Imported:
    try:
        return _Importer(label, source, study).load()
    except SeedbedError as error:
        raise SeedbedError(f"algorithms.{label}.import: {error}") from None


Attempt = tuple[Path, Logs | FinalScore | Failed]


class _Importer:
    def __init__(self, label: str, source: Import, study: Study) -> None:
        self.label, self.source, self.study = label, source, study
        self.result = Imported()
        self.strangers: dict[str, None] = {}
        self.spellings: dict[str, str] = {}
        for key, env in study.envs.items():
            # Results under the plain id are not those of a changed env.
            if not (env.kwargs or env.wrappers):
                self.spellings.setdefault(_spelling(env.id or key), key)
        self.spellings |= {_spelling(key): key for key in study.envs}

    def load(self) -> Imported:
        attempts = self._from_table() if is_table(self.source) else self._from_folders()
        if self.strangers and not attempts:
            raise SeedbedError(
                f"none of its envs ({listed(self.strangers)}) is under envs "
                f"({listed(self.study.envs)})"
            )
        if self.strangers:
            self._notice(f"left out, as they are not under envs: {listed(self.strangers, 30)}")
        longest: dict[str, int] = defaultdict(int)
        for (env, _), found in attempts.items():
            ends = (logs.last_step for _, logs in found if isinstance(logs, Logs))
            longest[env] = max(longest[env], *ends, 0)
        for (env, seed), found in sorted(attempts.items()):
            budget = self.source.steps.get(env, self.source.steps[""]) or longest[env]
            self.result.runs.append(self._best(env, seed, found, budget))
        self.result.notices = list(dict.fromkeys(self.result.notices))
        return self.result

    def _notice(self, text: str) -> None:
        self.result.notices.append(f"{self.label}: {text}.")

    def _env(self, name: str | None) -> str | None:
        """The study's name for it, or None if the study does not have it."""
        if name is None:
            if len(self.study.envs) != 1:
                raise SeedbedError("it does not say which env each run is on: add `env` to it")
            return next(iter(self.study.envs))
        if name in self.study.envs:
            return name
        if not self.study.envs:
            if _spelling(name) in SUMMARY_ROWS or not name.isprintable():
                raise SeedbedError(f"{name!r} does not look like an env; list the envs under envs")
            return self.spellings.setdefault(_spelling(name), name)
        if _spelling(name) not in self.spellings:
            self.strangers[name] = None
        return self.spellings.get(_spelling(name))

    def _from_table(self) -> dict[tuple[str, int], list[Attempt]]:
        path = Path(self.source.source).expanduser()
        attempts: dict[tuple[str, int], list[Attempt]] = {}
        for (name, seed), run in read_table(path, self.source.reads, self.study.score).items():
            if env := self._env(name):
                key = (env, 1 if seed is None else seed)
                if key in attempts:
                    raise SeedbedError(f"{path} has seed {seed} of '{env}' under two spellings")
                attempts[key] = [(path, run)]
        return attempts

    def _from_folders(self) -> dict[tuple[str, int], list[Attempt]]:
        grouped: dict[tuple[str, int], dict[Path, list[Path]]] = defaultdict(dict)
        for path, name, seed in matches(self.source):
            if env := self._env(name):
                # Stable-Baselines3 spreads one attempt over several files.
                attempt = path.parent if sb3.recognises(path) else path
                key = (env, 1 if seed is None else seed)
                grouped[key].setdefault(attempt, []).extend(files_under(path))
        if "{seed}" not in self.source.source and any(len(g) > 1 for g in grouped.values()):
            raise SeedbedError("the pattern matches several runs; mark their seeds with {seed}")
        return {
            key: [(path, self._read(found[path])) for path in sorted(found, key=_natural_order)]
            for key, found in grouped.items()
        }

    def _read(self, files: list[Path]) -> Logs | Failed:
        try:
            return read_logs(files, self.source.reads, self.study.score)
        except SeedbedError as error:
            return Failed(str(error))

    def _best(self, env: str, seed: int, attempts: list[Attempt], budget: int) -> ImportedRun:
        """The last attempt, by name, that is a result."""
        runs = [self._scored(ImportedRun(env, seed, path), run, budget) for path, run in attempts]
        best = next((run for run in reversed(runs) if run.status != "failed"), runs[-1])
        for run in runs:
            if run is not best:
                self._notice(f"set aside {run.path}: {run.reason or 'a later attempt counts'}")
        return best

    def _scored(
        self, run: ImportedRun, found: Logs | FinalScore | Failed, budget: int
    ) -> ImportedRun:
        measure = self.study.score
        if isinstance(found, FinalScore):
            if found.measure != measure:
                raise SeedbedError(lacks_measure("it", measure))
            if found.value is None:
                run.status, run.reason = "missing", "its row has no score"
            elif math.isfinite(found.value):
                run.score = found.value
            else:
                run.status = "diverged"
            return run
        if isinstance(found, Failed):
            run.status, run.reason = "failed", found.reason
            return run
        try:
            self._fit_to_budget(run, found, budget)
        except SeedbedError as error:
            run.status, run.reason = "failed", str(error)
            return run
        run.logs = found
        if found.diverged_at is not None:
            run.status = "diverged"
        else:
            run.score = final_score(found.eval, found.train, measure)
        if run.status == "completed" and run.score is None:
            raise SeedbedError(lacks_measure(str(run.path), measure))
        return run

    def _fit_to_budget(self, run: ImportedRun, logs: Logs, budget: int) -> None:
        logs.refuse_short(budget, self.source.reads.min_fraction)
        if logs.last_step > PAST_BUDGET * budget:
            had_score = self.study.score in logs.measures
            logs.cut_at(budget)
            self._notice(
                f"its runs on {run.env} go on past the study's {budget:,} steps and are cut there; "
                "give it `steps` of its own to use more"
            )
            if had_score and self.study.score not in logs.measures and logs.diverged_at is None:
                raise SeedbedError(f"it has no {self.study.score} returns up to step {budget:,}")
        if not logs.measures and logs.diverged_at is None:
            raise SeedbedError("it has no returns")


def _spelling(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]
