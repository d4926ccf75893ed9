"""Distance and side for one triangle mesh, in its own frame. libigl's trees are built when first needed."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from clawback.core.arrays import Bools, Floats, Ints
from clawback.core.cache import cached_arrays
from clawback.core.files import digest
from clawback.core.scene.mesh import Mesh, area_vectors, triangles_of
from clawback.replay.mtc.sheets import Sheets, find_sheets

if TYPE_CHECKING:
    import igl

_DOUBTFUL_WINDING = 0.03  # Above the error of the fast approximation.
_SHEET_LIFT_M = 1e-5  # Of two sheets back to back, this makes the one that faces a point the nearer.
_LEVEL = 0.85  # The cosine of the steepest ground.
_SINKING_M = 0.1
_RUG_M = 0.03


class _Soup:
    """Triangles, with the two trees that answer questions about them."""

    def __init__(self, triangles: Floats) -> None:
        self.vertices = np.ascontiguousarray(triangles.reshape(-1, 3), np.float64)
        self.faces = np.arange(len(self.vertices), dtype=np.int64).reshape(-1, 3)

    @cached_property
    def _boxes(self) -> "igl.AABB":
        import igl

        tree = igl.AABB()
        tree.init(self.vertices, self.faces)
        return tree

    @cached_property
    def _dipoles(self) -> "igl.FastWindingNumberBVH":
        import igl

        tree = igl.FastWindingNumberBVH()
        tree.init(self.vertices, self.faces, 2)
        return tree

    def nearest(self, points: Floats) -> tuple[Floats, Ints, Floats]:
        """Each point's distance, nearest face, and nearest point on it."""
        squared, faces, closest = self._boxes.squared_distance(self.vertices, self.faces, points)
        return np.sqrt(squared), faces, closest

    def first_hit(self, points: Floats, direction: Floats, reach_m: float) -> Ints:
        """The face that a ray from each point meets first, or -1."""
        directions = np.tile(direction, (len(points), 1))
        faces, distances, _ = self._boxes.intersect_ray_first(self.vertices, self.faces, points, directions)
        return np.where(distances <= reach_m, faces, -1)

    def winding(self, points: Floats) -> Floats:
        if not len(self.faces) or not len(points):
            return np.zeros(len(points))
        winding: Floats = self._dipoles.winding_number(points, 2.0)
        if (doubtful := np.abs(winding - 0.5) < _DOUBTFUL_WINDING).any():
            winding[doubtful] = self._dipoles.winding_number(points[doubtful], 16.0)
        return winding


@dataclass(frozen=True)
class Probes:
    distance_m: Floats
    inside: Bools
    same_side_m: Floats  # Everything nearer than this to the point is on its side.


class Solid:
    """An object. Inside is where its generalised winding number is above 1/2, so it may be open or overlap itself."""

    def __init__(self, meshes: Sequence[Mesh]) -> None:
        self._surface = _Soup(triangles_of(meshes))

    def probe(self, points: Floats) -> Probes:
        distance_m, winding = self._surface.nearest(points)[0], self._surface.winding(points)
        return Probes(distance_m, winding > 0.5, distance_m * _steady_share(winding))

    def depth(self, points: Floats) -> Floats:
        depth_m = np.zeros(len(points))
        if (inside := self._surface.winding(points) > 0.5).any():
            depth_m[inside] = self._surface.nearest(points[inside])[0]
        return depth_m

    def is_underfoot(self, points: Floats, up: Floats) -> Bools:
        """A rug or a mat is ground."""
        return np.full(len(points), np.ptp(self._surface.vertices @ up) < _RUG_M)


def _steady_share(winding: Floats) -> Floats:
    """The share of the distance to an open mesh within which the winding number stays on its side of 1/2.

    It can cross 1/2 in a hole, touching no face. But off the faces it is harmonic, so that while it varies by no more
    than a full turn either way, its slope is at most 1.5 over the distance.
    """
    share: Floats = np.minimum(np.abs(winding - 0.5), 0.5) / 1.5
    return share


