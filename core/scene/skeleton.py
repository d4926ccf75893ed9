"""The SMPL-X joint tree and its forward kinematics."""

import numpy as np

from clawback.core.arrays import Floats, Vector
from clawback.core.record import Record
from clawback.core.scene.kinematics import forward_kinematics
from clawback.core.state import Poses

_BODY = """pelvis left_hip right_hip spine1 left_knee right_knee spine2 left_ankle right_ankle spine3 left_foot
right_foot neck left_collar right_collar head left_shoulder right_shoulder left_elbow right_elbow left_wrist right_wrist
jaw left_eye_smplhf right_eye_smplhf"""
_FINGERS = [
    f"{side}_{finger}{bone}"
    for side in ("left", "right")
    for finger in ("index", "middle", "pinky", "ring", "thumb")
    for bone in (1, 2, 3)
]
LINK_NAMES = (*_BODY.split(), *_FINGERS)
LINK_INDEX = {name: index for index, name in enumerate(LINK_NAMES)}
JOINT_COUNT = len(LINK_NAMES) - 1
PARENTS = (
    *(-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 15, 15, 15),
    *(LINK_INDEX[f"{name.split('_')[0]}_wrist"] if name[-1] == "1" else LINK_INDEX[name] - 1 for name in _FINGERS),
)


class Skeleton(Record):
    """Each link's origin in its parent's frame, in `LINK_NAMES` order. At rest it faces +Z, with +X to its left."""

    offsets_m: tuple[Vector, ...]

    def link_poses(self, poses: Poses) -> tuple[Floats, Floats]:
        """World positions (T, 55, 3) and xyzw rotations (T, 55, 4) of every link."""
        positions = np.tile(self.offsets_m, (len(poses), 1, 1))
        rotations = np.concatenate([poses.root_rotation[:, None], poses.joint_rotations], axis=1, dtype=np.float64)
        positions[:, 0] = poses.root_position
        forward_kinematics(PARENTS, positions, rotations)
        return positions, rotations
