"""Motion Jerk: how abruptly the commanded root moves a rigid neutral skeleton."""

import functools
import json
from importlib import resources

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats


def motion_jerk(xb_world_75: Floats, fps: float, stride: int, window: int) -> float | None:
    """Metres a second cubed; None where the episode is too short for one third difference."""
    count = len(xb_world_75)
    if count <= 3 * stride:
        return None
    # Every step up to the norm is linear, so it runs on the root's 3x4 transform and not on each joint.
    rotation = quaternion.to_matrix(quaternion.from_rotvec(xb_world_75[:, 3:6]))
    root = np.concatenate([rotation, xb_world_75[:, :3, None]], axis=2)
    padded = root[np.arange(-(window // 2), count + window // 2).clip(0, count - 1)]
    change = padded[:count].copy()
    for shift in range(1, window):
        change += padded[shift : shift + count]
    for _ in range(3):
        change = change[stride:] - change[:-stride]
    joints = change.transpose(1, 0, 2) @ _homogeneous_joints()
    return float(np.sqrt(np.square(joints).sum(axis=0)).mean() / window / (stride / fps) ** 3)


@functools.cache
def _homogeneous_joints() -> Floats:
    """(4, 22)."""
    text = resources.files("clawback.resources").joinpath("jerk_skeleton.json").read_bytes()
    return np.array([[*position, 1.0] for position in json.loads(text)["positions_m"].values()]).T
