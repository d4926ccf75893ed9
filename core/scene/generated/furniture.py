"""The large things in the home. Each is built once, and shared by its instances."""

import random
from functools import cache

from clawback.core.scene.generated.piece import Piece
from clawback.core.scene.generated.shapes import drum
from clawback.core.scene.generated.textures import fabric, glow, landscape, paint, tiles, wood

OAK, WALNUT = paint("e0b47e", wood()), paint("8f6040", wood())
WHITE, STEEL, BLACK = paint("f6f4ef"), paint("b9bec4"), paint("26282c")
CREAM, MUSTARD, CORAL = paint("fbf3e2", fabric()), paint("f0b848", fabric()), paint("e8826a", fabric())
CLOTHS = {"rust": "d9774e", "teal": "3f8f92", "olive": "8d9c5a", "navy": "4b6294"}
BOOK_COLOURS = ("c8553d", "2f6690", "e9c46a", "588b6a", "efe6d5", "3d405b")


@cache
def couch(cloth: str) -> Piece:
    piece = _upholstered(Piece(f"couch_{cloth}", 60, "couch"), cloth, seats=3)
    piece.cushion((0.4, 0.38, 0.13), (-0.76, 0.63, -0.06), CREAM, (-16, 22, 0))
    piece.cushion((0.4, 0.38, 0.13), (0.76, 0.63, -0.06), MUSTARD, (-16, -22, 0))
    return piece


@cache
def armchair(cloth: str) -> Piece:
    return _upholstered(Piece(f"armchair_{cloth}", 25, "chair"), cloth, seats=1)


def _upholstered(piece: Piece, cloth: str, seats: int) -> Piece:
    cover, width = paint(CLOTHS[cloth], fabric()), 0.64 * seats
    piece.legs(width + 0.14, 0.72, 0.12, WALNUT)
    piece.box((width, 0.17, 0.86), (0, 0.12, 0), cover, 0.02, solid=False)
    piece.box((width, 0.31, 0.7), (0, 0.12, 0.1), None)
    piece.box((width + 0.1, 0.68, 0.2), (0, 0.12, -0.35), cover, 0.05)
    for side in (-1, 1):
        piece.box((0.16, 0.5, 0.88), (side * (width / 2 + 0.07), 0.12, 0), cover, 0.06)
    for seat in range(seats):
        x = (seat - (seats - 1) / 2) * 0.64
        piece.box((0.635, 0.16, 0.7), (x, 0.28, 0.1), cover, 0.05, solid=False)
        piece.cushion((0.63, 0.46, 0.16), (x, 0.65, -0.23), cover, (-10, 0, 0))
    return piece


@cache
def bed(cloth: str) -> Piece:
    piece = Piece(f"bed_{cloth}", 80, "bed")
    piece.legs(1.5, 1.9, 0.12, WALNUT, 0.07)
    piece.box((1.62, 0.16, 2.04), (0, 0.12, 0.02), OAK, 0.015)
    piece.box((1.72, 1.0, 0.07), (0, 0.1, -1.015), OAK, 0.02)
    piece.box((1.6, 0.2, 2.0), (0, 0.28, 0.02), CREAM, 0.06)
    piece.box((1.65, 0.25, 1.45), (0, 0.245, 0.325), paint(CLOTHS[cloth], fabric()), 0.06, solid=False)
    piece.box((1.67, 0.24, 0.28), (0, 0.265, -0.3), CREAM, 0.05, solid=False)
    for side in (-1, 1):
        piece.cushion((0.64, 0.15, 0.42), (side * 0.38, 0.57, -0.75), CREAM, (20, 0, 0))
    return piece


@cache
def toilet() -> Piece:
    piece = Piece("toilet", 30, "toilet")
    bowl = [(0, 0), (0.13, 0), (0.115, 0.14), (0.18, 0.3), (0.195, 0.39), (0, 0.39)]
    piece.turned(bowl, WHITE, (0, 0, 0.11), 1.35)
    piece.turned([(0, 0.39), (0.2, 0.39), (0.2, 0.415), (0.17, 0.43), (0, 0.43)], OAK, (0, 0, 0.11), 1.35)
    piece.box((0.26, 0.4, 0.3), (0, 0, -0.2), WHITE, 0.04)
    piece.box((0.42, 0.42, 0.19), (0, 0.38, -0.28), WHITE, 0.035)
    piece.turned(drum(0.025, 0.025, 0.8, 0.81), STEEL, (0, 0, -0.28), solid=False)
    return piece


@cache
def chair() -> Piece:
    piece = Piece("dining_chair", 5, "chair")
    piece.legs(0.37, 0.37, 0.42, OAK, 0.035)
    piece.box((0.44, 0.05, 0.44), (0, 0.41, 0), paint(CLOTHS["teal"], fabric()), 0.02)
    piece.box((0.42, 0.2, 0.03), (0, 0.66, -0.185), OAK, 0.012)
    for side in (-1, 1):
        piece.box((0.035, 0.24, 0.028), (side * 0.185, 0.44, -0.185), OAK, solid=False)
    return piece


@cache
def television() -> Piece:
    piece = Piece("television", 12, "tv")
    piece.box((0.5, 0.02, 0.26), (0, 0, 0), BLACK)
    piece.box((0.08, 0.1, 0.03), (0, 0.02, -0.02), BLACK, solid=False)
    piece.box((1.3, 0.76, 0.04), (0, 0.09, 0), BLACK, 0.008)
    piece.picture(1.26, 0.72, (0, 0.47, 0.023), glow(texture=landscape("1d2b64", "f8a170", "2a1f4a", 1)))
    return piece


