"""Writing generated files where other processes may be reading, or writing the same ones."""

import secrets
from collections.abc import Mapping
from pathlib import Path

from clawback.core.errors import ClawbackError


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Each file appears whole, and one that is already right is left alone. Nothing is synced: all can be remade."""
    try:
        for name, data in files.items():
            path = folder / name
            if not (path.is_file() and path.read_bytes() == data):
                path.parent.mkdir(parents=True, exist_ok=True)
                temporary = path.with_name(f".{secrets.token_hex(4)}.tmp")
                temporary.write_bytes(data)
                temporary.replace(path)
    except OSError as error:
        raise ClawbackError(f"Cannot write to {folder}: {error.strerror}. Choose a writable folder.") from None
