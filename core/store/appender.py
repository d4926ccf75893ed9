"""Committing rows to a live store, and sealing it."""

import contextlib
import hashlib
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from clawback.core.arrays import Array
from clawback.core.files import sync, write_atomically
from clawback.core.store.chunks import Chunking
from clawback.core.store.layout import JOURNAL_FILE, METADATA_FILE, Spec
from clawback.core.store.marker import Marker, Segment, State, encode_json, encode_marker
from clawback.core.store.reader import Reader, rows_digest

_UNNAMED = ".tmp"
_OPEN_FILES = 64


def create_live(store: Path, specs: Mapping[str, Spec]) -> None:
    arrays = {name: (Chunking.live(spec), 0) for name, spec in specs.items()}
    marker = encode_marker(State(journal=(0, hashlib.sha256().hexdigest())), arrays)
    _write_node_files(store, Marker.decode(marker, str(store)))
    write_atomically(store / JOURNAL_FILE, b"")
    write_atomically(store / METADATA_FILE, marker)


def _write_node_files(store: Path, marker: Marker) -> None:
    nodes = marker.node_files()
    for name in nodes:
        (store / name).mkdir(parents=True, exist_ok=True)
    _replace_in_order(store, ((f"{name}/{METADATA_FILE}", data) for name, data in nodes.items()))


class Appender:
    """Chunks first, then the journal, then the marker. A commit's cost does not depend on how many came before it.

    A partly filled chunk is replaced by one with the same committed rows, so a crash at any point loses none.
    """

    def __init__(self, store: Path) -> None:
        reader = Reader(store)
        self._store, self._arrays = store, dict(reader.marker.arrays)
        self._tails = {
            name: reader.read(name, rows - rows % chunking.chunk_rows)
            for name, (chunking, rows) in self._arrays.items()
        }
        self._journal_bytes = reader.marker.state.journal[0] if reader.marker.state.journal else 0
        self._journal_hash = hashlib.sha256((store / JOURNAL_FILE).read_bytes()[: self._journal_bytes])

    def commit(self, columns: Mapping[str, Array], state: State | None = None) -> None:
        """Add rows to some arrays, all or nothing. After an error, the appender is as it was before."""
        arrays, tails, segments, files = dict(self._arrays), dict(self._tails), {}, {}
        for name, values in columns.items():
            chunking, start = arrays[name]
            rows = as_rows(name, chunking, values)
            arrays[name] = chunking, start + len(rows)
            if rows.size:
                segments[name] = start + len(rows), rows_digest(rows)
                rows, size = np.concatenate([tails[name], rows]), chunking.chunk_rows
                for index, first in enumerate(range(0, len(rows), size), start // size):
                    files[f"{name}/{chunking.key(index)}"] = chunking.encode(rows[first : first + size])
                tails[name] = rows[len(rows) - len(rows) % size :].copy()
        line = encode_json(segments) + b"\n"
        with (self._store / JOURNAL_FILE).open("r+b") as journal:
            journal.seek(self._journal_bytes)
            journal.write(line)
        (journal_hash := self._journal_hash.copy()).update(line)
        pinned = (self._journal_bytes + len(line), journal_hash.hexdigest())
        marked = (state or State()).model_copy(update={"journal": pinned})
        sync(self._store / JOURNAL_FILE)
        _replace_in_order(self._store, [*files.items(), (METADATA_FILE, encode_marker(marked, arrays))])
        self._arrays, self._tails, self._journal_bytes, self._journal_hash = arrays, tails, pinned[0], journal_hash


def _replace_in_order(store: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Put each file on the disk, and only then give it its name. A file system keeps renames in order.

    Syncing several together costs a fraction of syncing each in turn.
    """
    remaining = iter(files)
    while True:
        with contextlib.ExitStack() as stack:
            written = {}
            for key, data in itertools.islice(remaining, _OPEN_FILES):
                written[key] = file = stack.enter_context(open(f"{store}/{key}{_UNNAMED}", "wb"))  # noqa: PTH123
                file.write(data)
                file.flush()
                if sys.platform == "linux":  # Starts the writing, without waiting for it.
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            for file in written.values():
                os.fsync(file.fileno())
        for key in written:
            os.replace(f"{store}/{key}{_UNNAMED}", f"{store}/{key}")  # noqa: PTH105
        if len(written) < _OPEN_FILES:
            return


def as_rows(name: str, chunking: Chunking, values: Array) -> Array:
    rows = np.asarray(values, chunking.dtype)
    if rows.shape[1:] != chunking.spec.row_shape:
        raise ValueError(f"{name} takes rows of shape {chunking.spec.row_shape}, not {rows.shape[1:]}")
    return rows


def write_sealed(
    store: Path, shapes: Mapping[str, tuple[Spec, int]], blocks: Callable[[str], Iterable[Array]], state: State
) -> None:
    """Write large chunks beside any live ones, switch the marker to them, and clear up."""
    arrays = {name: (Chunking.for_sealing(spec, rows), rows) for name, (spec, rows) in shapes.items()}
    segments: dict[str, list[Segment]] = {name: [] for name in arrays}

    def files() -> Iterator[tuple[str, bytes]]:
        for name, (chunking, _) in arrays.items():
            for index, rows in enumerate(_regroup(blocks(name), chunking.chunk_rows)):
                segments[name].append((index * chunking.chunk_rows + len(rows), rows_digest(rows)))
                key = f"{name}/{chunking.key(index)}"
                (store / key).parent.mkdir(parents=True, exist_ok=True)
                yield key, chunking.encode(rows)
        yield METADATA_FILE, encode_marker(state.model_copy(update={"segments": segments}), arrays)

    _replace_in_order(store, files())
    sync(store)
    clear_up(store)


def clear_up(store: Path) -> None:
    """Finish sealing, after the marker has switched. It can be repeated, and readers do not depend on it."""
    _write_node_files(store, Reader(store).marker)
    for leftover in [*store.glob("*/*/c.*"), *store.rglob("*.tmp*")]:
        leftover.unlink(missing_ok=True)
    (store / JOURNAL_FILE).unlink(missing_ok=True)


def _regroup(blocks: Iterable[Array], size: int) -> Iterator[Array]:
    waiting: list[Array] = []
    count = 0
    for block in blocks:
        while block.size:
            waiting.append(block[: size - count])
            block, count = block[size - count :], count + len(waiting[-1])
            if count == size:
                yield np.concatenate(waiting)
                waiting, count = [], 0
    if waiting:
        yield np.concatenate(waiting)
