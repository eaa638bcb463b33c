"""Taking out what could tell a reviewer who made the runs, and looking for what is left."""

import getpass
import platform
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

KEPT_PROVENANCE = (
    *("seedbed", "code_fingerprint", "python", "packages"),
    *("cpu", "gpu", "threads", "torch_threads", "started"),
)
PLAIN_RESOURCES = ("threads", "mem_mb", "runtime", "gpus")
COMMON_NAMES = {"", "root", "user", "admin", "ubuntu", "localhost", "runner"}
"""They tell nothing, and are ordinary words in code."""
MAX_SEARCHED_MB = 200
_PATH = re.compile(r"(?<![\w.})\]/])(?:~|/[\w.+@-]+)(?:/[\w.+@-]+)+")
_HOST_IN_EVENTS = re.compile(r"(tfevents\.\d+)\..+")
_USUAL_PLACES = r"/(?:home|Users|root|scratch|mnt|data|work|tmp|lustre|gpfs|nfs)/\w"


def without_local_part(version: str) -> str:
    """After the plus, a version may name a git commit."""
    return version.partition("+")[0]


def without_site(level: dict[str, Any]) -> dict[str, Any]:
    """A study, or an entry in it, without the resources that name an account or a cluster."""
    kept = dict(level)
    if "resources" in kept:
        kept["resources"] = {x: y for x, y in kept["resources"].items() if x in PLAIN_RESOURCES}
    for key in kept.keys() & {"envs", "algorithms"}:
        kept[key] = {name: without_site(entry) for name, entry in kept[key].items()}
    return kept


class Anonymiser:
    def __init__(self) -> None:
        self._names = {getpass.getuser(), Path.home().name}
        self._learn(platform.node())
        self._event_files = 0

    def _learn(self, host: str) -> None:
        self._names |= {host, host.partition(".")[0]}

    def _any_name(self) -> str:
        names = sorted(self._names - COMMON_NAMES, key=len, reverse=True)
        return rf"(?<![A-Za-z0-9])(?:{'|'.join(map(re.escape, names)) or '(?!)'})(?![A-Za-z0-9])"

    def text(self, text: str) -> str:
        """A notice or a reason, with each path cut down to its last part."""
        text = text.replace(f"{Path.cwd()}/", "").replace(str(Path.cwd()), ".")
        text = _PATH.sub(lambda path: path[0].rpartition("/")[2], text)
        return re.sub(self._any_name(), "...", _HOST_IN_EVENTS.sub(r"\1", text))

    def record(self, content: dict[str, Any]) -> dict[str, Any]:
        """A run's, or a stored evaluation's."""
        known = content.get("provenance", {})
        self._learn(known.get("host") or "")
        kept = {key: known[key] for key in KEPT_PROVENANCE if key in known}
        for name, version in kept.get("packages", {}).items():
            if re.search(r"\+.*g[0-9a-f]{7}", version):
                kept["packages"][name] = without_local_part(version)
        notices = list(map(self.text, content.get("notices", [])))
        return content | {"provenance": kept, "notices": notices}

    def failure(self, content: dict[str, Any]) -> dict[str, Any]:
        return {"reason": self.text(content.get("reason", ""))}

    def file_name(self, name: str) -> str:
        """TensorBoard puts the host into the name of each event file."""
        self._event_files += 1
        return _HOST_IN_EVENTS.sub(rf"\g<1>.{self._event_files:06}", name)

    def traces(self, folder: Path, names: list[Path]) -> Iterator[str]:
        """In files that are the user's own, and so were not changed."""
        places = (
            re.escape(str(x)) for x in (Path.cwd(), Path.home(), sys.prefix) if len(str(x)) > 1
        )
        paths = rf"(?<![\w.}}])(?:{'|'.join([*places, _USUAL_PLACES])})[\w./-]*"
        pattern = re.compile(f"{paths}|{self._any_name()}".encode())
        for name in names:
            if found := pattern.search(bytes(name)):
                yield f"{name}: its name has '{found[0].decode()}'"
            with (folder / name).open("rb") as file:
                content = file.read(MAX_SEARCHED_MB * 10**6)
            # Short names turn up by chance in numbers that are stored as bytes.
            is_text = b"\0" not in content[:4096]
            if found := next(
                (x for x in pattern.finditer(content) if is_text or len(x[0]) > 4), None
            ):
                line = content.count(b"\n", 0, found.start()) + 1
                yield f"{name}{f', line {line}' if is_text else ''}: '{found[0].decode()}'"
