"""Commands in and saved poses out, rounded to float32 wherever HumanCLAW rounds them.

`core.frames` gives the same values to about 1e-7. Contact amplifies a difference that small into centimetres, so exact
replay takes the same route through the Z-up trajectory frame, with SciPy's rotations. Nothing here needs Habitat.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from clawback.core.arrays import Floats, Vector
from clawback.core.frames import DRIVEN_JOINTS, UNDRIVEN_JOINTS
from clawback.core.scene.skeleton import JOINT_COUNT
from clawback.core.state import Columns, Poses, SavedPoses

WORLD_FROM_TRAJECTORY = Rotation.from_matrix([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]])
_TRAJECTORY_FROM_WORLD = WORLD_FROM_TRAJECTORY.inv()
_TRAJECTORY_FROM_MOTION = Rotation.from_matrix([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


@dataclass(frozen=True)
class Targets(Columns):
    """Commands in the trajectory frame."""

    translation: Floats  # (n, 3) float32
    root_rotvec: Floats  # (n, 3) float32
    joints_xyzw: Floats  # (n, 54, 4) float64, in SMPL-X order


def targets(xb_world_75: Floats) -> Targets:
    rows = np.array(xb_world_75, np.float32)
    rotvecs = np.zeros((len(rows), JOINT_COUNT, 3), np.float32)
    rotvecs[:, :DRIVEN_JOINTS] = rows[:, 6 : 6 + 3 * DRIVEN_JOINTS].reshape(-1, DRIVEN_JOINTS, 3)
    rotvecs[:, UNDRIVEN_JOINTS] = 0.0
    return Targets(
        rows[:, [0, 2, 1]] * np.array([1, -1, 1], np.float32),
        (_TRAJECTORY_FROM_MOTION * Rotation.from_rotvec(rows[:, 3:6])).as_rotvec().astype(np.float32),
        Rotation.from_rotvec(rotvecs.reshape(-1, 3)).as_quat().reshape(-1, JOINT_COUNT, 4),
    )


def start_pose(start: Targets, shift: Vector) -> tuple[Floats, Floats]:
    """The pelvis's world position and xyzw rotation at the first row."""
    position = WORLD_FROM_TRAJECTORY.apply(shift) + WORLD_FROM_TRAJECTORY.apply(start.translation[0])
    return position, (WORLD_FROM_TRAJECTORY * Rotation.from_rotvec(start.root_rotvec[0])).as_quat()


def saved_poses(poses: Poses, pelvis_offset_m: Vector) -> SavedPoses:
    """At least one frame, as HumanCLAW would save it."""
    shift = np.array(pelvis_offset_m)[[0, 2, 1]] * [-1.0, 1.0, 1.0]
    joints = Rotation.from_quat(poses.joint_rotations.reshape(-1, 4)).as_rotvec()
    objects_xyzw = np.full(poses.object_rotation.shape, np.nan)
    if (present := np.isfinite(poses.object_rotation).all(axis=-1)).any():
        objects_xyzw[present] = _turned(poses.object_rotation[present]).as_quat()
    columns = (
        _moved(poses.root_position - WORLD_FROM_TRAJECTORY.apply(shift)),
        _turned(poses.root_rotation).as_rotvec(),
        joints.reshape(-1, JOINT_COUNT, 3),
        _moved(poses.object_position),
        objects_xyzw,
    )
    return SavedPoses(*(column.astype(np.float32) for column in columns))


def _turned(world_xyzw: Floats) -> Rotation:
    return _TRAJECTORY_FROM_WORLD * Rotation.from_quat(world_xyzw)


def _moved(world_points: Floats) -> Floats:
    moved: Floats = _TRAJECTORY_FROM_WORLD.apply(world_points.reshape(-1, 3).astype(np.float64))
    return moved.reshape(world_points.shape)
