"""Pickling what a user's own `torch.compile` returns, which torch cannot do, or does by halves.

It has to read private attributes of torch. A resumed run would otherwise go on uncompiled, or with
other options, and so with other bits.
"""

import inspect
import operator
from functools import partial
from types import FunctionType
from typing import Any

from torch import nn

_CONTEXT = ("torch._dynamo.eval_frame", "OptimizeContext")
"""It holds the options. By name, as importing it takes seconds."""


def reduced(value: Any, stays_compiled: bool) -> tuple[Any, ...] | None:
    """What `__reduce__` should give, or None for a value that has nothing to do with compiling."""
    if isinstance(value, FunctionType) and _is_compiled(value):
        original = vars(value)["_torchdynamo_orig_callable"]
        if not stays_compiled:
            return operator.getitem, ([original], 0)
        return operator.call, (inspect.getclosurevars(value).nonlocals["self"], original)
    if stays_compiled and isinstance(value, nn.Module) and vars(value).get("_compiled_call_impl"):
        return object.__new__, (type(value),), vars(value)
    if (type(value).__module__, type(value).__name__) == _CONTEXT:
        kind, arguments, options = value.__reduce__()
        return partial(kind, fullgraph=value.fullgraph, **options), arguments
    return None


def _is_compiled(function: FunctionType) -> bool:
    """`functools.wraps` copies both marks to a function that is not compiled itself."""
    marks = vars(function)
    return "_is_torch_compile" in marks and marks.get("_torchdynamo_wrapper_id") == id(function)
