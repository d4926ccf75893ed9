"""A chunk of motion as an animator would give it: where the pelvis and the feet go, and how the rest leans."""

from dataclasses import dataclass, field

import numpy as np

from clawback.core.arrays import Floats
from clawback.core.frames import CHUNK_FRAMES

LEFT, RIGHT = 0, 1
SIDE_SIGNS = np.array([1.0, -1.0])  # Of x, and of a turn towards that side.

# How far through the chunk each frame is. Half-physics gives a chunk's first frame no translation, so the pelvis
# keeps a clock that has not started by then, and loses no distance. The limbs need not wait.
LIMB_TIME = np.arange(1, CHUNK_FRAMES + 1) / CHUNK_FRAMES
PELVIS_TIME = np.linspace(0.0, 1.0, CHUNK_FRAMES)


def _zeros(*shape: int) -> Floats:
    return field(default_factory=lambda: np.zeros((CHUNK_FRAMES, *shape)))


@dataclass
class Posture:
    """One row a frame; all zeros is standing still. Angles are radians.

    Positions are in the frame where the chunk starts: on the floor between the feet, facing +Z, with +X to the left.
    """

    pelvis_m: Floats = _zeros(3)  # From where it is when standing.
    heading: Floats = _zeros()  # Of the whole body, to the left.
    hip_twist: Floats = _zeros()  # Of the pelvis alone, to the left.
    pelvis_tilt: Floats = _zeros()  # Forward.
    chest_lean: Floats = _zeros()  # Forward, from upright.
    feet_m: Floats = _zeros(2, 3)  # Of the spot between the feet that each foot stands beside.
    foot_heading: Floats = _zeros(2)
    heel_lift: Floats = _zeros(2)  # A roll onto the toes; negative, onto the heel.
    arm_swing: Floats = _zeros(2)  # Forward.
    elbow_bend: Floats = _zeros(2)
    palms_down: Floats = _zeros()  # A roll of both forearms.


def curve(time: Floats, *keys: tuple[float, float]) -> Floats:
    """Through (time, value) keys, coming to rest at each, and level outside them."""
    times, values = np.array(keys).T
    index, share = np.divmod(np.interp(time, times, np.arange(len(keys))), 1.0)
    eased: Floats = np.interp(index + share * share * (3 - 2 * share), np.arange(len(keys)), values)
    return eased


def ramp(time: Floats, start: float, end: float) -> Floats:
    return curve(time, (start, 0.0), (end, 1.0))


def bump(time: Floats, start: float, end: float) -> Floats:
    return curve(time, (start, 0.0), ((start + end) / 2, 1.0), (end, 0.0))