@cache
def table(name: str, width: float, height: float, depth: float) -> Piece:
    piece = Piece(name, top_m=height)
    piece.legs(width - 0.12, depth - 0.12, height - 0.04, WALNUT)
    piece.box((width, 0.04, depth), (0, height - 0.04, 0), OAK, 0.012)
    return piece


@cache
def cabinet(name: str, width: float, height: float, depth: float, columns: int, rows: int = 1) -> Piece:
    piece = Piece(name, 40, top_m=height if height < 1.2 else None)
    piece.legs(width - 0.1, depth - 0.1, 0.1, BLACK, 0.035)
    piece.box((width, height - 0.1, depth), (0, 0.1, 0), WALNUT, 0.008)
    door_width, door_height = (width - 0.04) / columns, (height - 0.14) / rows
    for column in range(columns):
        for row in range(rows):
            x, y = (column - (columns - 1) / 2) * door_width, 0.125 + row * door_height
            piece.box((door_width - 0.012, door_height - 0.012, 0.012), (x, y, depth / 2), OAK, solid=False)
            piece.box((0.1, 0.014, 0.03), (x, y + door_height * 0.6, depth / 2), BLACK, solid=False)
    return piece


@cache
def bookcase() -> Piece:
    piece, rng = Piece("bookcase", 50), random.Random(1)
    piece.box((1.0, 1.9, 0.32), (0, 0, 0), None)
    piece.box((0.96, 1.9, 0.02), (0, 0, -0.15), WALNUT, solid=False)
    for side in (-1, 1):
        piece.box((0.03, 1.9, 0.32), (side * 0.485, 0, 0), OAK, solid=False)
    for shelf in range(6):
        y, x = 0.04 + shelf * 0.366, -0.46 + 0.2 * (shelf % 2)
        piece.box((0.94, 0.03, 0.3), (0, y, 0.01), OAK, solid=False)
        for _ in range(12 if shelf < 5 else 0):
            thickness, cover = rng.uniform(0.035, 0.065), paint(BOOK_COLOURS[int(rng.random() * len(BOOK_COLOURS))])
            piece.box((thickness, rng.uniform(0.2, 0.3), 0.2), (x + thickness / 2, y + 0.03, 0.02), cover, solid=False)
            x += thickness + 0.002
    return piece


@cache
def kitchen_counter() -> Piece:
    piece, fronts = Piece("kitchen_counter", 150), paint("5f8578")
    piece.box((2.4, 0.86, 0.56), (0, 0, -0.03), paint("3c534b"))
    piece.box((2.44, 0.04, 0.62), (0, 0.86, 0), WHITE, 0.008)
    piece.box((2.4, 0.62, 0.01), (0, 0.9, -0.305), paint("ffffff", tiles()), solid=False)
    piece.box((2.4, 0.66, 0.3), (0, 1.52, -0.16), paint("cfcabf"))
    for x in (-0.9, -0.3, 0.3, 0.9):
        piece.box((0.585, 0.74, 0.02), (x, 0.11, 0.26), fronts, solid=False)
        piece.box((0.2, 0.015, 0.03), (x, 0.77, 0.28), OAK, solid=False)
        piece.box((0.585, 0.65, 0.02), (x, 1.525, 0), WHITE, solid=False)
    piece.box((0.56, 0.008, 0.48), (0.6, 0.9, 0), BLACK, solid=False)
    for x, z in ((0.46, -0.11), (0.46, 0.11), (0.74, -0.11), (0.74, 0.11)):
        piece.turned(drum(0.075, 0.075, 0.908, 0.914), paint("55585e"), (x, 0, z), solid=False)
    piece.box((0.52, 0.006, 0.38), (-0.6, 0.9, 0.03), STEEL, solid=False)
    _tap(piece, -0.6, 0.9, -0.22)
    return piece


@cache
def fridge() -> Piece:
    piece = Piece("fridge", 70)
    piece.box((0.68, 1.8, 0.6), (0, 0, -0.03), STEEL, 0.02)
    for low, height in ((0.05, 0.62), (0.69, 1.1)):
        piece.box((0.68, height, 0.05), (0, low, 0.29), paint("e2e6ea"), 0.02, solid=False)
        piece.box((0.025, 0.3, 0.03), (-0.27, low + 0.25, 0.325), BLACK, solid=False)
    return piece


@cache
def washstand() -> Piece:
    piece = Piece("washstand", 30)
    piece.box((0.9, 0.76, 0.46), (0, 0, 0), OAK, 0.01)
    basin = [(0, 0.76), (0.14, 0.76), (0.21, 0.88), (0.195, 0.88), (0.12, 0.79), (0, 0.78)]
    piece.turned(basin, WHITE, (0, 0, 0.04), 0.8)
    _tap(piece, 0, 0.76, -0.18)
    piece.box((0.74, 0.84, 0.02), (0, 1.12, -0.22), BLACK, solid=False)
    piece.picture(0.7, 0.8, (0, 1.54, -0.207), glow("cfe3ea"))
    return piece


@cache
def bathtub() -> Piece:
    piece = Piece("bathtub", 90)
    piece.box((1.6, 0.36, 0.66), (0, 0, 0), paint("a8dbe6"))
    for side in (-1, 1):
        piece.box((1.7, 0.56, 0.09), (0, 0, side * 0.335), WHITE, 0.03)
        piece.box((0.12, 0.56, 0.74), (side * 0.79, 0, 0), WHITE, 0.03)
    _tap(piece, 0, 0.56, -0.335)
    return piece


def _tap(piece: Piece, x: float, y: float, z: float) -> None:
    piece.box((0.028, 0.24, 0.028), (x, y, z), STEEL, solid=False)
    piece.box((0.028, 0.024, 0.16), (x, y + 0.22, z + 0.066), STEEL, solid=False)
