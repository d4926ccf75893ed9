"""A store as plain files: telling one from other folders and zips, and listing it."""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path

from clawback.core.files import ZIP_ERRORS
from clawback.core.store.layout import HEADER, JOURNAL_FILE, METADATA_FILE, STORE_NAME
from clawback.core.store.reader import Reader


def is_store(folder: Path) -> bool:
    """As against some other program's Zarr group."""
    return (folder / HEADER).is_dir()


def is_pack(path: Path) -> bool:
    """One with our suffix counts even if it is damaged, so that it is reported rather than passed over."""
    if path.name.endswith(".zarr.zip"):
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return not {f"{HEADER}/{METADATA_FILE}", f"{STORE_NAME}/{METADATA_FILE}"}.isdisjoint(archive.namelist())
    except ZIP_ERRORS:
        return False


def store_files(store: Path) -> Iterator[tuple[str, Path | zipfile.Path]]:
    """The marker comes first: a live store's other files only ever gain rows after it."""
    marker = Reader(store).marker
    root = zipfile.Path(store) if store.is_file() else store
    root = root if (root / METADATA_FILE).exists() else root / STORE_NAME
    names = [METADATA_FILE, *([JOURNAL_FILE] if (root / JOURNAL_FILE).exists() else [])]
    names += [f"{node}/{METADATA_FILE}" for node in marker.node_files()]
    for name, (chunking, rows) in marker.arrays.items():
        chunks = math.ceil(rows / chunking.chunk_rows) if chunking.row_bytes else 0
        names += [f"{name}/{chunking.key(chunk)}" for chunk in range(chunks)]
    return ((name, root / name) for name in names)
