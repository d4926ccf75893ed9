"""The building itself: floors, walls with doorways, ceilings and stairs."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from clawback.core.arrays import Floats
from clawback.core.scene.generated import shapes
from clawback.core.scene.generated.furniture import OAK, WHITE
from clawback.core.scene.generated.layout import (
    DOOR_HEIGHT_M,
    DOOR_WIDTH_M,
    RISE_M,
    RUN_M,
    STEPS,
    WALL_M,
    Door,
    Kind,
    Rect,
    Room,
    Spot,
    Wall,
)
from clawback.core.scene.generated.light import ROOM_LIGHT, baked
from clawback.core.scene.generated.textures import fabric, glow, paint, planks, stripes, tiles
from clawback.core.scene.mesh import Material, Mesh

STAIR_WIDTH_M = 1.5
_FOUNDATION_M = -0.1
_TEXTURE_M = 1.6  # What one repeat of a floor's or a wall's texture covers.
_SHADOW_CELL_M = 0.2


def build_stage(room: Room, shadows: Sequence[Rect]) -> tuple[list[Mesh], list[Mesh]]:
    """What is seen of a room, and what is collided with. The floor is darker around each of `shadows`."""
    floor, paper = _finishes()[room.kind]
    outline = room.inside.grown(WALL_M)
    solids = [_block(outline, _FOUNDATION_M, room.floor_m), _block(outline, room.ceiling_m, room.ceiling_m + 0.1)]
    looks = [_floor(room, floor, shadows), _ceiling(room)]
    for wall in room.walls:
        for spot, length, low, high in _stretches(room, wall):
            slab = _block(spot.rect(length, -WALL_M, 0), low, high, paper)
            solids.append(slab)
            looks.append(baked(slab, ROOM_LIGHT, np.interp(slab.vertices[:, 1], (-0.1, room.ceiling_m), (0.82, 1))))
            if low < 0:
                looks.append(_block(spot.rect(length - 0.004, 0, 0.014), room.floor_m, room.floor_m + 0.1, WHITE))
    for door in room.doors:
        looks += _door_frame(door)
        for spot, depth, top in _steps(room, door):
            solids.append(_block(spot.rect(STAIR_WIDTH_M, 0, depth), _FOUNDATION_M, top))
            looks.append(_block(spot.rect(STAIR_WIDTH_M, 0, depth), room.floor_m, top - 0.03, WHITE))
            looks.append(_block(spot.rect(STAIR_WIDTH_M + 0.03, 0, depth + 0.015), top - 0.03, top, OAK))
    looks = [mesh if mesh.colors is not None else baked(mesh, ROOM_LIGHT) for mesh in looks]
    return looks, [Mesh(solid.vertices, solid.faces) for solid in solids]


def stairs_reach_m(room: Room, door: Door) -> float:
    """How far into the room a door's stairs come."""
    return (STEPS + 1) * RUN_M if door.sill_m > room.floor_m else 0.0


@functools.cache
def _finishes() -> dict[Kind, tuple[Material, Material]]:
    return {
        "living": (paint("dfb98b", planks()), paint("e3ebe4", fabric())),
        "kitchen": (paint("dcd3c3", tiles()), paint("fff3d6", fabric())),
        "study": (paint("b98a5e", planks()), paint("a9c2b0", stripes())),
        "bedroom": (paint("cfc2b0", fabric()), paint("b7c6da", stripes())),
        "hall": (paint("d3a672", planks()), paint("f6e3d2", stripes())),
        "bathroom": (paint("8da3ab", tiles()), paint("dff0f0", tiles())),
    }


def _block(rect: Rect, low: float, high: float, material: Material = shapes.PLAIN) -> Mesh:
    x, z = rect.centre
    return shapes.box((rect.x1 - rect.x0, high - low, rect.z1 - rect.z0), (x, (low + high) / 2, z), material)


def _stretches(room: Room, wall: Wall) -> Iterator[tuple[Spot, float, float, float]]:
    """The middle, length, bottom and top of each solid part of a wall."""
    length = wall.length_m + 2 * WALL_M
    if not (door := wall.door):
        yield wall.middle, length, _FOUNDATION_M, room.ceiling_m
        return
    yield door.spot, DOOR_WIDTH_M, door.sill_m + DOOR_HEIGHT_M, room.ceiling_m
    for side in (-1, 1):
        end = wall.middle.moved(left=side * length / 2)
        stretch = abs(end.x - door.spot.x) + abs(end.z - door.spot.z) - DOOR_WIDTH_M / 2
        yield end.moved(left=-side * stretch / 2), stretch, _FOUNDATION_M, room.ceiling_m


def _door_frame(door: Door) -> list[Mesh]:
    top, near, far = door.sill_m + DOOR_HEIGHT_M, -WALL_M, 0.02
    jambs = [door.spot.moved(left=side * (DOOR_WIDTH_M / 2 + 0.035)).rect(0.08, near, far) for side in (-1, 1)]
    lintel = _block(door.spot.rect(DOOR_WIDTH_M + 0.15, near, far), top - 0.005, top + 0.08, WHITE)
    return [lintel, *(_block(jamb, door.sill_m, top - 0.005, WHITE) for jamb in jambs)]


def _steps(room: Room, door: Door) -> Iterator[tuple[Spot, float, float]]:
    """The back edge, depth and top of each step. The top one is a landing, which runs on into the doorway."""
    for step in range(STEPS if stairs_reach_m(room, door) else 0):
        back = (step + 1) * RUN_M if step else -WALL_M
        yield door.spot.moved(ahead=back), (step + 2) * RUN_M - back, door.sill_m - step * RISE_M


def _floor(room: Room, material: Material, shadows: Sequence[Rect]) -> Mesh:
    outline, inside = room.inside.grown(WALL_M), room.inside
    xs, zs = (
        np.linspace(start, end, round(abs(end - start) / _SHADOW_CELL_M) + 1)
        for start, end in ((outline.x0, outline.x1), (outline.z1, outline.z0))
    )
    x, z = (axis.ravel() for axis in np.meshgrid(xs, zs))
    light = 1 - 0.16 * np.clip(1 + _distance(inside, x, z) / 0.5, 0, 1)
    for shadow in shadows:
        light *= 1 - 0.36 * np.clip((0.2 - _distance(shadow, x, z)) / 0.35, 0, 1)
    vertices = np.column_stack([x, np.full(len(x), room.floor_m), z])
    normals = np.tile([0.0, 1.0, 0.0], (len(x), 1))
    floor = Mesh(vertices, shapes.grid_faces(len(zs), len(xs)), normals, vertices[:, ::2] / _TEXTURE_M, material)
    return baked(floor, ROOM_LIGHT, light)


def _distance(rect: Rect, x: Floats, z: Floats) -> Floats:
    """To a rectangle's edge, along the nearer axis, and negative inside it."""
    distance: Floats = np.max([rect.x0 - x, x - rect.x1, rect.z0 - z, z - rect.z1], axis=0)
    return distance


def _ceiling(room: Room) -> Mesh:
    """It faces down only, so a camera above the home sees through it."""
    outline, (x, z) = room.inside.grown(WALL_M), room.inside.centre
    sheet = shapes.panel(outline.x1 - outline.x0, outline.z1 - outline.z0, (0, 0, 0), glow("f4f3ef"))
    return shapes.moved(sheet, (x, room.ceiling_m, z), (90, 0, 0))
