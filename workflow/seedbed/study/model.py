"""The study file as a validated model. Its docstrings become the schema and the key reference."""

import re
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from seedbed.errors import suggest
from seedbed.study.values import (
    Count,
    Fraction,
    Minutes,
    Plain,
    Positive,
    Real,
    Section,
    Text,
    Whole,
    as_list,
    parse_number,
)

MAX_RUNS = 100_000
MAX_SEED = 2**32 - 1
DEFAULT_STEPS = 100_000
RETURN = "return"
"""The metric that every env has."""
UNKNOWN_STEPS = 1
"""The budget of a command that sets its own: any run reaches it."""

Measure = Literal["eval", "train"]
Format = Literal["seedbed", "sb3", "tensorboard", "table"]
"""The modules in external/readers/. The first that recognises one of a run's files reads them."""
Device = Literal["cpu", "cuda"]
Profiler = Literal["cprofile", "line", "sampling"]


def _refuse_repeats(items: list[Any]) -> list[Any]:
    for item, times in Counter(map(str, items)).items():
        if times > 1:
            raise ValueError(f"'{item}' is listed {times} times")
    return items


def _colour(name: str) -> str:
    from matplotlib.colors import is_color_like, to_hex

    if not is_color_like(name):
        raise ValueError(f"'{name}' is not a colour; use a name, or a quoted code like '#0072b2'")
    return to_hex(name)


def _mapping(value: Any) -> Any:
    return {} if value is None else value


Params = Annotated[dict[str, Plain], BeforeValidator(_mapping)]


class Resources(Section):
    """What one training job asks for. None of it changes a result or causes retraining."""

    threads: Count | None = None
    """CPUs per job; 1 if unset."""
    mem_mb: Count | None = None
    """Memory per job in MB; packs are sized to fit. If unset, 2000 or what the pack needs."""
    runtime: Minutes | None = None
    """Time limit on a cluster, in minutes or as `2h` or `12:00:00`; 60 if unset."""
    gpus: Whole | None = None
    """GPUs per job; if unset, 1 with `device: cuda` and otherwise 0."""
    slurm_partition: Text | None = None
    """SLURM partition."""
    slurm_account: Text | None = None
    """SLURM account."""
    slurm_extra: Text | None = None
    """Further `sbatch` options, as the SLURM executor plugin takes them."""


class Level(Section):
    """Settings that resolve from the general to the particular."""

    steps: Count | None = None
    """Env steps per run; 100,000 if set nowhere."""
    device: Device | None = None
    """Where networks compute; `cpu` if set nowhere."""
    backend: Literal["auto", "gymnasium"] | None = None
    """`auto` uses Seedbed's batched classic-control envs where it can; `gymnasium` never does."""
    resources: Resources = Resources()
    """What a job asks for."""
    params: Params = {}
    """Algorithm parameters. Those of the study or an env go to each algorithm that has them."""


class Wrapper(Section):
    """A Gymnasium wrapper. A plain string stands for `uses`."""

    uses: Text
    """A class in `gymnasium.wrappers`, or `module:Class`."""
    kwargs: Params = {}
    """Keyword arguments of the wrapper."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"uses": given} if isinstance(given, str) else given


Wrappers = Annotated[list[Wrapper], BeforeValidator(lambda given: as_list(given or []))]


class Metric(Section):
    """A number for each evaluation episode, taken from the `info` of its steps."""

    info: Text
    """The key in `info`; the metric's name if unset."""
    reduce: Literal["last", "sum", "mean", "max"] = "last"
    """How an episode's steps become one number."""

    @property
    def key(self) -> str:
        """What it is stored under, whatever the study calls it."""
        return f"{self.reduce}({self.info})"


