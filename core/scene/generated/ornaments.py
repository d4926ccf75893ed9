"""The small things in the home: what hangs on its walls, lies on its floors, and can be knocked over."""

from functools import cache

import numpy as np

from clawback.core.scene.generated import shapes, textures
from clawback.core.scene.generated.furniture import BLACK, BOOK_COLOURS, CREAM, OAK, WALNUT, WHITE
from clawback.core.scene.generated.piece import Piece
from clawback.core.scene.generated.shapes import drum
from clawback.core.scene.generated.textures import fabric, glow, landscape, paint

PAINTINGS = (("f3d9b1", "f2a65a", "772f1a"), ("dfeee8", "a9cfc4", "1f4e5f"), ("f7e1d7", "edafb8", "4a5759"))
RUGS = (("efe6d2", "55707f"), ("a8503f", "f0dcc0"), ("41597a", "e6dfcd"))
BLOCK_COLOURS = ("e4572e", "f3b61f", "2e86ab", "5aa469")
BLOCK_M = 0.19


@cache
def potted_plant() -> Piece:
    piece = Piece("potted_plant", 15, "potted_plant")
    piece.turned([(0, 0), (0.14, 0), (0.2, 0.38), (0.18, 0.38), (0.175, 0.35)], paint("c9744b"))
    piece.turned([(0.176, 0.35), (0, 0.36)], paint("3d2b20"), solid=False)
    piece.solids.append(shapes.lathe(drum(0.05, 0.2, 0.38, 1.0), sides=6))
    blade = [(0, 0), (0.006, 0.02), (0.008, 0.3), (0.065, 0.46), (0.07, 0.6), (0.04, 0.75), (0, 0.86)]
    for index in range(15):
        leaf = shapes.lathe(blade, paint(("3f7d45", "57994f", "2f6640")[index % 3]), sides=4)
        leaf = shapes.moved(leaf, degrees=(6 + 1.9 * index, 0, 0), scale=(1, 1.1 - 0.03 * index, 0.2))
        piece.looks.append(shapes.moved(leaf, (0, 0.33, 0), (0, 137.5 * index, 0)))
    return piece


@cache
def lamp(name: str, height: float, shade_radius: float) -> Piece:
    piece, shade = Piece(name, 2.5), height - 1.4 * shade_radius
    piece.turned(drum(0.7 * shade_radius, 0.7 * shade_radius, 0, 0.025), BLACK)
    piece.turned(drum(0.012, 0.012, 0.025, shade), BLACK)
    piece.turned(drum(shade_radius, 0.68 * shade_radius, shade, height), glow("ffeec4"))
    return piece


@cache
def window() -> Piece:
    piece = Piece("window")
    piece.picture(1.3, 1.3, (0, 1.6, -0.035), glow(texture=landscape("8fc3f0", "e8f3f7", "5f9455", 2)))
    for x in (-0.65, 0, 0.65):
        piece.box((0.05, 1.3, 0.04), (x, 0.95, -0.03), WHITE, solid=False)
    for y, depth in ((0.9, 0.09), (1.8, 0.03), (2.25, 0.04)):
        piece.box((1.36, 0.05, depth), (0, y, depth / 2 - 0.05), WHITE, solid=False)
    piece.box((1.96, 0.025, 0.025), (0, 2.42, 0.01), BLACK, solid=False)
    for x in np.outer((-1, 1), (0.7, 0.79, 0.88)).ravel().tolist():
        piece.looks.append(shapes.moved(shapes.lathe(drum(0.05, 0.045, 0.7, 2.42), CREAM, 8), (x, 0, 0)))
    return piece


@cache
def painting(index: int) -> Piece:
    piece = Piece(f"painting_{index}")
    piece.box((1.0, 0.74, 0.03), (0, 1.28, 0), WALNUT, solid=False)
    piece.picture(0.95, 0.69, (0, 1.65, 0.017), WHITE)
    piece.picture(0.81, 0.55, (0, 1.65, 0.02), paint("ffffff", landscape(*PAINTINGS[index], 3 + index)))
    return piece


@cache
def rug(index: int) -> Piece:
    """One metre square, to be scaled."""
    piece = Piece(f"rug_{index}")
    pile = shapes.panel(1, 1, (0, 0, 0), paint("ffffff", textures.rug(*RUGS[index])))
    piece.looks.append(shapes.moved(pile, (0, 0.008, 0), (-90, 0, 0)))
    return piece


@cache
def toy_block(index: int) -> Piece:
    piece = Piece(f"toy_block_{index}", 0.3)
    piece.box((BLOCK_M, BLOCK_M, BLOCK_M), (0, 0, 0), paint(BLOCK_COLOURS[index], fabric()), 0.012)
    return piece


@cache
def floor_things() -> tuple[Piece, ...]:
    carton, basket, stool = Piece("carton", 0.8), Piece("basket", 0.6), Piece("stool", 2.5)
    carton.box((0.38, 0.3, 0.3), (0, 0, 0), paint("c9a070", fabric()), 0.006)
    carton.box((0.06, 0.12, 0.304), (0, 0.182, 0), paint("e8d5ae"), solid=False)
    wicker = [(0, 0), (0.12, 0), (0.155, 0.34), (0.14, 0.34), (0.11, 0.03), (0, 0.03)]
    basket.turned(wicker, paint("d8bd8a", textures.wood()))
    stool.legs(0.2, 0.2, 0.38, WALNUT, 0.03)
    stool.turned(drum(0.17, 0.17, 0.38, 0.42), OAK)
    return carton, basket, stool


@cache
def table_things() -> tuple[Piece, ...]:
    vase, bottle, mug, bowl = Piece("vase", 0.6), Piece("bottle", 0.5), Piece("mug", 0.3), Piece("bowl", 0.4)
    vase.turned([(0, 0), (0.05, 0), (0.075, 0.1), (0.03, 0.21), (0.04, 0.26), (0, 0.25)], paint("3b7ea1"))
    bottle.turned([(0, 0), (0.04, 0), (0.04, 0.17), (0.014, 0.23), (0.014, 0.29), (0, 0.29)], paint("3f6b45"))
    mug.turned([(0, 0), (0.04, 0), (0.044, 0.1), (0.038, 0.1), (0.036, 0.07), (0, 0.07)], paint("e9c46a"))
    bowl.turned([(0, 0), (0.05, 0), (0.1, 0.07), (0.092, 0.07), (0.045, 0.015), (0, 0.015)], WHITE)
    books = Piece("books", 0.9)
    books.box((0.19, 0.09, 0.14), (0, 0, 0), None)
    for index in range(3):
        size = (0.19 - 0.012 * index, 0.03, 0.14 - 0.008 * index)
        books.box(size, (0, 0.03 * index, 0), paint(BOOK_COLOURS[index]), solid=False)
    return vase, bottle, mug, bowl, books
