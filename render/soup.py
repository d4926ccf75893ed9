"""All of an asset's triangles in one pair of arrays, and ways to reorder and divide them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clawback.core.arrays import Array, Floats, Ints
from clawback.core.scene.mesh import Mesh

POSITION, UV, NORMAL, COLOR, SURFACE = slice(0, 3), slice(3, 5), slice(5, 8), slice(8, 12), 12
_CREASE_COSINE = np.cos(np.radians(35))


@dataclass(frozen=True)
class Soup:
    vertices: Floats  # (V, 13) float32, in the columns named above. A face's corners share one surface.
    faces: Ints

    @classmethod
    def of(cls, mesh: Mesh, surface: int, crease_cosine: float = _CREASE_COSINE) -> "Soup":
        """Missing normals are smooth, except at corners that turn further from the mean than `crease_cosine`."""
        vertices = np.zeros((len(mesh.vertices), SURFACE + 1), np.float32)
        vertices[:, POSITION], vertices[:, SURFACE] = mesh.vertices, surface
        vertices[:, COLOR] = np.clip(
            np.multiply(mesh.material.base_color, 1 if mesh.colors is None else mesh.colors), 0, 1
        )
        if mesh.uv is not None and mesh.material.texture:
            vertices[:, UV] = mesh.uv * [0.5 if wrap == "mirror" else 1 for wrap in mesh.material.texture.wrap]
        if mesh.material.unlit:
            return cls(vertices, mesh.faces)
        if mesh.normals is not None:
            vertices[:, NORMAL] = unit(mesh.normals)
            return cls(vertices, mesh.faces)
        corners = vertices[mesh.faces.ravel()]
        corners[:, NORMAL] = _corner_normals(mesh, crease_cosine)
        return cls(corners, np.arange(len(corners)).reshape(-1, 3)).welded()

    @classmethod
    def join(cls, parts: Sequence["Soup"]) -> "Soup":
        starts = np.cumsum([0] + [len(part.vertices) for part in parts])
        faces = [part.faces + np.int32(start) for part, start in zip(parts, starts, strict=False)]
        return cls(np.concatenate([part.vertices for part in parts]), np.concatenate(faces))

    @property
    def box(self) -> Floats:
        positions = np.ascontiguousarray(self.vertices[:, POSITION].T)
        return np.stack([positions.min(axis=1), positions.max(axis=1)])

    def corners(self) -> Floats:
        """(3, F, 3): the first, second and third corner of each face."""
        return self.vertices[:, POSITION][self.faces.T]

    def welded(self) -> "Soup":
        first, ids = distinct_rows(self.vertices)
        return Soup(self.vertices[first], ids[self.faces])

    def with_faces(self, faces: Ints) -> "Soup":
        """These faces alone, their vertices numbered in order of use, which is what vertex caches like."""
        flat = faces.ravel()
        places = np.arange(len(flat))
        number = np.empty(len(self.vertices), np.int32)
        number[flat[::-1]] = places[::-1]
        used = flat[number[flat] == places]
        number[used] = places[: len(used)]
        return Soup(self.vertices[used], number[faces])

    def in_drawing_order(self) -> "Soup":
        """By surface, and within it along a space-filling curve, so that neighbours in space are drawn together."""
        low, high = self.box
        cells = ((self.corners().mean(axis=0) - low) * (1023 / max((high - low).max(), 1e-20))).astype(np.int64)
        for shift, mask in ((16, 0x30000FF), (8, 0x300F00F), (4, 0x30C30C3), (2, 0x9249249)):
            cells = (cells | cells << shift) & mask
        surfaces = self.vertices[self.faces[:, 0], SURFACE].astype(np.int64)
        order = np.argsort(surfaces << 30 | cells[:, 0] << 2 | cells[:, 1] << 1 | cells[:, 2], kind="stable")
        return Soup(self.vertices, self.faces[order])

    def split(self, labels: Ints) -> list["Soup"]:
        order = np.argsort(labels, kind="stable")
        return [
            self.with_faces(self.faces[rows]) for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
        ]

    def cells(self, side: float) -> list["Soup"]:
        """Divided by a grid. A face that is larger than a cell goes by a coarser grid, and leaves the others tight."""
        corners = self.corners()
        doublings = np.ceil(np.log2(np.maximum(np.ptp(corners, axis=0).max(axis=1) / side, 1)))[:, None]
        cell = np.floor((corners.mean(axis=0) - self.box[0]) / (side * 2**doublings))
        return self.split(distinct_rows(np.hstack([cell, doublings]))[1])


Level = tuple[float, Soup]  # How far it strays from the original, and the triangles.


def distinct_rows(rows: Floats) -> tuple[Ints, Ints]:
    """One index for each distinct float32 row, and each row's place among those. Rows are told apart by a hash."""
    keys = np.zeros(len(rows), np.uint64)
    for column in (rows.T.astype(np.float32, order="C") + np.float32(0)).view(np.uint32):
        keys = (keys ^ column) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    distinct, ids = np.unique(keys, return_inverse=True)
    first = np.empty(len(distinct), np.int64)
    first[ids] = np.arange(len(rows))
    return first, ids.astype(np.int32)


def unit(vectors: Array) -> Floats:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    scaled: Floats = vectors / np.maximum(lengths, 1e-30)[..., None]
    return scaled


def _corner_normals(mesh: Mesh, least_cosine: float) -> Floats:
    first, second, third = mesh.vertices[mesh.faces.T].astype(np.float64)
    flat = np.repeat(unit(np.cross(second - first, third - first)), 3, axis=0)
    points = distinct_rows(mesh.vertices)[1][mesh.faces.ravel()]
    smooth = unit(np.stack([np.bincount(points, column) for column in flat.T], axis=1))[points]
    return np.where(np.einsum("ij,ij->i", smooth, flat)[:, None] > least_cosine, smooth, flat)