class EnvVariant(Section):
    """Another env, or another protocol, that the final policies are evaluated with."""

    id: Text | None = None
    """Another Gymnasium id, with the same spaces."""
    kwargs: Params = {}
    """Keyword arguments that are added to the env's, or replace those of the same name."""
    wrappers: Wrappers = []
    """Further wrappers, outside the env's own and inside an algorithm's."""
    episodes: Annotated[Count, Field(le=10_000)] | None = None
    """`evaluation.episodes` if unset."""
    deterministic: bool = True
    """If false, actions are sampled from the policy."""

    @property
    def changes_env(self) -> bool:
        return bool(self.id or self.kwargs or self.wrappers)


class ScoredBy(Section):
    """What a run's score is on an env. Higher counts as better."""

    metric: Text = RETURN
    """A name under `metrics`."""
    variant: Text | None = None
    """A name under `evaluate_on`; the env itself if unset."""


class Env(Level):
    """An entry under `envs`."""

    id: Text | None = None
    """The Gymnasium id, if the entry's key is only a label. `module:Id` imports `module` first."""
    kwargs: Params = {}
    """Keyword arguments of `gymnasium.make`."""
    wrappers: Wrappers = []
    """Wrappers, innermost first. Reported returns are the env's own, from beneath them."""
    action_mask: Text | None = None
    """Where the legal actions are: a key of `info`, or the name of a method of the env."""
    metrics: dict[Text, Metric] = {}
    """What to measure besides the return, by name. Adding one trains nothing."""
    evaluate_on: Annotated[dict[Text, EnvVariant], BeforeValidator(_mapping)] = {}
    """Variants that the final policies are also evaluated on, by name. They train nothing."""
    scored_by: ScoredBy = ScoredBy()
    """The metric and variant that the statistics use."""
    references: Annotated[dict[Text, Real], BeforeValidator(_mapping)] = {}
    """Known scores, by name, drawn as lines in figures."""
    score_range: tuple[Real, Real] | None = None
    """`[low, high]`: the scores that normalise to 0 and 1. A diverged run scores `low`."""

    @property
    def asks_for_more(self) -> bool:
        """Than the return on the env itself."""
        return bool(self.metrics or self.evaluate_on or self.scored_by != ScoredBy())

    @property
    def has_score_curves(self) -> bool:
        """Whether training measures what is scored; more episodes only estimate it better."""
        variant = self.evaluate_on.get(self.scored_by.variant or "", EnvVariant())
        return variant.deterministic and not variant.changes_env

    @field_validator("metrics", mode="before")
    @classmethod
    def _info_from_name(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return _mapping(given)
        if RETURN in given:
            raise ValueError(f"'{RETURN}' is always measured; give this metric another name")
        return {
            name: {"info": name} | (entry or {}) if isinstance(entry, dict | None) else entry
            for name, entry in given.items()
        }

    @model_validator(mode="after")
    def _scored_on_a_variant_of_its_own(self) -> Self:
        if (name := self.scored_by.variant) and name not in self.evaluate_on:
            hint = suggest(name, self.evaluate_on)
            raise ValueError(f"scored_by.variant: '{name}' is not under evaluate_on. {hint}")
        return self

    @field_validator("score_range")
    @classmethod
    def _rises(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("the low end must come first and be below the high end")
        return ends


class Columns(Section):
    """A table's own names for the columns that Seedbed reads."""

    env: Text | None = None
    """The env column, if not `env`, `env_id`, `environment`, `game` or `task`."""
    seed: Text | None = None
    """The seed column, if not `seed`, `run` or `trial`."""
    step: Text | None = None
    """The column of env steps, if not `step`, `steps`, `timestep(s)` or `global_step`."""
    returns: Text | None = Field(default=None, alias="return")
    """The column of returns, if not `return`. With `{seed}`, `{env}` or `*`, a column per run."""
    score: Text | None = None
    """The column of final scores, if not `score`. It takes the same placeholders."""


class Reads(Section):
    """How to read a command's logs or an import. A plain string stands for `format`."""

    format: Format | None = None
    """If unset, it follows from the names of the files."""
    tag: Text | None = None
    """The TensorBoard tag of the returns, which may hold `{env}`; CleanRL's and SB3's if unset."""
    measure: Measure | None = None
    """What a `tag`, a table or a lone monitor holds; the study's `score` if unset."""
    averaged: bool | None = None
    """Training returns are running means, not episodes. If unset: when named `mean` or `avg`."""
    file: Text | None = None
    """A glob for the files to read, inside the run's folder."""
    columns: Columns = Columns()
    """A table's column names."""
    where: dict[Text, Text] = {}
    """Keep only a table's rows that have these values, as in `{algorithm: td3}`."""
    decimal: Literal[".", ","] | None = None
    """A table's decimal mark; needed only where numbers such as `1,234` leave it open."""
    min_fraction: Fraction = 0.9
    """A run whose logs end before this share of `steps` is failed."""
    step_size: Positive | None = None
    """Env steps per unit of the logged steps or, in a table that has none, per row."""
    first_step: Whole = 0
    """The env step of the first row of such a table, or of a logged step of 0."""
    repeats: Literal["runs", "attempts"] | None = None
    """Whether results that no seed tells apart are several runs, or attempts at one."""
    uses: Text | None = None
    """`module:function` that takes a path and returns a DataFrame, for any other layout."""

    @model_validator(mode="before")
    @classmethod
    def _from_format(cls, given: Any) -> Any:
        return {"format": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _keys_fit_format(self) -> Self:
        if self.tag and self.format not in (None, "tensorboard"):
            raise ValueError(f"'tag' is for TensorBoard logs, not for format {self.format}")
        if self.describes_table and (self.tag or self.format not in (None, "table")):
            raise ValueError("'columns', 'where', 'decimal' and 'uses' are for format table only")
        if self.uses and not re.fullmatch(r"\w[\w.]*:\w+", self.uses):
            raise ValueError(f"'uses' must be module:function, not '{self.uses}'")
        return self

    @property
    def describes_table(self) -> bool:
        return self.columns != Columns() or bool(self.where or self.decimal or self.uses)


class AlgorithmEntry(Level):
    """An entry under `algorithms`. Give one of `uses`, `command` and `import`, or none."""

    uses: Text | None = None
    """A built-in algorithm or `module:Class`; the entry's key if unset."""
    command: str | list[Text] | None = None
    """A command with `{env}`, `{seed}`, `{steps}`, `{out}` and its `params` as placeholders."""
    imports: Text | None = Field(default=None, alias="import")
    """A table of results, or a pattern of run folders with `{env}` and `{seed}`."""
    envs: Annotated[dict[Text, Level], BeforeValidator(_mapping)] = {}
    """Settings of this algorithm on single envs."""
    wrappers: Wrappers = []
    """Wrappers for this algorithm alone, outside the env's own."""
    sweep: dict[str, Annotated[list[Plain], Field(min_length=1)]] = {}
    """Parameters with lists of values; each combination becomes a labelled variant."""
    sources: Annotated[list[Text], BeforeValidator(as_list)] = []
    """Further files, folders or globs whose content decides the result."""
    reads: Reads = Reads()
    """How to read the logs of a command or an import."""
    conda: Text | None = None
    """Name or path of a conda environment to run the command in."""
    timeout: Minutes | None = None
    """Time limit of one run of the command, in minutes or as `30s` or `2h`."""

    @model_validator(mode="after")
    def _keys_fit_kind(self) -> Self:
        kinds = {"uses": self.uses, "command": self.command, "import": self.imports}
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
            "uses": ["reads", "conda", "timeout"],
            "command": [],
            "import": ["params", "sweep", "sources", "conda", "timeout"],
        }
        for key in unused[kind]:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"'{key}' has no effect together with '{kind}'")
        return self


class Evaluation(Section):
    """How built-in algorithms and plug-ins are evaluated."""

    points: Annotated[Count, Field(le=10_000)] = 20
    """Evaluations per run, evenly spaced, the last at the end."""
    episodes: Annotated[Count, Field(le=10_000)] = 10
    """Episodes per evaluation."""
    max_episode_steps: Count = 27_000
    """Where an evaluation episode is cut off in an env that has no time limit."""


class Statistics(Section):
    """How intervals are computed."""

    intervals: Literal["calibrated", "percentile"] = "calibrated"
    """`percentile` is rliable's bootstrap, which is too narrow with few seeds."""
    resamples: Annotated[Count, Field(ge=100, le=1_000_000)] = 50_000
    """Bootstrap resamples for final scores; curves and profiles use at most 2,000."""


class Report(Section):
    """How results are shown."""

    order: Annotated[list[Text], AfterValidator(_refuse_repeats)] = []
    """Labels to show first; the others follow in the order of `algorithms`."""
    colors: dict[Text, Annotated[str, AfterValidator(_colour)]] = {}
    """A colour per label, by name or as `'#0072b2'`."""
    smoothing: Count = 1
    """Each run's drawn curve is averaged over this many points. Tables are never smoothed."""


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
    seeds: list[Annotated[Whole, Field(le=MAX_SEED)]] = [1, 2, 3, 4, 5]
    """A number `n` for seeds 1 to `n`, or a list."""
    seeds_per_job: Count | Literal["auto"] = "auto"
    """Seeds that one job trains together. It changes no result that is `exact`."""
    score: Measure = "eval"
    """Mean return at the last evaluation (`eval`) or of the last 100 training episodes."""
    evaluation: Evaluation = Evaluation()
    """The evaluation protocol."""
    envs: dict[Text, Env] = {}
    """A list of Gymnasium ids, or a mapping. A study of imports alone may leave it out."""
    algorithms: dict[Text, AlgorithmEntry]
    """A mapping from label to entry, or a list of built-in names."""
    statistics: Statistics = Statistics()
    """Interval settings."""
    report: Report = Report()
    """Display settings."""
    profile: Profile = Profile()
    """Settings of the `profile` target."""
    checkpoint_every: Minutes = 5
    """Time between checkpoints, in minutes or as `30s`."""
    retrain_outdated: bool = False
    """Train cells again whose runs have another `evaluation`, or predate a change in results."""

    @field_validator("name")
    @classmethod
    def _is_folder_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w .+,=@-]*", name) or len(name.encode()) > 100:
            raise ValueError("it names a folder: use up to 100 letters, digits, spaces or ._+,=@-")
        return name

    @field_validator("seeds", mode="before", json_schema_input_type=int | list[int])
    @classmethod
    def _count_up(cls, seeds: Any) -> Any:
        if isinstance(seeds, list | tuple):
            return seeds
        try:
            count = parse_number(str(seeds))
        except ValueError:
            raise ValueError(f"expected a number or a list like [1, 2, 42], not {seeds}") from None
        if not 1 <= count <= MAX_RUNS or count % 1:
            raise ValueError(f"expected a whole number from 1 to the limit of {MAX_RUNS:,} runs")
        return list(range(1, int(count) + 1))

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if not seeds:
            raise ValueError("the list is empty, so there is nothing to run")
        return sorted(_refuse_repeats(seeds))

    @field_validator("envs", "algorithms", mode="before")
    @classmethod
    def _from_names(cls, given: Any) -> Any:
        if given is None or isinstance(given, dict):
            return given or {}
        entries = [
            pair
            for item in as_list(given)
            for pair in (item.items() if isinstance(item, dict) else [(str(item), None)])
        ]
        _refuse_repeats([name for name, _ in entries])
        return dict(entries)

    @model_validator(mode="after")
    def _has_a_grid(self) -> Self:
        if not self.algorithms:
            raise ValueError("algorithms: is empty, so there is nothing to run")
        if not self.envs and not all(entry.imports for entry in self.algorithms.values()):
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

    def env(self, name: str) -> Env:
        """Also for one that only an import names."""
        return self.envs.get(name) or Env()

    def scored_by(self, env: str) -> ScoredBy:
        return self.env(env).scored_by
