"""An exo camera that keeps the body in view.

The whole trajectory is known, so the camera's path is planned: of a fixed set of places around the body, the cheapest
sequence with clear lines of sight. It starts to move before a wall gets in the way.
"""

import math
from dataclasses import dataclass

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats, Ints
from clawback.core.scene.skeleton import LINK_INDEX, Skeleton
from clawback.core.state import Columns, Poses
from clawback.render.cameras import EXO_ABOVE_M, EXO_BEHIND_M, FORWARD, UP, Lens, look_along, smoothed, windows
from clawback.render.obstacles import Obstacles
from clawback.render.soup import unit
from clawback.render.world import Motion, World

_KEY_FRAMES = 6  # The camera moves by at most one bearing and one ring from one key to the next.
_BEARINGS = np.radians(np.arange(0, 360, 18))
# Metres out from the pelvis, metres above it, and cost. The first is the paper's camera.
_RINGS = np.array([(EXO_BEHIND_M, EXO_ABOVE_M, 0), (1.5, 1.35, 0.3), (1.5, 0.9, 0.6), (1.1, 0.9, 1.5), (0.7, 0.9, 4)])
_FACING_COST, _TURN_COST, _RING_COST, _HEAD_HIDDEN_COST, _HIPS_HIDDEN_COST = 3.0, 1.0, 1.0, 40.0, 12.0
_CLEARANCE_M, _LEAST_DISTANCE_M, _FEET_BELOW_M = 0.15, 0.35, 0.9
_FEET_DOWN_THE_IMAGE = 0.73  # Of half the field of view, as for the paper's camera.
_SEATED_AWAY, _SEATED_WEIGHT = 0.6, 3.0  # From behind, a sit hardly shows: go round, by this share of a half turn.
_KNEES = [LINK_INDEX["left_knee"], LINK_INDEX["right_knee"]]
_BLOCK_KEYS = 256


@dataclass(frozen=True)
class Track(Columns):
    pelvis: Floats
    head: Floats
    behind_rad: Floats  # The bearing from the pelvis to its back.
    seated: Floats  # From 0 to 1, as the pelvis comes down to the knees.

    @classmethod
    def of(cls, skeleton: Skeleton, poses: Poses) -> "Track":
        positions = skeleton.link_poses(poses)[0]
        back = quaternion.rotate(poses.root_rotation, -FORWARD)
        pelvis, head = positions[:, [0, LINK_INDEX["head"]]].swapaxes(0, 1)
        above_knees_m = pelvis[:, 1] - positions[:, _KNEES, 1].min(axis=1)
        return cls(pelvis, head, np.arctan2(back[:, 0], back[:, 2]), np.interp(above_knees_m, (0.2, 0.35), (1, 0)))


