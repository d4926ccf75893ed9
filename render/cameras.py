"""Pinhole cameras, which look along their -Z with +Y up, and where HumanCLAW puts them."""

import math
from dataclasses import dataclass

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.scene.skeleton import LINK_INDEX
from clawback.render.soup import unit

UP = np.array([0.0, 1.0, 0.0])
FORWARD = np.array([0.0, 0.0, 1.0])
EXO_BEHIND_M, EXO_ABOVE_M, EXO_AIM_ABOVE_M = 1.5, 1.8, 1.0

_EYES = [LINK_INDEX["left_eye_smplhf"], LINK_INDEX["right_eye_smplhf"]]
_FAR_M = 1000.0
_TOP_ABOVE_M, _TOP_CUT_ABOVE_M = 7.0, 1.05  # Above the pelvis.


@dataclass(frozen=True)
class Lens:
    size: tuple[int, int]  # Width, height.
    horizontal_fov_degrees: float = 90.0
    near_m: float = 0.01

    @property
    def focal_px(self) -> float:
        return self.size[0] / 2 / math.tan(math.radians(self.horizontal_fov_degrees) / 2)

    @property
    def corner_cosine(self) -> float:
        """Of the angle between the view's axis and its corners."""
        return self.focal_px / math.hypot(self.focal_px, self.size[0] / 2, self.size[1] / 2)

    def clip_from_world(self, world_from_camera: Floats) -> Floats:
        """Upside down, so that OpenGL's first row is the top one."""
        x, y = 2 * self.focal_px / np.array(self.size)
        z, offset = (_FAR_M + self.near_m) / (self.near_m - _FAR_M), 2 * _FAR_M * self.near_m / (self.near_m - _FAR_M)
        projection = np.array([[x, 0, 0, 0], [0, -y, 0, 0], [0, 0, z, offset], [0, 0, -1, 0]])
        return np.asarray(projection @ inverse(world_from_camera))


def inverse(rigid: Floats) -> Floats:
    """Of any number of 4x4 transforms that only rotate and translate."""
    result = rigid.copy()
    result[..., :3, :3] = back = rigid[..., :3, :3].swapaxes(-1, -2)
    result[..., :3, 3:] = -(back @ rigid[..., :3, 3:])
    return result


def look_along(eye: Floats, direction: Floats, up: Floats) -> Floats:
    """(T, 4, 4) world from camera."""
    back = -unit(np.broadcast_to(direction, eye.shape))
    right = np.cross(up, back)
    right = np.where(np.linalg.norm(right, axis=-1, keepdims=True) > 1e-9, unit(right), [1.0, 0.0, 0.0])
    transform = np.tile(np.eye(4), (len(eye), 1, 1))
    transform[:, :3] = np.stack([right, np.cross(back, right), back, eye], axis=-1)
    return transform


def ego_cameras(link_positions: Floats, link_rotations: Floats) -> Floats:
    head = quaternion.to_matrix(link_rotations[:, LINK_INDEX["head"]])
    up, forward = head[..., 1], head[..., 2]
    return look_along(link_positions[:, _EYES].mean(axis=1) + 0.02 * forward, 0.6 * forward - 0.4 * up, up)


def paper_exo_cameras(pelvis_position: Floats, pelvis_rotation: Floats) -> Floats:
    """Rigidly behind the pelvis, whatever is in the way."""
    offset = -EXO_BEHIND_M * quaternion.rotate(pelvis_rotation, FORWARD)
    offset[:, 1] = EXO_ABOVE_M
    return look_along(pelvis_position + offset, EXO_AIM_ABOVE_M * UP - offset, UP)


def top_lens(size: tuple[int, int]) -> Lens:
    """Its near plane takes off the ceiling and any storey above."""
    return Lens(size, 55.0, _TOP_ABOVE_M - _TOP_CUT_ABOVE_M)


def top_cameras(pelvis_position: Floats) -> Floats:
    """Straight down on the body, with world +X to the right and +Z down the image."""
    return look_along(smoothed(pelvis_position, 8) + _TOP_ABOVE_M * UP, -UP, -FORWARD)


def smoothed(values: Floats, reach: int) -> Floats:
    """Along the first axis, by a bell-shaped mean over `reach` rows on either side."""
    weights = np.hanning(2 * reach + 3)[1:-1]
    return np.asarray(windows(values, reach) @ (weights / weights.sum()))


def windows(values: Floats, reach: int) -> Floats:
    """Each row's neighbours in a new last axis, with the first and last rows repeated."""
    padded = np.pad(values, [(reach, reach)] + [(0, 0)] * (values.ndim - 1), mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=0)
