"""Writing generated files where other processes may be reading, or writing the same ones."""

from collections.abc import Mapping
from pathlib import Path

from clawback.core.errors import ClawbackError
from clawback.core.files import write_if_changed


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Each file appears whole, and one that is already right is left alone."""
    try:
        for name, data in files.items():
            write_if_changed(folder / name, data, durable=False)
    except OSError as error:
        raise ClawbackError(f"Cannot write to {folder}: {error.strerror}. Choose a writable folder.") from None
