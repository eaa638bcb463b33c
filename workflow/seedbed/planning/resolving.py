"""Expanding a study into its grid, refusing what cannot run."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from seedbed.errors import SeedbedError, listed, suggest
from seedbed.planning.cells import CellResolver
from seedbed.planning.children import with_children
from seedbed.planning.parameters import CellRequest, at, levels_of, most_particular
from seedbed.planning.searches import refuse_unequal_budgets, start_searches
from seedbed.study.grid import Cell, Grid, Import, Variant
from seedbed.study.loading import parse_overrides
from seedbed.study.model import DEFAULT_STEPS, AlgorithmEntry, Study
from seedbed.study.seeds import MAX_RUNS
from seedbed.study.spec import RESULTS
from seedbed.study.values import as_text
from seedbed.suites.readings import readings

MAX_CELLS = 5_000


def resolve(study: Study, results: Path = RESULTS) -> Grid:
    """Before any round of tuning or of adding seeds: `rounds.advance` takes it from there."""
    return _Resolver(study, results).grid()


class _Resolver:
    def __init__(self, study: Study, results: Path) -> None:
        self.study = study
        self.results = results
        self.resolver = CellResolver(study, results)

    def grid(self) -> Grid:
        self._refuse_large_grid()
        variants, cells, searches = [], [], []
        for name, entry in self.study.algorithms.items():
            for variant in self._variants(name, entry):
                variants.append(variant)
                requests = [CellRequest(self.study, variant, env) for env in self.study.envs]
                if entry.tune:
                    waiting, own_searches = start_searches(self.resolver, requests)
                    cells += waiting
                    searches += own_searches
                elif not (entry.imports or entry.start_from):
                    cells += map(self.resolver.cell, requests)
        cells = with_children(self.resolver, variants, cells)
        self._refuse_stray_keys(variants)
        focus = _in_focus(self.study.statistics.focus, variants)
        notices = self.resolver.notices(cells)
        if not any(cell.spec for cell in cells) and not any(v.imports for v in variants):
            raise SeedbedError("\n".join([*notices, "So there is nothing to run."]))
        grid = Grid(
            study=self.study,
            variants=variants,
            cells=cells,
            notices=list(dict.fromkeys([*notices, *_shared_runs(cells)])),
            results=self.results,
            suite=self.resolver.suite,
            searches=searches,
            focus=focus,
        )
        refuse_unequal_budgets(grid)
        return grid

    def _refuse_large_grid(self) -> None:
        entries = [entry for entry in self.study.algorithms.values() if not entry.imports]
        variants = sum(math.prod(map(len, entry.sweep.values())) for entry in entries)
        cells, seeds = variants * len(self.study.envs), len(self.study.possible_seeds)
        if cells > MAX_CELLS or cells * seeds > MAX_RUNS:
            raise SeedbedError(
                f"algorithms x envs x seeds is {variants:,} x {len(self.study.envs):,} x {seeds:,},"
                f" past the limit of {MAX_RUNS:,} runs or {MAX_CELLS:,} cells. Split the study."
            )
        tuned = sum(math.prod(map(len, entry.sweep.values())) for entry in entries if entry.tune)
        tuning = self.study.tuning
        runs = tuned * len(self.study.envs) * tuning.trials * tuning.seeds
        if runs + cells * seeds > MAX_RUNS:
            raise SeedbedError(
                f"tuning: its {runs:,} runs take the study past the limit of {MAX_RUNS:,}. "
                "Split the study."
            )

    def _variants(self, name: str, entry: AlgorithmEntry) -> Iterator[Variant]:
        for key in ("envs", "only_on") if self.study.envs else ():
            for env in (env for env in getattr(entry, key) if env not in self.study.envs):
                hint = suggest(env, self.study.envs)
                raise SeedbedError(f"algorithms.{name}.{key}: '{env}' is not under envs. {hint}")
        if entry.imports:
            envs = ["", *self.study.envs, *entry.envs]
            usual = DEFAULT_STEPS if entry.published else None
            steps = {
                x: most_particular(levels_of(self.study, entry, x), "steps") or usual for x in envs
            }
            source = Import(
                source=entry.imports,
                reads=entry.reads,
                steps=steps,
                only_on=entry.only_on,
                is_published=not entry.files,
            )
            if source.is_published:
                with at(f"algorithms.{name}.published"):
                    readings(source, self.study)
            yield Variant(label=name, entry=name, imports=source)
            return
        for env, level in entry.envs.items():
            if fixed := entry.sweep.keys() & level.params.keys():
                raise SeedbedError(
                    f"algorithms.{name}.envs.{env}.params: '{min(fixed)}' is also swept"
                )
        for values in product(*entry.sweep.values()):
            swept = dict(zip(entry.sweep, values, strict=True))
            setting = ",".join(f"{key}={as_text(value)}" for key, value in swept.items())
            yield Variant(label=f"{name}[{setting}]" if swept else name, entry=name, swept=swept)

    def _refuse_stray_keys(self, variants: list[Variant]) -> None:
        labels = [variant.label for variant in variants]
        for label, times in Counter(labels).items():
            if times > 1:
                raise SeedbedError(f"algorithms: '{label}' appears {times} times")
        general = {"params": self.study.params}
        general |= {f"envs.{env}.params": entry.params for env, entry in self.study.envs.items()}
        known = self.resolver.learners.known_params | self.resolver.commands.known_params
        for where, params in general.items():
            for name in params.keys() - known:
                hint = suggest(name, sorted(known))
                raise SeedbedError(f"{where}: no algorithm has the parameter '{name}'. {hint}")
        report = self.study.report
        for where, named in (("order", report.order), ("colors", report.colors)):
            valid = [*labels, *self.study.algorithms] if where == "order" else labels
            for label in set(named) - set(valid):
                raise SeedbedError(
                    f"report.{where}: no algorithm '{label}'. {suggest(label, valid)}"
                )


def _in_focus(name: str | None, variants: list[Variant]) -> list[str]:
    """A sweep's name stands for all its variants. Values count however they are spelt."""
    if not name:
        return []
    entry, _, setting = name.removesuffix("]").partition("[")
    given = re.findall(r"([^\s=,]+)\s*=\s*(\[.*?\]|[^,]*)", setting)
    values = parse_overrides([f"{key}={text}" for key, text in given])
    labels = [x.label for x in variants if name in (x.label, x.entry)] or [
        x.label
        for x in variants
        if x.entry == entry.strip() and values and x.swept | values == x.swept
    ]
    if not labels:
        hint = suggest(name, [each for x in variants for each in (x.entry, x.label)])
        raise SeedbedError(f"statistics.focus: '{name}' is not under algorithms. {hint}")
    return labels


def _shared_runs(cells: list[Cell]) -> Iterator[str]:
    sharing: dict[str, list[Cell]] = {}
    for cell in cells:
        if cell.spec and cell.seeds:
            sharing.setdefault(cell.spec.digest, []).append(cell)
    for twins in sharing.values():
        if len(twins) > 1:
            labels = dict.fromkeys(cell.label for cell in twins)
            names = listed(labels if len(labels) > 1 else (cell.env for cell in twins))
            yield f"{names} have equal settings, so they show the same runs."
