"""Joint configurations in CSV or NPZ, moving a URDF robot."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError
from clawback.core.scene.kinematics import forward_kinematics
from clawback.core.scene.mesh import Mesh
from clawback.core.scene.urdf import Joint, Link, Robot
from clawback.replay.mtc.arrays import MotionArrays
from clawback.replay.mtc.motion import Motion, check_size, check_values, checked_fps
from clawback.replay.mtc.table import Table, read_table

_WIDTHS = {"revolute": 1, "continuous": 1, "prismatic": 1, "spherical": 4, "floating": 7, "fixed": 0}
_ROOT = "the root"
_TIME = ("t", "time", "times", "timestamp", "seconds")
_COUNTERS = (*_TIME, "", "frame", "index", "step", "unnamed0")


@dataclass(frozen=True)
class Configurations:
    """Rows of root position, root quaternion, then each moving joint's values in the URDF's order."""

    path: Path
    rows: Floats
    fps: float | None
    scalar_first: bool | None  # The quaternions' order, if the file names it.


def link_meshes(links: Iterable[Link]) -> list[list[Mesh]]:
    """What is seen of each link, or else what collides."""
    return [[mesh for shape in link.visuals or link.collisions for mesh in shape.meshes()] for link in links]


def read_configurations(path: Path, robot: Robot) -> Configurations:
    table, fps = _read_arrays(path) if path.suffix.lower() == ".npz" else (read_table(path), None)
    check_values(path, table.rows)
    check_size(path, len(table.rows), len(robot.links))
    if table.names is None:
        return Configurations(path, table.rows, fps, None)
    names = [_plain(name) for name in table.names]
    times = next((table.rows[:, index] for index, name in enumerate(names) if name in _TIME), None)
    kept = [index for index, name in enumerate(names) if name not in _COUNTERS]
    kept, scalar_first = _by_name(path, names, kept, robot)
    return Configurations(path, table.rows[:, kept], fps if times is None else _fps_of(path, times), scalar_first)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", re.sub(r"[(\[][a-z/]*[)\]]$", "", name.lower())).removesuffix("joint")


def _read_arrays(path: Path) -> tuple[Table, float | None]:
    arrays = MotionArrays(path)
    rows = arrays.rows("qpos", "q", "configurations", "configuration", "data", "arr_0")
    if rows is None:
        position = arrays.rows("root_pos", "root_position", "base_pos")
        rotation = arrays.rows("root_rot", "root_quat", "root_rotation", "base_quat")
        joints = arrays.rows("dof_pos", "joint_pos", "joint_positions", "joint_angles")
        if position is None or rotation is None or joints is None:
            raise ClawbackError(
                f"{path} has no joint configurations. Save them as 'qpos', or as 'root_pos', 'root_rot' and 'dof_pos'."
            )
        rows = arrays.joined(position, rotation, joints)
    names = arrays.words("joint_names", "dof_names") or ()
    unnamed = rows.shape[1] - len(names)
    return Table(rows, (*["root"] * unnamed, *names) if names and unnamed >= 0 else None), arrays.fps()


def _by_name(path: Path, names: list[str], columns: list[int], robot: Robot) -> tuple[list[int], bool | None]:
    """Columns that bear the joints' names may come in any order."""
    moving = [joint for joint in robot.joints if _WIDTHS[joint.type]]
    column_of = {names[column]: column for column in columns}
    found = [column_of.get(_plain(joint.name)) for joint in moving]
    named = [column for column in found if column is not None]
    if len(named) == len(moving) == len(set(named)):
        columns = [*(column for column in columns if column not in named), *named]
    elif named != sorted(named):
        missing = next((joint.name for joint, column in zip(moving, found, strict=True) if column is None), "a joint")
        raise ClawbackError(
            f"{path} has its joints in another order than the URDF, and no column named {missing}. Add it."
        )
    root = _root_by_name({names[column]: column for column in columns[:7]})
    if root is None:
        return columns, None
    scalar_first = root[6] < root[3]  # Spherical joints are then taken to have w first too.
    return [*root[:3], *np.roll(root[3:], int(scalar_first)).tolist(), *columns[7:]], scalar_first


def _root_by_name(column_of: dict[str, int]) -> list[int] | None:
    """Position, then quaternion, if seven names end in x, y, z and x, y, z, w."""
    stem = next((name[:-1] for name in column_of if name.endswith("w")), "")
    rotation = [stem + axis for axis in "xyzw"]
    position = sorted((name for name in column_of if name not in rotation), key=lambda name: name[-1])
    if len(column_of) != 7 or [name[-1] for name in position] != list("xyz"):
        return None
    return [column_of[name] for name in (*position, *rotation)]


