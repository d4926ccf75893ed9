"""The floor plan: rooms on a grid, joined by doors, with a flight of stairs up to each bedroom."""

import heapq
import math
from dataclasses import dataclass, field
from random import Random
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["living", "kitchen", "study", "bedroom", "hall", "bathroom"]
Cell: TypeAlias = tuple[int, int]

WALL_M = 0.06  # Each room's share of a wall's thickness.
DOOR_WIDTH_M, DOOR_HEIGHT_M = 1.15, 2.2
STEPS, RISE_M, RUN_M = 4, 0.17, 0.3
HEIGHT_M = 3.0

# A large home repeats this block of six rooms.
_BLOCK: tuple[tuple[Kind, ...], ...] = (("living", "kitchen", "study"), ("bedroom", "hall", "bathroom"))
_WIDTHS_M, _DEPTHS_M = (6.2, 4.9, 3.6), (5.3, 4.6)
_DOORS = {
    frozenset(pair.split("-"))
    for pair in ("living-kitchen", "kitchen-study", "study-living", "kitchen-hall", "hall-bedroom", "hall-bathroom")
}


@dataclass(frozen=True)
class Rect:
    x0: float
    z0: float
    x1: float
    z1: float

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.z0 + self.z1) / 2

    def grown(self, metres: float) -> "Rect":
        return Rect(self.x0 - metres, self.z0 - metres, self.x1 + metres, self.z1 + metres)

    def overlaps(self, other: "Rect") -> bool:
        return self.x0 < other.x1 and other.x0 < self.x1 and self.z0 < other.z1 and other.z0 < self.z1

    def holds(self, other: "Rect") -> bool:
        return self.x0 <= other.x0 and other.x1 <= self.x1 and self.z0 <= other.z0 and other.z1 <= self.z1


@dataclass(frozen=True)
class Spot:
    """A place on the floor and a heading: 0 faces +Z, and 90 faces +X."""

    x: float
    z: float
    degrees: float = 0.0

    def moved(self, left: float = 0.0, ahead: float = 0.0, degrees: float = 0.0) -> "Spot":
        sine, cosine = math.sin(math.radians(self.degrees)), math.cos(math.radians(self.degrees))
        x, z = self.x + left * cosine + ahead * sine, self.z - left * sine + ahead * cosine
        return Spot(round(x, 4), round(z, 4), self.degrees + degrees)

    def rect(self, width: float, near: float, far: float) -> Rect:
        """The box around a strip that runs from `near` to `far` ahead."""
        corners = [self.moved(left, ahead) for left in (-width / 2, width / 2) for ahead in (near, far)]
        xs, zs = [corner.x for corner in corners], [corner.z for corner in corners]
        return Rect(min(xs), min(zs), max(xs), max(zs))


@dataclass(frozen=True)
class Door:
    spot: Spot  # The middle of the opening, on the wall's face, looking into the room.
    sill_m: float
    leads_to: Kind


@dataclass
class Wall:
    middle: Spot  # On its face, looking into the room.
    length_m: float
    outside: bool
    door: Door | None = None


@dataclass
class Room:
    kind: Kind
    inside: Rect
    walls: list[Wall] = field(default_factory=list)  # Facing 0, 90, 180 and 270 degrees.

    @property
    def floor_m(self) -> float:
        return _floor_m(self.kind)

    @property
    def ceiling_m(self) -> float:
        return HEIGHT_M + _floor_m("bedroom" if self.kind == "hall" else self.kind)

    @property
    def doors(self) -> list[Door]:
        return [wall.door for wall in self.walls if wall.door]


def lay_out(count: int, rng: Random) -> list[Room]:
    """`count` rooms that can all be reached. The first six are one of each kind."""
    blocks = math.ceil(count / 6)
    across = math.ceil(math.sqrt(blocks))
    cells = _grow(count, across)
    xs = _lines(_WIDTHS_M * across, rng)
    zs = _lines(_DEPTHS_M * math.ceil(blocks / across), rng)
    rooms = {(i, j): Room(_kind((i, j)), Rect(xs[i], zs[j], xs[i + 1], zs[j + 1]).grown(-WALL_M)) for i, j in cells}
    shifts: dict[frozenset[Cell], float] = {}
    for cell, room in rooms.items():
        for side, beyond in enumerate(_around(cell)):
            wall = _wall(room.inside, side, outside=beyond not in rooms)
            if beyond in rooms and _has_door(cell, beyond):
                # Off centre, which leaves a long stretch of wall to furnish.
                shift = (wall.length_m / 2 - rng.uniform(1.25, 1.6)) * (-1 if rng.random() < 0.5 else 1)
                shift = shifts.setdefault(frozenset((cell, beyond)), round(shift, 2))
                spot = wall.middle.moved(left=shift if side in (0, 3) else -shift)
                wall.door = Door(spot, max(room.floor_m, rooms[beyond].floor_m), rooms[beyond].kind)
            room.walls.append(wall)
    return list(rooms.values())


def _floor_m(kind: Kind) -> float:
    return round(STEPS * RISE_M, 4) if kind == "bedroom" else 0.0


def _kind(cell: Cell) -> Kind:
    return _BLOCK[cell[1] % 2][cell[0] % 3]


def _around(cell: Cell) -> list[Cell]:
    """The cell behind each of a room's walls."""
    i, j = cell
    return [(i, j - 1), (i - 1, j), (i, j + 1), (i + 1, j)]


def _has_door(first: Cell, second: Cell) -> bool:
    return frozenset((_kind(first), _kind(second))) in _DOORS


def _grow(count: int, blocks_across: int) -> list[Cell]:
    """Cells in the order of their blocks, each with a door to an earlier one."""
    cells: dict[Cell, None] = {}
    frontier = [(0, (0, 0))]
    while len(cells) < count:
        _, cell = heapq.heappop(frontier)
        cells[cell] = None
        for i, j in _around(cell):
            if (i, j) not in cells and 0 <= i < 3 * blocks_across and j >= 0 and _has_door(cell, (i, j)):
                heapq.heappush(frontier, (j // 2 * blocks_across + i // 3, (i, j)))
    return list(cells)


def _lines(sizes: tuple[float, ...], rng: Random) -> list[float]:
    lines = [0.0]
    for size in sizes:
        lines.append(round(lines[-1] + size + rng.uniform(0, 0.6), 1))
    return lines


def _wall(inside: Rect, side: int, *, outside: bool) -> Wall:
    x, z = inside.centre
    width, depth = inside.x1 - inside.x0, inside.z1 - inside.z0
    length, reach = (depth, width / 2) if side % 2 else (width, depth / 2)
    return Wall(Spot(x, z, 90 * side).moved(ahead=-reach), round(length, 4), outside)
