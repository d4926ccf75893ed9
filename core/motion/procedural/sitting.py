"""Sitting down and standing up: one path, taken in either direction, on which the feet stay where they are."""

from dataclasses import dataclass

import numpy as np

from clawback.core.motion.procedural.posture import PELVIS_TIME, Posture, curve, ramp
from clawback.core.motion.procedural.rig import Rig

SIT_CHUNKS = 3
_SETTLE_CHUNKS = 2  # Further chunks each sink a little more, for a seat that is lower than was said.
_SETTLE_M = 0.05
# The feet stand on the stage's margin, and a pelvis that stopped at the seat's height would not rest on it.
_SINK_M = 0.035
_LOWEST_SEAT_M = 0.1
_LEAST_DROP_M = 0.09  # With any less, the legs could not reach the floor from over the seat.


@dataclass(frozen=True)
class Sit:
    chunks: int  # How far down the path the body is.
    height_m: float

    @property
    def progress(self) -> float:
        return min(self.chunks / SIT_CHUNKS, 1.0)

    @property
    def lowest_m(self) -> float:
        """The height that the underside of the pelvis makes for."""
        return max(self.height_m - _SINK_M - _SETTLE_M * max(self.chunks - SIT_CHUNKS, 0), _LOWEST_SEAT_M)

    def deeper(self, height_m: float) -> "Sit":
        return Sit(min(self.chunks + 1, SIT_CHUNKS + _SETTLE_CHUNKS), height_m)


def seat_distance_m(rig: Rig) -> float:
    """How far the pelvis moves back."""
    return float(np.linalg.norm(rig.thighs[0]))


def move(rig: Rig, start: Sit, end: Sit) -> Posture:
    progress = start.progress + (end.progress - start.progress) * PELVIS_TIME
    seated_y = curve(PELVIS_TIME, (0, start.lowest_m), (1, end.lowest_m)) + rig.seated.pelvis_depth_m

    posture = Posture()
    posture.pelvis_m[:, 1] = np.minimum(seated_y - rig.standing_height_m, -_LEAST_DROP_M) * ramp(progress, 0.05, 0.9)
    posture.pelvis_m[:, 2] = -seat_distance_m(rig) * ramp(progress, 0, 0.75)
    posture.pelvis_tilt = curve(progress, (0, 0), (0.45, 0.35), (0.95, rig.seated.pelvis_tilt))
    posture.chest_lean = curve(progress, (0, 0), (0.5, 0.62), (1, 0.03))
    posture.arm_swing[:] = curve(progress, (0, 0), (0.5, 0.3), (1, 0.12))[:, None]
    posture.elbow_bend[:] = curve(progress, (0, 0), (0.9, 0.78))[:, None]
    posture.palms_down = 1.2 * ramp(progress, 0.2, 0.9)

    # On a high seat the feet leave the floor, or the thighs would hold the pelvis off it.
    knee_y = rig.standing_height_m + posture.pelvis_m[:, 1] + rig.hips[0, 1]
    knee_y += seat_distance_m(rig) * np.sin(rig.seated.thigh_slope)
    dangle = np.maximum(knee_y - np.linalg.norm(rig.shins[0]) - rig.ankle_height_m, 0)
    posture.feet_m[:, :, 1] = (dangle * ramp(progress, 0.55, 1))[:, None]
    return posture
