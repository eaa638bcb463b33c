"""The existing files that a command, a parameter or a kwarg names. Each may decide a result."""

import glob
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

SCRIPT_SUFFIXES = {".py", ".sh", ".bash", ".jl", ".r", ".js", ".lua"}
SEED = "{seed}"
MAX_SHELL_BYTES = 10**6
_WORD = re.compile(r"[\w./~+@{}-]+")
_SHELL = re.compile(rb"#!.*\b(ba|z|da|k)?sh\b")
_NOT_READ = re.compile(r"(?<!\S)#.*|>>?\s*\S+|\$\{\w+[^}]*\}|-[ef] \S+ \]")
"""In a shell script: a comment, the target of a redirection, a variable, and a file's test."""


def texts_in(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, dict | list | tuple):
        for item in content.values() if isinstance(content, dict) else content:
            yield from texts_in(item)


def paths_in(text: str) -> list[Path]:
    """All that could be one: the whole, what follows an `=`, and each word."""
    names = [text, text.partition("=")[2], text.rpartition("=")[2], *_WORD.findall(text)]
    return [Path(os.path.expanduser(name)) for name in dict.fromkeys(names) if name]  # noqa: PTH111


def is_file(path: Path) -> bool:
    # Unlike Path's, this test takes text that is too long for a name.
    return os.path.isfile(path)  # noqa: PTH113


def is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / x) for x in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110


def is_interpreter(path: Path) -> bool:
    """Or any other installed program. Like a library, it is in no run's identity."""
    on_path = path.is_absolute() and shutil.which(path.name)
    is_installed = on_path and path.samefile(on_path) and path.suffix.lower() not in SCRIPT_SUFFIXES
    is_python = re.fullmatch(r"python[\d.]*", path.name)
    return bool(is_installed or is_python or is_environment(path.absolute().parent.parent))


def files_of_seeds(texts: Iterable[str]) -> dict[Path, int]:
    """The files that a name with `{seed}` stands for, whichever seeds the study has."""
    found = {}
    for name in (str(path) for text in texts for path in paths_in(text) if SEED in str(path)):
        parts = name.split(SEED)
        pattern = re.compile(r"(\d+)".join(map(re.escape, parts)))
        for hit in glob.glob("[0-9]*".join(map(glob.escape, parts))):  # noqa: PTH207
            if (match := pattern.fullmatch(hit)) and is_file(Path(hit)):
                found[Path(hit)] = int(match[1])
    return found


def named_files(texts: Iterable[str]) -> list[Path]:
    """With those that a shell script among them names in turn."""
    pending = [path for text in texts for path in paths_in(text)]
    found: dict[Path, Path] = {}
    while pending:
        if is_file(path := pending.pop()) and path.resolve() not in found:
            found[path.resolve()] = path
            pending += _named_by_script(path)
    return [path for path in found.values() if not is_interpreter(path)]


def modules_run(texts: Iterable[str], files: Iterable[Path]) -> list[str]:
    """With `python -m`, by a command or by the shell scripts among its files."""
    text = " ".join([*texts, *map(_shell_text, files)])
    return re.findall(r"(?<!\S)-m\s+(\w[\w.]*)", text)


def _shell_text(file: Path) -> str:
    if file.stat().st_size > MAX_SHELL_BYTES or is_interpreter(file):
        return ""
    content = file.read_bytes()
    is_shell = file.suffix.lower() in (".sh", ".bash") or _SHELL.match(content)
    return _NOT_READ.sub(" ", content.decode(errors="replace")) if is_shell else ""


def _named_by_script(script: Path) -> Iterator[Path]:
    """Also from its own folder, as after `$(dirname $0)`, and from one that it enters."""
    text = _shell_text(script)
    folders = [Path(), script.parent, *map(Path, re.findall(r"\bcd\s+([\w./-]+)", text))]
    for word in _WORD.findall(text):
        # Not hidden ones: a sourced .env holds secrets, and what is followed is exported.
        if not any(re.match(r"\.[^.]", part) for part in word.split("/")):
            tails = [word]
            if "dirname" in text or Path(word).suffix.lower() in SCRIPT_SUFFIXES:
                tails += [word.partition("/")[2] or word]
            yield from paths_in(word)
            yield from (Path(os.path.normpath(x / tail)) for x in folders for tail in tails)
