"""The files that a study imports, as inputs of its report. Another rule may make them."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from snakemake.io import local

from seedbed.errors import SeedbedError
from seedbed.imports.paths import matches
from seedbed.orchestration.internals import Workflow
from seedbed.study.grid import Grid, Import

QUICK_TO_READ_MB = 5


class ImportedFiles:
    def __init__(self, workflow: Workflow, grid: Grid, is_stale: bool, trains: bool) -> None:
        self._workflow, self._grid = workflow, grid
        self.runs: dict[str, Counter[str]] = {}
        """On each env, of those that have been checked."""
        self._checked_mb: float = QUICK_TO_READ_MB if is_stale else 0
        if trains and is_stale and not workflow.is_dry_run:
            # Only now is a larger table worth reading here rather than in the report's job.
            self._checked_mb = math.inf

    @cached_property
    def made_by_rules(self) -> list[str]:
        """The other imports are checked here, so that a mistake shows before hours of training."""
        made: list[Path] = []
        for variant in self._grid.variants:
            if source := variant.imports:
                paths = [] if source.is_published else self._paths(source)
                own = [path for path in map(self._output, paths) if path]
                if not own:
                    from seedbed.imports.cache import check

                    if runs := check(variant.label, source, self._grid.study, self._checked_mb):
                        self.runs[variant.label] = runs
                made += own
        # As everywhere in a study, these paths do not get a module's prefix.
        return [local(str(path)) for path in dict.fromkeys(made)]

    def _paths(self, source: Import) -> Iterator[Path]:
        """Those that exist, and those that the study's envs and seeds would have."""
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
