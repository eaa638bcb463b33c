"""One call of Snakemake: it reads the study, plans, and answers the rules' questions."""

import math
import secrets
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from seedbed.errors import SeedbedError
from seedbed.orchestration import frozen
from seedbed.orchestration.shipped import SHIPPED, default_study
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import make_plan
from seedbed.report.outputs import ReportFiles
from seedbed.study.grid import Grid
from seedbed.study.loading import load_study, retyped
from seedbed.study.pack import PlannedPack

ENTRY = Path(__file__).with_name("entry.py")
MARKER = "results/.jobs/{plan}/{pack}.done"
TRAIN_LOG = "results/logs/train/{plan}/{pack}.log"
MEMORY_SHARE = 0.8
RETRY_MEMORY_FACTOR = 1.5
RETRY_TIME_FACTOR = 2.0


def load_grid(files: Sequence[Path], overrides: Mapping[str, Any]) -> Grid:
    from seedbed.planning.resolving import resolve

    return resolve(load_study(files, retyped(overrides)))


class Invocation:
    """In a cluster job it reads no study: there the rules need only the job's frozen pack."""

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._workflow = workflow
        self._token = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        self._packs: dict[str, PlannedPack] = {}
        self._grid: Grid | None = None
        self.plan = str(frozen.plan_path(self._token))
        self.report = ReportFiles(Path("results/reports/_"))
        self.is_stale = False
        methods = {method.name for method in workflow.deployment_settings.deployment_method}
        python = "python" if "CONDA" in methods else sys.executable
        self.program = shlex.join([python, str(ENTRY)])
        if workflow.is_main_process:
            try:
                self._make_plan(config)
            except SeedbedError as error:
                # Snakemake would print any other exception with a traceback.
                raise SystemExit(f"Error in the study: {error}") from None

    def _make_plan(self, config: Mapping[str, Any]) -> None:
        self._grid = grid = self._read_study(config)
        plan = make_plan(grid, self._capacity())
        self._packs = {pack.name: pack for pack in plan.packs}
        self.report = ReportFiles.of(grid)
        _check_imports_exist(grid)
        self.is_stale = bool(plan.packs) or not frozen.is_current(grid, self.report.stamp)
        if self.is_stale:
            _check_tables(grid)
            _check_cuda(plan.packs if self._is_local else [])
            frozen.write_plan(plan, self._token)
        print("\n".join([*grid.notices, plan.headline]), file=sys.stderr)

    def _read_study(self, config: Mapping[str, Any]) -> Grid:
        """Files are read again, since Snakemake's loader misreads numbers and repeated keys."""
        workflow, settings = self._workflow, self._workflow.config_settings
        if not workflow.modifier.is_main_snakefile():
            return load_grid([] if "algorithms" in config else [default_study()], config)
        given = list(settings.configfiles)
        declared = [Path(file) for file in workflow.configfiles if Path(file) not in given]
        grid = load_grid(given or declared or [default_study()], settings.config or {})
        if Path(workflow.main_snakefile).resolve().is_relative_to(SHIPPED) and not declared:
            # Else each cluster job would load the file again, and fail on a half-made edit.
            settings.configfiles = []
        return grid

    @property
    def _is_local(self) -> bool:
        return self._workflow.resource_settings.nodes is None

    def _capacity(self) -> Capacity:
        workflow = self._workflow
        if not self._is_local:
            return Capacity(workflow.resource_settings.nodes)
        if workflow.global_resources.get("mem_mb").value is None:
            available = MEMORY_SHARE * psutil.virtual_memory().available
            workflow.register_resource("mem_mb", int(available / 10**6))
        cores = workflow.resource_settings.cores or 1
        return Capacity(cores, int(workflow.global_resources["mem_mb"].value))

    @property
    def grid(self) -> Grid | None:
        return self._grid

    @property
    def markers(self) -> list[str]:
        return [MARKER.format(plan=self._token, pack=name) for name in self._packs]

    def plan_of(self, wildcards: Any) -> str:
        return str(frozen.plan_path(wildcards.plan))

    def _pack(self, wildcards: Any) -> PlannedPack:
        if wildcards.pack not in self._packs:
            self._packs[wildcards.pack] = frozen.read_pack(
                frozen.plan_path(wildcards.plan), wildcards.pack
            )
        return self._packs[wildcards.pack]

    def resource(self, name: str) -> Callable[[Any], Any]:
        return lambda wildcards: getattr(self._pack(wildcards), name) or None

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return math.ceil(self._pack(wildcards).mem_mb * RETRY_MEMORY_FACTOR ** (attempt - 1))

    def runtime(self, wildcards: Any, attempt: int) -> int:
        return math.ceil(self._pack(wildcards).runtime * RETRY_TIME_FACTOR ** (attempt - 1))

    def priority(self, wildcards: Any) -> int:
        """The longest jobs first, so that no core is left with one at the end."""
        pack = self._pack(wildcards)
        return int(math.log2(pack.spec.steps * len(pack.seeds)))

    def _remove_markers(self) -> None:
        shutil.rmtree(Path(MARKER.format(plan=self._token, pack="")).parent, True)

    def on_success(self) -> None:
        self._remove_markers()
        Path(self.plan).unlink(missing_ok=True)
        print(f"Report: {self.report.page.absolute()}", file=sys.stderr)

    def on_error(self) -> None:
        """Snakemake builds nothing after a failed job, which would leave old reports standing."""
        self._remove_markers()
        if self._grid is None:
            return
        if not self.is_stale:
            frozen.write_plan(make_plan(self._grid, Capacity(1)), self._token)
        partial = ["partial", self.plan, "--output", str(self.report.folder)]
        subprocess.run([sys.executable, str(ENTRY), *partial], stdout=sys.stderr)


def _check_imports_exist(grid: Grid) -> None:
    for variant in grid.variants:
        if variant.imports:
            from seedbed.external.imports import matches

            try:
                matches(variant.imports)
            except SeedbedError as error:
                raise SeedbedError(f"algorithms.{variant.label}.import: {error}") from None


def _check_tables(grid: Grid) -> None:
    """Now rather than after hours of training. Folders of logs take too long to read twice."""
    for variant in grid.variants:
        if variant.imports:
            from seedbed.external.imports import import_runs, is_table

            if is_table(variant.imports):
                import_runs(variant.label, variant.imports, grid.study)


def _check_cuda(packs: Sequence[PlannedPack]) -> None:
    if any(pack.spec.device == "cuda" and not pack.spec.command for pack in packs):
        from seedbed.training.trainer import torch_device

        torch_device("cuda")
