"""One chunk of each way of stepping. In all of them one foot leads to the new spot, and the other follows.

The next action is never known, so a walk ends in mid-stride, with the following foot just off the floor beside the
other. From there it can swing on, or come down for anything else.
"""

import math

import numpy as np

from clawback.core.arrays import Floats
from clawback.core.motion.procedural.posture import LIMB_TIME, PELVIS_TIME, SIDE_SIGNS, Posture, bump, curve, ramp

_PASSING_LIFT_M = 0.028
_PASSING_HEEL_LIFT = math.radians(14)
_SWAY_M = 0.014
_FULL_STRIDE_M = 0.6


def walk(shift_m: Floats, turn: float, lead: int, *, in_stride: bool) -> Posture:
    """`in_stride` says that the leading foot is already swinging."""
    posture, follow = Posture(), 1 - lead
    effort = min(float(np.linalg.norm(shift_m)) / _FULL_STRIDE_M, 1.0)
    # The pelvis slows a little towards the frame in which it has to stand still.
    travel = PELVIS_TIME - 0.25 * np.sin(2 * np.pi * PELVIS_TIME) / (2 * np.pi)
    if not in_stride:
        travel = travel * (1 - 0.5 * (1 - PELVIS_TIME) ** 3)
    landing = 0.56 if in_stride else 0.58
    leading = _slowing(LIMB_TIME / landing) if in_stride else ramp(LIMB_TIME, 0, landing)
    _travel(posture, shift_m, turn, lead, travel, leading, 1 - _slowing((1 - LIMB_TIME) / 0.4))
    posture.feet_m[:, lead, 1] += (0.02 if in_stride else 0.05) * bump(LIMB_TIME, 0, landing)
    posture.feet_m[:, follow, 1] += 0.025 * effort * bump(LIMB_TIME, 0.6, 1)
    posture.heel_lift[:, lead] = curve(LIMB_TIME, (0.1, 0), (landing - 0.06, -0.3 * effort), (landing + 0.16, 0))
    posture.heel_lift[:, follow] = curve(LIMB_TIME, (0.2, 0), (0.7, 0.12 + 0.6 * effort), (1, 0))
    stride = effort * np.sin(np.pi * LIMB_TIME)
    posture.hip_twist = -SIDE_SIGNS[lead] * 0.1 * stride
    posture.chest_lean = 0.015 * stride**2
    _swing_arms(posture, lead, 0.36 * stride)
    _hold_foot_up(posture, follow, ramp(LIMB_TIME, 0.6, 1), ramp(PELVIS_TIME, 0.45, 1), turn)
    return posture


def shuffle(shift_m: Floats, turn: float, lead: int) -> Posture:
    """A turn on the spot, a side step or a step back, which ends with both feet down."""
    posture, follow = Posture(), 1 - lead
    leading, following = (0.04, 0.52), (0.52, 1.0)
    travel = ramp(PELVIS_TIME, 0, 1)
    _travel(posture, shift_m, turn, lead, travel, ramp(LIMB_TIME, *leading), ramp(LIMB_TIME, *following))
    effort = min(0.35 + float(np.linalg.norm(shift_m)) / _FULL_STRIDE_M + abs(turn) / 2.5, 1.0)
    for foot, window in ((lead, leading), (follow, following)):
        posture.feet_m[:, foot, 1] += 0.04 * effort * bump(LIMB_TIME, *window)
        posture.heel_lift[:, foot] = 0.2 * effort * bump(LIMB_TIME, *window)
    _swing_arms(posture, lead, 0.3 * shift_m[2] * np.sin(np.pi * LIMB_TIME))
    return posture


