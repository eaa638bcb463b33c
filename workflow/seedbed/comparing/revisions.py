"""Copies of a repository at given revisions. Its working tree, index and refs are only read."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from seedbed.errors import SeedbedError, listed
from seedbed.study.spec import RESULTS
from seedbed.trials.running import PACKAGE, Site

IN_A_CLONE = Path("workflow/seedbed")


class Repository:
    def __init__(self, inside: Path) -> None:
        self.root = inside
        try:
            self.root = Path(self._git("rev-parse", "--show-toplevel").removesuffix("\n"))
        except SeedbedError as error:
            raise SeedbedError(
                f"cannot look for revisions in {inside}: {error}\nName a repository with --repo."
            ) from None
        self._untracked = self._paths("--others", "--directory")

    def _git(self, *arguments: str, index: Path | None = None) -> str:
        if not shutil.which("git"):
            raise SeedbedError("git is not installed")
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=self.root,
            env=os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {}),
            capture_output=True,
        )
        if done.returncode:
            raise SeedbedError(f"git: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout)

    def _paths(self, *options: str) -> list[Path]:
        return [Path(name) for name in self._git("ls-files", "-z", *options).split("\0") if name]

    def commit(self, revision: str) -> str:
        try:
            name = f"{revision}^{{commit}}"
            return self._git("rev-parse", "--verify", "--end-of-options", name).strip()
        except SeedbedError:
            raise SeedbedError(f"there is no revision '{revision}' in {self.root}") from None

    def site(self, commit: str | None, scratch: Path) -> Site:
        """Without a commit it copies the working tree, so that later edits cannot reach a run."""
        copy = scratch / self.root.name
        copy.mkdir(parents=True)
        if commit:
            index = scratch / ".index"
            self._git("read-tree", "--no-sparse-checkout", commit, index=index)
            self._git("checkout-index", "--all", f"--prefix={copy}/", index=index)
        else:
            self._copy_tracked(copy)
        self._link_untracked(copy)

        def moved(path: Path) -> Path:
            return copy / path.relative_to(self.root) if self._holds(path) else path

        is_clone = (self.root / IN_A_CLONE / "jobs").is_dir()
        site = Site(moved(Path.cwd()), copy / IN_A_CLONE if is_clone else moved(PACKAGE))
        if not (site.package / "trials").is_dir():
            raise SeedbedError("that revision of Seedbed is older than `seedbed compare`")
        site.cwd.mkdir(parents=True, exist_ok=True)
        # An editable install would otherwise lead back to the working tree.
        editable = [path for entry in sys.path[1:] if self._holds(path := Path(entry).resolve())]
        return site.importing_first([moved(path) for path in editable])

    def _holds(self, path: Path) -> bool:
        """False for an environment that merely lies in the repository's folder."""
        is_installed = "site-packages" in path.parts or path.is_relative_to(
            sys.base_prefix + "/lib"
        )
        return path.is_relative_to(self.root) and not is_installed

    def _copy_tracked(self, copy: Path) -> None:
        for path in dict.fromkeys(self._paths("--cached")):
            source, target = self.root / path, copy / path
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_file() or source.is_symlink():
                shutil.copy(source, target, follow_symlinks=False)

    def _link_untracked(self, copy: Path) -> None:
        """Data, built extensions and submodules have no version here, so all sides share them."""
        entries = self._git("ls-files", "-z", "--stage").split("\0")
        submodules = [Path(x.partition("\t")[2]) for x in entries if x.startswith("160000")]
        for path in submodules:
            with contextlib.suppress(OSError):
                (copy / path).rmdir()
        results = Path.cwd() / RESULTS
        for path in [*self._untracked, *submodules]:
            source, target = self.root / path, copy / path
            is_output = path.name in ("__pycache__", ".snakemake") or source.is_relative_to(results)
            if not is_output and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.symlink_to(source)

    def shared_code(self, files: list[Path]) -> list[str]:
        """Of the files that a revision's run uses, those that are the working tree's after all."""
        shared = [file.relative_to(self.root) for file in files if self._holds(file)]
        if escaped := set(shared) & set(self._paths("--cached")):
            raise SeedbedError(
                f"it would run {listed(sorted(escaped))} from the working tree, not from the "
                "revision. Name it by a relative path, or put its folder on PYTHONPATH."
            )
        return list(map(str, shared))
