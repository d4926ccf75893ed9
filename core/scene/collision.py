"""What the stage and objects collide as, whatever the engine."""

import functools
import itertools
from pathlib import Path

import numpy as np

from clawback.core.arrays import Floats
from clawback.core.files import sha256_file
from clawback.core.scene.dataset import Instance
from clawback.core.scene.mesh import Mesh, triangles_of
from clawback.core.scene.mesh_files import load_meshes

BOX_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_THINNEST_M = 0.001


def world_triangles(instance: Instance, *, collision: bool) -> Floats:
    """(F, 3, 3): the collision or render mesh where the scene file puts it."""
    meshes = load_meshes(instance.collision_asset if collision else instance.render_asset)
    return triangles_of([mesh.transformed(instance.world_from_asset) for mesh in meshes])


def object_hulls(instance: Instance) -> list[Floats]:
    """The corners of each convex piece in the object's own frame: one piece a primitive of its collision asset."""
    config = instance.config
    if not config.is_collidable:
        return []
    if config.use_bounding_box_for_collision:
        return [hull_corners(BOX_CORNERS * instance.half_extents_m)]
    linear, shift = instance.local_from_asset[:3, :3], instance.local_from_asset[:3, 3]
    path = instance.collision_asset
    pieces = [points @ linear.T + shift for points in _pieces(path, sha256_file(path))]
    if config.join_collision_meshes and pieces:
        pieces = [np.concatenate(pieces)]
    return [hull_corners(piece) for piece in pieces]


@functools.lru_cache(maxsize=128)
def _pieces(path: Path, _sha256: str) -> tuple[Floats, ...]:
    """Many instances share an asset."""
    return tuple(used_vertices(mesh) for mesh in load_meshes(path) if len(mesh.faces))


def used_vertices(mesh: Mesh) -> Floats:
    """Primitives may share one vertex buffer."""
    return mesh.vertices[np.unique(mesh.faces)].astype(np.float64)


def hull_corners(points: Floats) -> Floats:
    """The convex hull's vertices. A flat piece, such as a pane or a leaf, gets a millimetre's thickness."""
    from scipy.spatial import ConvexHull

    centred = points - points.mean(axis=0)
    for axis in np.linalg.eigh(centred.T @ centred)[1].T:
        if np.ptp(centred @ axis) < _THINNEST_M:
            points = np.concatenate([points - axis * _THINNEST_M / 2, points + axis * _THINNEST_M / 2])
    corners: Floats = points[np.sort(ConvexHull(points).vertices)]
    return corners
