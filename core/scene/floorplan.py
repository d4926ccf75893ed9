"""A scene seen from above, small enough to keep in every recording."""

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.header import Goal
from clawback.core.scene.collision import BOX_CORNERS, world_triangles
from clawback.core.scene.dataset import Instance, Scene
from clawback.core.state import FloorPlan

_WALL_HEIGHT_M = 0.703  # Below most windows, and unlikely to pass exactly through a vertex.
_FURNITURE_BAND_M = (0.1, 1.2)


def floor_plan(scene: Scene, floor_height_m: float) -> FloorPlan:
    """The stage cut just above the floor, and the boxes of fixed objects that stand on that storey."""
    walls = _cut(world_triangles(scene.stage, collision=False), floor_height_m + _WALL_HEIGHT_M)
    low, high = np.add(_FURNITURE_BAND_M, floor_height_m)
    footprints = []
    for instance in scene.instances[1:]:
        heights = quaternion.rotate(instance.rotation_xyzw, BOX_CORNERS * instance.half_extents_m)[:, 1]
        if instance.motion != "DYNAMIC" and low - heights.max() < instance.position[1] < high - heights.min():
            footprints.append(footprint(instance))
    return FloorPlan(_to_millimetres(walls), _to_millimetres(np.reshape(footprints, (-1, 4, 2))))


def _cut(triangles: Floats, height: float) -> Floats:
    above = triangles[..., 1] > height
    crosses = above != np.roll(above, -1, axis=1)  # Two edges of a triangle, or none.
    start, end = triangles[crosses], np.roll(triangles, -1, axis=1)[crosses]
    fraction = (height - start[:, 1:2]) / (end[:, 1:2] - start[:, 1:2])
    return np.reshape((start + fraction * (end - start))[:, ::2], (-1, 2, 2))


def footprint(box: Instance | Goal) -> Floats:
    """(4, 2): the box's middle section across its most nearly vertical axis."""
    axes = quaternion.to_matrix(box.rotation_xyzw).T
    sides = np.delete(axes * np.reshape(box.half_extents_m, (3, 1)), np.abs(axes[:, 1]).argmax(), axis=0)
    corners: Floats = box.position + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ sides
    return corners[:, ::2]


def _to_millimetres(points: Floats) -> Floats:
    """Multiples of 1/1024 m, which compress well."""
    return (np.round(points * 1024) / 1024).astype(np.float32)
