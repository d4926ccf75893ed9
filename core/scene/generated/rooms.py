"""What each kind of room holds."""

import math
from collections.abc import Callable
from random import Random

from clawback.core.scene.generated import furniture, ornaments
from clawback.core.scene.generated.furniture import CLOTHS
from clawback.core.scene.generated.layout import Kind, Room, Spot
from clawback.core.scene.generated.placing import STAGE_MARGIN_M, Furnisher

_MIRRORED = (-1.0, 1.0, 1.0)
_LOOSE_SHARE = 0.3


def furnish(room: Room, clutter: float, rng: Random) -> Furnisher:
    furnisher = Furnisher(room, rng)
    _RECIPES[room.kind](furnisher)
    _decorate(furnisher)
    _scatter(furnisher, clutter)
    return furnisher


def _living(room: Furnisher) -> None:
    """The couch faces the television at the far end from the kitchen, and a child has built a tower on the way."""
    towards_kitchen = room.room.walls[3]
    door = towards_kitchen.door.spot if towards_kitchen.door else towards_kitchen.middle
    side = 0 if door.z < room.room.inside.centre[1] else 2
    wall, facing = room.room.walls[side], room.room.walls[2 - side]
    far = -1 if side == 0 else 1  # Facing walls' lefts run opposite ways.
    left = far * (wall.length_m / 2 - room.rng.uniform(2.4, 2.6))
    seat, screen = wall.middle.moved(left, 0.5), facing.middle.moved(-left, 0.26)
    cloth, other_cloth, *_ = room.shuffled(list(CLOTHS))
    room.put(furniture.couch(cloth), seat, scale=(round(room.rng.uniform(1.0, 1.08), 2), 1, 1))
    room.put(ornaments.lamp("floor_lamp", 1.6, 0.22), seat.moved(far * 1.5, -0.2))
    room.put(ornaments.painting(0), wall.middle.moved(left, 0.02), scale=(1.3, 1.05, 1))
    room.put(ornaments.rug(0), seat.moved(0, 1.75), scale=(3.0, 1, 2.3))
    room.put(furniture.table("coffee_table", 1.1, 0.42, 0.56), seat.moved(far * 0.3, 2.15))
    room.put(furniture.cabinet("media_unit", 1.7, 0.55, 0.38, 3), screen)
    room.put(furniture.television(), screen.moved(0, 0.04), above=0.55)
    room.clear += [seat.rect(2.2, 0.45, 1.8), screen.rect(1.7, 0.2, 1.3)]

    entry, goal = door.moved(0, 0.3), seat.moved(0, 0.95)
    heading = math.degrees(math.atan2(goal.x - entry.x, goal.z - entry.z))
    tower = Spot(entry.x, entry.z, round(heading)).moved(0, 1.3)
    for level, row in enumerate(((-1, 0, 1), (-0.5, 0.5), (0,))):
        for place in row:
            block = ornaments.toy_block(int(level * 2 + place + 1) % len(ornaments.BLOCK_COLOURS))
            height = STAGE_MARGIN_M + level * ornaments.BLOCK_M if level else 0.0
            room.put(block, tower.moved(place * (ornaments.BLOCK_M + 0.03)), height, dynamic=True)
    room.clear.append(tower.rect(1.4, -1.3, 2.2))

    room.by_wall(furniture.armchair(other_cloth))
    room.by_wall(furniture.bookcase(), scale=_MIRRORED)
    room.by_wall(ornaments.potted_plant(), scale=(1.15, 1.3, 1.15))
    room.by_wall(furniture.cabinet("sideboard", 1.3, 0.85, 0.42, 2, 2))


def _kitchen(room: Furnisher) -> None:
    room.by_wall(furniture.kitchen_counter(), 0.9, room.pick([(1, 1, 1), _MIRRORED]))
    if spot := room.open_spot(1.3, 1.75, 0.75):
        room.put(furniture.table("dining_table", 1.3, 0.75, 0.8), spot)
        for side in (0, 180):
            for left in (-0.3, 0.3):
                place = spot.moved(degrees=side).moved(left, -0.65, round(room.rng.uniform(-6, 6)))
                room.put(furniture.chair(), place, dynamic=True)
    room.by_wall(furniture.fridge())
    room.by_wall(furniture.cabinet("sideboard", 1.3, 0.85, 0.42, 2, 2))


