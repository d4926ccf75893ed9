"""What motion needs to know of a body, measured from its skeleton and its collision shapes."""

from dataclasses import dataclass

import numpy as np

from clawback.core.arrays import Floats
from clawback.core.scene.body import Body
from clawback.core.scene.skeleton import LINK_INDEX

_STANDING_STRETCH = 0.996  # Of the leg's full length: the knees are not locked.
_SEAT_TILTS = np.radians(np.arange(-8, -25, -4))
_THIGH_SLOPES = np.radians(np.arange(-12, 21, 2))
_THIGH_CLEARANCE_M = 0.006


@dataclass(frozen=True)
class Seated:
    """A way to sit in which the pelvis, not a thigh, is what meets a level seat."""

    pelvis_tilt: float
    thigh_slope: float  # The least by which the thighs rise towards the knees.
    pelvis_depth_m: float  # From the pelvis's origin down to the seat.


@dataclass(frozen=True)
class Rig:
    """Paired arrays are (left, right)."""

    hips: Floats
    thighs: Floats
    shins: Floats
    upper_arms: Floats
    forearms: Floats
    shoe: Floats  # Points on a foot, from its ankle.
    leg_m: float  # The most that a hip can be from its ankle.
    seated: Seated

    @property
    def ankle_height_m(self) -> float:
        return float(-self.shoe[:, 1].min())

    @property
    def standing_height_m(self) -> float:
        """Of the pelvis, above the soles."""
        return self.ankle_height_m + _STANDING_STRETCH * self.leg_m - float(self.hips[:, 1].mean())

    @property
    def stance(self) -> Floats:
        """Each ankle's place on the floor, from the spot under the pelvis."""
        half_width = max(float(self.hips[0, 0] - self.hips[1, 0]) / 2, 0.1 * self.leg_m)
        behind = float(self.hips[:, 2].mean()) - 0.03 * self.leg_m
        return np.array([[half_width, 0.0, behind], [-half_width, 0.0, behind]])


def measure(body: Body) -> Rig:
    offsets = np.array(body.skeleton.offsets_m)

    def pair(joint: str) -> Floats:
        return offsets[[LINK_INDEX[f"left_{joint}"], LINK_INDEX[f"right_{joint}"]]]

    hips, thighs, shins = pair("hip"), pair("knee"), pair("ankle")
    bent = np.linalg.norm(thighs[:, 1:], axis=1) + np.linalg.norm(shins[:, 1:], axis=1)
    leg_m = float(np.hypot(bent, (thighs + shins)[:, 0]).min())
    shoe = np.concatenate([link_points(body, "left_ankle"), link_points(body, "left_foot") + pair("foot")[0]])
    legs = [link_points(body, f"{side}_hip") for side in ("left", "right")]
    seated = _seated(link_points(body, "pelvis"), hips, legs)
    return Rig(hips, thighs, shins, pair("elbow"), pair("wrist"), shoe, leg_m, seated)


def heights(points: Floats, pitch: Floats) -> Floats:
    """Each point's y after each turn about X, with the points along the last axis."""
    return np.cos(pitch)[..., None] * points[:, 1] - np.sin(pitch)[..., None] * points[:, 2]


def link_points(body: Body, link: str) -> Floats:
    """A link's origin and its collision shapes' vertices."""
    meshes = [mesh for shape in body.links[LINK_INDEX[link]].collisions for mesh in shape.meshes()]
    return np.concatenate([np.zeros((1, 3)), *(mesh.vertices for mesh in meshes)])


def _seated(pelvis: Floats, hips: Floats, thighs: list[Floats]) -> Seated:
    """The least tilt and slope that keep both thighs off the seat, or else those that come nearest."""
    seat = heights(pelvis, _SEAT_TILTS).min(axis=1)
    undersides = np.stack([heights(thigh, -np.pi / 2 - _THIGH_SLOPES).min(axis=1) for thigh in thighs])
    clearance = (heights(hips, _SEAT_TILTS)[:, :, None] + undersides).min(axis=1) - seat[:, None]
    cost = 100 * np.maximum(_THIGH_CLEARANCE_M - clearance, 0) + 2 * _THIGH_SLOPES - _SEAT_TILTS[:, None]
    tilt, slope = np.unravel_index(cost.argmin(), cost.shape)
    return Seated(float(_SEAT_TILTS[tilt]), float(_THIGH_SLOPES[slope]), float(-seat[tilt]))
