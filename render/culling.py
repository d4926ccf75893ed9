"""Which boxes a view can see. Every test errs on the side of drawing."""

import itertools
from dataclasses import dataclass

import numpy as np

from clawback.core.arrays import Array, Bools, Floats, Ints
from clawback.core.state import Columns

_TILE_SHIFT = 3
_TILE = 1 << _TILE_SHIFT
_DEPTH_SLACK = 2.0**-21  # A few steps of a 24-bit depth buffer, and of float32.
_PLANES = np.array([[1, 0, 0, 1], [-1, 0, 0, 1], [0, 1, 0, 1], [0, -1, 0, 1], [0, 0, 1, 1]], np.float64)
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))


def box_corners(boxes: Floats) -> Floats:
    """(N, 2, 3) boxes as (N, 4, 8) homogeneous corners, a hair apart even where a box is flat."""
    padded = boxes + np.array([[-1e-4], [1e-4]])
    corners = np.ones((len(boxes), 4, 8))
    corners[:, :3] = padded[:, _CORNERS, np.arange(3)].transpose(0, 2, 1)
    return corners


@dataclass(frozen=True)
class Footprints(Columns):
    """The boxes inside a view's frustum, as they fall on the screen."""

    index: Ints
    low: Floats  # (N, 2), in normalised device coordinates.
    high: Floats
    depth: Floats  # Of the nearest corner, from 0 to 1.
    distance_m: Floats  # Of the nearest corner, along the view.

    def overlapping(self, others: "Footprints") -> Bools:
        return np.asarray(((self.low <= others.high.max(axis=0)) & (self.high >= others.low.min(axis=0))).all(axis=1))


def project(clip_from_world: Floats, corners: Floats) -> Footprints:
    """`corners` is (4, 8, N). A box with NaN in it is nowhere."""
    sides = (_PLANES @ clip_from_world @ corners.reshape(4, -1)).reshape(len(_PLANES), 8, -1)
    index = np.flatnonzero(sides.max(axis=1).min(axis=0) >= 0)
    clip = (clip_from_world @ corners.take(index, axis=2).reshape(4, -1)).reshape(4, 8, -1)
    distance = clip[3].min(axis=0)
    # A box that reaches behind the eye runs off the screen on each side that it has a corner on.
    device = clip[:3] / np.where(distance > 1e-6, clip[3], 1e-12)
    low, high = device.min(axis=1), device[:2].max(axis=1)
    return Footprints(index, low[:2].T, high.T, np.where(distance > 1e-6, low[2] * 0.5 + 0.5, 0.0), distance)


class DepthTiles:
    """The farthest depth in any rectangle of tiles, from a table of every power-of-two window."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._half_size = np.array(size) / 2
        self._last_pixel = np.array(size) - 1
        columns, rows = (-(-side // _TILE) for side in size)
        self._padding = ((0, rows * _TILE - size[1]), (0, columns * _TILE - size[0]))
        self._table = np.zeros((rows.bit_length(), columns.bit_length(), columns, rows), np.uint32)
        self._log2 = np.array([max(span.bit_length() - 1, 0) for span in range(max(columns, rows) + 1)])

    def visible(self, depths: Array, boxes: Footprints) -> Bools:
        """Whether any of each box could be in front of what has been drawn."""
        self._fill(depths)
        pixels = (np.stack([boxes.low, boxes.high]) + 1) * self._half_size
        low, high = np.minimum(np.maximum(pixels, 0), self._last_pixel).astype(np.intp) >> _TILE_SHIFT
        level = self._log2[high - low + 1]
        starts = np.stack([low, high + 1 - (1 << level)])
        windows = self._table[level[:, 1], level[:, 0], starts[:, None, :, 0], starts[None, :, :, 1]]
        return np.asarray((boxes.depth - _DEPTH_SLACK) * 2.0**32 <= windows.max(axis=(0, 1)))

    def _fill(self, depths: Array) -> None:
        table = self._table
        columns, rows = table.shape[2:]
        if depths.shape != (rows * _TILE, columns * _TILE):
            depths = np.pad(depths, self._padding)
        strips = depths.reshape(rows, _TILE, -1).max(axis=1)
        np.ascontiguousarray(strips.T).reshape(columns, _TILE, rows).max(axis=1, out=table[0, 0])
        # Shifting the flattened table lets windows spill into the next line, but those are never looked up.
        across = table[0].reshape(table.shape[1], -1)
        for level in range(1, len(across)):
            step = rows << (level - 1)
            np.maximum(across[level - 1, :-step], across[level - 1, step:], out=across[level, :-step])
        down = table.reshape(len(table), -1)
        for level in range(1, len(down)):
            step = 1 << (level - 1)
            np.maximum(down[level - 1, :-step], down[level - 1, step:], out=down[level, :-step])
