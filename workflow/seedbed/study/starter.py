"""`seedbed init`: a study to start from."""

from pathlib import Path

from seedbed.errors import SeedbedError
from seedbed.files import write_atomically
from seedbed.study.reference import key_reference, schema_json


def write_study(path: Path) -> None:
    try:
        starter = Path(__file__).with_name("starter.yaml").read_bytes()
        write_atomically(path, starter, overwrite=False)
    except FileExistsError:
        raise SeedbedError(f"{path} already exists; it is left as it is") from None
    write_atomically(path.with_name("study.schema.json"), schema_json())
    write_atomically(path.with_name("keys.md"), f"# Study keys\n\n{key_reference()}")
