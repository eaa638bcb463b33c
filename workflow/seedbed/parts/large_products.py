"""A pass for torch's compiler that hands large matrix products from MKL to oneDNN.

Both come with torch. MKL uses AVX-512 only on Intel's CPUs, so on AMD's it takes twice as long.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch.fx import Graph, Node

from seedbed.runs.provenance import of_cpu

LARGE = 2**21
"""In multiplications. Below it, oneDNN's call costs more than it saves."""
aten = torch.ops.aten


def is_slow_in_mkl() -> bool:
    is_amd = "AuthenticAMD" in of_cpu()["cpu_model"]
    return is_amd and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _product(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(
        left, right.t(), bias, "none", [], ""
    )
    return result


# The compiler would call oneDNN's operator itself only for weights that never change.
torch.library.define("seedbed::product", "(Tensor left, Tensor right, Tensor? bias) -> Tensor")
torch.library.impl("seedbed::product", "cpu", _product)
torch.library.register_fake("seedbed::product", lambda left, right, bias: left @ right)


class LargeProducts(CustomGraphPass):
    def __call__(self, graph: Graph) -> None:
        for node in filter(_is_large_product, graph.nodes):
            *bias, left, right = node.args
            node.target = torch.ops.seedbed.product.default
            node.args = (left, right, bias[0] if bias else None)

    def uuid(self) -> Any:
        return get_hash_for_files((__file__,))


def _is_large_product(node: Node) -> bool:
    if node.target not in (aten.mm.default, aten.addmm.default) or node.kwargs:
        return False
    *bias, left, right = (x.meta["val"] for x in node.args if isinstance(x, Node))
    sizes = (*left.shape, right.shape[1])
    return (
        (left.is_cpu and left.dtype == torch.float32)
        # A size that depends on the data is a symbol.
        and all(isinstance(size, int) for size in sizes)
        and math.prod(sizes) >= LARGE
        and all(x.shape == sizes[2:] for x in bias)
    )
