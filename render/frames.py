"""A recording's frames as pixels: the reset frame, then one after each command."""

import contextlib
import hashlib
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from threadpoolctl import threadpool_limits

from clawback.core.arrays import Floats, Pixels
from clawback.core.choices import ExoCamera
from clawback.core.errors import UsageError
from clawback.core.files import digest, suggest
from clawback.core.scene.assets import Assets
from clawback.core.scene.body import URDF_PIN
from clawback.core.scene.dataset import INSTANCE_PIN
from clawback.core.state import Poses
from clawback.core.store import Recording
from clawback.render import cameras
from clawback.render.cameras import Lens
from clawback.render.follow import Track, follow_cameras
from clawback.render.viewport import Culling, Viewport
from clawback.render.world import Motion, World, open_world

ViewName = Literal["ego", "exo", "top"]

VERSION = 2  # Of the look of the frames, so that videos from before a change are made again.
MAX_SIDE = 4096
_BLOCK_FRAMES = 300


@dataclass(frozen=True)
class ViewOptions:
    """Sizes are width and height, and default to the recording's. The top view has the exo view's size."""

    ego_size: tuple[int, int] | None = None
    exo_size: tuple[int, int] | None = None
    exo_camera: ExoCamera = "follow"

    def __post_init__(self) -> None:
        if self.exo_camera not in get_args(ExoCamera):
            raise UsageError(
                f"{self.exo_camera!r} is not an exo camera. {suggest(self.exo_camera, get_args(ExoCamera))}"
            )
        for size in filter(None, (self.ego_size, self.exo_size)):
            if len(size) != 2 or not all(16 <= side <= MAX_SIDE and side % 2 == 0 for side in size):
                raise UsageError(f"Cannot render at {size}. Give an even width and height from 16 to {MAX_SIDE}.")

    def size(self, view: ViewName, recording: Recording) -> tuple[int, int]:
        """An odd size in the recording is rounded up, as yuv420p needs."""
        settings = recording.header.settings
        width, height = (self.ego_size or settings.ego_size) if view == "ego" else (self.exo_size or settings.exo_size)
        return width + width % 2, height + height % 2


def render_frames(
    recording: Recording,
    assets: Assets,
    options: ViewOptions = ViewOptions(),
    views: Sequence[ViewName] = ("ego", "exo"),
    frames: range | None = None,
    exact: bool = False,
) -> Generator[tuple[Pixels, ...], None, None]:
    """For each video frame, a new (height, width, 4) array for each of `views`: RGB, and a fourth byte to ignore.

    Video frame 0 is the reset frame, and frame i follows command i - 1. `frames` defaults to all T + 1.
    `exact` draws every triangle of every object, which is slow, and what the culled frames are tested against.
    """
    world = open_world(assets, simplified=not exact)
    culling: Culling = "none" if exact else "occlusion"
    with contextlib.ExitStack() as stack:
        stack.enter_context(threadpool_limits(1, "blas"))  # Its idle threads spin, on cores that drawing needs.
        rigs = [_rig(view, recording, world, options) for view in views]
        ports = [stack.enter_context(contextlib.closing(Viewport(world, lens, (), culling))) for lens, _ in rigs]
        for rows, poses in _blocks(recording, range(recording.frame_count + 1) if frames is None else frames):
            motion = world.motion(poses)
            clips = [lens.clip_from_world(aim(rows, motion)) for lens, aim in rigs]
            for row, moving in enumerate(motion.world_from_moving):
                started = [port.start(moving, clip[row]) for port, clip in zip(ports, clips, strict=True)]
                yield tuple(finish() for finish in started)


def drawn_digest(recording: Recording) -> str:
    """Of the poses, and which scene and body they are of. It is the same however a rollout was imported."""
    running, header = hashlib.sha256(), recording.header
    for _, poses in _blocks(recording, range(recording.frame_count + 1)):
        for column in poses.columns().values():
            running.update(np.ascontiguousarray(column).tobytes())
    return digest(
        running.hexdigest(),
        header.assets.scene.get(INSTANCE_PIN),
        header.assets.body.get(URDF_PIN),
        header.settings.physics.fps,
    )


def _blocks(recording: Recording, frames: range) -> Iterator[tuple[slice, Poses]]:
    if frames.step != 1 or frames.start < 0 or frames.stop > recording.frame_count + 1:
        raise UsageError(f"{recording.path} has video frames 0 to {recording.frame_count}, not {frames}.")
    for start in range(frames.start, frames.stop, _BLOCK_FRAMES):
        stop = min(start + _BLOCK_FRAMES, frames.stop)
        poses = recording.poses(max(start - 1, 0), stop - 1)
        yield slice(start, stop), poses if start else Poses.join([recording.reset_pose, poses])


def _rig(
    view: ViewName, recording: Recording, world: World, options: ViewOptions
) -> tuple[Lens, Callable[[slice, Motion], Floats]]:
    """A lens, and what gives the camera's poses for a block of frames."""
    lens = Lens(options.size(view, recording))
    if view == "ego":
        return lens, lambda _, motion: cameras.ego_cameras(motion.link_positions, motion.link_rotations)
    if view == "exo" and options.exo_camera == "paper":
        return lens, lambda _, motion: cameras.paper_exo_cameras(
            motion.link_positions[:, 0], motion.link_rotations[:, 0]
        )
    blocks = _blocks(recording, range(recording.frame_count + 1))
    track = Track.join([Track.of(world.body.skeleton, poses) for _, poses in blocks])
    if view == "top":
        lens, path = cameras.top_lens(lens.size), cameras.top_cameras(track.pelvis)
    else:
        ends = Poses.join([recording.reset_pose, recording.pose_before(recording.frame_count)])
        path = follow_cameras(track, world, world.motion(ends), lens)
    return lens, lambda rows, _: path[rows]
