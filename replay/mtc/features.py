"""A clip's frame features, in the four subspaces."""

import math
from dataclasses import dataclass

import numpy as np

from clawback.core.arrays import Floats
from clawback.replay.mtc.clip import Clip
from clawback.replay.mtc.joints import LEG_LENGTH_M, Joints, UnscorableError, find_joints, leg_length_m, sideways
from clawback.replay.mtc.motion import AXES
from clawback.replay.mtc.result import PART_LABELS, Glitch

FPS = 30.0
MIN_SECONDS = 1.0
MIN_SOURCE_FPS = 10.0
_CUTOFF_HZ = 10.0
_WINDOW_S = 0.25  # Either way. With a Kaiser beta of 7, the filter passes up to 6 Hz and stops from 14.5 Hz.
_GLITCH_M = 0.04
_GLITCH_M_S2 = 300.0
_MIN_RUN_S = 0.5


@dataclass(frozen=True)
class Track:
    """The compared joints at the clip's own rate: Y-up, above the ground, and cut into runs that hold no glitch."""

    name: str
    joints: Joints
    fps: float
    runs: tuple[Floats, ...]  # Each (T, J + 1, 3). The extra row is the pelvis's sideways axis.
    glitches: tuple[Glitch, ...] = ()

    @property
    def seconds(self) -> float:
        return sum(map(len, self.runs)) / self.fps


def track_of(clip: Clip) -> Track:
    motion = clip.motion
    joints = find_joints(motion, clip.options)
    if clip.fps < MIN_SOURCE_FPS:
        raise UnscorableError(f"{motion.name} has {clip.fps:g} fps. Give a clip with at least {MIN_SOURCE_FPS:g}.")
    if len(motion.position_m) / clip.fps < MIN_SECONDS:
        raise _too_short(motion.name, len(motion.position_m) / clip.fps, "")
    y_up = np.roll(np.arange(3), 1 - int(AXES[clip.up].argmax()))
    positions_m = motion.position_m[:, joints.links][..., y_up]
    glitches = () if motion.kind == "recording" else _find_glitches(positions_m, joints, clip.fps)
    if joints.human:
        if not (leg_m := leg_length_m(motion, joints)):
            raise UnscorableError(f"{motion.name} has legs of no length. Correct its offsets.")
        positions_m *= LEG_LENGTH_M / leg_m
    rows = np.concatenate([positions_m, sideways(motion, joints)[:, None, y_up]], axis=1)
    cuts = [frame for glitch in glitches for frame in (glitch.first_frame, glitch.last_frame + 1)]
    runs = tuple(run for run in np.split(rows, cuts)[::2] if len(run) >= _MIN_RUN_S * clip.fps)
    track = Track(motion.name, joints, clip.fps, runs, glitches)
    if track.seconds < MIN_SECONDS:
        raise _too_short(motion.name, track.seconds, " without capture glitches")
    ground_m = np.percentile(np.concatenate([run[:, joints.feet, 1].min(axis=1) for run in runs]), 5)
    for run in runs:
        run[:, :-1, 1] -= ground_m
    return track


def _too_short(name: str, seconds: float, how: str) -> UnscorableError:
    return UnscorableError(
        f"{name} is too short to score: it has {seconds:.2f} s of motion{how}. Give at least {MIN_SECONDS:g} s."
    )


def _find_glitches(positions_m: Floats, joints: Joints, fps: float) -> tuple[Glitch, ...]:
    """Where a joint leaves its straight path by more than noise and 30 g together could explain."""
    kinks_m = np.linalg.norm(np.diff(positions_m, 2, axis=0), axis=2)
    frames = np.flatnonzero(kinks_m.max(axis=1) > _GLITCH_M + _GLITCH_M_S2 / fps**2) + 1
    glitches = []
    for run in filter(len, np.split(frames, np.flatnonzero(np.diff(frames) > _MIN_RUN_S * fps) + 1)):
        first, last = int(run[0]) - 1, int(run[-1]) + 1
        jumps_m = np.linalg.norm(np.diff(positions_m[first : last + 1], axis=0), axis=2).max(axis=0)
        glitches.append(Glitch(first, last, joints.names[jumps_m.argmax()], float(jumps_m.max())))
    return tuple(glitches)


