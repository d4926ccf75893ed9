"""How deep a moving body is in each obstacle, frame by frame.

The result is that of measuring every sample, but few are measured. Links, then patches, then samples are dropped when
they lie outside an obstacle's box, when a nearby probe shows that they are in free space, or when they cannot be
their frame's deepest.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Bools, Floats, Ints
from clawback.core.state import Columns
from clawback.replay.mtc.result import Penetration, PenetrationEvent
from clawback.replay.mtc.samples import BodySamples, Level
from clawback.replay.mtc.surfaces import Solid, Stage

TOUCHING_M = 1e-6  # Shallower than float32 poses can resolve.
_GROUND_BAND_M = 0.25  # A sample can be in the ground up to this far above the middle of the lowest link.
_BATCH_SAMPLES = 2_000_000
_PROBE_SPACINGS_M = (0.16, 0.06, 0.03)  # For links, patches and samples.
_WORTH_PROBING = 20_000  # Fewer samples than this are measured sooner than an object's distance tree is built.


@dataclass(frozen=True)
class Obstacle:
    name: str
    bounds_m: Floats  # (2, 3), in its own frame. Nothing outside them is inside it.
    position_m: Floats  # (3,), or (T, 3) if it moves. NaN where it is absent.
    rotation_xyzw: Floats
    surface: Callable[[], Solid | Stage]  # Called only if the body enters the bounds.


@dataclass(frozen=True)
class MovingBody:
    link_names: Sequence[str]
    samples: BodySamples
    position_m: Floats  # (T, L, 3)
    rotation_xyzw: Floats  # (T, L, 4)
    up: Floats


@dataclass(frozen=True)
class _Balls(Columns):
    """Balls of one `Level` at given moments, in an obstacle's frame."""

    pose: Ints  # Row of `_Poses`.
    node: Ints
    centre_m: Floats
    radius_m: Floats


@dataclass(frozen=True)
class _Poses(Columns):
    """Links at given moments, in an obstacle's frame."""

    frame: Ints
    linear: Floats
    position_m: Floats
    ground_below_m: Floats  # The height in that frame under which a sample may be in the ground.


@dataclass(frozen=True)
class _Hits(Columns):
    frame: Ints
    link: Ints
    depth_m: Floats


