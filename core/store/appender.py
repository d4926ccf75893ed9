"""Committing rows to a live store, and sealing it."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from clawback.core.arrays import Array
from clawback.core.files import sync, write_atomically
from clawback.core.store.chunks import Chunking
from clawback.core.store.layout import JOURNAL_FILE, METADATA_FILE, Spec
from clawback.core.store.marker import Segment, State, encode_json, encode_marker, node_metadata
from clawback.core.store.reader import Reader, rows_digest


def create_live(store: Path, specs: Mapping[str, Spec]) -> None:
    arrays = {name: (Chunking.live(spec), 0) for name, spec in specs.items()}
    write_node_metadata(store, arrays)
    write_atomically(store / JOURNAL_FILE, b"")
    write_atomically(store / METADATA_FILE, encode_marker(State(journal=(0, hashlib.sha256().hexdigest())), arrays))


def write_node_metadata(store: Path, arrays: dict[str, tuple[Chunking, int]]) -> None:
    for name, metadata in node_metadata(arrays).items():
        write_atomically(store / name / METADATA_FILE, encode_json(metadata))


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
        arrays, tails, segments = dict(self._arrays), dict(self._tails), {}
        for name, values in columns.items():
            chunking, start = arrays[name]
            rows = as_rows(name, chunking, values)
            arrays[name] = chunking, start + len(rows)
            if rows.size:
                segments[name] = start + len(rows), rows_digest(rows)
                tails[name] = self._write_chunks(name, np.concatenate([tails[name], rows]))
        line = encode_json(segments) + b"\n"
        with (self._store / JOURNAL_FILE).open("r+b") as journal:
            journal.seek(self._journal_bytes)
            journal.write(line)
            journal.flush()
            os.fsync(journal.fileno())
        (journal_hash := self._journal_hash.copy()).update(line)
        pinned = (self._journal_bytes + len(line), journal_hash.hexdigest())
        marked = (state or State()).model_copy(update={"journal": pinned})
        write_atomically(self._store / METADATA_FILE, encode_marker(marked, arrays))
        self._arrays, self._tails, self._journal_bytes, self._journal_hash = arrays, tails, pinned[0], journal_hash

    def _write_chunks(self, name: str, rows: Array) -> Array:
        """Write `rows` from the start of the array's last chunk, and return those that do not fill one."""
        chunking, committed = self._arrays[name]
        size = chunking.chunk_rows
        for index, start in enumerate(range(0, len(rows), size), committed // size):
            write_atomically(self._store / name / chunking.key(index), chunking.encode(rows[start : start + size]))
        sync(self._store / name)
        return rows[len(rows) - len(rows) % size :].copy()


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
    for name, (chunking, _) in arrays.items():
        for index, rows in enumerate(_regroup(blocks(name), chunking.chunk_rows)):
            path = store / name / chunking.key(index)
            write_atomically(path, chunking.encode(rows))
            sync(path.parent)
            segments[name].append((index * chunking.chunk_rows + len(rows), rows_digest(rows)))
    write_atomically(store / METADATA_FILE, encode_marker(state.model_copy(update={"segments": segments}), arrays))
    sync(store)
    clear_up(store, arrays)


def clear_up(store: Path, arrays: dict[str, tuple[Chunking, int]]) -> None:
    """Finish sealing, after the marker has switched. It can be repeated, and readers do not depend on it."""
    write_node_metadata(store, arrays)
    for leftover in [*store.glob("*/*/c.*"), *store.rglob(".*.tmp*")]:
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
