"""The files that a study imports, as inputs of its report. Another rule may make them."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from snakemake.io import local

from seedbed.errors import SeedbedError
from seedbed.orchestration.internals import Workflow
from seedbed.study.grid import Grid, Import


class ImportedFiles:
    def __init__(self, workflow: Workflow, grid: Grid, is_stale: bool) -> None:
        self._workflow, self._grid, self._is_stale = workflow, grid, is_stale

    @cached_property
    def made_by_rules(self) -> list[str]:
        """The other imports are checked here, so that a mistake shows before hours of training."""
        made: list[Path] = []
        for variant in self._grid.variants:
            if source := variant.imports:
                own = [path for path in map(self._output, self._paths(source)) if path]
                if not own:
                    self._check(variant.label, source)
                made += own
        # As everywhere in a study, these paths do not get a module's prefix.
        return [local(str(path)) for path in dict.fromkeys(made)]

    def _paths(self, source: Import) -> Iterator[Path]:
        """Those that exist, and those that the study's envs and seeds would have."""
        from seedbed.external.imports import matches

        study, pattern = self._grid.study, str(Path(source.source).expanduser())
        for env in study.envs or ["{env}"] if "{env}" in pattern else [""]:
            for seed in study.seeds if "{seed}" in pattern else [0]:
                yield Path(pattern.replace("{env}", env).replace("{seed}", str(seed)))
        with contextlib.suppress(SeedbedError):
            yield from (path for path, _, _ in matches(source))

    def _output(self, path: Path) -> Path | None:
        """The path, or the folder around it, that a rule makes."""
        plain = (x for x in (path, *path.parents[:-1]) if not set("*?{}") & set(str(x)))
        return next(filter(self._workflow.has_rule_for, plain), None)

    def _check(self, label: str, source: Import) -> None:
        from seedbed.external.imports import import_runs, is_table, matches

        try:
            matches(source)
        except SeedbedError as error:
            raise SeedbedError(f"algorithms.{label}.import: {error}") from None
        # Folders of logs take too long to read twice.
        if self._is_stale and is_table(source):
            import_runs(label, source, self._grid.study)
