"""Whether a kernel may stand in for an object's methods, or the user has changed them."""

import inspect
from functools import cache

from seedbed.study.own_code import is_defined_as_released

FORMULAS = ("seedbed.kernels.objectives", "seedbed.kernels.squashing")
"""The built-ins' losses call these, and their compiled twins do not."""


def is_unchanged(instance: object, base: type, *names: str) -> bool:
    """Whether it has these methods, or else all but the constructor, as Seedbed released them."""
    names = names or _methods(base)
    kind = type(instance)
    return (
        vars(instance).keys().isdisjoint(names)
        and (kind is base or all(getattr(kind, x, None) is getattr(base, x) for x in names))
        and _is_as_released(base)
    )


@cache
def _is_as_released(base: type) -> bool:
    """Not if its file was edited or copied, or a function was assigned to the class."""
    modules = {x.__module__ for x in vars(base).values() if inspect.isfunction(x)}
    modules.update(FORMULAS if base.__module__.startswith("seedbed.algorithms") else ())
    return all(map(is_defined_as_released, {base.__module__, *modules}))


@cache
def _methods(base: type) -> tuple[str, ...]:
    public = (name for name in dir(base) if name == "__call__" or not name.startswith("__"))
    return tuple(name for name in public if inspect.isfunction(getattr(base, name)))