def measure_penetration(body: MovingBody, obstacles: Sequence[Obstacle]) -> Penetration:
    frames = len(body.position_m)
    found: dict[tuple[int, bool], list[_Hits]] = {}
    step = max(_BATCH_SAMPLES // len(body.samples), 1)
    for start in range(0, frames, step):
        stretch = _Stretch(body, slice(start, start + step))
        for index, obstacle in enumerate(obstacles):
            for ground, hits in stretch.hits(obstacle):
                found.setdefault((index, ground), []).append(hits)
    depth_m = np.zeros((2, frames))
    events: list[PenetrationEvent] = []
    for (index, ground), parts in found.items():
        hits = _Hits.join(parts)
        np.maximum.at(depth_m[int(ground)], hits.frame, hits.depth_m)
        events += _events(hits, body.link_names, obstacles[index].name, ground)
    events.sort(key=lambda event: (event.first_frame, -event.depth_m, event.object))
    return Penetration(depth_m.max(axis=0), depth_m[0], tuple(events), len(body.samples))


def _events(hits: _Hits, link_names: Sequence[str], name: str, ground: bool) -> Iterator[PenetrationEvent]:
    for rows in np.split(np.arange(len(hits)), np.flatnonzero(np.diff(hits.frame) > 1) + 1):
        deepest = rows[hits.depth_m[rows].argmax()]
        frame, first, last = hits.frame[[deepest, rows[0], rows[-1]]].tolist()
        link = link_names[hits.link[deepest]]
        yield PenetrationEvent(frame, first, last, link, name, float(hits.depth_m[deepest]), ground)


class _Stretch:
    """As many frames as fit in memory even if no sample can be dropped."""

    def __init__(self, body: MovingBody, frames: slice) -> None:
        self._samples, self._up, self._frames = body.samples, body.up, frames
        links = body.samples.links
        self._position_m = body.position_m[frames, links.link]
        self._linear = quaternion.to_matrix(quaternion.normalize(body.rotation_xyzw[frames, links.link]))
        self._centre_m = self._position_m + np.einsum("tlij,lj->tli", self._linear, links.centre_m)
        self._low_m = (self._centre_m - links.radius_m[:, None]).min(axis=1)
        self._high_m = (self._centre_m + links.radius_m[:, None]).max(axis=1)

    def hits(self, obstacle: Obstacle) -> Iterator[tuple[bool, _Hits]]:
        """Each frame's deepest sample in the obstacle: in the ground, and elsewhere."""
        if not (near := self._near(obstacle)):
            return
        poses, balls, up = near
        levels = self._samples.links, self._samples.patches, self._samples.points
        per_ball = [len(self._samples) / len(level.link) for level in levels]
        for index, level in enumerate(levels):
            balls = _expand(balls, poses, levels[index - 1], level) if index else balls
            balls = balls[_reaches(balls.centre_m, balls.radius_m, obstacle.bounds_m)]
            if len(balls) * per_ball[index] > _WORTH_PROBING:
                low = balls.centre_m @ up - balls.radius_m < poses.ground_below_m[balls.pose]
                spacing_m = _PROBE_SPACINGS_M[index]
                balls = balls[_may_be_deepest(obstacle.surface(), balls, poses.frame[balls.pose], low, spacing_m)]
            if not len(balls):
                return
        surface = obstacle.surface()
        hits = _Hits(poses.frame[balls.pose], levels[-1].link[balls.node], surface.depth(balls.centre_m))
        inside, ground = hits.depth_m > TOUCHING_M, np.zeros(len(hits), bool)
        low = inside & (balls.centre_m @ up < poses.ground_below_m[balls.pose])
        if low.any():
            ground[low] = surface.is_underfoot(balls.centre_m[low], up)
        for is_ground, rows in ((True, ground), (False, inside & ~ground)):
            if rows.any():
                yield is_ground, _deepest(hits[rows])

    def _near(self, obstacle: Obstacle) -> tuple[_Poses, _Balls, Floats] | None:
        """The links that reach the obstacle's bounds, and which way is up for it."""
        moves, count = obstacle.position_m.ndim > 1, len(self._low_m)
        position_m = obstacle.position_m[self._frames] if moves else obstacle.position_m
        gap_m = np.maximum(self._low_m - position_m, position_m - self._high_m).max(axis=1)
        frames = np.flatnonzero(gap_m <= np.linalg.norm(np.abs(obstacle.bounds_m).max(axis=0)))
        if not len(frames):
            return None
        rotation = obstacle.rotation_xyzw[self._frames][frames] if moves else obstacle.rotation_xyzw
        linear = np.broadcast_to(quaternion.to_matrix(quaternion.normalize(rotation)), (len(frames), 3, 3))
        position_m = np.broadcast_to(position_m, (count, 3))[frames]
        centre_m = (self._centre_m[frames] - position_m[:, None]) @ linear
        radius_m = self._samples.links.radius_m
        rows, links = np.nonzero(_reaches(centre_m, radius_m, obstacle.bounds_m))
        if not len(rows):
            return None
        frames, position_m, local_from_world = frames[rows], position_m[rows], linear[rows].swapaxes(1, 2)
        poses = _Poses(
            frames + self._frames.start,
            local_from_world @ self._linear[frames, links],
            np.einsum("nij,nj->ni", local_from_world, self._position_m[frames, links] - position_m),
            self._ground_below_m(frames) - position_m @ self._up,
        )
        return poses, _Balls(np.arange(len(rows)), links, centre_m[rows, links], radius_m[links]), self._up @ linear[0]

    def _ground_below_m(self, frames: Ints) -> Floats:
        heights_m = self._centre_m @ self._up
        lowest_m, highest_m = heights_m.min(axis=1)[frames], heights_m.max(axis=1)[frames]
        below_m: Floats = lowest_m + np.minimum(_GROUND_BAND_M, (highest_m - lowest_m) / 2)
        return below_m


def _reaches(centre_m: Floats, radius_m: Floats, bounds_m: Floats) -> Bools:
    gap_m = np.maximum(bounds_m[0] - centre_m, centre_m - bounds_m[1]).clip(min=0)
    reaches: Bools = np.einsum("...k,...k->...", gap_m, gap_m) <= radius_m**2
    return reaches


def _expand(balls: _Balls, poses: _Poses, level: Level, finer: Level) -> _Balls:
    firsts, counts = level.children[balls.node], np.diff(level.children)[balls.node]
    node = np.arange(counts.sum()) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
    pose = np.repeat(balls.pose, counts)
    turned_m = np.einsum("nij,nj->ni", poses.linear.take(pose, 0), finer.centre_m.take(node, 0))
    return _Balls(pose, node, turned_m + poses.position_m.take(pose, 0), finer.radius_m[node])


def _may_be_deepest(surface: Solid | Stage, balls: _Balls, frame: Ints, low: Bools, spacing_m: float) -> Bools:
    """Balls near one another, as in successive frames, share a probe. Low ones are not ranked: they may be ground."""
    cells = np.floor(balls.centre_m / spacing_m).astype(np.int64) @ np.array([1 << 42, 1 << 21, 1])
    _, chosen, shared = np.unique(cells, return_index=True, return_inverse=True)
    probes = surface.probe(balls.centre_m[chosen])
    reach_m = np.linalg.norm(balls.centre_m - balls.centre_m[chosen[shared]], axis=1) + balls.radius_m
    distance_m, inside, settled = probes.distance_m[shared], probes.inside[shared], reach_m < probes.same_side_m[shared]
    buried, frame = settled & inside & ~low, frame - frame.min()
    at_least_m = np.zeros(frame.max() + 1)
    np.maximum.at(at_least_m, frame[buried], (distance_m - reach_m)[buried])
    contends: Bools = (inside | ~settled) & (low | (distance_m + reach_m >= at_least_m[frame]))
    return contends


def _deepest(hits: _Hits) -> _Hits:
    order = np.lexsort((-hits.depth_m, hits.frame))
    return hits[order[np.diff(hits.frame[order], prepend=-1) > 0]]
