"""Checked reads of a store's arrays, from a folder or a zip."""

import bisect
import hashlib
import itertools
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from clawback.core.arrays import Array
from clawback.core.errors import ClawbackError, CorruptError
from clawback.core.files import ZIP_ERRORS, open_member
from clawback.core.store.chunks import MAX_CHUNK_BYTES
from clawback.core.store.layout import COMMANDS, JOURNAL_FILE, METADATA_FILE, STORE_NAME
from clawback.core.store.marker import Marker, Segment

MAX_FILE_BYTES = 4 * MAX_CHUNK_BYTES
MAX_READ_BYTES = 512 << 20


def rows_digest(rows: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(rows).reshape(-1).data).hexdigest()


class _Files:
    """A store's files. `read` raises ValueError with the rest of a sentence that begins with the file's name."""

    def __init__(self, path: Path) -> None:
        self._path, self._archive, self._prefix = path, None, ""
        if path.is_file():
            try:
                self._archive = zipfile.ZipFile(path)
            except ZIP_ERRORS as error:
                raise CorruptError(str(path), "the zip", "all arrays and frames", str(error)) from None
            self._prefix = "" if METADATA_FILE in self._archive.NameToInfo else f"{STORE_NAME}/"

    def read(self, key: str) -> bytes:
        try:
            if self._archive is None:
                path = self._path / key
                if not path.is_file():
                    raise KeyError(key)
                if path.stat().st_size <= MAX_FILE_BYTES:
                    return path.read_bytes()
            elif (member := self._archive.getinfo(self._prefix + key)).file_size <= MAX_FILE_BYTES:
                with open_member(self._archive, member) as file:
                    return file.read(member.file_size)
        except (KeyError, FileNotFoundError):
            raise ValueError("is missing") from None
        except ZIP_ERRORS as error:
            raise ValueError(f"cannot be read ({getattr(error, 'strerror', None) or error})") from None
        raise ValueError(f"is over the limit of {MAX_FILE_BYTES >> 20} MiB")


