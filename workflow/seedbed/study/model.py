"""The study file as a validated model. Its docstrings become the schema and the key reference."""

import re
import unicodedata
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from seedbed.study.env import Env, ScoredBy, Wrappers
from seedbed.study.frames import frames_per_step
from seedbed.study.level import Level
from seedbed.study.reads import Measure, Reads
from seedbed.study.report import Report
from seedbed.study.seeds import MAX_RUNS, Seeds, SequentialSeeds
from seedbed.study.statistics import Statistics
from seedbed.study.tuning import TUNING_SEEDS, Tune, Tuning
from seedbed.study.values import (
    Count,
    Minutes,
    Plain,
    Section,
    Text,
    as_list,
    as_mapping,
    named,
)

DEFAULT_STEPS = 100_000
UNKNOWN_STEPS = 1
"""The budget of a command that sets its own: any run reaches it."""

Profiler = Literal["cprofile", "line", "sampling"]


class StartFrom(Section):
    """The runs that an entry trains on from: seed k continues the parent's seed k."""

    algorithm: Text
    """The parent's label."""
    env: Text | None = None
    """The env that the parent trained on; the child's own if unset."""
    carry: Literal["all", "networks"] = "all"
    """`all` of its state, or only its `networks` with the observation statistics."""


class AlgorithmEntry(Level):
    """An entry under `algorithms`. Give one of `uses`, `command`, `import` and `published`."""

    uses: Text | None = None
    """A built-in algorithm or `module:Class`; the entry's key if unset."""
    command: str | list[Text] | None = None
    """A command with `{env}`, `{seed}` or `{seeds}`, `{steps}`, `{out}` and its `params` in it."""
    files: Text | None = Field(default=None, alias="import")
    """A table of results, or a pattern of run folders with `{env}` and `{seed}`."""
    published: Text | None = None
    """A method whose scores Seedbed ships; `seedbed suites` lists them."""
    envs: Annotated[dict[Text, Level], BeforeValidator(as_mapping)] = {}
    """Settings of this algorithm on single envs."""
    only_on: Annotated[list[Text], BeforeValidator(as_list)] = []
    """The envs that it runs on; all if unset."""
    start_from: StartFrom | None = None
    """Another entry to train on from, for `steps` more steps."""
    wrappers: Wrappers = []
    """Wrappers for this algorithm alone, outside the env's own."""
    sweep: dict[str, Annotated[list[Plain], Field(min_length=1)]] = {}
    """Parameters with lists of values; each combination becomes a labelled variant."""
    tune: Tune = {}
    """Parameters to tune, each with its values; or `auto`, for a built-in's usual search space."""
    sources: Annotated[list[Text], BeforeValidator(as_list)] = []
    """Further files, folders or globs whose content decides the result."""
    reads: Reads = Reads()
    """How to read the logs of a command or an import."""
    conda: Text | None = None
    """Name or path of a conda environment to run the command in."""
    timeout: Minutes | None = None
    """Time limit of one attempt at a run, in minutes or as `30s` or `2h`."""

    @model_validator(mode="after")
    def _keys_fit_kind(self) -> Self:
        kinds = {"uses": self.uses, "command": self.command, "import": self.files}
        kinds["published"] = self.published
        given = [key for key, value in kinds.items() if value is not None]
        if len(given) > 1:
            raise ValueError(f"'{given[0]}' and '{given[1]}' exclude each other")
        kind = given[0] if given else "uses"
        if self.wrappers and kind != "uses":
            raise ValueError(
                f"'wrappers' cannot go with '{kind}', as Seedbed does not make the envs of those "
                "runs. Wrap the env in the script that trains them"
            )
        unused = {
            "uses": ["reads", "conda"],
            "command": ["keep_policies"],
            "import": ["params", "sweep", "tune", "sources", "conda", "timeout"],
        }
        unused["import"] += ["start_from", "keep_policies"]
        unused["published"] = [*unused["import"], "reads"]
        for key in unused[kind]:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"'{key}' has no effect together with '{kind}'")
        if self.tune and self.start_from:
            raise ValueError(
                "'tune' cannot go with 'start_from', as trials have seeds of their own and so no "
                "parents. Tune the parent, or use 'sweep'"
            )
        if isinstance(self.tune, dict) and (both := self.tune.keys() & self.sweep.keys()):
            raise ValueError(f"'{min(both)}' is both swept and tuned")
        return self

    def runs_on(self, env: str) -> bool:
        return not self.only_on or env in self.only_on

    @property
    def imports(self) -> str | None:
        """Where its results come from, if it is not trained."""
        return self.files or self.published


