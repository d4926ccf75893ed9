"""The humanoid and the objects as one frame has them."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from clawback.core import quaternion
from clawback.core.agent.scripted.relief import Relief
from clawback.core.arrays import Floats
from clawback.core.scene.assets import Assets
from clawback.core.scene.skeleton import LINK_INDEX
from clawback.core.state import Columns, Poses

_LOWEST_JOINT_M = 0.04  # Above the floor, in a foot that stands on a stage's margin.
_FALL_M = 0.25
_ANKLES, _BALLS = ([LINK_INDEX[f"{side}_{joint}"] for side in ("left", "right")] for joint in ("ankle", "foot"))


@dataclass(frozen=True)
class Boxes(Columns):
    """Boxes aligned with the world's axes, as (N, 3) corners."""

    low: Floats
    high: Floats

    @property
    def centres(self) -> Floats:
        return (self.low + self.high) / 2

    def gaps_m(self, points: Floats) -> Floats:
        """From the nearest of (P, 3) points to each box."""
        outside = points[:, None] - np.clip(points[:, None], self.low, self.high)
        gaps: Floats = np.linalg.norm(outside, axis=-1).min(axis=0)
        return gaps


@dataclass(frozen=True)
class Situation:
    """Places on the floor are world (x, z). A heading of 0 faces +Z, and grows to the left."""

    pelvis: Floats
    pelvis_rotation: Floats
    joints: Floats
    floor_m: float  # What the feet are on, or about to land on.
    boxes: Boxes  # Of every instance in the scene.

    @property
    def xz(self) -> Floats:
        return self.pelvis[::2]

    @functools.cached_property
    def heading_degrees(self) -> float:
        """Taken from the hips' axis, which a tilt of the pelvis does not change."""
        x, _, z = quaternion.rotate(self.pelvis_rotation, (1, 0, 0))
        return math.degrees(math.atan2(-z, x))

    def directions(self, left_degrees: Floats | float = 0.0) -> Floats:
        angle = np.radians(self.heading_degrees + np.asarray(left_degrees))
        return np.stack([np.sin(angle), np.cos(angle)], axis=-1)

    def offset(self, xz: Floats) -> tuple[float, float]:
        """How far a place is to the left, and ahead."""
        return float((xz - self.xz) @ self.directions(90)), float((xz - self.xz) @ self.directions())

    def bearing(self, xz: Floats) -> float:
        """Degrees to the left, from -180 to 180."""
        return math.degrees(math.atan2(*self.offset(xz)))


class Surveyor:
    def __init__(self, assets: Assets, relief: Relief) -> None:
        instances, self._relief = assets.scene.instances, relief
        self._skeleton, self._dynamic = assets.body.skeleton, list(assets.scene.dynamic)
        self._halves = np.array([instance.half_extents_m for instance in instances])
        self._positions = np.array([instance.position for instance in instances])
        self._rotations = np.array([instance.rotation_xyzw for instance in instances])

    def situation(self, pose: Poses) -> Situation:
        positions, rotations = self._positions.copy(), self._rotations.copy()
        positions[self._dynamic], rotations[self._dynamic] = pose.object_position[0], pose.object_rotation[0]
        halves = (np.abs(quaternion.to_matrix(rotations)) @ self._halves[..., None])[..., 0]
        joints, turns = self._skeleton.link_poses(pose)
        boxes = Boxes(positions - halves, positions + halves)
        return Situation(joints[0, 0], turns[0, 0], joints[0], self._floor_m(joints[0]), boxes)

    def _floor_m(self, joints: Floats) -> float:
        """The highest ground under either sole, or the soles' own height if the map has none that near."""
        ankles, balls = joints[_ANKLES], joints[_BALLS]
        sole_m = float(min(ankles[:, 1].min(), balls[:, 1].min())) - _LOWEST_JOINT_M
        soles = ankles + (balls - ankles) * np.linspace(-0.4, 1.4, 7)[:, None, None]
        ground = self._relief.heights(soles[..., ::2], sole_m)
        under = ground[(ground < sole_m + _LOWEST_JOINT_M) & (ground > sole_m - _FALL_M)]
        return float(under.max()) if len(under) else sole_m
