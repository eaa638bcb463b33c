"""`report` in a study."""

from typing import Annotated

from pydantic import AfterValidator

from seedbed.study.values import Count, Section, Text, refuse_repeats


def _colour(name: str) -> str:
    from matplotlib.colors import is_color_like, to_hex

    if not is_color_like(name):
        raise ValueError(f"'{name}' is not a colour; use a name, or a quoted code like '#0072b2'")
    return to_hex(name)


class Report(Section):
    """How results are shown."""

    order: Annotated[list[Text], AfterValidator(refuse_repeats)] = []
    """Labels to show first; the others follow in the order of `algorithms`."""
    colors: dict[Text, Annotated[str, AfterValidator(_colour)]] = {}
    """A colour per label, by name or as `'#0072b2'`."""
    smoothing: Count = 1
    """Each run's drawn curve is averaged over this many points. Tables are never smoothed."""
