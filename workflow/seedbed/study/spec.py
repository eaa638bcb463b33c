"""Run identity: everything that decides a result, and its digest."""

import hashlib
import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from seedbed.study.builtin import BUILTIN
from seedbed.study.env import Wrapper
from seedbed.study.level import Device
from seedbed.study.model import Evaluation
from seedbed.study.reads import Reads
from seedbed.study.values import canonical

RESULTS = Path("results")
"""Where everything is written, unless a Snakemake module has a prefix."""
COMMAND = "command"
OWN_MODULE = "module:seedbed."
"""How the key of an edited built-in begins in a spec's `code`."""


def digest_of(content: Any) -> str:
    text = json.dumps(canonical(content), sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def folder_name(text: str) -> str:
    """A short, safe name. Text that had to be changed gets a hash, so that names stay distinct."""
    safe = re.sub(r"[^A-Za-z0-9_.-]|^[.-]", "_", text)
    return text if safe == text and len(text) <= 60 else f"{safe[:50]}-{digest_of(text)[:8]}"


ENV_FIELDS = ("env", "kwargs", "wrappers", "backend")


class Parent(BaseModel):
    model_config = ConfigDict(frozen=True)

    spec: "Spec"
    carry: Literal["all", "networks"]
    is_on_same_env: bool = False
    """By its name in the study, whatever wrappers their algorithms add. Outside the digest."""


class Spec(BaseModel):
    """Enough to train a cell's runs again. Fields at their default stay out of the digest."""

    model_config = ConfigDict(frozen=True)

    algorithm: str
    """A built-in's name, `module:Class`, or `command`."""
    revision: int = 1
    params: dict[str, Any]
    env: str
    kwargs: dict[str, Any] = {}
    wrappers: list[Wrapper] = []
    steps: int
    device: Device = "cpu"
    backend: Literal["batched", "gymnasium"] | None = None
    native_spaces: bool = False
    """Observations and actions pass as the env has them, instead of as flat arrays."""
    action_mask: str | None = None
    evaluation: Evaluation | None = None
    command: list[str] | None = None
    conda: str | None = None
    reads: Reads | None = None
    reads_code: dict[str, str] = {}
    """The fingerprints of `reads.uses`. Like `reads`, they decide how logs are read, not made."""
    code: dict[str, str] = {}
    """A fingerprint for each file or module of the user's own."""
    mended: list[str] = []
    """The faults that an earlier release had with these settings: see `runs/migrations.py`."""
    start_from: Parent | None = None
    edited_code: dict[str, str] | None = None
    """The same after an accepted edit. It alone is outside the digest."""

    @property
    def code_in_use(self) -> dict[str, str]:
        return self.code if self.edited_code is None else self.edited_code

    @property
    def is_built_in(self) -> bool:
        """And not edited by the user."""
        return self.algorithm in BUILTIN and not any(x.startswith(OWN_MODULE) for x in self.code)

    @property
    def given(self) -> dict[str, Any]:
        """The values of a command's placeholders that all its seeds share."""
        return self.params | {"env": self.env, "steps": self.steps}

    @cached_property
    def digest(self) -> str:
        apart = {"edited_code", "start_from"}
        content = self.model_dump(mode="json", exclude_defaults=True, exclude=apart)
        if parent := self.start_from:
            content["start_from"] = [parent.spec.digest, parent.carry]
        return digest_of(content)

    @property
    def work_digest(self) -> str:
        """Of what is trained, however its logs are read."""
        return self.replace(reads=None, reads_code={}).digest

    @property
    def generation(self) -> int:
        return self.start_from.spec.generation + 1 if self.start_from else 0

    @property
    def first_step(self) -> int:
        """Where its learner's count of steps begins. All that is recorded counts from there."""
        if not (self.start_from and self.start_from.carry == "all") or self.command:
            return 0
        return self.start_from.spec.first_step + self.start_from.spec.steps

    @property
    def is_on_parents_env(self) -> bool:
        parent, names = self.start_from, (*ENV_FIELDS, "action_mask")
        return bool(parent and all(getattr(self, x) == getattr(parent.spec, x) for x in names))

    def replace(self, **changes: Any) -> "Spec":
        """A changed copy; `model_copy` would carry the cached digest over."""
        return Spec(**{name: getattr(self, name) for name in Spec.model_fields} | changes)