class Reader:
    """The store as it was committed when opened. Zarr reads a missing chunk as zeros; this never does."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._files = _Files(path)
        self.marker = self._read_marker()
        self._current = self.marker  # Differs once a live store has been sealed under us.
        self._last_chunk: dict[str, tuple[int, Array]] = {}
        try:
            self.segments = self._read_segments()
        except CorruptError:
            if not self._follow_sealing():
                raise

    def rows(self, name: str) -> int:
        return self.marker.arrays[name][1]

    def read(self, name: str, start: int = 0, stop: int | None = None) -> Array:
        start, stop, _ = slice(start, stop).indices(self.rows(name))
        chunking, count = self.marker.arrays[name][0], max(stop - start, 0)
        if count * chunking.row_bytes > MAX_READ_BYTES:
            raise ClawbackError(
                f"{self.path}: {count} rows of {name} are over the limit of {MAX_READ_BYTES >> 20} MiB a read. "
                "Read them in ranges."
            )
        blocks = list(self.blocks(name, start, stop))
        if len(blocks) == 1:
            return blocks[0]
        return np.concatenate(blocks) if blocks else np.zeros((count, *chunking.spec.row_shape), chunking.dtype)

    def blocks(self, name: str, start: int = 0, stop: int | None = None) -> Iterator[Array]:
        """The rows, one checked segment at a time."""
        stop = self.rows(name) if stop is None else stop
        while start < stop and self.marker.arrays[name][0].row_bytes:
            segments = self.segments[name]
            index = bisect.bisect_right(segments, start, key=lambda segment: segment[0])
            first, (end, expected) = segments[index - 1][0] if index else 0, segments[index]
            try:
                rows = self._gather(name, first, end)
                if rows_digest(rows) != expected:
                    raise ValueError("the values do not match their digest")
            except ValueError as error:
                if self._follow_sealing():
                    continue
                raise CorruptError(str(self.path), name, self._where(name, first, end), str(error)) from None
            yield rows[start - first : stop - first]
            start = end

    def check(self) -> None:
        """Check every byte that the store is made of."""
        for name in self.marker.arrays:
            for _ in self.blocks(name):
                pass
            self._last_chunk.clear()
        self.check_metadata()

    def check_metadata(self) -> None:
        """Check the arrays' own `zarr.json` files, which other programs may read instead of the marker."""
        if self._current.state.sealed and (self.path / JOURNAL_FILE).exists():
            return None  # Sealing is still replacing them; it removes the journal last.
        for name, expected in self._current.node_files().items():
            try:
                if self._files.read(f"{name}/{METADATA_FILE}") != expected:
                    raise ValueError("does not match the commit marker")
            except ValueError as error:
                if self._follow_sealing():
                    return self.check_metadata()
                where = self._where(name, 0, self.rows(name)) if name in self.marker.arrays else "all frames"
                raise CorruptError(str(self.path), name, where, f"its {METADATA_FILE} {error}") from None
        return None

    def _gather(self, name: str, start: int, stop: int) -> Array:
        size = self._current.arrays[name][0].chunk_rows
        parts = [
            self._chunk(name, index)[max(start - index * size, 0) : stop - index * size]
            for index in range(start // size, (stop - 1) // size + 1)
        ]
        return np.ascontiguousarray(parts[0] if len(parts) == 1 else np.concatenate(parts))

    def _chunk(self, name: str, index: int) -> Array:
        chunking = self._current.arrays[name][0]
        if (last := self._last_chunk.get(name)) and last[0] == index:
            return last[1]
        try:
            rows = chunking.decode(self._files.read(f"{name}/{chunking.key(index)}"))
        except ValueError as error:
            raise ValueError(f"the chunk {chunking.key(index)} {error}") from None
        if not chunking.sealed:  # Only there do several segments share a chunk.
            self._last_chunk[name] = index, rows
        return rows

    def _where(self, name: str, start: int, stop: int) -> str:
        unit, frames = self.marker.arrays[name][0].spec.unit, self.marker.arrays.get(COMMANDS, (None, 0))[1]
        span = f"{unit} {start}-{stop - 1}" if stop > start else f"no {unit}"
        return span if unit == "frames" or not frames else f"{span} (of frames 0-{frames - 1})"

    def _read_marker(self) -> Marker:
        try:
            data = self._files.read(METADATA_FILE)
        except ValueError as error:
            raise CorruptError(str(self.path), METADATA_FILE, "all arrays and frames", f"it {error}") from None
        return Marker.decode(data, str(self.path))

    def _read_segments(self) -> dict[str, list[Segment]]:
        segments = self._current.state.segments
        if segments is None:
            segments = self._read_journal()
        for name, (chunking, rows) in self._current.arrays.items():
            ends = [0, *(end for end, _ in segments.setdefault(name, []))]
            sizes = [(end - start) * chunking.row_bytes for start, end in itertools.pairwise(ends)]
            if chunking.row_bytes and (ends[-1] != rows or not all(0 < size <= MAX_READ_BYTES for size in sizes)):
                raise CorruptError(str(self.path), name, self._where(name, 0, rows), "its digests do not cover it")
        return segments

    def _read_journal(self) -> dict[str, list[Segment]]:
        size, expected = self._current.state.journal or (0, "")
        segments: dict[str, list[Segment]] = {}
        try:
            journal = self._files.read(JOURNAL_FILE)[:size]
            if hashlib.sha256(journal).hexdigest() != expected:
                raise ValueError("does not match its digest")
            commits = TypeAdapter(list[dict[str, Segment]]).validate_python(list(map(json.loads, journal.splitlines())))
        except (ValueError, ValidationError, RecursionError) as error:
            raise CorruptError(str(self.path), JOURNAL_FILE, "all arrays and frames", f"it {error}"[:200]) from None
        for commit in commits:
            for name, segment in commit.items():
                segments.setdefault(name, []).append(segment)
        return segments

    def _follow_sealing(self) -> bool:
        """If the writer has sealed the store since it was opened, read the same rows from the sealed chunks."""
        if self._current.state.sealed or not (marker := self._read_marker()).state.sealed:
            return False
        self._current, self._last_chunk = marker, {}
        self.segments = self._read_segments()
        return True