class Evaluation(Section):
    """How built-in algorithms and plug-ins are evaluated."""

    points: Annotated[Count, Field(le=10_000)] = 20
    """Evaluations per run, evenly spaced, the last at the end."""
    episodes: Annotated[Count, Field(le=10_000)] = 10
    """Episodes per evaluation."""
    max_episode_steps: Count = 27_000
    """Where an evaluation episode is cut off in an env that has no time limit."""

    def grid(self, steps: int) -> list[int]:
        """The steps at which a run with this budget is evaluated."""
        return sorted({-(-steps * point // self.points) for point in range(1, self.points + 1)})


class Profile(Section):
    """What the workflow's `profile` target runs. It has no effect on results."""

    algorithm: Text | None = None
    """An algorithm's label; each in turn if unset."""
    env: Text | None = None
    """An env's label; each in turn if unset."""
    steps: Count | None = None
    """The budget; the cell's own if unset."""
    pack_size: Annotated[Count, Field(le=MAX_RUNS)] = 1
    """Seeds that train together."""
    profiler: Profiler | None = None
    """If unset, `line` where `functions` are given and otherwise `cprofile`."""
    functions: Annotated[list[Text], BeforeValidator(as_list)] = []
    """Dotted names of functions, classes or modules for the line profiler."""
    by_process: bool = False
    """Show the processes side by side, next to their sum."""
    top: Count = 20
    """How many functions to show."""


class Study(Level):
    """A study: algorithms x envs x seeds, and how to report them."""

    name: Text = "study"
    """Reports go to `results/reports/<name>/`. If unset, the study file's name."""
    suite: Text | None = None
    """A name that `seedbed suites` lists, or a suite file. It gives the envs and the protocol."""
    given_seeds: Seeds = Field(default=[1, 2, 3, 4, 5], alias="seeds")
    """A number `n` for seeds 1 to `n`, a list, or `{start, add, max}`."""
    seeds_per_job: Count | Literal["auto"] = "auto"
    """Seeds that one job trains together. It changes no result that is `exact`."""
    score: Measure = "eval"
    """Mean return at the last evaluation (`eval`) or of the last 100 training episodes."""
    evaluation: Evaluation = Evaluation()
    """The evaluation protocol."""
    envs: Annotated[dict[Text, Env], BeforeValidator(named)] = {}
    """A list of Gymnasium ids or of the suite's tasks, or a mapping. Imports alone need none."""
    algorithms: Annotated[dict[Text, AlgorithmEntry], BeforeValidator(named)]
    """A mapping from label to entry, or a list of built-in names."""
    tuning: Tuning = Tuning()
    """The budget of the algorithms that have `tune`."""
    statistics: Statistics = Statistics()
    """Interval settings."""
    report: Report = Report()
    """Display settings."""
    tensorboard: bool = False
    """Also write each run's curves as TensorBoard events."""
    profile: Profile = Profile()
    """Settings of the `profile` target."""
    checkpoint_every: Minutes = 5
    """Time between checkpoints, in minutes or as `30s`."""
    retrain_outdated: bool = False
    """Train cells again whose runs have another `evaluation`, or predate a change in results."""

    @field_validator("name")
    @classmethod
    def _is_folder_name(cls, name: str) -> str:
        name = unicodedata.normalize("NFC", name)
        unmarked = "".join(x for x in name if not unicodedata.category(x).startswith("M"))
        if not re.fullmatch(r"\w[\w .+,=@-]*", unmarked) or len(name.encode()) > 100:
            raise ValueError("it names a folder: use up to 100 letters, digits, spaces or ._+,=@-")
        return name

    @model_validator(mode="after")
    def _has_a_grid(self) -> Self:
        if not self.algorithms:
            raise ValueError("algorithms: is empty, so there is nothing to run")
        if not self.envs and not all(entry.files for entry in self.algorithms.values()):
            raise ValueError("envs: is missing or empty, so there is nothing to run")
        return self

    @model_validator(mode="after")
    def _scores_are_of_one_measure(self) -> Self:
        for name in self.envs:
            if self.score == "train" and self.scored_by(name) != ScoredBy():
                raise ValueError(
                    f"envs.{name}.scored_by: names a result of evaluation, but the study has "
                    "`score: train`. Remove one of the two."
                )
        return self

    @model_validator(mode="after")
    def _tuning_has_its_own_seeds(self) -> Self:
        if not self.is_tuned and self.tuning != Tuning():
            raise ValueError("tuning: has no effect, as no algorithm has `tune`")
        if self.is_tuned and (taken := [seed for seed in self.seeds if seed in TUNING_SEEDS]):
            raise ValueError(
                f"seeds: {taken[0]} is among those kept for tuning, {TUNING_SEEDS[0]:,} to "
                f"{TUNING_SEEDS[-1]:,}. Results must come from seeds that chose no setting."
            )
        return self

    @property
    def is_tuned(self) -> bool:
        return any(entry.tune for entry in self.algorithms.values())

    @property
    def has_rounds(self) -> bool:
        """Whether results decide what is trained next."""
        return self.is_tuned or bool(self.sequential)

    @property
    def possible_seeds(self) -> list[int]:
        return list(range(1, self.sequential.max + 1)) if self.sequential else self.seeds

    @property
    def sequential(self) -> SequentialSeeds | None:
        return None if isinstance(self.given_seeds, list) else self.given_seeds

    @property
    def seeds(self) -> list[int]:
        """Those that every cell has. `Cell.seeds` also has those that were added."""
        given = self.given_seeds
        return given if isinstance(given, list) else list(range(1, given.start + 1))

    def env(self, name: str) -> Env:
        """Also for one that only an import names."""
        return self.envs.get(name) or Env()

    def frames_per_step(self, env: str) -> int | None:
        return frames_per_step(env, self.env(env))

    def scored_by(self, env: str) -> ScoredBy:
        return self.env(env).scored_by
