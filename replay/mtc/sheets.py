"""Telling a stage's solids from its sheets: floors and walls with one side, which enclose nothing."""

from dataclasses import dataclass, fields

import numpy as np

from clawback.core.arrays import Array, Bools, Floats, Ints
from clawback.core.scene.mesh import area_vectors

_WELD_M = 1e-5
_PROBES = 8
_PROBE_DEPTH_M = 1e-5
# Just behind a flat sheet its own winding number is 1/2, behind a room's walls less, and in a lidless box about 5/6.
_ENCLOSING = 0.7


@dataclass(frozen=True)
class Sheets:
    """Which faces are sheets, and for those faces the normals that give the side. A rim has a normal of zero."""

    is_sheet: Bools  # (F,)
    normals: Floats  # (S, 7, 3): at the three corners, on the three opposite edges, and on the face.
    solids_closed: Bools  # ()

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def find_sheets(triangles: Floats) -> Sheets:
    corners = _row_ids(np.round(triangles.reshape(-1, 3) / _WELD_M).astype(np.int64)).reshape(-1, 3)
    starts, ends = corners[:, [1, 2, 0]], corners[:, [2, 0, 1]]
    edges = _row_ids(np.stack([np.minimum(starts, ends).ravel(), np.maximum(starts, ends).ravel()], 1)).reshape(-1, 3)
    directions = np.sign(ends - starts)
    unmatched = np.bincount(edges.ravel(), directions.ravel())[edges] != 0
    pieces = _pieces(edges)
    closed = np.bincount(pieces, unmatched.any(axis=1)) == 0
    solid = _encloses(triangles, pieces, closed)
    is_sheet = ~(solid | _is_cavity(triangles, pieces, solid, closed))[pieces]
    normals = _side_normals(triangles[is_sheet], corners[is_sheet], edges[is_sheet], unmatched[is_sheet])
    return Sheets(is_sheet, normals.astype(np.float32), np.asarray(closed[solid].all()))


def _row_ids(rows: Ints) -> Ints:
    """Small numbers that are equal where the rows are."""
    order = np.lexsort(rows.T)
    ids = np.zeros(len(rows), np.int64)
    ids[order[1:]] = np.cumsum(np.diff(rows[order], axis=0).any(axis=1))
    return ids


def _pieces(edges: Ints) -> Ints:
    """For each face, a number that it shares with all that hang together with it by edges."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = int(edges.max()) + 1
    joined = coo_array((np.ones(2 * len(edges)), (edges[:, :2].ravel(), edges[:, 1:].ravel())), (count, count))
    pieces: Ints = connected_components(joined.tocsr(), directed=False)[1][edges[:, 0]]
    return pieces


def _encloses(triangles: Floats, pieces: Ints, closed: Bools) -> Bools:
    """A closed piece does if its volume is positive; an open one if it winds around the points just behind it."""
    vectors = area_vectors(triangles)
    areas, centres = np.linalg.norm(vectors, axis=1), triangles.mean(axis=1)
    piece_areas = np.bincount(pieces, areas)
    volumes = np.bincount(pieces, np.einsum("fk,fk->f", centres - centres.mean(axis=0), vectors)) / 3
    order = np.argsort(pieces, kind="stable")
    running, before = np.cumsum(areas[order]), np.cumsum(piece_areas) - piece_areas
    rimmed = ~closed[pieces]
    winding = np.zeros(len(closed))
    for share in (np.arange(_PROBES) + 0.5) / _PROBES:
        faces = order[np.searchsorted(running, before + share * piece_areas).clip(max=len(order) - 1)]
        probes = centres[faces] - vectors[faces] * (_PROBE_DEPTH_M / areas[faces, None])
        turns = _solid_angles(triangles[rimmed] - probes[pieces[rimmed], None]) / (4 * np.pi)
        winding += np.bincount(pieces[rimmed], turns, len(closed)) / _PROBES
    return np.where(closed, volumes > _WELD_M * piece_areas, winding > _ENCLOSING)


def _solid_angles(triangles: Floats) -> Floats:
    """Seen from the origin, and positive from behind (Van Oosterom and Strackee)."""
    a, b, c = np.moveaxis(triangles / np.linalg.norm(triangles, axis=2, keepdims=True).clip(1e-30), 1, 0)
    angles: Floats = 2 * np.arctan2((a * np.cross(b, c)).sum(axis=1), 1 + (a * b + b * c + c * a).sum(axis=1))
    return angles


def _is_cavity(triangles: Floats, pieces: Ints, solid: Bools, closed: Bools) -> Bools:
    """An inward-facing shell within a solid is a room hollowed out of it, and belongs to the solid."""
    hollow: Bools = closed & ~solid
    if not (hollow.any() and solid.any()):
        return np.zeros_like(hollow)
    import igl

    probes = triangles[np.unique(pieces, return_index=True)[1][hollow]]
    vectors = area_vectors(probes)
    ahead = probes.mean(axis=1) + vectors * (100 * _WELD_M / np.linalg.norm(vectors, axis=1, keepdims=True))
    vertices = triangles[solid[pieces]].reshape(-1, 3)
    hollow[hollow.copy()] = igl.fast_winding_number(vertices, np.arange(len(vertices)).reshape(-1, 3), ahead) > 0.5
    return hollow


def _side_normals(triangles: Floats, corners: Ints, edges: Ints, rim: Bools) -> Floats:
    """Angle-weighted pseudonormals (Baerentzen and Aanaes), which give the right side in creases too."""
    vectors = area_vectors(triangles)
    normals = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    ahead, behind = np.roll(triangles, -1, axis=1) - triangles, np.roll(triangles, 1, axis=1) - triangles
    angles = np.arctan2(np.linalg.norm(np.cross(ahead, behind), axis=2), (ahead * behind).sum(axis=2))

    def pooled(ids: Ints, weights: Floats, on_rim: Bools) -> Floats:
        sums = [np.bincount(ids.ravel(), (weights * normals[:, [axis]]).ravel())[ids] for axis in range(3)]
        return np.where(np.isin(ids, ids[on_rim])[..., None], 0.0, np.stack(sums, axis=2))

    at_corners = pooled(corners, angles, np.roll(rim, 1, axis=1) | np.roll(rim, -1, axis=1))
    return np.concatenate([at_corners, pooled(edges, np.ones_like(angles), rim), normals[:, None]], axis=1)
