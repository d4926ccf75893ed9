"""The bytes of a glTF or GLB file: its JSON, its buffers and images, and its accessors as arrays."""

import base64
import functools
import os
import re
import stat
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

import numpy as np

from clawback.core.arrays import Array, Floats, Ints
from clawback.core.errors import ClawbackError
from clawback.core.files import MAX_JSON_BYTES, parse_json, validate
from clawback.core.scene import gltf_schema as schema
from clawback.core.scene.mesh import MAX_FILE_BYTES, MAX_TRIANGLES

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".webp", ".ktx2", ".basis"})

_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_GLB_HEADER = struct.Struct("<4sIII4s")

Item = TypeVar("Item")


def invalid(path: Path, cause: str) -> ClawbackError:
    return ClawbackError(f"Cannot load the mesh {path}: {cause}. Restore the file, or export it again.")


def read_part(path: Path, start: int = 0, count: int = -1) -> bytes:
    """Bytes of a mesh's file, which must be an ordinary one and within the size limit."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise invalid(path, "it is not an ordinary file")
        if status.st_size > MAX_FILE_BYTES:
            raise invalid(path, f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        with path.open("rb", buffering=0) as file:
            file.seek(start)
            return file.read(min(count, status.st_size))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ClawbackError(f"Cannot read {path}: {cause}. Check the path, or restore the file.") from None


def external_files(path: Path) -> tuple[Path, ...]:
    text, _ = _read_json(path)
    if b'"uri"' not in text and b"\\u" not in text:
        return ()
    found = validate(schema.References, parse_json(text, path), path)
    uris = [(buffer.uri, False) for buffer in found.buffers] + [(image.uri, True) for image in found.images]
    files = (_resolve(path, uri, is_image=is_image) for uri, is_image in uris if uri and not uri.startswith("data:"))
    distinct = tuple(dict.fromkeys(files))
    for file in distinct:
        read_part(file, 0, 0)
    return distinct


def _read_json(path: Path) -> tuple[bytes, int | None]:
    """The JSON text, and for a GLB where its next chunk starts."""
    header = read_part(path, 0, _GLB_HEADER.size)
    if not header.startswith(b"glTF"):
        text, end = read_part(path, 0, MAX_JSON_BYTES + 1), None
    else:
        _, version, _, length, kind = _GLB_HEADER.unpack(header.ljust(_GLB_HEADER.size))
        if version != 2 or kind != b"JSON":
            raise invalid(path, "it is not a whole GLB of version 2")
        text, end = read_part(path, _GLB_HEADER.size, min(length, MAX_JSON_BYTES + 1)), _GLB_HEADER.size + length
    if len(text) > MAX_JSON_BYTES:
        raise invalid(path, f"its JSON is larger than the limit of {MAX_JSON_BYTES >> 20} MiB")
    return text, end


def _resolve(path: Path, uri: str, *, is_image: bool) -> Path:
    """Buffers stay in the mesh's folder. Images may be one folder up, where meshes often share them."""
    relative = Path(os.path.normpath(unquote(uri).replace("\\", "/")))
    may_climb = is_image and relative.suffix.lower() in IMAGE_SUFFIXES
    if re.match(r"[a-zA-Z][\w+.-]*:", uri) or relative.is_absolute() or relative.parts.count("..") > may_climb:
        raise ClawbackError(
            f"{path} refers to {uri[:200]!r}, which is outside its folder. "
            "Move that file beside the mesh and correct the URI, or export the mesh as one GLB."
        )
    if not relative.as_posix().isprintable():
        raise invalid(path, f"{uri[:200]!r} is not a file name")
    return path.parent / relative


class GltfFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        text, self._binary_start = _read_json(path)
        self.document = validate(schema.Document, parse_json(text, path), path)
        self._contents: dict[Path | str | None, memoryview] = {}
        self._images: dict[int, memoryview] = {}

    def item(self, items: Sequence[Item], index: int, kind: str) -> Item:
        if index >= len(items):
            raise invalid(self.path, f"it refers to {kind} {index}, but has {len(items)}")
        return items[index]

    def image(self, index: int) -> memoryview:
        image = self.item(self.document.images, index, "image")
        if image.buffer_view is not None:  # One object for each image, which is then hashed only once.
            return self._images.setdefault(image.buffer_view, self._view(image.buffer_view))
        if not image.uri:
            raise invalid(self.path, f"image {index} has no data")
        return self._read(image.uri, is_image=True)

    def floats(self, index: int, widths: tuple[int, ...], rows: Ints | slice = slice(None)) -> Floats:
        """An accessor as float32 rows, normalised if it says so."""
        values = self.array(index, widths)[rows]
        floats = values.astype(np.float32)
        if values.dtype.kind != "f" and self.document.accessors[index].normalized:
            floats = np.maximum(floats / np.float32(np.iinfo(values.dtype).max), np.float32(-1))
        return floats

    def array(self, index: int, widths: tuple[int, ...]) -> Array:
        """An accessor's rows in their stored type, with any sparse values put in."""
        accessor = self.item(self.document.accessors, index, "accessor")
        width, dtype = _WIDTHS.get(accessor.type, 0), _DTYPES.get(accessor.component_type)
        if width not in widths or dtype is None:
            raise invalid(self.path, f"accessor {index} has the wrong type for its use")
        if accessor.count > MAX_TRIANGLES * (3 if width == 1 else 1):
            raise invalid(self.path, f"accessor {index} claims {accessor.count:,} elements, which is past the limit")
        if accessor.buffer_view is None:
            values = np.zeros((accessor.count, width), dtype)
        else:
            values = self._rows(accessor.buffer_view, accessor.byte_offset, (accessor.count, width), dtype)
        if sparse := accessor.sparse:
            where, new = sparse.indices, sparse.values
            rows = self._rows(where.buffer_view, where.byte_offset, (sparse.count, 1), _DTYPES[where.component_type])
            if rows.size and rows.max() >= accessor.count:
                raise invalid(self.path, f"accessor {index} has a sparse index past its end")
            values = values.copy()
            values[rows[:, 0]] = self._rows(new.buffer_view, new.byte_offset, (sparse.count, width), dtype)
        return values

    def _rows(self, view: int, offset: int, shape: tuple[int, int], dtype: str) -> Array:
        data, size = self._view(view), np.dtype(dtype).itemsize
        count, row = shape[0], shape[1] * size
        stride = self.document.buffer_views[view].byte_stride or row
        if not count:
            return np.zeros(shape, dtype)
        if stride < row or offset + (count - 1) * stride + row > len(data):
            raise invalid(self.path, f"an accessor claims {count:,} elements, more than buffer view {view} holds")
        return np.ndarray(shape, dtype, data, offset, (stride, size))

    def _view(self, index: int) -> memoryview:
        view = self.item(self.document.buffer_views, index, "buffer view")
        data = self._read(self.item(self.document.buffers, view.buffer, "buffer").uri, is_image=False)
        if view.byte_offset + view.byte_length > len(data):
            raise invalid(self.path, f"buffer view {index} runs past the end of its buffer")
        return data[view.byte_offset : view.byte_offset + view.byte_length]

    def _read(self, uri: str | None, *, is_image: bool) -> memoryview:
        if not uri:
            return self._binary_chunk
        source = uri if uri.startswith("data:") else _resolve(self.path, uri, is_image=is_image)
        if source not in self._contents:
            self._contents[source] = memoryview(read_part(source) if isinstance(source, Path) else self._decode(source))
        return self._contents[source]

    def _decode(self, uri: str) -> bytes:
        try:
            return base64.b64decode(uri.partition(",")[2] + "==")
        except ValueError:
            raise invalid(self.path, "a data URI is not base64") from None

    @functools.cached_property
    def _binary_chunk(self) -> memoryview:
        chunk = memoryview(b"" if self._binary_start is None else read_part(self.path, self._binary_start))
        if bytes(chunk[4:8]) != b"BIN\0":
            raise invalid(self.path, "a buffer has no data")
        return chunk[8:]
