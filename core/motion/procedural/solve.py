"""From a posture to joint rotations, with the feet exactly where the posture puts them."""

import numpy as np
from numpy.typing import ArrayLike

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.frames import CHUNK_FRAMES, COMMAND_WIDTH
from clawback.core.motion.procedural.posture import SIDE_SIGNS, Posture
from clawback.core.motion.procedural.rig import Rig, heights
from clawback.core.quaternion import about_y, inverse, multiply, rotate
from clawback.core.scene.skeleton import LINK_INDEX

_X, _Y, _Z = np.eye(3)
_MAX_STRETCH = 0.998
_MAX_FOOT_TURN = np.radians(42)  # From the body's heading. Past it, a planted foot pivots.
_TOE_OUT = np.radians(4)
_COLLAR_DROP = np.radians(7)
_ARM_SPREAD = np.radians(7)
_RESTING_ELBOW = np.radians(12)
_FRAMES_APART = np.abs(np.arange(CHUNK_FRAMES)[:, None] - np.arange(CHUNK_FRAMES))
_DIP_SPREAD = np.cos(np.minimum(_FRAMES_APART / 6, 1) * np.pi / 2) ** 2


def solve(rig: Rig, posture: Posture) -> tuple[Floats, Floats]:
    """The pelvis's positions (T, 3), and the xyzw rotations (T, 24, 4) of the pelvis and the joints after it."""
    rotations = np.tile(quaternion.IDENTITY, (CHUNK_FRAMES, COMMAND_WIDTH // 3 - 1, 1))
    pelvis = multiply(about_y(posture.heading + posture.hip_twist), _about(_X, posture.pelvis_tilt))
    heading = posture.heading[:, None]
    foot_heading = heading + np.clip(posture.foot_heading - heading, -_MAX_FOOT_TURN, _MAX_FOOT_TURN)
    facing = about_y(foot_heading + _TOE_OUT * SIDE_SIGNS)
    ankles = posture.feet_m + rotate(about_y(posture.foot_heading), rig.stance) + rotate(facing, _roll(rig, posture))

    position = posture.pelvis_m + rig.standing_height_m * _Y
    reach = ankles - position[:, None] - rotate(pelvis[:, None], rig.hips)
    dip = _dip(rig, reach)[:, None] * _Y
    thigh, knee = _legs(rig, reach + dip[:, None], facing)
    foot = multiply(facing, _about(_X, posture.heel_lift))

    rotations[:, 0] = pelvis
    rotations[:, _pair("hip")] = multiply(inverse(pelvis)[:, None], thigh)
    rotations[:, _pair("knee")] = knee
    rotations[:, _pair("ankle")] = multiply(inverse(multiply(thigh, knee)), foot)
    _pose_upper_body(rig, posture, rotations)
    return position - dip, rotations


def _about(axis: Floats, angle: ArrayLike) -> Floats:
    return quaternion.from_rotvec(np.asarray(angle)[..., None] * axis)


def _pair(joint: str) -> list[int]:
    return [LINK_INDEX[f"left_{joint}"], LINK_INDEX[f"right_{joint}"]]


def _arc(start: Floats, end: Floats) -> Floats:
    """The shortest rotation that takes one direction to another."""
    start, end = quaternion.normalize(start), quaternion.normalize(end)
    cosine = (start * end).sum(axis=-1, keepdims=True)
    return quaternion.normalize(np.concatenate([np.cross(start, end), 1 + cosine], axis=-1))


def _roll(rig: Rig, posture: Posture) -> Floats:
    """Where each ankle is, from its place on the floor, when the foot rolls on its toe or its heel."""
    angle, height = posture.heel_lift, rig.ankle_height_m
    sole = rig.shoe[rig.shoe[:, 1] < 0.25 * height - height, 2]
    pivot = np.where(angle > 0, sole.max(), sole.min())
    ahead = pivot * (1 - np.cos(angle)) + height * np.sin(angle)
    return np.stack([np.zeros_like(ahead), -heights(rig.shoe, angle).min(axis=-1), ahead], axis=-1)


def _dip(rig: Rig, reach: Floats) -> Floats:
    """How far the pelvis must sink for both legs to reach their ankles, eased over the frames around."""
    spare = (_MAX_STRETCH * rig.leg_m) ** 2 - reach[..., 0] ** 2 - reach[..., 2] ** 2
    needed = (-reach[..., 1] - np.sqrt(np.maximum(spare, 0))).max(axis=1)
    dip: Floats = (np.maximum(needed, 0) * _DIP_SPREAD).max(axis=1)
    return dip


def _legs(rig: Rig, reach: Floats, facing: Floats) -> tuple[Floats, Floats]:
    """The thighs' rotations in the chunk's frame, and the knees'. A knee is a hinge that points where its foot does."""
    (thigh_x, *thigh), (shin_x, *shin) = rig.thighs.T, rig.shins.T
    upper, lower = np.hypot(*thigh), np.hypot(*shin)
    cosine = ((reach**2).sum(axis=-1) - (thigh_x + shin_x) ** 2 - upper**2 - lower**2) / (2 * upper * lower)
    straight = np.arctan2(-thigh[1], -thigh[0]) - np.arctan2(-shin[1], -shin[0])
    knee = _about(_X, straight + np.arccos(np.clip(cosine, -0.95, 1)))
    leg = rotate(facing, rig.thighs + rotate(knee, rig.shins))
    return multiply(_arc(leg, reach), facing), knee


def _pose_upper_body(rig: Rig, posture: Posture, rotations: Floats) -> None:
    # The spine undoes the hips' twist, which keeps the camera steady.
    bend = (posture.chest_lean - posture.pelvis_tilt)[:, None] * _X - posture.hip_twist[:, None] * _Y
    for joint, share in (("spine1", 0.45), ("spine2", 0.33), ("spine3", 0.22)):
        rotations[:, LINK_INDEX[joint]] = quaternion.from_rotvec(share * bend)
    hanging = SIDE_SIGNS[:, None] * np.sin(_ARM_SPREAD) * _X - np.cos(_ARM_SPREAD) * _Y
    swing = posture.arm_swing + posture.chest_lean[:, None]
    collar = _about(_Z, -_COLLAR_DROP * SIDE_SIGNS)
    upper_arm = multiply(_about(_X, -swing), _arc(rig.upper_arms, hanging))
    rolled = multiply(_about(hanging, posture.palms_down[:, None] * SIDE_SIGNS), _arc(rig.forearms, hanging))
    forearm = multiply(_about(_X, -swing - posture.elbow_bend - _RESTING_ELBOW), rolled)
    rotations[:, _pair("collar")] = collar
    rotations[:, _pair("shoulder")] = multiply(inverse(collar), upper_arm)
    rotations[:, _pair("elbow")] = multiply(inverse(upper_arm), forearm)
