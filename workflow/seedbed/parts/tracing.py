"""The calls of `torch.compile`, with its private switches and the guards that they need.

Importing it takes seconds. Each guard is against a fault of torch 2.13 that gives no error.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, _inductor
from torch._dynamo import config, exc

from seedbed.errors import SeedbedError
from seedbed.parts.large_products import LargeProducts, is_slow_in_mkl

OPTIONS: dict[str, Any] = {
    # Small networks spend their time between the kernels.
    "cpp_wrapper": True,
    "size_asserts": False,
    # It then draws the same random numbers as the uncompiled function.
    "fallback_random": True,
    "compile_threads": 1,
    "post_grad_custom_post_pass": LargeProducts() if is_slow_in_mkl() else None,
}


def _backend(graph: torch.fx.GraphModule, inputs: list[Any], is_whole: bool) -> Any:
    for node in graph.graph.nodes:
        traced = node.meta.get("example_value") if node.op == "placeholder" else None
        if isinstance(traced, Tensor) and _is_changed_double(traced):
            raise SeedbedError(
                f"torch would lose the changes to {node.name}, a single float64 that the compiled "
                "function changes in place. Make it float32, or give it the shape (1,)."
            )
        if is_whole and "accumulate_grad" in str(node.target):
            raise SeedbedError("it calls backward()")
    return _inductor.compile(graph, inputs, OPTIONS)


def _is_changed_double(tensor: Tensor) -> bool:
    return (tensor.ndim, tensor.dtype) == (0, torch.float64) and tensor._version > 0


# Torch keeps compiled code apart by the backend's identity.
_WHOLE, _PIECES = partial(_backend, is_whole=True), partial(_backend, is_whole=False)


class Traced:
    """As one graph with its backward pass if it can be, and otherwise in pieces between them.

    A traced `backward()` silently misses what was computed before a break in the graph, as
    `zero_grad()` makes one. So only `autograd.grad` is traced, and only in an unbroken graph.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        # With dynamic shapes, the bits would depend on the shapes that a process has met before.
        whole = torch.compile(function, dynamic=False, backend=_WHOLE, fullgraph=True)
        pieces = torch.compile(function, dynamic=False, backend=_PIECES)
        self._whole = config.patch(trace_autograd_ops=True)(whole)
        # At its limit torch would go on uncompiled, with other bits than after a resume.
        self._pieces = config.patch(fail_on_recompile_limit_hit=True)(pieces)
        self._is_whole = True

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        try:
            return self._call(arguments, options)
        except exc.BackendCompilerFailed as error:
            raise error.inner_exception from None
        except exc.FailOnRecompileLimitHit as error:
            raise SeedbedError(
                "a compiled function had to be compiled again and again, as a Python number or a "
                "shape in it keeps changing. Pass such a number as a float argument or a tensor, "
                "or change it outside the function. The log says which it is."
            ) from error

    def _call(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        given = (*arguments, *options.values())
        if self._is_whole and not any(isinstance(x, Tensor) and x.grad_fn for x in given):
            try:
                return self._whole(*arguments, **options)
            except exc.TorchDynamoException as error:  # while tracing, so nothing has run yet
                self._is_whole = False
                cause = str(getattr(error, "inner_exception", error)).strip().partition("\n")[0]
                print(f"Notice: a function is compiled in pieces, which is slower: {cause}")
        return self._pieces(*arguments, **options)
