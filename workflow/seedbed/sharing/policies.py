"""What can be told about a `policy.pt` without loading it."""

import io
import zipfile
from contextlib import suppress
from typing import IO, Any

from seedbed.errors import SeedbedError
from seedbed.runs.model import Metrics

MAX_LAYOUT_BYTES = 2**24
_KEYS_OF_OBJECTS = (b"pickled", b"encoder", b"unloadable")


def holds_objects(policy: IO[bytes]) -> bool:
    """Whether it has more than weights and sizes: Python objects of the user's own, or an error."""
    try:
        with zipfile.ZipFile(policy) as parts:
            for name in parts.namelist():
                if name.endswith("/data.pkl"):
                    with parts.open(name) as part:
                        layout = part.read(MAX_LAYOUT_BYTES)
                    is_cut = len(layout) == MAX_LAYOUT_BYTES
                    return is_cut or any(key in layout for key in _KEYS_OF_OBJECTS)
    except zipfile.BadZipFile:
        pass
    raise SeedbedError("its policy.pt is empty, cut off or no policy")


def refuse_other_weights(policy: IO[bytes], run: Metrics) -> None:
    """As far as that can be seen without unpickling Python objects."""
    import torch

    from seedbed.training.policy import digest_of_tensors

    saved: dict[str, Any] = {}
    with suppress(Exception):
        saved = dict(torch.load(io.BytesIO(policy.read()), weights_only=True))
    # A plug-in may save its policy, and take its digest, in a way of its own.
    can_tell = run.spec.is_built_in or {"head", "weights"} <= saved.keys()
    if can_tell and ("pickled" in saved or digest_of_tensors(saved) != run.weights_digest):
        raise SeedbedError("its policy.pt does not hold the weights that the run ended with")
