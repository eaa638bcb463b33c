"""What decides how a run's numbers are rounded."""

import platform
from typing import Any

import torch
from numpy.lib.introspect import opt_func_info

from seedbed.kernels import jit
from seedbed.parts import compiling
from seedbed.runs import provenance
from seedbed.study.spec import Spec


def is_portable(spec: Spec) -> bool:
    """Whether every x86-64 CPU with AVX2 and FMA gives the same bits as this process."""
    return (
        spec.is_built_in
        and (spec.backend, spec.device) == ("batched", "cpu")
        and not (spec.params.get("encoder") or spec.params.get("lstm_size"))
        and platform.machine() == "x86_64"
        and {"avx2", "fma"} <= jit.FEATURES
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    )


def facts(spec: Spec) -> dict[str, Any]:
    """For a run's provenance: the instructions that each library has chosen."""
    numpy = {x["current"] for types in opt_func_info("^exp$").values() for x in types.values()}
    return {
        "portable": is_portable(spec),
        "kernels": {
            "numba": jit.CPU,
            "numpy": " ".join(sorted(numpy)),
            "torch": torch.backends.cpu.get_cpu_capability(),
            **(compiling.facts() if spec.native_spaces else {}),
        },
    }


def rounding(spec: Spec) -> Any:
    """Equal in two processes if one can carry on the other's run to the same bits."""
    return "portable" if is_portable(spec) else provenance.of_cpu() | facts(spec)