class Stage:
    """The building. Its solids count as any object's; behind the nearest face, if that is a sheet, is inside too."""

    def __init__(self, meshes: Sequence[Mesh]) -> None:
        triangles = triangles_of(meshes)
        vectors = area_vectors(triangles)
        areas = np.linalg.norm(vectors, axis=1, keepdims=True)
        real = areas[:, 0] > 0
        triangles, self._normals = triangles[real], vectors[real] / areas[real]
        key = digest(1, hashlib.sha256(triangles.data).hexdigest())
        self._sheets = Sheets(**cached_arrays("sheets", key, lambda: find_sheets(triangles).arrays()))
        is_sheet = self._sheets.is_sheet
        self._sheet_row = np.cumsum(is_sheet) - 1
        self._solids = _Soup(triangles[~is_sheet])
        self._surface = _Soup(triangles + _SHEET_LIFT_M * (self._normals * is_sheet[:, None])[:, None])
        corners = self._surface.vertices
        extent = np.inf if is_sheet.any() else 0.0
        self.bounds_m = np.stack([corners.min(axis=0) - extent, corners.max(axis=0) + extent])

    def probe(self, points: Floats) -> Probes:
        distance_m, faces, closest = self._surface.nearest(points)
        if self._sheets.solids_closed:
            inside, same_side_m = self._in_closed_solid(points, distance_m), distance_m
        else:
            winding = self._solids.winding(points)
            inside, same_side_m = winding > 0.5, distance_m * _steady_share(winding)
        on_sheet = self._sheets.is_sheet[faces]
        inside[on_sheet] |= self._is_behind(points[on_sheet], faces[on_sheet], closest[on_sheet])
        return Probes(np.maximum(distance_m - _SHEET_LIFT_M * (on_sheet & inside), 0.0), inside, same_side_m)

    def depth(self, points: Floats) -> Floats:
        probes = self.probe(points)
        return np.where(probes.inside, probes.distance_m, 0.0)

    def _in_closed_solid(self, points: Floats, distance_m: Floats) -> Bools:
        """No face passes between two points whose empty balls overlap, so one winding number serves a run of them."""
        apart = np.linalg.norm(np.diff(points, axis=0), axis=1) >= 0.99 * (distance_m[:-1] + distance_m[1:])
        starts = np.concatenate([[True], apart])
        run = np.cumsum(starts) - 1
        clearest = np.lexsort((-distance_m, run))[starts]
        inside: Bools = (self._solids.winding(points[clearest]) > 0.5)[run]
        return inside

    def is_underfoot(self, points: Floats, up: Floats) -> Bools:
        """For points inside: whether they went in from above.

        The nearest face alone cannot tell, since floors are made of slabs, with sides and undersides.
        """
        nearest, above = self._surface.nearest(points)[1], self._surface.first_hit(points, up, _SINKING_M)
        covered = (above >= 0) & (np.abs(self._normals[above] @ up) > _LEVEL)
        underfoot: Bools = covered | (self._normals[nearest] @ up > _LEVEL)
        return underfoot

    def _is_behind(self, points: Floats, faces: Ints, closest: Floats) -> Bools:
        """Past a sheet's rim there is no behind."""
        corners = self._surface.vertices[self._surface.faces[faces]] - closest[:, None]
        normals, offsets = self._normals[faces], points - closest
        weights = np.einsum("nck,nk->nc", np.cross(corners[:, [1, 2, 0]], corners[:, [2, 0, 1]]), normals)
        on_edge = weights < 1e-7 * weights.sum(axis=1, keepdims=True)
        feature = np.choose(on_edge.sum(axis=1), [6, 3 + on_edge.argmax(axis=1), on_edge.argmin(axis=1), 6])
        side_normals = self._sheets.normals[self._sheet_row[faces], feature]
        straight_behind = np.einsum("nk,nk->n", offsets, normals) < -0.999 * np.linalg.norm(offsets, axis=1)
        behind: Bools = straight_behind | (np.einsum("nk,nk->n", offsets, side_normals) < -1e-9)
        return behind
