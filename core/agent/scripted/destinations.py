"""Where a route may end: beside a goal, or in front of a part of it that makes a good seat."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clawback.core import quaternion
from clawback.core.agent.scripted.relief import SEATED_ROOM_M, Grid, Relief, rasterise
from clawback.core.agent.scripted.terrain import MAX_STEP_M, Terrain, solid_objects
from clawback.core.arrays import Floats, Ints
from clawback.core.scene.dataset import Instance, Scene

_ARRIVAL_M = 0.42  # From the pelvis: one slow step short of touching.
_FARTHEST_M = 1.3
_SHORTFALL_COST = 60  # Metres of walking that are worth it, to end a metre nearer.
_JOINTS_M = (0.05, 1.6)  # The heights that a standing body's joints span.
_WALL_M = 2.0

_SEAT_HEIGHTS_M = (0.15, 0.85)
_TURNING_ROOM_M = (0.42, 0.27)  # From a seat's edge to where the route ends: by choice, and in a tight place.
_SEAT_PATCH = np.stack(np.meshgrid(np.arange(0.1, 0.36, 0.05), np.arange(-0.2, 0.21, 0.1)), -1)  # (in, across)


@dataclass(frozen=True)
class Seat:
    goal: int
    edge: Floats  # The (x, z) on its rim that will be behind the knees.
    outward: Floats
    height_m: float
    floor_m: float
    node: int  # Where to stand and turn round.
    cost: float
    surface: Relief  # Of the goal alone.


def places_beside(terrain: Terrain, low: Floats, high: Floats) -> tuple[Ints, Floats]:
    """The nodes near a box and on its side of any wall or ceiling, with a cost for how far short each one is."""
    xz, y = terrain.xz, terrain.y
    nodes, across = terrain.nodes_around(low, high, _FARTHEST_M)
    upward = np.maximum(np.maximum(low[1] - y[nodes] - _JOINTS_M[1], y[nodes] + _JOINTS_M[0] - high[1]), 0)
    gap = np.hypot(across, upward)
    under_ceiling = terrain.relief.heights(xz[nodes], low[1] - SEATED_ROOM_M) > y[nodes]
    near = (gap < _FARTHEST_M) & (across > 0.2) & (y[nodes] < low[1] + 2 * MAX_STEP_M) & ~under_ceiling
    nodes, gap = nodes[near], gap[near]
    line = xz[nodes, None] + ((low + high)[::2] / 2 - xz[nodes, None]) * np.linspace(0, 1, 48)[:, None]
    outside = ((line < low[::2]) | (line > high[::2])).any(axis=-1)
    spans = terrain.relief.at(line, y[nodes, None])
    wall = (terrain.relief.top_m[spans] > y[nodes, None] + _WALL_M) & (terrain.relief.owner[spans] == 0)
    in_sight = ~(wall & outside).any(axis=1)
    return nodes[in_sight], _SHORTFALL_COST * np.maximum(gap[in_sight] - _ARRIVAL_M, 0)


def find_seats(terrain: Terrain, scene: Scene, goal: int) -> list[Seat]:
    """Every place on a goal's four sides that could be sat on, whatever way its asset calls the front."""
    ((_, triangles),) = solids = list(solid_objects(scene, [goal]))
    if not len(triangles):
        return []
    surface = rasterise(Grid.around(triangles.reshape(-1, 3)), solids)
    base_m = float(triangles[..., 1].min())
    seats = []
    for outward, edges, off_centre_m in _rims(scene.instances[goal], surface, base_m):
        for room_m in _TURNING_ROOM_M:
            # A toilet may hang on its wall, so the floor is looked for a little below the goal too.
            nodes = np.max([terrain.nodes_at(edges + room_m * outward, base_m - drop) for drop in (0, 0.3)], axis=0)
            for edge, node, aside in zip(edges[nodes >= 0], nodes[nodes >= 0], off_centre_m[nodes >= 0], strict=True):
                floor_m = float(terrain.y[node])
                height_m, cost = _comfort(terrain.relief, surface, edge, outward, floor_m)
                if _SEAT_HEIGHTS_M[0] <= height_m <= _SEAT_HEIGHTS_M[1]:
                    cost += 1.5 * aside + 8 * (_TURNING_ROOM_M[0] - room_m)
                    seats.append(Seat(goal, edge, outward, height_m, floor_m, int(node), cost, surface))
    return seats


def _rims(instance: Instance, surface: Relief, base_m: float) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each side: its outward direction, points on the rim, and how far each is from the side's middle."""
    axes = quaternion.to_matrix(instance.rotation_xyzw).T
    level = axes[np.argmin(np.abs(axes[:, 1]).round(3)), ::2]
    x, z = level / np.linalg.norm(level)
    radius = float(np.linalg.norm(instance.half_extents_m)) + 0.1
    aside = np.arange(-np.floor(radius / 0.1), radius / 0.1) * 0.1
    inward = np.arange(radius, -radius, -0.02)
    for outward in np.array([(x, z), (-z, x), (-x, -z), (z, -x)]):
        points = instance.position[::2] + aside[:, None, None] * _beside(outward) + inward[:, None] * outward
        solid = surface.heights(points, base_m) > base_m + 0.1
        hit = np.flatnonzero(solid.any(axis=1))
        yield outward, points[hit, solid.argmax(axis=1)[hit]], np.abs(aside[hit])


def _beside(direction: Floats) -> Floats:
    return np.array([direction[1], -direction[0]])


def _comfort(scene: Relief, surface: Relief, edge: Floats, outward: Floats, floor_m: float) -> tuple[float, float]:
    """A seat's height, and a cost that is low if it is level, bare, of a chair's height, and has a back."""
    patch = edge - _SEAT_PATCH[..., :1] * outward + _SEAT_PATCH[..., 1:] * _beside(outward)
    own = np.maximum(surface.heights(patch, floor_m) - floor_m, 0)
    height_m = float(np.median(own[1:-1, 1:-1]))
    in_the_way = max(float(np.maximum(own, scene.heights(patch, floor_m) - floor_m).max()) - height_m - 0.03, 0)
    uneven = float(np.abs(own[1:-1] - height_m).mean())
    behind = surface.heights(edge - np.arange(0.4, 1.0, 0.05)[:, None] * outward, floor_m) - floor_m
    backless = behind.max() < height_m + 0.15
    return height_m, 40 * min(in_the_way, 0.5) + 20 * uneven + 6 * abs(height_m - 0.45) + 2.0 * backless