def _study(room: Furnisher) -> None:
    if spot := room.wall_spot(1.4, 1.2, 0.8):
        room.put(furniture.table("desk", 1.4, 0.75, 0.65), spot.moved(0, -0.27))
        room.put(ornaments.lamp("table_lamp", 0.46, 0.13), spot.moved(0.5, -0.4), above=0.75)
        room.put(furniture.chair(), spot.moved(0, 0.34, 172), dynamic=True)
    room.by_wall(furniture.bookcase())
    room.by_wall(furniture.armchair(room.pick(list(CLOTHS))))
    room.by_wall(furniture.bookcase(), scale=(-0.8, 1.1, 1))
    room.put(ornaments.rug(1), Spot(*room.room.inside.centre), scale=(1.6, 1, 2.3))


def _bedroom(room: Furnisher) -> None:
    if spot := room.wall_spot(3.4, 2.1, 1.1):
        room.put(furniture.bed(room.pick(list(CLOTHS))), spot)
        room.put(ornaments.rug(2), spot.moved(0, 0.6), scale=(2.9, 1, 2.2))
        for side in (-1, 1):
            place = spot.moved(side * 1.15, -0.83)
            room.put(furniture.cabinet("nightstand", 0.46, 0.52, 0.4, 1, 2), place, scale=(side, 1, 1))
            room.put(ornaments.lamp("table_lamp", 0.46, 0.13), place, above=0.52)
        room.clear.append(spot.rect(3.4, -1.0, 1.05))
    room.by_wall(furniture.cabinet("wardrobe", 1.5, 2.05, 0.58, 3))
    room.by_wall(furniture.cabinet("dresser", 1.1, 0.85, 0.45, 2, 3))
    room.by_wall(ornaments.potted_plant())
    room.by_wall(furniture.armchair(room.pick(list(CLOTHS))))


def _hall(room: Furnisher) -> None:
    room.put(ornaments.rug(1), Spot(*room.room.inside.centre).moved(0.5), scale=(1.9, 1, 2.6))
    room.by_wall(furniture.cabinet("wardrobe", 1.5, 2.05, 0.58, 3), scale=(0.8, 1, 0.8))
    room.by_wall(furniture.table("console_table", 1.2, 0.8, 0.36))
    room.by_wall(ornaments.potted_plant(), scale=(-1, 1.15, 1))
    room.by_wall(furniture.cabinet("shoe_cabinet", 0.9, 0.55, 0.36, 2))
    room.by_wall(ornaments.lamp("floor_lamp", 1.6, 0.22), 0.3)


def _bathroom(room: Furnisher) -> None:
    if spot := room.wall_spot(1.1, 0.76, 1.2):
        room.put(furniture.toilet(), spot)
        room.clear.append(spot.rect(1.1, -0.38, 0.38))
    room.by_wall(furniture.bathtub())
    room.by_wall(furniture.washstand())
    room.by_wall(furniture.cabinet("shoe_cabinet", 0.9, 0.55, 0.36, 2), scale=(0.7, 1.5, 1))
    room.put(ornaments.rug(2), Spot(*room.room.inside.centre), scale=(0.8, 1, 1.2))


_RECIPES: dict[Kind, Callable[[Furnisher], None]] = {
    "living": _living,
    "kitchen": _kitchen,
    "study": _study,
    "bedroom": _bedroom,
    "hall": _hall,
    "bathroom": _bathroom,
}


def _decorate(room: Furnisher) -> None:
    for wall in room.room.walls:
        if wall.outside:
            room.hang(ornaments.window(), [wall])
    for _ in range(0 if room.room.kind == "bathroom" else 2):
        painting = ornaments.painting(room.pick(range(len(ornaments.PAINTINGS))))
        room.hang(painting, room.room.walls, room.pick([(1, 1, 1), _MIRRORED]))


def _scatter(room: Furnisher, clutter: float) -> None:
    """Small things on the furniture and along the walls, as far as there is room for them."""
    for spot, height in room.surface_slots()[: round(4 * clutter)]:
        turned = spot.moved(degrees=round(room.rng.uniform(0, 360)))
        room.put(room.pick(ornaments.table_things()), turned, height, dynamic=room.rng.random() < _LOOSE_SHARE)
    for _ in range(round(1.5 * clutter)):
        room.by_wall(room.pick(ornaments.floor_things()), 0.0, dynamic=room.rng.random() < 2 * _LOOSE_SHARE)
