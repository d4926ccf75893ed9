"""Clips: motion from any file, with its frame rate, up axis and units settled."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clawback.core.choices import Axis
from clawback.core.errors import ClawbackError, UsageError
from clawback.core.scene.body import Body
from clawback.core.scene.urdf import load_urdf
from clawback.replay.mtc.bvh import read_bvh
from clawback.replay.mtc.human import read_smpl
from clawback.replay.mtc.joints import UnscorableError, find_joints
from clawback.replay.mtc.motion import AXES, DEFAULT_FPS, ClipOptions, Motion
from clawback.replay.mtc.robot import posed_robot, read_configurations

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
CLIP_SUFFIXES = (".bvh", ".npz", *TABLE_SUFFIXES)
_SKELETON_SIZE_M = (0.3, 4.0)
_MAX_ROBOT_SIZE_M = 10.0
_MAX_SPEED_M_S = 15.0


@dataclass(frozen=True)
class Clip:
    motion: Motion
    fps: float
    up: Axis
    options: ClipOptions
    notes: tuple[str, ...] = ()


def read_clip(path: Path, options: ClipOptions, body: Callable[[], Body]) -> Clip:
    """`body` is asked for only if the file is SMPL-style."""
    suffix = path.suffix.lower()
    if suffix == ".bvh":
        motion = read_bvh(path, options.scale)
    elif options.robot is not None:
        motion = _read_robot(path, Path(options.robot), options)
    elif suffix == ".npz":
        motion = read_smpl(path, body())
    else:
        raise UsageError(f"{path} is read as joint configurations, which need a robot. Name its URDF with --robot.")
    fps, notes = motion.fps or options.fps or DEFAULT_FPS, []
    if motion.fps is None and options.fps is None:
        notes.append(f"{path} does not give its frame rate, and is read at {fps:g} fps. Change that with --fps.")
    elif options.fps is not None and abs(options.fps / fps - 1) > 1e-3:
        notes.append(f"{path} gives its own frame rate, {fps:g} fps, so --fps does not apply to it.")
    _check_units(motion, fps, options.scale)
    return Clip(motion, fps, _find_up(motion, options), options, tuple(notes))


def _read_robot(path: Path, urdf: Path, options: ClipOptions) -> Motion:
    robot = load_urdf(urdf)
    configurations = read_configurations(path, robot)
    if configurations.scalar_first is not None or options.quaternions:
        named = configurations.scalar_first
        return posed_robot(configurations, robot, options.quaternions == "wxyz" if named is None else named)
    motion = posed_robot(configurations, robot, scalar_first=False)
    shares = _upright_shares(motion, options)
    if shares and max(shares.values()) < 0.9:
        reordered = _upright_shares(posed_robot(configurations, robot, scalar_first=True), options)
        if reordered[options.up or "z"] > 0.9:
            raise ClawbackError(
                f"{path} holds the robot upright only if its quaternions have w first. "
                "Say which order they have with --quaternions wxyz or --quaternions xyzw."
            )
    return motion


def _upright_shares(motion: Motion, options: ClipOptions) -> dict[Axis, float]:
    """For each axis, the share of frames in which the pelvis is above the feet along it. Empty without feet."""
    try:
        joints = find_joints(motion, options)
    except UnscorableError:
        return {}
    feet_m = motion.position_m[:, [joints.links[foot] for foot in joints.feet]].mean(axis=1)
    rise_m = motion.position_m[:, joints.links[0]] - feet_m
    return {name: float(np.mean(rise_m @ axis > 0.75 * np.linalg.norm(rise_m, axis=1))) for name, axis in AXES.items()}


def _find_up(motion: Motion, options: ClipOptions) -> Axis:
    """The format's usual axis, unless the body stands along another and travels less along it, as no crawler does."""
    usual: Axis = "y" if motion.kind == "bvh" else "z"
    stated = options.up or usual
    travel_m = np.ptp(motion.position_m[:, motion.jointed[0]], axis=0)
    for axis, share in _upright_shares(motion, options).items():
        if axis != stated and share > 0.6 and travel_m @ (AXES[axis] - AXES[stated]) < (-0.5 if options.up else 0.1):
            if options.up:
                raise ClawbackError(f"{motion.name} has its body upright along {axis}, not {stated}. Give --up {axis}.")
            return axis
    return stated


def _check_units(motion: Motion, fps: float, scale: float) -> None:
    body = motion.jointed[1:] if len(motion.jointed) > 2 else motion.jointed  # Some rigs leave their root behind.
    size_m = float(np.median(np.ptp(motion.position_m[:, body], axis=1).max(axis=1)))
    if motion.kind == "bvh" and not _SKELETON_SIZE_M[0] < size_m < _SKELETON_SIZE_M[1]:
        guess = f" (about {scale * 1.6 / size_m:.2g} for an adult)" if size_m else ""
        raise ClawbackError(
            f"{motion.name} makes the body {size_m:.3g} m tall, so its units are wrong. "
            f"Give the metres in one of its units with --scale{guess}: 0.01 for centimetres, 0.056444 for CMU's files."
        )
    if size_m > _MAX_ROBOT_SIZE_M:
        raise ClawbackError(f"{motion.name} makes the body {size_m:.3g} m tall. Give the URDF and the clip in metres.")
    steps_m = np.linalg.norm(np.diff(motion.position_m[:, motion.jointed[0]], axis=0), axis=1)
    if len(motion.jointed) > 1 and len(steps_m) >= fps and (speed := np.median(steps_m) * fps) > _MAX_SPEED_M_S:
        raise ClawbackError(
            f"{motion.name} moves the body at {speed:.0f} m/s, so its units are wrong. "
            "Give positions in metres, and the true frame rate."
        )
