"""The settings that a study, an env and an algorithm all take."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from seedbed.study.resources import Resources
from seedbed.study.values import Count, Fraction, Params, Section, as_list

Device = Literal["cpu", "cuda"]


def _shares(given: Any) -> Any:
    if isinstance(given, str) and given.isalpha() and given not in ("final", "all"):
        raise ValueError(f"expected `final`, `all` or shares such as [0.25, 0.5], not '{given}'")
    return given if given in ("final", "all", None) else as_list(given)


KeptPolicies = Annotated[list[Fraction] | Literal["final", "all"] | None, BeforeValidator(_shares)]


class Level(Section):
    """Settings that resolve from the general to the particular."""

    steps: Count | None = None
    """Env steps per run, which are the agent's decisions; the suite's or 100,000 if set nowhere."""
    device: Device | None = None
    """Where networks compute; `cpu` if set nowhere."""
    backend: Literal["auto", "gymnasium"] | None = None
    """`auto` uses Seedbed's batched classic-control envs where it can; `gymnasium` never does."""
    keep_policies: KeptPolicies = None
    """Which policies are stored: the `final` one, `all`, or shares such as `[0.25, 0.5]`."""
    resources: Resources = Resources()
    """What a job asks for."""
    params: Params = {}
    """Algorithm parameters. Those of the study or an env go to each algorithm that has them."""
