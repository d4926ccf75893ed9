"""Boxes against a view's frustum."""

import itertools
from dataclasses import dataclass

import numpy as np

from clawback.core.arrays import Bools, Floats, Ints
from clawback.core.state import Columns

_PADDING_M = np.array([[-1e-4], [1e-4]])  # So that a flat box has an inside.
_PLANES = np.array([[1, 0, 0, 1], [-1, 0, 0, 1], [0, 1, 0, 1], [0, -1, 0, 1], [0, 0, 1, 1]], np.float64)
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))


def box_corners(boxes: Floats) -> Floats:
    """(N, 2, 3) boxes as (N, 4, 8) homogeneous corners."""
    corners = np.ones((len(boxes), 4, 8))
    corners[:, :3] = (boxes + _PADDING_M)[:, _CORNERS, np.arange(3)].transpose(0, 2, 1)
    return corners


def box_planes(boxes: Floats) -> Floats:
    """(N, 2, 3) boxes as (N, 6, 4) planes that are positive inside."""
    planes = np.zeros((len(boxes), 6, 4))
    planes[..., :3] = np.vstack([np.eye(3), -np.eye(3)])
    planes[..., 3] = ((boxes + _PADDING_M) * [[-1], [1]]).reshape(-1, 6)
    return planes


@dataclass(frozen=True)
class Footprints(Columns):
    """The boxes inside a view's frustum, as they fall on the screen."""

    index: Ints
    low: Floats  # (N, 3), in normalised device coordinates.
    high: Floats
    distance_m: Floats  # Of the nearest corner, along the view.

    def overlapping(self, others: "Footprints") -> Bools:
        meets = (self.low <= others.high.max(axis=0)) & (self.high >= others.low.min(axis=0))
        return np.asarray(meets[:, :2].all(axis=1))


def project(clip_from_world: Floats, corners: Floats, cull: bool = True) -> Footprints:
    """`corners` is (4, 8, N). A box with NaN in it is nowhere."""
    sides = (_PLANES @ clip_from_world @ corners.reshape(4, -1)).reshape(len(_PLANES), 8, -1)
    index = np.flatnonzero(sides.max(axis=1).min(axis=0) >= (0 if cull else -np.inf))
    clip = (clip_from_world @ corners.take(index, axis=2).reshape(4, -1)).reshape(4, 8, -1)
    distance = clip[3].min(axis=0)
    device = clip[:3] / np.maximum(clip[3], 1e-12)
    low, high = device.min(axis=1), device.max(axis=1)
    # A box that reaches behind the eye may run off the screen on each side that it has a corner on.
    behind = distance < 1e-6
    low[behind & (low < 0)], high[behind & (high > 0)] = -1, 1
    low[2, behind] = -1
    return Footprints(index, low.T, high.T, distance)