def _fps_of(path: Path, times_s: Floats) -> float | None:
    if len(times_s) < 2:
        return None
    step_s = float(times_s[-1] - times_s[0]) / (len(times_s) - 1)
    if not (np.abs(np.diff(times_s) - step_s) < step_s / 2).all() or step_s >= 1:
        raise ClawbackError(f"{path} has times that are not evenly spaced seconds. Resample it, or remove the column.")
    return checked_fps(path, 1 / step_s)


def posed_robot(configurations: Configurations, robot: Robot, scalar_first: bool) -> Motion:
    names, frames = tuple(robot.links), len(configurations.rows)
    index = {name: number for number, name in enumerate(names)}
    values = _split(configurations, robot)
    parents, jointed = [-1] * len(names), [0]
    # The last row is the rest pose.
    position, rotation = (
        np.zeros((frames + 1, len(names), 3)),
        np.tile(quaternion.IDENTITY, (frames + 1, len(names), 1)),
    )
    if _ROOT in values:
        position[:-1, 0] = values[_ROOT][:, :3]
        rotation[:-1, 0] = _unit(configurations.path, _ROOT, values[_ROOT][:, 3:], scalar_first)
    for joint in robot.joints:
        link = index[joint.child]
        parents[link], position[:, link], rotation[:, link] = index[joint.parent], joint.position_m, joint.rotation_xyzw
        if _WIDTHS[joint.type]:
            shift, turn = _joint_motion(configurations.path, joint, values[joint.child], scalar_first)
            position[:-1, link] += quaternion.rotate(joint.rotation_xyzw, shift)
            rotation[:-1, link] = quaternion.multiply(joint.rotation_xyzw, turn)
            jointed.append(link)
    forward_kinematics(parents, position, rotation)
    return Motion(
        name=str(configurations.path),
        kind="robot",
        link_names=names,
        parents=tuple(parents),
        position_m=position[:-1],
        rotation_xyzw=rotation[:-1],
        jointed=tuple(jointed if _ROOT in values else jointed[1:]),
        fps=configurations.fps,
        meshes=lambda: link_meshes(robot.links.values()),
        rest=(position[-1], rotation[-1]),
    )


def _split(configurations: Configurations, robot: Robot) -> dict[str, Floats]:
    """The columns of each moving joint, by its child. A floating joint on the root takes the root's columns."""
    floats = any(joint.type == "floating" and joint.parent == robot.root for joint in robot.joints)
    kinds = ({} if floats else {_ROOT: "floating"}) | {joint.child: joint.type for joint in robot.joints}
    layouts = [[(_WIDTHS | {"spherical": size})[kind] for kind in kinds.values()] for size in (4, 3)]
    found = configurations.rows.shape[1]
    for widths in layouts:
        if sum(widths) == found:
            return dict(zip(kinds, np.split(configurations.rows, np.cumsum(widths)[:-1], axis=1), strict=True))
    needed, shorter = map(sum, layouts)
    raise ClawbackError(
        f"{configurations.path} has {found} columns, but {robot.path.name} needs {needed}: 3 of position, 4 of "
        f"quaternion and {needed - 7} of joints"
        + (f" ({shorter} in all with rotation vectors for spherical joints)" if shorter != needed else "")
        + ". Give the matching URDF with --robot, or correct the file."
    )


def _joint_motion(path: Path, joint: Joint, values: Floats, scalar_first: bool) -> tuple[Floats, Floats]:
    still = np.zeros(3)
    match joint.type, values.shape[1]:
        case "prismatic", _:
            return values * joint.axis, quaternion.IDENTITY
        case "floating", _:
            return values[:, :3], _unit(path, joint.name, values[:, 3:], scalar_first)
        case "spherical", 4:
            return still, _unit(path, joint.name, values, scalar_first)
        case "spherical" | "revolute", _ if (angle := np.abs(values).max()) > 4 * np.pi:
            raise ClawbackError(f"{path} turns {joint.name} by {angle:.0f}, as if in degrees. Give angles in radians.")
        case "spherical", _:
            return still, quaternion.from_rotvec(values)
    return still, quaternion.from_rotvec(values * joint.axis)


def _unit(path: Path, owner: str, values: Floats, scalar_first: bool) -> Floats:
    lengths = np.linalg.norm(values, axis=1)
    if len(bad := np.flatnonzero(np.abs(lengths - 1) > 0.05)):
        raise ClawbackError(
            f"{path}: in frame {bad[0]}, the quaternion of {owner} has the length {lengths[bad[0]]:.3g}, not 1. "
            "Give the columns as position, quaternion, then the joints in the URDF's order."
        )
    return quaternion.normalize(np.roll(values, -1 if scalar_first else 0, axis=1))
