"""Which boxes could show in front of a depth buffer. Compiled.

It answers as an occlusion query would, at a small part of what those cost on a software rasteriser.
"""

import numpy as np

from clawback.core.arrays import Array, Bools, Floats
from clawback.render.compiled import compiled
from clawback.render.culling import Footprints

_TILE = 8
_MARGIN_PX = 0.25  # Rasterisers snap vertices to a grid much finer than this.
_FAR = 2.0**32
_SLACK = _FAR * 2.0**-21  # A few steps of a 24-bit depth buffer, and of float32.


def unoccluded(depths: Array, boxes: Footprints, clip_planes: Floats) -> Bools:
    """Each box has six rows of `clip_planes`, positive inside. `depths` is uint32, from the near plane to the far."""
    height, width = depths.shape
    planes = clip_planes @ [[2 / width, 0, 0, -1], [0, 2 / height, 0, -1], [0, 0, 2 / _FAR, -1], [0, 0, 0, 1]]
    planes /= np.maximum(np.abs(planes[:, 2:3]), 1e-200)  # Each now bounds depth, from below or from above.
    bounds = np.minimum(np.maximum(np.hstack([boxes.low, boxes.high]), -1), 1)
    tiles = np.zeros((-(-height // _TILE), -(-width // _TILE)), np.uint32)
    visible = np.zeros(len(boxes), bool)
    find_farthest(depths, np.zeros(width + _TILE, np.uint32), tiles)
    find_visible(depths, tiles, planes.reshape(-1, 6, 4), np.ascontiguousarray(bounds), visible)
    return visible


@compiled
def find_farthest(depths: Array, line: Array, tiles: Array) -> None:
    height, width = depths.shape
    for row in range(len(tiles)):
        for x in range(width):
            line[x] = 0
        for y in range(row * _TILE, min(row * _TILE + _TILE, height)):
            for x in range(width):
                line[x] = max(line[x], depths[y, x])
        for column in range(tiles.shape[1]):
            farthest = line[column * _TILE]
            for x in range(1, _TILE):
                farthest = max(farthest, line[column * _TILE + x])
            tiles[row, column] = farthest


@compiled
def find_visible(depths: Array, tiles: Array, planes: Floats, bounds: Floats, visible: Bools) -> None:
    height, width = depths.shape
    for box in range(len(visible)):
        left, right = _tile_span(bounds[box, 0], bounds[box, 3], width)
        top, bottom = _tile_span(bounds[box, 1], bounds[box, 4], height)
        row, nearest = top, (bounds[box, 2] + 1) / 2 * _FAR - _SLACK
        while row <= bottom and not visible[box]:
            for column in range(left, right + 1):
                if tiles[row, column] < nearest:
                    continue
                x, y = column * _TILE, row * _TILE
                may_show = _shows(planes, box, x + _TILE / 2, y + _TILE / 2, _TILE / 2, tiles[row, column])
                if may_show and _shows_in_tile(depths, planes, box, x, y):
                    visible[box] = True
                    break
            row += 1


@compiled
def _tile_span(low: float, high: float, side: int) -> tuple[int, int]:
    return int((low + 1) * side / 2) // _TILE, min(int((high + 1) * side / 2), side - 1) // _TILE


@compiled
def _shows_in_tile(depths: Array, planes: Floats, box: int, left: int, top: int) -> bool:
    for y in range(top, min(top + _TILE, depths.shape[0])):
        for x in range(left, min(left + _TILE, depths.shape[1])):
            if _shows(planes, box, x + 0.5, y + 0.5, _MARGIN_PX, depths[y, x]):
                return True
    return False


@compiled
def _shows(planes: Floats, box: int, x: float, y: float, reach: float, depth: int) -> bool:
    """Whether the box can have a point within `reach` pixels of (x, y) and nearer than `depth`."""
    nearest, farthest = 0.0, depth + _SLACK
    for side in range(6):
        a, b, c, d = planes[box, side, 0], planes[box, side, 1], planes[box, side, 2], planes[box, side, 3]
        most = a * x + b * y + d + (abs(a) + abs(b)) * reach
        nearest = max(nearest, -most if c > 0 else 0.0)
        farthest = min(farthest, farthest if c > 0 else most)
    return nearest <= farthest
