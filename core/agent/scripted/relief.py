"""Geometry as a grid of columns, each a stack of solid spans, so that one map holds every storey."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from clawback.core.arrays import Floats, Ints

CELL_M = 0.05
MAX_CELLS = 3_000_000  # A larger scene gets larger cells.
SEATED_ROOM_M = 0.9  # A lower gap than this is filled in.

# Heights are millimetres, so that a cell, a height and an owner sort as one integer.
_HEIGHT_BITS, _OWNER_BITS = 20, 16
_HEIGHT_MASK = (1 << _HEIGHT_BITS) - 1
_GAP_MM = round(SEATED_ROOM_M * 1000)
_SAMPLES_A_BATCH = 400_000
_TRIANGLES_A_BATCH = 20_000


@dataclass(frozen=True)
class Grid:
    corner: Floats  # The least x, y and z.
    cell_m: float
    columns: int  # Along x.
    rows: int

    @classmethod
    def around(cls, points: Floats) -> "Grid":
        low, high = points.min(axis=0) - 0.3, points.max(axis=0) + 0.3
        cell_m = max(CELL_M, float(np.sqrt((high - low)[::2].prod() / MAX_CELLS)))
        columns, rows = np.ceil((high - low)[::2] / cell_m).astype(int).tolist()
        return cls(low - 0.013, cell_m, columns, rows)  # Off round numbers, on which walls tend to lie.

    def cells(self, xz: Floats) -> Ints:
        """-1 outside the grid."""
        column, row = (np.floor((xz[..., axis] - self.corner[2 * axis]) / self.cell_m) for axis in (0, 1))
        inside = (column >= 0) & (column < self.columns) & (row >= 0) & (row < self.rows)
        return np.where(inside, row * self.columns + column, -1).astype(np.int64)

    def centres(self, cells: Ints) -> Floats:
        centres: Floats = (np.stack(np.divmod(cells, self.columns)[::-1], -1) + 0.5) * self.cell_m + self.corner[::2]
        return centres

    def keys(self, cells: Ints, y: ArrayLike) -> Ints:
        millimetres = np.clip(np.round((np.asarray(y) - self.corner[1]) * 1000), 0, _HEIGHT_MASK - 2 * _GAP_MM)
        keys: Ints = (cells << _HEIGHT_BITS) + millimetres.astype(np.int64)
        return keys


class Relief:
    """Spans in order of cell, then height. Index -1 is no span: its top is minus infinity, and nothing owns it."""

    def __init__(self, grid: Grid, bottoms: Ints, tops: Ints) -> None:
        self.grid, self.packed_bottoms, self.packed_tops = grid, bottoms, tops
        self.cell = np.append(bottoms >> _HEIGHT_BITS, -2)
        self.top_m = np.append((tops >> _OWNER_BITS & _HEIGHT_MASK) / 1000 + grid.corner[1], -np.inf)
        self.owner = np.append((tops & (1 << _OWNER_BITS) - 1).astype(np.int32), np.int32(-1))  # Of the top.

    def headroom_m(self) -> Floats:
        gaps = np.append(self.packed_bottoms[1:], np.iinfo(np.int64).max) - (self.packed_tops >> _OWNER_BITS)
        return np.where(self.cell[1:] == self.cell[:-1], gaps / 1000, np.inf)

    def in_cells(self, cells: Ints, floor_m: ArrayLike) -> Ints:
        """The span that someone on a floor at that height would meet: the ground, an obstacle, or what lies below."""
        reach = self.grid.keys(cells, floor_m) + _GAP_MM
        spans = np.searchsorted(self.packed_bottoms, reach) - 1
        return np.where(self.cell[spans] == cells, spans, -1)

    def at(self, xz: Floats, floor_m: ArrayLike) -> Ints:
        return self.in_cells(self.grid.cells(xz), floor_m)

    def heights(self, xz: Floats, floor_m: ArrayLike) -> Floats:
        heights: Floats = self.top_m[self.at(xz, floor_m)]
        return heights


def rasterise(grid: Grid, solids: Iterable[tuple[int, Floats]]) -> Relief:
    """From each owner's (F, 3, 3) triangles."""
    parts: list[tuple[Ints, Ints]] = [(np.zeros(0, np.int64), np.zeros(0, np.int64))]
    for owner, triangles in solids:
        for first in range(0, len(triangles), _TRIANGLES_A_BATCH):
            slices = _slices(triangles[first : first + _TRIANGLES_A_BATCH].astype(np.float64), 0.7 * grid.cell_m)
            for xz, low, high in _samples(*slices, 0.7 * grid.cell_m):
                cells = grid.cells(xz)
                bottoms, tops = grid.keys(cells, low), (grid.keys(cells, high) << _OWNER_BITS) + owner
                parts.append(_merge(bottoms[cells >= 0], tops[cells >= 0]))
    return Relief(grid, *_merge(*map(np.concatenate, zip(*parts, strict=True))))


