"""Looking through an agent's attributes: what they hold, and which of them cannot be saved."""

import contextlib
from collections.abc import Mapping
from typing import Any

import cloudpickle
import numpy as np
import torch
from torch import nn

from seedbed.errors import described
from seedbed.kernels.state import NotCheckpointable
from seedbed.parts import torch_compiled
from seedbed.training import pickling

LARGE_BYTES = 2**20


class _IsLarge(Exception):
    pass


class Contents(cloudpickle.Pickler):  # type: ignore[misc]
    """What a value holds, found as pickle finds it. The search ends once that is large."""

    def __init__(self, value: Any, outside: Mapping[str, Any]) -> None:
        self._outside = set(map(id, outside.values()))
        self._bytes = 0
        self.networks: list[nn.Module | nn.Parameter] = []
        super().__init__(_Sink(self._count))
        with contextlib.suppress(_IsLarge):
            self.dump(value)

    @property
    def is_large(self) -> bool:
        """Apart from its networks."""
        return self._bytes > LARGE_BYTES

    def _count(self, size: int) -> None:
        self._bytes += size
        if self.is_large:
            raise _IsLarge

    def reducer_override(self, obj: Any) -> Any:
        if id(obj) in self._outside:
            return tuple, ()
        if isinstance(obj, nn.Module | nn.Parameter):
            self.networks.append(obj)
        elif isinstance(obj, np.ndarray | torch.Tensor):
            self._count(obj.nbytes)
        else:
            return torch_compiled.reduced(obj, False) or super().reducer_override(obj)
        return tuple, ()


class _Sink:
    def __init__(self, count: Any) -> None:
        self.write = lambda data: count(len(data))


def saved(
    agent: Any, attributes: dict[str, Any], outside: Mapping[str, Any], training_state: Any = None
) -> bytes:
    """Pickled together, which keeps their ties. An error names the attribute at fault."""
    try:
        return pickling.dumps((attributes, training_state), outside, bool(training_state))
    except (MemoryError, OSError):
        raise
    except Exception:
        for name, value in attributes.items():
            try:
                pickling.dumps(value, outside)
            except Exception as error:
                raise unsavable(agent, name, error) from error
        raise


def unsavable(agent: Any, name: str, error: Exception) -> NotCheckpointable:
    return NotCheckpointable(
        f"{type(agent).__name__}.{name} cannot be saved ({described(error)}). If the constructor "
        f"can make it anew, add `not_state = ({name!r},)` to the class"
    )
