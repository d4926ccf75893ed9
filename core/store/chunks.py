"""One array's Zarr metadata and chunk bytes.

Chunks are coded here with numcodecs rather than through `zarr`, whose import and per-array overhead are most of the
time that scoring or verifying a recording may take. The tests read every kind of store back with stock `zarr`.
"""

import math
import struct
from dataclasses import dataclass

import google_crc32c
import numpy as np
from numcodecs import blosc
from pydantic import JsonValue

from clawback.core.arrays import Array
from clawback.core.store.layout import Spec

SEALED_CHUNK_BYTES = 4 << 20
MAX_CHUNK_BYTES = 64 << 20


@dataclass(frozen=True)
class Chunking:
    """Live and sealed chunks have different keys, so both can exist while a store is being sealed."""

    spec: Spec
    chunk_rows: int
    sealed: bool

    @classmethod
    def live(cls, spec: Spec) -> "Chunking":
        return cls(spec, spec.live_chunk_rows, sealed=False)

    @classmethod
    def for_sealing(cls, spec: Spec, rows: int) -> "Chunking":
        """A few equal chunks; but one an image, since images are read singly."""
        chunks = rows if _is_image(spec) else math.ceil(rows * cls.live(spec).row_bytes / SEALED_CHUNK_BYTES)
        return cls(spec, max(1, math.ceil(rows / max(chunks, 1))), sealed=True)

    @property
    def row_bytes(self) -> int:
        return math.prod(self.spec.row_shape) * self.dtype.itemsize

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return np.dtype(self.spec.dtype).newbyteorder("<")

    @property
    def _time_is_fastest(self) -> bool:
        """Consecutive frames differ little, so they compress best side by side."""
        return bool(self.spec.row_shape) and self.spec.dtype != "uint8"

    @property
    def _separator(self) -> str:
        return "/" if self.sealed else "."

    @property
    def _compression(self) -> tuple[str, int, int]:
        """Blosc's method, level and block size. Text repeats over long distances, so it gains from large blocks."""
        if not self.sealed:
            return "lz4", 5, 0
        return ("zstd", 2, 0) if _is_image(self.spec) else ("zstd", 5, SEALED_CHUNK_BYTES)

    def key(self, chunk: int) -> str:
        return self._separator.join(["c", str(chunk), *"0" * len(self.spec.row_shape)])

    def metadata(self, rows: int) -> dict[str, JsonValue]:
        size, (method, level, block) = self.dtype.itemsize, self._compression
        shuffle = "shuffle" if size > 1 else "noshuffle"
        compressor: JsonValue = {
            "cname": method,
            "clevel": level,
            "shuffle": shuffle,
            "typesize": size,
            "blocksize": block,
        }
        codecs: list[JsonValue] = [
            {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "blosc", "configuration": compressor},
            {"name": "crc32c"},
        ]
        if self._time_is_fastest:
            order: list[JsonValue] = [*range(1, len(self.spec.row_shape) + 1), 0]
            codecs.insert(0, {"name": "transpose", "configuration": {"order": order}})
        chunk_shape: list[JsonValue] = [self.chunk_rows, *(max(side, 1) for side in self.spec.row_shape)]
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": [rows, *self.spec.row_shape],
            "data_type": self.spec.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": self._separator}},
            "fill_value": 0,
            "codecs": codecs,
            "attributes": {**self.spec.attributes, "first_axis": self.spec.unit},
        }

    def encode(self, rows: Array) -> bytes:
        chunk = np.zeros((self.chunk_rows, *self.spec.row_shape), self.dtype)
        chunk[: len(rows)] = rows
        if self._time_is_fastest:
            chunk = np.ascontiguousarray(np.moveaxis(chunk, 0, -1))
        method, level, block = self._compression
        shuffle = blosc.SHUFFLE if self.dtype.itemsize > 1 else blosc.NOSHUFFLE
        data: bytes = blosc.compress(chunk, method.encode(), level, shuffle, block)
        return data + struct.pack("<I", google_crc32c.value(data))

    def decode(self, encoded: bytes) -> Array:
        """A chunk's rows. Raises ValueError, before anything large is allocated, if the bytes are not such a chunk."""
        data, size = encoded[:-4], self.chunk_rows * self.row_bytes
        if len(data) < 16 or struct.pack("<I", google_crc32c.value(data)) != encoded[-4:]:
            raise ValueError("fails its checksum")
        if struct.unpack_from("<I4xI", data, 4) != (size, len(data)):
            raise ValueError("has the wrong size")
        try:
            flat = np.frombuffer(blosc.decompress(data), self.dtype)
        except RuntimeError:
            raise ValueError("cannot be decompressed") from None
        if self._time_is_fastest:
            return np.moveaxis(flat.reshape(*self.spec.row_shape, self.chunk_rows), -1, 0)
        return flat.reshape(self.chunk_rows, *self.spec.row_shape)


def _is_image(spec: Spec) -> bool:
    return len(spec.row_shape) == 3


blosc.use_threads = False  # Workers share the cores, and threaded output is not reproducible.
