"""What can be told about a `policy.pt` without loading it."""

import zipfile
from typing import IO

from seedbed.errors import SeedbedError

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
