"""The joints' angular velocities and motor targets for one frame.

The order of operations is that of the published rollouts. Most joints barely move, where arccos magnifies the last
bit of its argument, so an algebraically equal formula gives another trajectory.
"""

from collections.abc import Iterator

import numpy as np

from clawback.core.arrays import Floats
from clawback.core.quaternion import inverse, multiply, normalize


def joint_velocities(current_xyzw: Floats, target_xyzw: Floats, frame_s: float) -> Floats:
    """(J, 3) in each link's own frame: what turns it to its target within the frame, by the shortest arc."""
    start = normalize(current_xyzw)
    back = inverse(start) / (start * start).sum(axis=-1, keepdims=True)
    arc = normalize(multiply(normalize(target_xyzw), back))
    velocity = _rotate(back, _spin(arc, frame_s))
    if (far_side := arc[:, 3:] < 0).any():
        # At its target but with the opposite sign, a joint keeps the first result, which is zero but for rounding.
        shortest = _rotate(back, _spin(np.where(far_side, -arc, arc), frame_s))
        velocity = np.where(_length(velocity - shortest) > 1e-6, shortest, velocity)
    return velocity


def expected_poses(current_xyzw: Floats, velocity: Floats, substep_s: float) -> Iterator[Floats]:
    """The (J, 4) pose at the start of each substep if nothing is in the way, by Bullet's exponential map."""
    pose = current_xyzw
    while True:
        yield pose
        spin = _rotate(pose, velocity)
        speed = _length(spin)
        speed = np.where(speed * substep_s > np.pi / 2, np.pi / 2 / substep_s, speed)
        half_angle = 0.5 * speed * substep_s
        series = 0.5 * substep_s - substep_s**3 * 0.020833333333 * speed**2
        scale = np.divide(np.sin(half_angle), speed, out=series, where=speed >= 0.001)
        pose = normalize(multiply(np.concatenate([spin * scale, np.cos(half_angle)], axis=-1), pose))


def _spin(arc_xyzw: Floats, duration_s: float) -> Floats:
    angle = 2.0 * np.arccos(arc_xyzw[:, 3:].clip(-1.0, 1.0))
    sine = np.sin(angle / 2.0)
    velocity: Floats = arc_xyzw[:, :3] / np.where(sine < 1e-6, 1.0, sine) * (angle / duration_s)
    return velocity


def _rotate(rotation_xyzw: Floats, vectors: Floats) -> Floats:
    axis = rotation_xyzw[:, :3]
    across = _cross(axis, vectors)
    rotated: Floats = vectors + 2.0 * (rotation_xyzw[:, 3:] * across + _cross(axis, across))
    return rotated


_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def _cross(first: Floats, second: Floats) -> Floats:
    """`np.cross`, in a quarter of its time on arrays this small."""
    return first.take(_NEXT, 1) * second.take(_LAST, 1) - first.take(_LAST, 1) * second.take(_NEXT, 1)


def _length(vectors: Floats) -> Floats:
    length: Floats = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    return length
