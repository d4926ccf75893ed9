"""A moving tree of links: what every kind of clip is read into."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.choices import Axis, QuaternionOrder
from clawback.core.errors import ClawbackError, UsageError
from clawback.core.scene.kinematics import forward_kinematics
from clawback.core.scene.mesh import Mesh

AXES: dict[Axis, Floats] = {"x": np.eye(3)[0], "y": np.eye(3)[1], "z": np.eye(3)[2]}

MAX_LINKS = 1000
MAX_LINK_POSES = 10_000_000
MAX_VALUE = 1e8
MAX_FPS = 2000.0
DEFAULT_FPS = 30.0


@dataclass(frozen=True)
class ClipOptions:
    """What a file does not say about itself. Recordings say all of it."""

    robot: str | Path | None = None  # The URDF that joint configurations move.
    scale: float = 1.0  # Metres in one BVH unit.
    fps: float | None = None
    up: Axis | None = None
    quaternions: QuaternionOrder | None = None
    pelvis: str | None = None
    feet: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not 0 < self.scale < MAX_VALUE:
            raise UsageError(f"--scale is {self.scale}. Give the metres in one unit of the BVH, such as 0.01.")
        if self.fps is not None and not 0 < self.fps <= MAX_FPS:
            raise UsageError(f"--fps is {self.fps}. Give a frame rate above 0 and at most {MAX_FPS:g}.")
        if self.up is not None and self.up not in AXES:
            raise UsageError(f"--up is {self.up!r}. Give x, y or z.")
        if self.quaternions not in (None, "xyzw", "wxyz"):
            raise UsageError(f"--quaternions is {self.quaternions!r}. Give xyzw or wxyz.")


@dataclass(frozen=True)
class Motion:
    """In the file's own frame, in metres. Parents come before their children, and the root's parent is -1."""

    name: str
    kind: Literal["recording", "smpl", "bvh", "robot"]
    link_names: tuple[str, ...]
    parents: tuple[int, ...]
    position_m: Floats  # (T, L, 3)
    rotation_xyzw: Floats  # (T, L, 4)
    jointed: tuple[int, ...]  # The links that are not fixed to their parents.
    fps: float | None
    meshes: Callable[[], list[list[Mesh]]] | None  # For each link, in its frame. None for a bare skeleton.
    rest: tuple[Floats, Floats]  # Positions (L, 3) and rotations (L, 4) with every joint at zero.


def rest_pose(parents: Sequence[int], offsets_m: Floats) -> tuple[Floats, Floats]:
    """For a skeleton whose joints are all unturned at rest."""
    position_m, rotation = offsets_m[None].copy(), np.tile(quaternion.IDENTITY, (1, len(parents), 1))
    forward_kinematics(parents, position_m, rotation)
    return position_m[0], rotation[0]


def check_size(origin: object, frames: int, links: int) -> None:
    if links > MAX_LINKS or frames * links > MAX_LINK_POSES:
        raise ClawbackError(
            f"{origin} has {frames:,} frames of {links:,} links, which is over the limit of {MAX_LINKS:,} links "
            f"or {MAX_LINK_POSES:,} link poses. Cut it into shorter clips."
        )


def check_values(origin: object, rows: Floats) -> None:
    if not len(rows):
        raise ClawbackError(f"{origin} has no frames, so it is too short to score. Give a clip with motion in it.")
    if len(bad := np.argwhere(~(np.abs(rows) < MAX_VALUE))):
        frame, column = bad[0]
        raise ClawbackError(
            f"{origin}: frame {frame}, column {column + 1}, is {rows[frame, column]}. Correct it, or cut the frame out."
        )


def checked_fps(origin: object, fps: float) -> float:
    """Files round their frame time, so that 120 fps is written as 0.0083333 s."""
    if not 0 < fps <= MAX_FPS:
        raise ClawbackError(f"{origin} claims {fps:g} frames a second. Correct it to at most {MAX_FPS:g}, and above 0.")
    return float(round(fps)) if math.isclose(fps, round(fps), rel_tol=5e-4) else fps
