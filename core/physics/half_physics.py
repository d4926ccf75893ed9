"""The maths of the half-physics contract that does not depend on an engine.

A frame's velocities are written from the command; contacts may then change them. The body feels no gravity or other
free-motion force, so its fall is taken off the root's velocity around each substep. Exact replay of
HumanCLAW's rollouts depends on the order of the arithmetic here.
"""

import math

import numpy as np

from clawback.core.arrays import Floats
from clawback.core.frames import world_from_motion
from clawback.core.scene.skeleton import LINK_NAMES
from clawback.core.settings import PhysicsSettings


def root_velocities(xb_world_75: Floats, physics: PhysicsSettings) -> Floats:
    """(n, 3) in the world frame. A chunk's first frame has none, and position error is never corrected."""
    positions = world_from_motion(xb_world_75[:, :3])
    return np.diff(positions, axis=0, prepend=positions[:1]) * physics.fps


def vertical_velocity(commanded: float, current: float, physics: PhysicsSettings) -> float:
    return commanded + min(current, 0.0) if physics.inherit_downward_velocity else commanded


def fall_per_half_substep(physics: PhysicsSettings) -> float:
    """What comes off the root's vertical velocity before each substep, and again after it."""
    return physics.gravity_m_s2 * (0.5 * (1 / physics.fps / physics.substeps)) * physics.root_gravity_scale


def capped(angular_velocities: Floats, physics: PhysicsSettings) -> Floats:
    """(J, 3) velocities, each slowed to at most the greatest turn a frame."""
    limit = math.radians(physics.max_turn_degrees) * physics.fps
    speeds = np.sqrt((angular_velocities * angular_velocities).sum(axis=1, keepdims=True))
    slowed: Floats = angular_velocities * (limit / np.maximum(speeds, limit))
    return slowed


def motor_gains(physics: PhysicsSettings) -> Floats:
    """(54,) in joint order."""
    return np.array([physics.motor_gain_by_link.get(name, physics.motor_gain) for name in LINK_NAMES[1:]])