def resample(rows: Floats, fps: float) -> Floats:
    """To `FPS`, through one low-pass filter whatever the source's rate, so that the rate leaves no trace."""
    cutoff_hz = min(_CUTOFF_HZ, fps / 3)
    window_s = _WINDOW_S * _CUTOFF_HZ / cutoff_hz
    reach = math.ceil(window_s * fps)
    padded = np.pad(rows.reshape(len(rows), -1), ((reach, reach + 1), (0, 0)), "reflect", reflect_type="odd")
    moments = np.arange(int((len(rows) - 1) * FPS / fps + 1e-6) + 1) * (fps / FPS)
    taps = moments.astype(np.int64)[:, None] + np.arange(-reach, reach + 2)
    lag_s = (taps - moments[:, None]) / fps
    window = np.i0(7.0 * np.sqrt(np.maximum(1 - (lag_s / window_s) ** 2, 0.0))) - 1
    weights = np.sinc(2 * cutoff_hz * lag_s) * window
    weights /= weights.sum(axis=1, keepdims=True)
    filtered = np.zeros((len(moments), padded.shape[1]))
    for tap, weight in zip(taps.T + reach, weights.T, strict=True):
        filtered += weight[:, None] * padded[tap]
    return filtered.reshape(-1, *rows.shape[1:])


def pelvis_speed_m_s(track: Track) -> float:
    """The median, over the ground."""
    steps_m = [np.diff(resample(run[:, 0, ::2], track.fps), axis=0) for run in track.runs]
    return float(np.median(np.linalg.norm(np.concatenate(steps_m), axis=1))) * FPS


def features_of(track: Track, time_scale: float = 1.0) -> dict[str, Floats]:
    """A row for each frame, by subspace. With a `time_scale` of 2 the clip plays twice as fast."""
    runs = [_features(resample(run, track.fps * time_scale), track.joints) for run in track.runs]
    return {part: np.concatenate(rows) for part, rows in zip(PART_LABELS, zip(*runs, strict=True), strict=True)}


def _features(rows: Floats, joints: Joints) -> tuple[Floats, ...]:
    """Central differences, in metres and seconds, without the frames at either end that they cannot reach."""
    positions_m, heading = rows[:, :-1], np.arctan2(rows[:, -1, 2], rows[:, -1, 0])
    relative_m = _turned(positions_m[:, 1:] - positions_m[:, :1], heading)
    pelvis_m, feet_m = positions_m[:, 0, 1:2], positions_m[:, joints.feet, 1]
    rising = (pelvis_m[3:-1] - 2 * pelvis_m[2:-2] + pelvis_m[1:-3]) * FPS**2
    jerk = _turned(np.diff(positions_m, 3, axis=0)[1:], heading[2:-2]) * FPS**3
    return (
        np.hstack(_with_velocity(relative_m)),
        np.hstack([*_with_velocity(pelvis_m), rising]),
        np.hstack(_with_velocity(feet_m)),
        jerk,
    )


def _with_velocity(values: Floats) -> list[Floats]:
    return [values[2:-2], (values[3:-1] - values[1:-3]) * (FPS / 2)]


def _turned(vectors: Floats, heading: Floats) -> Floats:
    """(T, J, 3) in the world to (T, 3 J) in the heading frame."""
    cos, sin, (x, y, z) = np.cos(heading)[:, None], np.sin(heading)[:, None], np.moveaxis(vectors, 2, 0)
    return np.stack([cos * x + sin * z, y, cos * z - sin * x], axis=2).reshape(len(vectors), 3 * vectors.shape[1])
