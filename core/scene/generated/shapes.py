"""Boxes and turned shapes, from which the humanoid, the furniture and the rooms are all made."""

import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from clawback.core import quaternion
from clawback.core.arrays import Floats, Ints
from clawback.core.scene.mesh import Material, Mesh

Profile = Sequence[tuple[float, float]]  # (radius, height), from the bottom up.

PLAIN = Material()
_CREASE_COSINE = 0.55
# Right, up and outward for each side of a box.
_SIDES = np.array(
    [
        [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
        [(-1, 0, 0), (0, 1, 0), (0, 0, -1)],
        [(0, 0, -1), (0, 1, 0), (1, 0, 0)],
        [(0, 0, 1), (0, 1, 0), (-1, 0, 0)],
        [(1, 0, 0), (0, 0, -1), (0, 1, 0)],
        [(1, 0, 0), (0, 0, 1), (0, -1, 0)],
    ],
    np.float64,
)


@functools.cache
def grid_faces(rows: int, columns: int, sheets: int = 1) -> Ints:
    """Triangles over sheets of row-major points, facing a viewer for whom columns run right and rows run up."""
    corner = np.arange(sheets * rows * columns).reshape(sheets, rows, columns)[:, :-1, :-1].reshape(-1, 1)
    faces: Ints = (corner + np.array([0, 1, columns + 1, 0, columns + 1, columns])).reshape(-1, 3)
    return faces


def box(size: ArrayLike, centre: ArrayLike, material: Material = PLAIN, radius: float = 0.0) -> Mesh:
    """A box with edges rounded to `radius`. Its texture coordinates are metres."""
    half = np.divide(size, 2)
    radius = min(radius, float(half.min()) * 0.95)
    signs = np.array([-1.0, -1.0, 1.0, 1.0] if radius else [-1.0, 1.0])
    rims = np.array([-1.0, 0.0, 0.0, 1.0] if radius else [0.0, 0.0])
    right, up, outward = _SIDES.transpose(1, 0, 2)[:, :, None, None]
    normals = quaternion.normalize(outward + right * rims[:, None] + up * rims[:, None, None])
    points = (outward + right * signs[:, None] + up * signs[:, None, None]) * (half - radius) + normals * radius
    points = points + np.asarray(centre)
    uv = np.stack([(points * right).sum(-1), -(points * up).sum(-1)], axis=-1)
    faces = grid_faces(len(signs), len(signs), 6)
    return Mesh(points.reshape(-1, 3), faces, normals.reshape(-1, 3), uv.reshape(-1, 2), material)


def panel(width: float, height: float, centre: ArrayLike, material: Material) -> Mesh:
    """A rectangle that faces +Z and shows its texture once."""
    uv = np.array([[0.0, 1.0], [1.0, 1.0], [0.0, 0.0], [1.0, 0.0]])
    points = np.column_stack([(uv - 0.5) * (width, -height), np.zeros(4)]) + np.asarray(centre)
    return Mesh(points, grid_faces(2, 2), np.tile([0.0, 0.0, 1.0], (4, 1)), uv, material)


def lathe(profile: Profile, material: Material = PLAIN, sides: int = 12) -> Mesh:
    """A profile turned about Y, shaded smoothly except at sharp corners. A convex profile gives a convex solid."""
    points = np.array(profile, np.float64)
    outward = quaternion.normalize(np.diff(points, axis=0)[:, ::-1] * (1, -1))
    rings = []
    for point, below, above in zip(points, [outward[0], *outward], [*outward, outward[-1]], strict=True):
        smooth = below @ above > _CREASE_COSINE
        for normal in [quaternion.normalize(below + above)] if smooth else [below, above]:
            rings.append([*point, *(normal if point[0] else (0.0, np.sign(normal[1])))])
    radius, height, sideways, upward = np.array(rings).T[:, :, None]
    angle = np.arange(sides + 1) % sides * (2 * np.pi / sides)
    vertices = np.stack(np.broadcast_arrays(radius * np.sin(angle), height, radius * np.cos(angle)), -1).reshape(-1, 3)
    normals = np.stack(np.broadcast_arrays(sideways * np.sin(angle), upward, sideways * np.cos(angle)), -1)
    uv = np.stack(np.broadcast_arrays(np.linspace(0, 1, sides + 1), -height - radius), -1)
    faces = grid_faces(len(rings), sides + 1)
    has_area = (vertices[faces] != vertices[np.roll(faces, 1, axis=1)]).any(axis=2).all(axis=1)
    return Mesh(vertices, faces[has_area], normals.reshape(-1, 3), uv.reshape(-1, 2), material)


def drum(bottom_radius: float, top_radius: float, low: float, high: float) -> Profile:
    return [(0, low), (bottom_radius, low), (top_radius, high), (0, high)]


def capsule(bottom_radius: float, top_radius: float, length: float) -> Profile:
    """The hull of a ball at the origin and another at the height `length`."""
    tangent = math.asin((bottom_radius - top_radius) / length)
    bottom = [(bottom_radius, 0.0, angle) for angle in np.linspace(-math.pi / 2, tangent, 4)[1:]]
    top = [(top_radius, length, angle) for angle in np.linspace(tangent, math.pi / 2, 4)[:-1]]
    rings = [(radius * math.cos(angle), centre + radius * math.sin(angle)) for radius, centre, angle in bottom + top]
    return [(0, -bottom_radius), *rings, (0, length + top_radius)]


def moved(mesh: Mesh, to: ArrayLike = (0, 0, 0), degrees: ArrayLike = (0, 0, 0), scale: ArrayLike = (1, 1, 1)) -> Mesh:
    """Scaled, then turned by a rotation vector in degrees, then moved."""
    transform = quaternion.to_transform(to, quaternion.from_rotvec(np.radians(degrees)))
    transform[:3, :3] *= np.asarray(scale)
    return mesh.transformed(transform)


def bounds(meshes: Iterable[Mesh]) -> tuple[Floats, Floats]:
    points = np.concatenate([mesh.vertices for mesh in meshes]).astype(np.float64).round(4)
    return points.min(axis=0), points.max(axis=0)


def merged(meshes: Iterable[Mesh]) -> list[Mesh]:
    """One mesh a material."""
    groups: dict[Material, list[Mesh]] = {}
    for mesh in meshes:
        groups.setdefault(mesh.material, []).append(mesh)
    return [_join(group) for group in groups.values()]


def _join(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    faces = np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)])
    normals, uv, colors = (
        None if getattr(meshes[0], name) is None else np.concatenate([getattr(mesh, name) for mesh in meshes])
        for name in ("normals", "uv", "colors")
    )
    return Mesh(np.concatenate([mesh.vertices for mesh in meshes]), faces, normals, uv, meshes[0].material, colors)
