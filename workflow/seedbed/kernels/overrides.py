"""Whether a kernel may stand in for an object's methods, or a plug-in has put its own there."""

import inspect
from functools import cache


def is_unchanged(instance: object, base: type, *names: str) -> bool:
    """Whether it has these methods, or else all but the constructor, as `base` defines them."""
    names = names or _methods(base)
    kind = type(instance)
    return vars(instance).keys().isdisjoint(names) and (
        kind is base or all(getattr(kind, name, None) is getattr(base, name) for name in names)
    )


@cache
def _methods(base: type) -> tuple[str, ...]:
    public = (name for name in dir(base) if name == "__call__" or not name.startswith("__"))
    return tuple(name for name in public if inspect.isfunction(getattr(base, name)))
