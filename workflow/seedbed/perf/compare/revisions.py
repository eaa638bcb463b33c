"""Copies of a repository at given revisions. Its working tree, index and refs are only read."""

import contextlib
import json
import os
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from seedbed.commands.mirror import Mirror
from seedbed.errors import SeedbedError, listed
from seedbed.perf.compare.injected import sitecustomize
from seedbed.perf.side_runs.site import PACKAGE, Site

IN_A_CLONE = Path("workflow/seedbed")


@dataclass(frozen=True)
class Checkout:
    folder: Path
    borrowed: list[Path]
    """What it has from the working tree for want of a version, relative to the folder."""
    site: Site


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

    def check_out(self, commit: str | None, scratch: Path) -> Checkout:
        """Without a commit it copies the working tree, so that later edits cannot reach a run."""
        if scratch.is_relative_to(self.root):
            raise SeedbedError(f"the temporary folder lies in {self.root}; set TMPDIR to another")
        copy = scratch / self.root.name
        copy.mkdir(parents=True)
        if commit:
            index = scratch / ".index"
            self._git("read-tree", "--no-sparse-checkout", commit, index=index)
            self._git("checkout-index", "--all", f"--prefix={copy}/", index=index)
        else:
            self._copy_tracked(copy)
        borrowed = self._borrow_untracked(copy)

        def moved(path: Path) -> Path:
            return copy / path.relative_to(self.root) if self._holds(path) else path

        is_clone = (self.root / IN_A_CLONE / "jobs").is_dir()
        site = Site(moved(Path.cwd()), copy / IN_A_CLONE if is_clone else moved(PACKAGE))
        # By a file, as the folders of today's untracked caches are in every copy.
        if not any((site.package / name / "__init__.py").exists() for name in ("perf", "trials")):
            raise SeedbedError("that revision of Seedbed is older than `seedbed compare`")
        site.cwd.mkdir(parents=True, exist_ok=True)
        redirect = {sitecustomize.VARIABLE: json.dumps([str(self.root), str(copy)])}
        site = replace(site, environment=redirect)
        return Checkout(copy, borrowed, site.importing_first([Path(sitecustomize.__file__).parent]))

    def _holds(self, path: Path) -> bool:
        return sitecustomize.belongs_to(self.root, path)

    def _copy_tracked(self, copy: Path) -> None:
        for path in dict.fromkeys(self._paths("--cached")):
            source, target = self.root / path, copy / path
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_file() or source.is_symlink():
                shutil.copy(source, target, follow_symlinks=False)

    def _borrow_untracked(self, copy: Path) -> list[Path]:
        """Data, built extensions and submodules have no version here, so both sides get today's."""
        entries = self._git("ls-files", "-z", "--stage").split("\0")
        submodules = [Path(x.partition("\t")[2]) for x in entries if x.startswith("160000")]
        for path in submodules:
            with contextlib.suppress(OSError):
                (copy / path).rmdir()
        paths = [
            path for path in [*self._untracked, *submodules] if not os.path.lexists(copy / path)
        ]
        for path in paths:
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
        Mirror(self.root, copy).place(self.root / path for path in paths)
        return paths

    def shared_code(self, checkout: Checkout, names: list[str]) -> list[str]:
        """Of the files that a revision's run uses, those that are the working tree's after all."""
        files = [(checkout.site.cwd / name).resolve() for name in names]
        copied = [
            x.relative_to(checkout.folder) for x in files if x.is_relative_to(checkout.folder)
        ]
        shared = [x.relative_to(self.root) for x in files if self._holds(x)]
        if escaped := set(shared) & set(self._paths("--cached")):
            raise SeedbedError(
                f"it would run {listed(sorted(escaped))} from the working tree, not from the "
                "revision. Name it by a relative path."
            )
        shared += [x for x in copied if any(map(x.is_relative_to, checkout.borrowed))]
        return list(map(str, shared))

    def differs(self, checkout: Checkout, file: Path) -> bool:
        """Whether the checkout has this file of the working tree with other content."""
        if not self._holds(file := file.resolve()):
            return False
        old = checkout.folder / file.relative_to(self.root)
        return old.is_file() and old.read_bytes() != file.read_bytes()