def follow_cameras(track: Track, world: World, ends: Motion, lens: Lens) -> Floats:
    """(T, 4, 4) world from camera. `ends` is the first and the last frame, which show the objects that stay put."""
    keys = np.append(np.arange(0, len(track) - 1, _KEY_FRAMES), len(track) - 1)
    obstacles = Obstacles(world, ends, track.pelvis[keys], reach_m=EXO_ABOVE_M + 2 * _CLEARANCE_M)
    blocks = np.array_split(keys, -(-len(keys) // _BLOCK_KEYS))
    bearing, ring = _cheapest(np.concatenate([_costs(track[block], obstacles) for block in blocks]))
    planned = np.column_stack([np.unwrap(_BEARINGS[bearing]), _RINGS[ring, :2]])
    at_frames = np.column_stack([np.interp(np.arange(len(track)), keys, column) for column in planned.T])
    anchor = smoothed(track.pelvis, _KEY_FRAMES)
    eye = _drawn_in(anchor + _offsets(*smoothed(at_frames, 2 * _KEY_FRAMES).T), smoothed(track.head, 2), obstacles)
    return look_along(eye, _framing(anchor - _FEET_BELOW_M * UP - eye, lens), UP)


def _offsets(bearing_rad: Floats, out_m: Floats, above_m: Floats) -> Floats:
    return np.stack(np.broadcast_arrays(np.sin(bearing_rad) * out_m, above_m, np.cos(bearing_rad) * out_m), axis=-1)


def _costs(track: Track, obstacles: Obstacles) -> Floats:
    """(keys, bearings, rings). A place next to a blocked one costs a share too, which leaves room for smoothing."""
    eyes = track.pelvis[:, None, None] + _offsets(_BEARINGS[:, None], _RINGS[:, 0], _RINGS[:, 1])
    hidden = np.zeros(eyes.shape[:-1])
    for target, cost in ((track.head, _HEAD_HIDDEN_COST), (track.pelvis + 0.1 * UP, _HIPS_HIDDEN_COST)):
        sight = eyes - target[:, None, None]
        hidden += cost * (
            obstacles.free_m(target[:, None, None], sight) < np.linalg.norm(sight, axis=-1) + _CLEARANCE_M
        )
    nearby = windows(hidden, 1).max(axis=-1)
    beside = np.maximum(np.roll(nearby, 1, axis=1), np.roll(nearby, -1, axis=1))
    away = np.abs((_BEARINGS - track.behind_rad[:, None] + np.pi) % (2 * np.pi) - np.pi) / np.pi
    seated = track.seated[:, None]
    away = np.abs(away - _SEATED_AWAY * seated) * (1 + _SEATED_WEIGHT * seated)
    total = hidden + 0.3 * nearby + 0.05 * beside + _FACING_COST * away[..., None] + _RINGS[:, 2]
    return np.asarray(total, np.float32)


def _cheapest(costs: Floats) -> tuple[Ints, Ints]:
    """The bearing and the ring at each key, by dynamic programming."""
    bearing, ring = np.indices(costs.shape[1:]).reshape(2, -1)
    turn, shift = np.array([(a, b) for a in (0, -1, 1) for b in (0, -1, 1)]).T[..., None]
    sources = (bearing + turn) % len(_BEARINGS) * len(_RINGS) + np.clip(ring + shift, 0, len(_RINGS) - 1)
    moves = _TURN_COST * np.abs(turn) + _RING_COST * np.abs(shift)
    total, came_from = np.zeros(len(ring)), np.zeros((len(costs), len(ring)), np.uint8)
    for key, cost in enumerate(costs):
        options = total[sources] + moves
        came_from[key], total = options.argmin(axis=0), options.min(axis=0) + cost.ravel()
    path = [total.argmin()]
    for choices in came_from[:0:-1]:
        path.append(sources[choices[path[-1]], path[-1]])
    return bearing[path[::-1]], ring[path[::-1]]


def _drawn_in(eye: Floats, head: Floats, obstacles: Obstacles) -> Floats:
    """Nearer the head wherever something still comes between. A mean of windowed minima never exceeds the limit."""
    sight = eye - head
    length = np.maximum(np.linalg.norm(sight, axis=1), _LEAST_DISTANCE_M)
    limit = np.clip(obstacles.free_m(head, sight) - _CLEARANCE_M / 3, _LEAST_DISTANCE_M, length) / length
    reach = 2 * _KEY_FRAMES
    return np.asarray(head + sight * smoothed(windows(limit, reach).min(axis=-1), reach)[:, None])


def _framing(to_feet: Floats, lens: Lens) -> Floats:
    level = to_feet * [1, 0, 1]
    half_view = math.atan(lens.size[1] / 2 / lens.focal_px)
    pitch = np.arctan2(to_feet[:, 1], np.linalg.norm(level, axis=1)) + _FEET_DOWN_THE_IMAGE * min(
        half_view, math.pi / 4
    )
    return np.asarray(unit(level) * np.cos(pitch)[:, None] + UP * np.sin(pitch)[:, None])