def _spread(lengths: Floats, spacing: float) -> tuple[Ints, Floats, Ints]:
    """Points along each length, both ends included: which length, what share of it, and into how many it is cut."""
    gaps = np.maximum(np.ceil(lengths / spacing), 1).astype(np.int64)
    index = np.repeat(np.arange(len(lengths)), gaps + 1)
    firsts = np.cumsum(gaps + 1) - gaps - 1
    return index, (np.arange(len(index)) - firsts[index]) / gaps[index], gaps[index]


def _slices(triangles: Floats, spacing: float) -> tuple[Floats, Floats]:
    """Each triangle as segments down its slope. A wall's are upright, so a doorway between its triangles stays open."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    angle = np.arctan2(normals[:, 2], normals[:, 0])[:, None]
    across = triangles[..., 2] * np.cos(angle) - triangles[..., 0] * np.sin(angle)
    corners = np.take_along_axis(triangles, across.argsort(axis=1)[..., None], axis=1)
    across.sort(axis=1)
    width = across[:, 2] - across[:, 0]
    index, share, _ = _spread(width, spacing)
    bend = np.clip((across[:, 1] - across[:, 0]) / np.maximum(width, 1e-12), 0, 1)
    # One more runs from the middle corner, which in a sliver may lie far from every other slice.
    index, share = np.append(index, np.arange(len(bend))), np.append(share, bend)[:, None]
    (first, middle, last), bend = corners[index].transpose(1, 0, 2), bend[index, None]
    before = middle + (first - middle) * (bend - share) / np.maximum(bend, 1e-6)
    after = middle + (last - middle) * (share - bend) / np.maximum(1 - bend, 1e-6)
    return first + (last - first) * share, np.where(share < bend, before, after)


def _samples(starts: Floats, ends: Floats, spacing: float) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Batches of points (x, z) along segments, with the lowest and highest y that each stands for."""
    steps = ends - starts
    lengths = np.hypot(steps[:, 0], steps[:, 2])
    batch = np.cumsum(lengths / spacing + 2) // _SAMPLES_A_BATCH
    for first, last in itertools.pairwise([0, *np.flatnonzero(np.diff(batch)) + 1, len(batch)]):
        index, share, gaps = _spread(lengths[first:last], spacing)
        start, step = starts[first + index], steps[first + index]
        near, far = (start[:, 1] + step[:, 1] * np.clip(share + half / gaps, 0, 1) for half in (-0.5, 0.5))
        yield start[:, ::2] + step[:, ::2] * share[:, None], np.minimum(near, far), np.maximum(near, far)


def _merge(bottoms: Ints, tops: Ints) -> tuple[Ints, Ints]:
    if not len(bottoms):
        return bottoms, tops
    order = np.argsort(bottoms)
    bottoms, highest = bottoms[order], np.maximum.accumulate(tops[order])
    apart = bottoms[1:] > (highest[:-1] >> _OWNER_BITS) + _GAP_MM
    return bottoms[np.append(True, apart)], highest[np.append(apart, True)]
