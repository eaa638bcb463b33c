"""`seedbed export`. It lays the archive out in a scratch folder and builds the report there.

That proves that nothing is lacking, and the report can show nothing that was left out.
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from seedbed.errors import SeedbedError, counted, first_lines
from seedbed.files import SCRATCH_PREFIX, writing_atomically
from seedbed.imports.readers import seedbed as stored_runs
from seedbed.runs.paths import METRICS_FILE
from seedbed.sharing import contents
from seedbed.sharing.anonymity import Anonymiser, without_site
from seedbed.sharing.copying import RunCopier
from seedbed.sharing.relocating import Relocation
from seedbed.sharing.stored_cells import reported_studies, size_text
from seedbed.study.fingerprint import MODULE
from seedbed.study.grid import Grid
from seedbed.study.loading import as_yaml
from seedbed.study.spec import RESULTS

MAX_TRACES_SHOWN = 20
README = """\
# {name}

This is a study of reinforcement-learning algorithms with all its runs, exported by Seedbed.
Its report is `{report}/report.html`.

To build the report again from the runs, install Seedbed and call this in this folder. It trains
nothing, but it does import the study's own Python files, if there are any.

    {command}

`{versions}` lists the versions of the packages. To add the runs to a `results/` folder of
your own, give `seedbed merge` the archive or this folder.
"""


class Export:
    def __init__(
        self,
        grid: Grid,
        file: Path,
        settings: list[str],
        anonymous: bool,
        include: list[str],
        kept: bool = False,
    ) -> None:
        self._grid, self._file, self._has_settings = grid, file.absolute(), bool(settings)
        self._takes_kept = kept
        self._anonymiser = Anonymiser() if anonymous else None
        self._content = contents.study_content(grid.study)
        self._code = contents.code_names(grid)
        scripts = [Path(name) for name in sorted(self._code) if not name.startswith(MODULE)]
        self._files = [*scripts, *contents.data_files(grid), *contents.included(include)]
        self._paths = Relocation(self._content, self._files, everything=anonymous)
        is_inside = self._file.is_relative_to(Path.cwd()) and ".." not in self._file.parts
        self._study = self._paths.place(file) if is_inside else Path(file.name)
        self._command = ["seedbed", "report", "--configfile", str(self._study)]

    def write(self, output: Path) -> list[str]:
        """Returns what to tell the user."""
        if output.exists():
            raise SeedbedError(f"{output} exists already. Delete it, or choose another --output.")
        try:
            with (
                writing_atomically(output, overwrite=False) as file,
                tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as scratch,
            ):
                folder = Path(scratch, "study")
                runs = RunCopier(folder / RESULTS, self._paths, self._anonymiser)
                runs.copy(self._grid, self._takes_kept)
                own = self._copy_own_files(folder)
                self._describe(folder, runs)
                names = {*own, *_files_in(folder, folder)}
                self._build_report(folder, runs)
                names.update(_files_in(folder / RESULTS / "reports", folder))
                with zipfile.ZipFile(file, "w") as archive:
                    for name in sorted(names):
                        self._pack(archive, folder / name, name)
                traces = list(self._anonymiser.traces(folder, own)) if self._anonymiser else []
        except OSError as error:
            raise SeedbedError(f"cannot write {output}: {error}") from None
        return list(self._lines(output, runs, traces))

    def _copy_own_files(self, folder: Path) -> list[Path]:
        places = contents.modules(self._code)
        for file in dict.fromkeys(self._files):
            place = self._paths.place(file)
            if self._anonymiser:
                place = place.with_name(self._anonymiser.file_name(place.name))
            places.setdefault(place, file)
        for place, file in places.items():
            if (target := folder / place).exists():
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target)
            if self._anonymiser and stored_runs.recognises(target):
                is_run = target.name == METRICS_FILE
                clean = self._anonymiser.record if is_run else self._anonymiser.failure
                target.write_text(json.dumps(clean(json.loads(file.read_bytes()))))
        (study := folder / self._study).parent.mkdir(parents=True, exist_ok=True)
        content = self._paths.content(self._content)
        if self._anonymiser:
            content = without_site(content)
        if self._anonymiser or self._has_settings or content != self._content:
            study.write_text(as_yaml(content), encoding="utf-8")
        else:
            shutil.copy(self._file, study)
        return sorted({*places, self._study})

    def _describe(self, folder: Path, runs: RunCopier) -> None:
        def free(name: str) -> Path:
            return folder / (f"seedbed-{name}" if (folder / name).exists() else name)

        name, versions = self._grid.study.name, free("requirements.txt")
        versions.write_text(contents.requirements(runs.packages, self._code))
        report, command = RESULTS / "reports" / name, shlex.join(self._command)
        text = README.format(name=name, report=report, command=command, versions=versions.name)
        free("README.md").write_text(text, encoding="utf-8")

    def _build_report(self, folder: Path, runs: RunCopier) -> None:
        # They may need a policy that was left out, and are made again only if out of date.
        videos = Path("reports", self._grid.study.name, "videos")
        if (self._grid.results / videos).is_dir():
            shutil.copytree(self._grid.results / videos, folder / RESULTS / videos)
        # Without -P, a seedbed.py or yaml.py of the study's would take the place of the real one.
        command = [sys.executable, "-P", "-m", *self._command, "--config", "tensorboard=false"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        remedy = "If it needs further files of yours, name them with --include."
        if done.returncode:
            why = "\n".join(done.stderr.strip().splitlines()[-10:]).removeprefix("Error: ")
            raise SeedbedError(f"the report cannot be built from the export: {why}\n{remedy}")
        ((_, rebuilt),) = reported_studies(folder / RESULTS)
        found = {spec.digest for spec in rebuilt.specs}
        for cell in self._grid.trained_cells:
            if cell.spec and runs.digests[cell.spec.digest] not in found:
                raise SeedbedError(
                    f"in the export, {cell.label} on {cell.env} would not find its runs, as its "
                    "code would not be the same there. Move that code into the study's folder."
                )

    def _pack(self, archive: zipfile.ZipFile, file: Path, name: Path) -> None:
        entry = zipfile.ZipInfo.from_file(file, name, strict_timestamps=False)
        entry.compress_type = zipfile.ZIP_DEFLATED
        if self._anonymiser:
            # Local times would give the time zone away.
            entry.date_time = (1980, 1, 1, 0, 0, 0)
        with file.open("rb") as source, archive.open(entry, "w") as target:
            shutil.copyfileobj(source, target)

    def _lines(self, output: Path, runs: RunCopier, traces: list[str]) -> Iterator[str]:
        if runs.states["unfinished"]:
            yield f"The study is incomplete: it lacks {counted(runs.states['unfinished'], 'run')}."
        if moved := sum(before != after for before, after in runs.digests.items()):
            yield (
                f"The settings of {counted(moved, 'cell')} had paths outside the study's folder. "
                "The archive has other paths, so there these cells have other digests."
            )
        if runs.withheld_policies:
            yield (
                f"Left out: the policies of {counted(runs.withheld_policies, 'run')}. They hold "
                "Python objects, which can contain paths and names. The tables do not need them."
            )
        if traces:
            yield "Warning: these files of yours were not changed, and may identify you:"
            yield from (f"  {trace}" for trace in first_lines(traces, MAX_TRACES_SHOWN))
        size = size_text(output.stat().st_size)
        yield f"Wrote {output}: {counted(runs.states['finished'], 'run')}, {size}."
        yield f"Where it is unpacked, this builds the report: {shlex.join(self._command)}"


def _files_in(folder: Path, top: Path) -> list[Path]:
    """Without locks, stamps and caches."""
    found = (path.relative_to(top) for path in folder.rglob("*") if path.is_file())
    return [path for path in found if not path.name.startswith(".")]
