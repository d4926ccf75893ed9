"""The agent's eyes."""

from collections.abc import Sequence

import numpy as np

from clawback.core.arrays import Floats, Pixels
from clawback.core.protocols import View
from clawback.core.scene.assets import Assets
from clawback.core.state import Poses
from clawback.render.cameras import Lens, ego_cameras
from clawback.render.viewport import Viewport
from clawback.render.world import open_world

_CROWDED_INSTANCES = 100  # With fewer, an episode's views are drawn before the occlusion test would have loaded.


class EgoCamera:
    """A `Camera` in full detail, whose view depends on the pose alone. `goals` index `assets.scene.instances`."""

    def __init__(self, assets: Assets, goals: Sequence[int], size: tuple[int, int]) -> None:
        self._lens = Lens(size)
        self._world = open_world(assets, simplified=False)
        crowded = len(assets.scene.instances) > _CROWDED_INSTANCES
        self._viewport = Viewport(self._world, self._lens, goals, "occlusion" if crowded else "frustum")

    def observe(self, pose: Poses) -> View:
        pixels = self._viewport.draw(*self._aim(pose))
        return View(np.stack([pixels[..., channel] for channel in range(3)], axis=-1), _count_goal(pixels))

    def target_pixels(self, pose: Poses) -> int:
        """The count that `observe` gives, sooner."""
        pixels = self._viewport.draw_goals(*self._aim(pose))
        return 0 if pixels is None else _count_goal(pixels)

    def close(self) -> None:
        self._viewport.close()

    def _aim(self, pose: Poses) -> tuple[Floats, Floats]:
        self._viewport.forget()
        motion = self._world.motion(pose)
        camera = ego_cameras(motion.link_positions, motion.link_rotations)
        return motion.world_from_moving[0], self._lens.clip_from_world(camera[0])


def _count_goal(pixels: Pixels) -> int:
    return int(np.count_nonzero(pixels[..., 3] > 127))
