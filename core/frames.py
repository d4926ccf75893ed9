"""HumanCLAW's coordinate frames, and the layout of a command row.

The world frame is Y-up, in metres. Commands are in the motion frame, half a turn about Y from it. HumanCLAW saves
realised poses in a Z-up trajectory frame. Both conversions are half turns, so each is its own inverse.
"""

import numpy as np
from numpy.typing import ArrayLike

from clawback.core import quaternion
from clawback.core.arrays import Floats

FPS = 30
CHUNK_FRAMES = 15
COMMAND_WIDTH = 75
DRIVEN_JOINTS = 21
UNDRIVEN_JOINTS = [11, 14]  # Neck and head, counted without the pelvis.

WORLD_FROM_MOTION_XYZW = np.array([0.0, 1.0, 0.0, 0.0])
WORLD_FROM_TRAJECTORY_XYZW = np.array([0.0, np.sqrt(0.5), np.sqrt(0.5), 0.0])

# Row 0 of the benchmark body's shift.npy. The benchmark's spawn points were checked with it.
BENCHMARK_SHIFT = (0.003123258055774041, -0.35140743949490283, 0.01203655086867822)


def world_from_motion(points: ArrayLike) -> Floats:
    return np.asarray(np.multiply(points, [-1.0, 1.0, -1.0]), np.float64)


def world_from_trajectory(points: ArrayLike) -> Floats:
    return np.asarray(np.multiply(points, [-1.0, 1.0, 1.0]), np.float64)[..., [0, 2, 1]]


def commanded_pose(xb_world_75: ArrayLike, pelvis_offset_m: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The pelvis's world position and rotation, and the 21 driven joints' rotations, that command rows ask for."""
    rows = np.asarray(xb_world_75, np.float64)
    position = world_from_motion(rows[..., :3]) + np.asarray(pelvis_offset_m)
    rotation = quaternion.multiply(WORLD_FROM_MOTION_XYZW, quaternion.from_rotvec(rows[..., 3:6]))
    joints = rows[..., 6 : 6 + 3 * DRIVEN_JOINTS].reshape(*rows.shape[:-1], DRIVEN_JOINTS, 3).copy()
    joints[..., UNDRIVEN_JOINTS, :] = 0.0
    return position, rotation, quaternion.from_rotvec(joints)
