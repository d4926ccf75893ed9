"""The humanoid: a URDF with the SMPL-X joints."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Vector
from clawback.core.errors import ClawbackError, MissingError
from clawback.core.files import absolute, digest, is_file, read_npy, sha256_file
from clawback.core.frames import BENCHMARK_SHIFT, world_from_trajectory
from clawback.core.scene.skeleton import LINK_INDEX, LINK_NAMES, PARENTS, Skeleton
from clawback.core.scene.urdf import Link, Robot, load_urdf

URDF_PIN = "agent_urdf"
SHIFT_PIN = "agent_shift_npy"
_SHIFT_FILE = "shift.npy"


@dataclass(frozen=True)
class Body:
    urdf: Path
    links: tuple[Link, ...]  # In LINK_NAMES order.
    skeleton: Skeleton
    shift: Vector  # Row 0 of shift.npy, in the trajectory frame.
    pins: dict[str, str]

    @property
    def pelvis_offset_m(self) -> Vector:
        return pelvis_offset(self.shift)

    @property
    def files(self) -> dict[str, Path]:
        """Where each of `pins` is."""
        named = {URDF_PIN: self.urdf, SHIFT_PIN: self.urdf.with_name(_SHIFT_FILE)}
        return {name: absolute(named.get(name, self.urdf.parent / name)) for name in self.pins}

    @functools.cached_property
    def digest(self) -> str:
        return digest(self.pins)


def pelvis_offset(shift: Vector) -> Vector:
    x, y, z = world_from_trajectory(shift).tolist()
    return x, y, z


def load_body(urdf: Path) -> Body:
    """Without a `shift.npy` beside the URDF, the body takes the benchmark's, which its spawn points assume."""
    if not urdf.is_file():
        raise MissingError(f"There is no URDF at {urdf}. Give the humanoid's URDF with --agent-asset.")
    robot = load_urdf(urdf)
    skeleton = _skeleton(robot)
    links = tuple(robot.links[name] for name in LINK_NAMES)
    pins = {URDF_PIN: sha256_file(urdf)}
    for path in sorted({shape.path for link in links for shape in link.visuals + link.collisions if shape.path}):
        if not is_file(path):
            raise MissingError(f"The mesh {path}, which {urdf.name} names, is missing. Restore it.")
        pins[os.path.relpath(path, urdf.parent)] = sha256_file(path)
    shift = BENCHMARK_SHIFT
    if (shift_file := urdf.with_name(_SHIFT_FILE)).exists():
        shift, pins[SHIFT_PIN] = _read_shift(shift_file), sha256_file(shift_file)
    return Body(urdf, links, skeleton, shift, pins)


def _skeleton(robot: Robot) -> Skeleton:
    if odd := sorted(set(LINK_NAMES) ^ set(robot.links)):
        raise ClawbackError(
            f"{robot.path} does not have exactly the 55 SMPL-X links; these are missing or extra: "
            f"{', '.join(odd[:8])}{', ...' if len(odd) > 8 else ''}. Give an SMPL-X humanoid with --agent-asset."
        )
    offsets = np.zeros((len(LINK_NAMES), 3))
    for joint in robot.joints:
        link = LINK_INDEX[joint.child]
        unturned = np.allclose(joint.rotation_xyzw, quaternion.IDENTITY, atol=1e-6)
        if joint.type != "spherical" or PARENTS[link] != LINK_INDEX[joint.parent] or not unturned:
            raise ClawbackError(
                f"{robot.path}: joint {joint.name!r} does not fit the SMPL-X tree. "
                'Make it type="spherical" with rpy="0 0 0", under its SMPL-X parent.'
            )
        offsets[link] = joint.position_m
    return Skeleton.model_validate({"offsets_m": offsets.tolist()})


def _read_shift(path: Path) -> Vector:
    rows = read_npy(path)
    if rows.dtype.kind != "f" or rows.shape[1:] != (3,) or not len(rows) or not np.isfinite(rows[0]).all():
        raise ClawbackError(f"{path} holds {rows.dtype} {rows.shape}, not rows of three finite numbers. Restore it.")
    x, y, z = rows[0].tolist()
    return x, y, z
