"""Mesh files of any format, as `Mesh` values."""

import io
from pathlib import Path

import numpy as np

from clawback.core.scene.gltf import load_gltf
from clawback.core.scene.gltf_file import external_files, invalid, read_part
from clawback.core.scene.mesh import MAX_TRIANGLES, Mesh

GLTF_SUFFIXES = (".glb", ".gltf")
OTHER_SUFFIXES = (".stl", ".obj", ".ply", ".off")

_STL_HEADER_BYTES = 84
_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def load_meshes(path: Path) -> tuple[Mesh, ...]:
    """One mesh for each placed primitive that has triangles, in the file's own frame and units."""
    suffix = path.suffix.lower()
    with np.errstate(all="ignore"):  # Overflow ends as infinity, which is refused below.
        if suffix in GLTF_SUFFIXES:
            meshes = load_gltf(path)
        elif suffix in OTHER_SUFFIXES:
            data = read_part(path)
            meshes = (suffix == ".stl" and _binary_stl(path, data)) or _through_trimesh(path, data)
        else:
            raise invalid(path, f"its format is none of {', '.join(GLTF_SUFFIXES + OTHER_SUFFIXES)}")
    if not all(np.isfinite(mesh.vertices).all() for mesh in meshes):
        raise invalid(path, "a vertex is not finite")
    return meshes


def referenced_files(path: Path) -> tuple[Path, ...]:
    """The other files that `load_meshes` may read: a glTF's external buffers and images."""
    return external_files(path) if path.suffix.lower() in GLTF_SUFFIXES else ()


def _binary_stl(path: Path, data: bytes) -> tuple[Mesh, ...]:
    """Nothing if the file is not binary. Vertices are not shared, as in the file, so that shading is flat."""
    count = int.from_bytes(data[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")
    if _STL_HEADER_BYTES + count * _STL_FACE.itemsize > len(data):
        if b"solid" in data[:_STL_HEADER_BYTES].lower() and b"endsolid" in data[-1024:].lower():
            return ()
        raise invalid(path, f"it claims {count:,} triangles, which is more than it holds")
    _check_count(path, count)
    vertices = np.frombuffer(data, _STL_FACE, count, _STL_HEADER_BYTES)["corners"].reshape(-1, 3).copy()
    return (Mesh(vertices, np.arange(3 * count, dtype=np.int32).reshape(-1, 3)),) if count else ()


def _through_trimesh(path: Path, data: bytes) -> tuple[Mesh, ...]:
    """Geometry and vertex colours. trimesh gets the bytes alone, so it opens no file that is not pinned."""
    import trimesh

    try:
        scene = trimesh.load(io.BytesIO(data), path.suffix[1:].lower(), force="scene", process=False)
        parts = [part for part in scene.dump() if len(getattr(part, "faces", ()))]
    except Exception as error:  # noqa: BLE001 - trimesh's parsers raise every kind of error on a bad file
        raise invalid(path, f"{type(error).__name__}: {error}") from None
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
