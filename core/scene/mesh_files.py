"""Mesh files of any format, as `Mesh` values."""

import io
import re
from pathlib import Path

import numpy as np

from clawback.core.scene.gltf import load_gltf
from clawback.core.scene.gltf_file import external_files, invalid, read_part
from clawback.core.scene.mesh import MAX_TRIANGLES, Mesh

GLTF_SUFFIXES = (".glb", ".gltf")
OTHER_SUFFIXES = (".stl", ".obj", ".ply", ".off")

_STL_HEADER_BYTES = 84
_STL_VERTEX = re.compile(rb"(?i)(?<!solid )\bvertex\s+(\S{1,64})\s+(\S{1,64})\s+(\S+)")
_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def load_meshes(path: Path) -> tuple[Mesh, ...]:
    """One mesh for each placed primitive that has triangles, in the file's own frame and units."""
    suffix = path.suffix.lower()
    with np.errstate(all="ignore"):  # Overflow ends as infinity, which is refused below.
        if suffix in GLTF_SUFFIXES:
            meshes = load_gltf(path)
        elif suffix in OTHER_SUFFIXES:
            data = read_part(path)
            meshes = _stl(path, data) if suffix == ".stl" else _through_trimesh(path, data)
        else:
            raise invalid(path, f"its format is none of {', '.join(GLTF_SUFFIXES + OTHER_SUFFIXES)}")
    if not all(np.isfinite(mesh.vertices).all() for mesh in meshes):
        raise invalid(path, "a vertex is not finite")
    return meshes


def referenced_files(path: Path) -> tuple[Path, ...]:
    """The other files that `load_meshes` may read: a glTF's external buffers and images."""
    return external_files(path) if path.suffix.lower() in GLTF_SUFFIXES else ()


def _stl(path: Path, data: bytes) -> tuple[Mesh, ...]:
    """Vertices are not shared, as in the file. A binary header may begin with "solid" too, so the size decides."""
    count = int.from_bytes(data[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")
    if _STL_HEADER_BYTES + count * _STL_FACE.itemsize <= len(data):
        _check_count(path, count)
        corners = np.frombuffer(data, _STL_FACE, count, _STL_HEADER_BYTES)["corners"]
    elif b"solid" in data[:_STL_HEADER_BYTES].lower() and b"endsolid" in data[-1024:].lower():
        numbers = (number for match in _STL_VERTEX.finditer(data) for number in match.groups())
        try:
            corners = np.fromiter(map(float, numbers), np.float32).reshape(-1, 3, 3)
        except ValueError:
            raise invalid(path, "a facet does not have three vertices of three numbers") from None
        _check_count(path, len(corners))
    else:
        raise invalid(path, f"it claims {count:,} triangles, which is more than it holds")
    faces = np.arange(3 * len(corners), dtype=np.int32).reshape(-1, 3)
    return (Mesh(corners.reshape(-1, 3).copy(), faces),) if len(faces) else ()


def _through_trimesh(path: Path, data: bytes) -> tuple[Mesh, ...]:
    """Geometry and vertex colours. trimesh gets the bytes alone, so it opens no file that is not pinned."""
    import trimesh

    kind = path.suffix[1:].lower()
    if kind != "ply":  # The rest are text, of which trimesh silently skips any line that does not begin as it expects.
        lines = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace")
        data = "\n".join(" ".join(line.split()) for line in lines).encode()
    try:
        scene = trimesh.load(io.BytesIO(data), kind, force="scene", process=False)
        parts = [part for part in scene.dump() if len(getattr(part, "faces", ()))]
    except Exception as error:  # noqa: BLE001 - trimesh's parsers raise every kind of error on a bad file
        raise invalid(path, f"{type(error).__name__}: {error}") from None
    if not parts:
        raise invalid(path, "it holds no triangles")
    _check_count(path, sum(len(part.faces) for part in parts))
    meshes = []
    for part in parts:
        vertices, faces = np.asarray(part.vertices, np.float32), np.asarray(part.faces, np.int32)
        if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,) or faces.min() < 0 or faces.max() >= len(vertices):
            raise invalid(path, "its faces do not fit its vertices")
        colors = np.asarray(part.visual.vertex_colors, np.float32) / 255 if part.visual.kind == "vertex" else None
        meshes.append(Mesh(vertices, faces, colors=colors))
    return tuple(meshes)


def _check_count(path: Path, triangles: int) -> None:
    if triangles > MAX_TRIANGLES:
        raise invalid(path, f"it holds more than the limit of {MAX_TRIANGLES:,} triangles")
