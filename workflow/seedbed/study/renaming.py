"""Keeping the former name of a method that plug-ins may call or override."""


def share_override(subclass: type, *names: str) -> None:
    """For `__init_subclass__`: the nearest definition under any of the names serves them all."""
    defined = (
        vars(kind)[name] for kind in subclass.__mro__ for name in names if name in vars(kind)
    )
    method = next(defined)
    for name in names:
        setattr(subclass, name, method)
