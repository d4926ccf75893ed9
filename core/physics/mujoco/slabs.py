"""A triangle mesh as thin convex slabs, because MuJoCo collides only convex shapes.

Neighbouring coplanar triangles are merged while the result stays convex, so a tessellated wall becomes a few slabs.
Polygons smaller than `DETAIL_M`, such as a door handle's, share one hull for each cube of that size.
"""

from collections import defaultdict

import numpy as np

from clawback.core.arrays import Floats, Ints

THICKNESS_M = 0.002
DETAIL_M = 0.04
_WELD_M = 1e-5
_SMALLEST_M = 1e-4
_COPLANAR_M = 1e-4
_STRAIGHT = 1e-4  # The sine of the greatest inward turn that still counts as a straight edge.


def convex_slabs(triangles: Floats) -> list[Floats]:
    """Each slab's corners: a polygon of the surface, and its copy just behind."""
    edges = np.roll(triangles, -1, axis=1) - triangles
    normals = np.cross(edges[:, 0], edges[:, 1])
    doubled_areas, lengths = np.linalg.norm(normals, axis=1), np.linalg.norm(edges, axis=2)
    keep = doubled_areas > _SMALLEST_M * lengths.max(axis=1, initial=0.0)
    if not keep.any():
        return []
    normals = normals[keep] / doubled_areas[keep, None]
    outlines = _Outlines(triangles[keep], normals, edges[keep] / lengths[keep, :, None])
    outlines.merge(np.argsort(-lengths[keep].ravel(), kind="stable"))
    starts = triangles[keep].reshape(-1, 3)
    slabs, details = [], defaultdict(list)
    for corners in outlines.corners():
        polygon = starts[corners]
        slab = np.concatenate([polygon, polygon - THICKNESS_M * normals[corners[0] // 3]])
        if np.abs(polygon - polygon[0]).max() < DETAIL_M:
            details[tuple((polygon[0] // DETAIL_M).tolist())].append(slab)
        else:
            slabs.append(slab)
    return slabs + [np.concatenate(cell) for cell in details.values()]


def _coplanar_twins(triangles: Floats, normals: Floats) -> Ints:
    """For each half-edge 3 x face + corner, the opposite one of a coplanar neighbour, or -1."""
    _, vertices = np.unique(np.round(triangles.reshape(-1, 3) / _WELD_M).astype(np.int64), axis=0, return_inverse=True)
    start = vertices.reshape(-1, 3).astype(np.int64)
    end, count = np.roll(start, -1, axis=1), int(start.max()) + 1
    keys, opposite = (start * count + end).ravel(), (end * count + start).ravel()
    order = np.argsort(keys, kind="stable")
    twins = order[np.minimum(np.searchsorted(keys[order], opposite), len(keys) - 1)]
    own, other = np.arange(len(keys)) // 3, twins // 3
    heights = np.einsum("eij,ej->ei", triangles[other] - triangles[own, :1], normals[own])
    parallel = np.einsum("ej,ej->e", normals[own], normals[other]) > 1 - 1e-7
    good = (keys[twins] == opposite) & parallel & (np.abs(heights).max(axis=1) < _COPLANAR_M)
    return np.where(good & good[twins] & (twins[twins] == np.arange(len(keys))), twins, -1)


class _Outlines:
    """Convex polygons as rings of half-edges, at first one a triangle."""

    def __init__(self, triangles: Floats, normals: Floats, directions: Floats) -> None:
        edges = np.arange(3 * len(triangles)).reshape(-1, 3)
        self._twin: list[int] = _coplanar_twins(triangles, normals).tolist()
        self._next: list[int] = np.roll(edges, -1, axis=1).ravel().tolist()
        self._previous: list[int] = np.roll(edges, 1, axis=1).ravel().tolist()
        self._direction: list[list[float]] = directions.reshape(-1, 3).tolist()
        self._inward: list[list[float]] = np.cross(normals[:, None], directions).reshape(-1, 3).tolist()
        self._gone = [False] * edges.size

    def merge(self, order: Ints) -> None:
        """Remove shared edges, longest first, until no more can go."""
        waiting = [edge for edge in order.tolist() if self._twin[edge] > edge]
        while len(left := [edge for edge in waiting if not self._gone[edge] and not self._join(edge)]) < len(waiting):
            waiting = left

    def corners(self) -> list[list[int]]:
        """For each polygon, the half-edges that start at a corner."""
        seen, polygons = self._gone.copy(), []
        for edge in range(len(seen)):
            ring = []
            while not seen[edge]:
                seen[edge] = True
                ring.append(edge)
                edge = self._next[edge]
            if ring:
                corners = [edge for edge in ring if not self._is_straight(self._previous[edge], edge)]
                polygons.append(corners if len(corners) >= 3 else ring)
        return polygons

    def _join(self, edge: int) -> bool:
        """Join the two polygons along the whole straight border that holds `edge`, if the result is convex."""
        twin, following, previous = self._twin, self._next, self._previous
        border = [edge]
        while twin[following[border[-1]]] == previous[twin[border[-1]]] and following[border[-1]] != edge:
            border.append(following[border[-1]])
        border.reverse()
        while twin[previous[border[-1]]] == following[twin[border[-1]]] and previous[border[-1]] != border[0]:
            border.append(previous[border[-1]])
        first, last = border[-1], border[0]
        joints = (previous[first], following[twin[first]]), (previous[twin[last]], following[last])
        if not all(_dot(self._inward[a], self._direction[b]) > _STRAIGHT or self._is_straight(a, b) for a, b in joints):
            return False
        for before, after in joints:
            following[before], previous[after] = after, before
        for shared in border:
            self._gone[shared] = self._gone[twin[shared]] = True
        return True

    def _is_straight(self, before: int, after: int) -> bool:
        direction = self._direction[after]
        return abs(_dot(self._inward[before], direction)) <= _STRAIGHT and _dot(self._direction[before], direction) > 0


def _dot(a: list[float], b: list[float]) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
