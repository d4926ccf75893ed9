"""Biovision Hierarchy files."""

import array
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError
from clawback.core.files import read_bytes
from clawback.core.scene.kinematics import forward_kinematics
from clawback.replay.mtc.motion import MAX_LINKS, Motion, check_size, check_values, checked_fps, rest_pose

END_SUFFIX = " end"
_CHANNELS = [axis + kind for kind in ("position", "rotation") for axis in "xyz"]
_MOTION = re.compile(r"\bMOTION\s+Frames\s*:\s*(\d{1,12})\s+Frame\s*Time\s*:\s*(\S+)", re.IGNORECASE)


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=list)
    channels: list[tuple[int, int]] = field(default_factory=list)  # Index into _CHANNELS, and column.


def read_bvh(path: Path, scale: float) -> Motion:
    text = read_bytes(path).decode("utf-8-sig", errors="replace")
    try:
        if not (motion := _MOTION.search(text)):
            raise ValueError("it has no 'MOTION', 'Frames:' and 'Frame Time:' lines in UTF-8")
        joints = _read_hierarchy(word[0] for word in re.finditer(r"[{}]|[^\s{}]+", text[: motion.start()]))
        frames, frame_time_s = int(motion[1]), float(motion[2])
        check_size(path, frames, len(joints))
        first_line = text.count("\n", 0, motion.end()) + 1
        rows = _read_rows(text[motion.end() :], first_line, frames, sum(len(joint.channels) for joint in joints))
        if not frame_time_s > 0:
            raise ValueError(f"its Frame Time is {motion[2]}")
    except ValueError as error:
        raise ClawbackError(
            f"{path} is not a usable BVH: {str(error)[:200]}. Correct it, or export it again."
        ) from None
    check_values(path, rows)
    offsets = np.array([joint.offset for joint in joints])
    position, rotation = _local_poses(joints, offsets, rows)
    parents = tuple(joint.parent for joint in joints)
    forward_kinematics(parents, position, rotation)
    rest = rest_pose(parents, offsets * scale)
    names, jointed = tuple(joint.name for joint in joints), tuple(range(len(joints)))
    fps = checked_fps(path, 1 / frame_time_s)
    return Motion(str(path), "bvh", names, parents, position * scale, rotation, jointed, fps, None, rest)


def _read_hierarchy(words: Iterator[str]) -> list[_Joint]:
    joints: list[_Joint] = []
    current, columns = -1, 0
    for word in words:
        keyword = word.upper()
        if keyword == "ROOT" or (current >= 0 and keyword in ("JOINT", "END")):
            if keyword == "ROOT" and joints:
                raise ValueError("it has more than one ROOT")
            if len(joints) == MAX_LINKS:
                raise ValueError(f"it has more than the limit of {MAX_LINKS:,} joints")
            name = " ".join(iter(lambda: next(words, "{"), "{"))
            joints.append(_Joint(joints[current].name + END_SUFFIX if keyword == "END" else name, current))
            current = len(joints) - 1
        elif current < 0:
            if joints:
                raise ValueError(f"{word!r} follows the root's closing brace")
        elif keyword == "OFFSET":
            joints[current].offset = [float(next(words, "")) for _ in range(3)]
        elif keyword == "CHANNELS":
            for _ in range(int(next(words, ""))):
                if (channel := next(words, "")).lower() not in _CHANNELS:
                    raise ValueError(f"{joints[current].name} has the unknown channel {channel!r}")
                joints[current].channels.append((_CHANNELS.index(channel.lower()), columns))
                columns += 1
        elif word == "}":
            if not joints[current].offset or not (np.abs(joints[current].offset) < 1e8).all():
                raise ValueError(f"{joints[current].name} has no finite OFFSET")
            current = joints[current].parent
        else:
            raise ValueError(f"{word!r} does not belong in {joints[current].name}")
    if current >= 0 or not columns:
        raise ValueError("its HIERARCHY lacks a closing brace" if current >= 0 else "it has no ROOT with CHANNELS")
    return joints


def _read_rows(text: str, first_line: int, frames: int, columns: int) -> Floats:
    values = array.array("d")
    for number, line in enumerate(text.splitlines(), first_line):
        if words := line.split():
            if len(words) != columns:
                raise ValueError(f"line {number} has {len(words)} columns, but the hierarchy has {columns} channels")
            try:
                values.extend(map(float, words))
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
    if len(values) != frames * columns:
        raise ValueError(f"it announces {frames} frames and holds {len(values) // columns}")
    return np.array(values).reshape(frames, columns)


def _local_poses(joints: list[_Joint], offsets: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """A position channel stands in for the offset, as in Blender. Rotations compose in the order of their channels."""
    position = np.tile(offsets, (len(rows), 1, 1))
    rotation = np.tile(quaternion.IDENTITY, (len(rows), len(joints), 1))
    for index, joint in enumerate(joints):
        for channel, column in joint.channels:
            if channel < 3:
                position[:, index, channel] = rows[:, column]
            else:
                turn = quaternion.from_rotvec(np.radians(rows[:, [column]]) * np.eye(3)[channel - 3])
                rotation[:, index] = quaternion.multiply(rotation[:, index], turn)
    return position, rotation
