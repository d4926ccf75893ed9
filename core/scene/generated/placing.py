"""Finding free places in a room, so that furniture overlaps nothing and blocks no door."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from clawback.core.arrays import Vector
from clawback.core.scene.generated.layout import DOOR_WIDTH_M, Rect, Room, Spot, Wall
from clawback.core.scene.generated.piece import Piece
from clawback.core.scene.generated.stage import STAIR_WIDTH_M, stairs_reach_m

Item = TypeVar("Item")

STAGE_MARGIN_M = 0.02
_WALL_GAP_M = 0.04
_SILL_M = 0.9  # Furniture taller than this would hide a window or a painting.
_SLOT_M = 0.24


@dataclass(frozen=True)
class Placed:
    piece: Piece
    spot: Spot
    y: float
    scale: Vector = (1.0, 1.0, 1.0)
    dynamic: bool = False

    @property
    def footprint(self) -> Rect:
        width, depth = self.piece.size[0] * abs(self.scale[0]), self.piece.size[2] * abs(self.scale[2])
        return self.spot.rect(width, -depth / 2, depth / 2)


class Furnisher:
    """One room's objects so far. Only `Random.random` is drawn on, whose sequence Python promises to keep."""

    def __init__(self, room: Room, rng: Random) -> None:
        self.room, self.rng = room, rng
        self.placed: list[Placed] = []
        self.taken = [
            door.spot.rect(STAIR_WIDTH_M, 0, reach) for door in room.doors if (reach := stairs_reach_m(room, door))
        ]
        self.clear = [door.spot.rect(DOOR_WIDTH_M + 0.4, 0, stairs_reach_m(room, door) + 1.2) for door in room.doors]
        self._hung = list(self.clear)

    def pick(self, items: Sequence[Item]) -> Item:
        return items[int(self.rng.random() * len(items))]

    def shuffled(self, items: Sequence[Item]) -> list[Item]:
        return sorted(items, key=lambda _: self.rng.random())

    def put(
        self, piece: Piece, spot: Spot, above: float = 0.0, scale: Vector = (1, 1, 1), *, dynamic: bool = False
    ) -> Placed:
        """Place without a check. A dynamic object on the floor starts where it would rest, on the stage's margin."""
        y = self.room.floor_m + (above or (STAGE_MARGIN_M if dynamic else 0.0))
        placed = Placed(piece, spot, round(y, 4), scale, dynamic)
        self.placed.append(placed)
        if piece.solids and not above:
            self.taken.append(placed.footprint)
        if above + piece.size[1] * scale[1] > _SILL_M:
            self._hung.append(placed.footprint)
        return placed

    def fits(self, rect: Rect, *, walkable: bool = False) -> bool:
        """Whether `rect` is free to stand something on, or just to walk over."""
        others = self.taken if walkable else self.taken + self.clear
        return self.room.inside.holds(rect) and not any(map(rect.overlaps, others))

    def wall_spot(self, width: float, depth: float, access: float, walls: Sequence[Wall] = ()) -> Spot | None:
        """The middle of a free place with its back to a wall. The `access` metres in front of it are kept clear."""
        for spot in self._along(walls or self.room.walls, width):
            spot = spot.moved(ahead=_WALL_GAP_M + depth / 2)
            front = spot.rect(width, depth / 2, depth / 2 + access)
            if self.fits(spot.rect(width + 0.06, -depth / 2, depth / 2)) and self.fits(front, walkable=True):
                self.clear.append(front)
                return spot
        return None

    def by_wall(self, piece: Piece, access: float = 0.8, scale: Vector = (1, 1, 1), *, dynamic: bool = False) -> None:
        """Place if there is room."""
        if spot := self.wall_spot(piece.size[0] * abs(scale[0]), piece.size[2] * scale[2], access):
            self.put(piece, spot, scale=scale, dynamic=dynamic)

    def open_spot(self, width: float, depth: float, around: float) -> Spot | None:
        """A free place near the middle, with `around` metres to walk on every side."""
        x, z = self.room.inside.centre
        for attempt in range(80):
            reach = 0.2 + attempt / 40
            spot = Spot(x, z, self.pick((0, 90))).moved(*(self.rng.uniform(-reach, reach) for _ in range(2)))
            rect = spot.rect(width, -depth / 2, depth / 2)
            if self.fits(rect) and self.fits(rect.grown(around), walkable=True):
                self.clear.append(rect.grown(around))
                return spot
        return None

    def hang(self, piece: Piece, walls: Sequence[Wall], scale: Vector = (1, 1, 1)) -> None:
        width = piece.size[0] * abs(scale[0])
        for spot in self._along(walls, width + 0.4):
            if not any(map(spot.rect(width + 0.2, 0, 0.5).overlaps, self._hung)):
                self.put(piece, spot.moved(ahead=piece.size[2] / 2 + 0.002), scale=scale)
                return

    def surface_slots(self) -> list[tuple[Spot, float]]:
        """Free places for small things on the furniture, with their heights, in a random order."""
        slots = []
        for host in self.placed:
            if host.piece.top_m:
                guests = [other.footprint for other in self.placed if other.y > host.y]
                columns, rows = (max(int((host.piece.size[axis] - 0.02) / _SLOT_M), 1) for axis in (0, 2))
                for slot in range(columns * rows):
                    left, ahead = slot % columns - (columns - 1) / 2, slot // columns - (rows - 1) / 2
                    spot = host.spot.moved(left * _SLOT_M, ahead * _SLOT_M)
                    if not any(map(spot.rect(_SLOT_M, -_SLOT_M / 2, _SLOT_M / 2).overlaps, guests)):
                        slots.append((spot, host.piece.top_m * host.scale[1]))
        return self.shuffled(slots)

    def _along(self, walls: Sequence[Wall], width: float) -> Iterator[Spot]:
        for wall in self.shuffled(walls):
            reach = math.floor(((wall.length_m - width) / 2 - 0.05) / 0.15)
            for notch in self.shuffled(range(-reach, reach + 1)):
                yield wall.middle.moved(left=notch * 0.15)
