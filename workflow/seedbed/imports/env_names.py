"""From the env names in imported files to the study's."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

from seedbed.errors import SeedbedError
from seedbed.imports.tables.names import SUMMARIES
from seedbed.study.model import Study
from seedbed.study.spec import folder_name


class EnvNames:
    def __init__(self, study: Study) -> None:
        self._envs = study.envs
        self.strangers: dict[str, None] = {}
        """The names met so far that the study does not have."""
        self._spellings: dict[str, str] = {}
        # Results under the plain id are not those of a changed env.
        ids = [(x.id or key, key) for key, x in study.envs.items() if not (x.kwargs or x.wrappers)]
        for name, key in [*zip(study.envs, study.envs, strict=True), *ids]:
            for written in (name, folder_name(name)):
                self._spellings.setdefault(_spelling(written), key)
        alike = Counter(loosely(key) for key in set(self._spellings.values()))
        self._loose = {
            loosely(x): key for x, key in self._spellings.items() if alike[loosely(key)] == 1
        }

    def prefer_exact(self, names: Iterable[str | None]) -> None:
        """Where files have the study's spelling of an env, another one is another env."""
        for spelling in {_spelling(name) for name in names if name} & self._spellings.keys():
            self._loose.pop(loosely(spelling), None)

    def of(self, name: str | None) -> str | None:
        """The study's name for it, or None if the study does not have it."""
        if name is None:
            if len(self._envs) != 1:
                raise SeedbedError(
                    "it does not say which env each run is on: put {env} in its path, or name "
                    "the column as in `reads: {columns: {env: NAME}}`"
                )
            return next(iter(self._envs))
        if name in self._envs:
            return name
        spelling = _spelling(name)
        if not self._envs:
            if spelling in SUMMARIES or not name.isprintable():
                raise SeedbedError(f"{name!r} does not look like an env; list the envs under envs")
            return self._spellings.setdefault(spelling, unicodedata.normalize("NFC", name))
        if not (key := self._spellings.get(spelling) or self._loose.get(loosely(spelling))):
            self.strangers[name] = None
        return key


def loosely(name: str) -> str:
    return _spelling(name).replace("_", "-")


def _spelling(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
