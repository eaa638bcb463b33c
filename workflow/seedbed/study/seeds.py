"""`seeds` in a study: a fixed list, or the rule by which seeds are added."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from seedbed.study.values import Count, Section, Whole, parse_number, refuse_repeats

MAX_RUNS = 100_000
MAX_SEED = 2**32 - 1
MAX_LOOKS = 100


class SequentialSeeds(Section):
    """Seeds are added to the cells of a comparison until it is decided."""

    start: Annotated[Count, Field(ge=2)] = 5
    """Seeds of every cell before the first look at the comparisons."""
    add: Count = 5
    """Seeds added before each further look."""
    max: Annotated[Count, Field(le=MAX_RUNS)] = 30
    """The most seeds of a cell. Choose it before you see results."""
    until: Literal["each_env", "overall"] = "each_env"
    """Whether seeds are added until `each_env` has its verdicts, or the `overall` ones are in."""

    @property
    def looks(self) -> list[int]:
        return [*range(self.start, self.max, self.add), self.max]

    @model_validator(mode="after")
    def _has_looks(self) -> Self:
        if self.max < self.start:
            raise ValueError(f"max is {self.max}, which is less than start, {self.start}")
        if len(self.looks) > MAX_LOOKS:
            raise ValueError(f"that makes more than the limit of {MAX_LOOKS} looks; raise add")
        return self


def _count_up(seeds: Any) -> Any:
    if isinstance(seeds, list | tuple | dict | SequentialSeeds):
        return seeds
    try:
        count = parse_number(str(seeds))
    except ValueError:
        raise ValueError(f"expected a number or a list like [1, 2, 42], not {seeds}") from None
    if not 1 <= count <= MAX_RUNS or count % 1:
        raise ValueError(f"expected a whole number from 1 to the limit of {MAX_RUNS:,} runs")
    return list(range(1, int(count) + 1))


def _distinct(seeds: list[int]) -> list[int]:
    if not seeds:
        raise ValueError("the list is empty, so there is nothing to run")
    return sorted(refuse_repeats(seeds))


FixedSeeds = Annotated[list[Annotated[Whole, Field(le=MAX_SEED)]], AfterValidator(_distinct)]
Seeds = Annotated[
    Annotated[FixedSeeds, Tag("[list]")] | Annotated[SequentialSeeds, Tag("[mapping]")],
    Discriminator(lambda seeds: "[list]" if isinstance(seeds, list | tuple) else "[mapping]"),
    BeforeValidator(_count_up, json_schema_input_type=int | list[int] | SequentialSeeds),
]
