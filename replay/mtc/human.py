"""Motion of an SMPL-X body: a recording's, or an SMPL-style NPZ's."""

from pathlib import Path
from typing import Literal

import numpy as np

from clawback.core import quaternion
from clawback.core.errors import ClawbackError
from clawback.core.frames import DRIVEN_JOINTS
from clawback.core.scene.body import Body
from clawback.core.scene.skeleton import JOINT_COUNT, LINK_NAMES, PARENTS, Skeleton
from clawback.core.state import Poses
from clawback.replay.mtc.arrays import MotionArrays
from clawback.replay.mtc.motion import Motion, check_size, rest_pose
from clawback.replay.mtc.robot import link_meshes

_JOINTS_IN_POSE = (22, 24, 52, 55)  # The body alone, SMPL, SMPL-H and SMPL-X, each with the pelvis.


def posed_body(
    name: str,
    kind: Literal["recording", "smpl"],
    skeleton: Skeleton,
    poses: Poses,
    fps: float | None,
    body: Body | None,
) -> Motion:
    meshes = None if body is None else lambda: link_meshes(body.links)
    jointed, rest = tuple(range(len(PARENTS))), rest_pose(PARENTS, np.asarray(skeleton.offsets_m))
    return Motion(name, kind, LINK_NAMES, PARENTS, *skeleton.link_poses(poses), jointed, fps, meshes, rest)


def read_smpl(path: Path, body: Body) -> Motion:
    """Shape coefficients are not applied: `body` gives the proportions. As in SMPL, the pelvis is at trans + shift."""
    arrays = MotionArrays(path)
    translation, pose = arrays.rows("trans", "transl"), arrays.rows("poses", "pose", "fullpose")
    if pose is None:
        root, joints = arrays.rows("global_orient", "root_orient"), arrays.rows("body_pose", "pose_body")
        pose = None if root is None or joints is None else arrays.joined(root, joints)
    if translation is None or pose is None:
        raise ClawbackError(
            f"{path} has no SMPL motion: 'trans' or 'transl', with 'poses' or with 'global_orient' and 'body_pose'. "
            "If it holds a robot's joint configurations, name the URDF with --robot."
        )
    if translation.shape[1] != 3 or pose.shape[1] / 3 not in _JOINTS_IN_POSE:
        raise ClawbackError(
            f"{path} has {translation.shape[1]} columns of translation and {pose.shape[1]} of pose. Save 3, and a "
            f"rotation vector for each of {', '.join(map(str, _JOINTS_IN_POSE))} joints, the pelvis included."
        )
    frames = len(arrays.joined(translation, pose))
    check_size(path, frames, len(LINK_NAMES))
    rotations = quaternion.from_rotvec(pose.reshape(frames, -1, 3))
    joint_rotations = np.tile(quaternion.IDENTITY, (frames, JOINT_COUNT, 1))
    known = JOINT_COUNT if rotations.shape[1] == len(LINK_NAMES) else DRIVEN_JOINTS
    joint_rotations[:, :known] = rotations[:, 1 : known + 1]
    nothing = np.zeros((frames, 0))
    poses = Poses(translation + body.shift, rotations[:, 0], joint_rotations, nothing, nothing)
    return posed_body(str(path), "smpl", body.skeleton, poses, arrays.fps(), body)
