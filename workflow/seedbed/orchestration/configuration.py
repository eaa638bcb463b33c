"""The study that a call of Snakemake means.

Snakemake's own `config` cannot be trusted: its loaders leave `3e-4` as text, read `010` as 8, turn
everything nested after `--config` into text, and take repeated keys. So the text is read again.
"""

import contextlib
import re
import sys
from collections.abc import Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from seedbed.errors import SeedbedError
from seedbed.orchestration.internals import Workflow
from seedbed.orchestration.shipped import default_study
from seedbed.study.loading import load_study, parse_overrides, parse_yaml, read_text
from seedbed.study.model import Study
from seedbed.study.values import NUMBER, parse_number

Keys = tuple[Any, ...]


class _Reading(NamedTuple):
    """One value of a config file or of `--config`."""

    keys: Keys
    by_snakemake: Any
    by_seedbed: Any


def read_study(workflow: Workflow, config: Mapping[str, Any]) -> Study:
    if workflow.module_name is None:
        files = workflow.given_configfiles or workflow.declared_configfiles or [default_study()]
        return load_study(files, parse_overrides(workflow.config_arguments))
    content = _ModuleConfig(workflow).as_written(config)
    if "configfile" in content:
        return load_study([Path(content.pop("configfile"))], content)
    return load_study([] if "algorithms" in content else [default_study()], content)


class _ModuleConfig:
    """A module gets Python values, so each is traced to the text that it may have come from."""

    def __init__(self, workflow: Workflow) -> None:
        self._workflow = workflow
        self._snakefiles = workflow.including_text
        self._readings: dict[Keys, list[_Reading]] = {}
        for theirs, ours in self._sources():
            for reading in _leaves(theirs, ours, ()):
                self._readings.setdefault((*reading.keys[-1:], reading[1]), []).append(reading)

    def _sources(self) -> Iterator[tuple[Any, Any]]:
        """The strongest first. They are the user's own, and need not be valid in a study."""
        workflow = self._workflow
        for argument in reversed(workflow.config_arguments):
            key, _, text = argument.partition("=")
            with contextlib.suppress(SeedbedError, yaml.YAMLError):
                yield {key: yaml.load(text, yaml.BaseLoader)}, parse_overrides([argument])
        for file in reversed([*workflow.declared_configfiles, *workflow.given_configfiles]):
            with contextlib.suppress(SeedbedError, yaml.YAMLError):
                yield yaml.safe_load(text := read_text(file)), parse_yaml(text, file)

    def as_written(self, value: Any, keys: Keys = ()) -> Any:
        if isinstance(value, Mapping):
            return {key: self.as_written(item, (*keys, key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.as_written(item, (*keys, index)) for index, item in enumerate(value)]
        if type(value) not in (str, int):
            return value
        if readings := self._readings.get((keys[-1], value)):
            return max(
                readings, key=lambda x: _shared_end(x.keys, (self._workflow.module_name, *keys))
            ).by_seedbed
        return self._unless_misread(value, keys) if isinstance(value, str) else value

    def _unless_misread(self, text: str, keys: Keys) -> Any:
        """For text of unknown origin, which the Snakefile may have loaded with PyYAML."""
        is_literal = re.search(f"[\"']{re.escape(text)}[\"']", self._snakefiles)
        if is_literal or not (NUMBER.fullmatch(text) and "e" in text.lower()):
            return text
        if not isinstance(yaml.safe_load(text), str):
            return text  # PyYAML would have made a number of it, so it stood in quotes
        print(
            f"Module {self._workflow.module_name}: '{text}' at {'.'.join(map(str, keys))} is taken "
            'for a number. To keep quoted text apart, use config: {"configfile": PATH}.',
            file=sys.stderr,
        )
        return parse_number(text)


def _leaves(theirs: Any, ours: Any, keys: Keys) -> Iterator[_Reading]:
    if isinstance(theirs, list) and isinstance(ours, list):
        theirs, ours = dict(enumerate(theirs)), dict(enumerate(ours))
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key in filter(ours.__contains__, theirs):
            yield from _leaves(theirs[key], ours[key], (*keys, key))
    elif type(theirs) in (str, int):
        yield _Reading(keys, theirs, ours)


def _shared_end(first: Keys, second: Keys) -> int:
    pairs = zip(reversed(first), reversed(second), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