def climb_up(shift_m: Floats, lead: int) -> Posture:
    """Each foot rises before it goes forward, so that it clears any riser up to the full height."""
    posture, follow, rise = Posture(), 1 - lead, shift_m[1]
    travel = ramp(PELVIS_TIME, 0, 1)
    _travel(posture, shift_m, 0.0, lead, travel, ramp(LIMB_TIME, 0.12, 0.44), ramp(LIMB_TIME, 0.56, 0.94))
    posture.pelvis_m[:, 1] = rise * ramp(PELVIS_TIME, 0.2, 0.76)
    posture.feet_m[:, lead, 1] = rise * ramp(LIMB_TIME, 0, 0.36) + 0.015 * bump(LIMB_TIME, 0.2, 0.44)
    posture.feet_m[:, follow, 1] = rise * ramp(LIMB_TIME, 0.42, 0.8) + 0.015 * bump(LIMB_TIME, 0.62, 0.94)
    posture.heel_lift[:, follow] = 0.55 * bump(LIMB_TIME, 0.15, 0.85)
    posture.chest_lean = 0.12 * bump(LIMB_TIME, 0, 1)
    _swing_arms(posture, lead, 0.25 * np.sin(np.pi * LIMB_TIME))
    return posture


def climb_down(shift_m: Floats, lead: int) -> Posture:
    """Each foot goes forward before it drops, so that its heel clears the edge."""
    posture, follow, drop = Posture(), 1 - lead, shift_m[1]
    travel = ramp(PELVIS_TIME, 0, 1)
    _travel(posture, shift_m, 0.0, lead, travel, ramp(LIMB_TIME, 0, 0.42), ramp(LIMB_TIME, 0.54, 0.95))
    posture.pelvis_m[:, 1] = drop * ramp(PELVIS_TIME, 0.1, 0.65)
    posture.feet_m[:, lead, 1] = drop * ramp(LIMB_TIME, 0.2, 0.56) + 0.035 * bump(LIMB_TIME, 0, 0.4)
    posture.feet_m[:, follow, 1] = drop * ramp(LIMB_TIME, 0.7, 1) + 0.03 * bump(LIMB_TIME, 0.54, 0.9)
    posture.heel_lift[:, lead] = 0.3 * bump(LIMB_TIME, 0.15, 0.75)
    posture.heel_lift[:, follow] = 0.4 * bump(LIMB_TIME, 0.3, 0.95)
    _swing_arms(posture, lead, 0.15 * np.sin(np.pi * LIMB_TIME))
    return posture


def leave_stride(posture: Posture, raised: int, *, swinging_on: bool) -> None:
    """Start `posture` from where a walk ended, with the `raised` foot off the floor."""
    fading = 1 - ramp(LIMB_TIME, 0, 0.4 if swinging_on else 0.2)
    _hold_foot_up(posture, raised, fading, 1 - ramp(PELVIS_TIME, 0, 0.55), 0.0)


def _hold_foot_up(posture: Posture, foot: int, lift: Floats, sway: Floats, heading: float) -> None:
    """The pelvis sways over the other foot."""
    posture.feet_m[:, foot, 1] += _PASSING_LIFT_M * lift
    posture.heel_lift[:, foot] += _PASSING_HEEL_LIFT * lift
    aside = -SIDE_SIGNS[foot] * _SWAY_M * sway
    posture.pelvis_m[:, 0] += aside * math.cos(heading)
    posture.pelvis_m[:, 2] -= aside * math.sin(heading)


def _slowing(time: Floats) -> Floats:
    """From 0 at full speed to 1 at rest: the second half of a foot's swing."""
    share = np.clip(time, 0, 1)
    return 1.5 * share - 0.5 * share**3


def _travel(
    posture: Posture, shift_m: Floats, turn: float, lead: int, pelvis: Floats, leading: Floats, following: Floats
) -> None:
    """Move the pelvis and each foot to the new spot, each by its own share in each frame."""
    posture.pelvis_m = pelvis[:, None] * shift_m
    posture.heading = turn * ramp(LIMB_TIME, 0, 1)
    for foot, share in ((lead, leading), (1 - lead, following)):
        posture.feet_m[:, foot] = share[:, None] * shift_m
        posture.foot_heading[:, foot] = share * turn


def _swing_arms(posture: Posture, lead: int, angle: Floats) -> None:
    """The arm opposite the leading foot goes forward."""
    posture.arm_swing[:, 1 - lead], posture.arm_swing[:, lead] = 0.8 * angle, -angle
    posture.elbow_bend[:, 1 - lead] = 0.9 * np.abs(angle)
