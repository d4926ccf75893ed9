"""Drawing one camera's views of a world."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import moderngl
import numpy as np

from clawback.core.arrays import Bools, Floats, Pixels
from clawback.render.cameras import Lens, inverse
from clawback.render.context import current
from clawback.render.culling import Footprints, project
from clawback.render.gpu import Canvas, Item
from clawback.render.world import BODY, World

MAX_ERROR_PX, MAX_BODY_ERROR_PX = 1.0, 0.3  # The body is what a viewer watches.
_BODY_GAIN = 0.3  # HumanCLAW lights the body more brightly than the scene.

Culling = Literal["none", "frustum", "occlusion"]


class Viewport:
    """Draws what the last view saw, then whatever the depths so far do not rule out. So no view has a hole."""

    def __init__(self, world: World, lens: Lens, goals: Sequence[int] = (), culling: Culling = "occlusion") -> None:
        self._world, self._lens, self._culling = world, lens, culling
        with current() as context:
            self._canvas = Canvas(context, lens.size)
        self._goal = np.isin(world.owner, goals)
        self._extras = np.outer(world.owner == BODY, [_BODY_GAIN, 0, 0, 0]) + np.outer(self._goal, [0, 0, 0, 1])
        self._error_per_m = np.where(world.owner == BODY, MAX_BODY_ERROR_PX, MAX_ERROR_PX) / lens.focal_px / world.scale
        self._world_from_local = world.world_from_local.copy()
        self._local_from_world = inverse(self._world_from_local)
        self._corners = np.ascontiguousarray((self._world_from_local @ world.local_corners).transpose(1, 2, 0))
        self.forget()

    def forget(self) -> None:
        """Make the next view independent of those before it."""
        self._likely = (self._world.owner == 0) | (self._world.owner == BODY)

    def draw(self, world_from_moving: Floats, clip_from_world: Floats) -> Pixels:
        """(height, width, 4): RGB, and how much of each pixel is a goal."""
        return self.start(world_from_moving, clip_from_world)()

    def start(self, world_from_moving: Floats, clip_from_world: Floats) -> Callable[[], Pixels]:
        """`draw` in two halves, so that another viewport can be started while the device works on this one."""
        return self._start(self._project(world_from_moving, clip_from_world), clip_from_world)

    def draw_goals(self, world_from_moving: Floats, clip_from_world: Floats) -> Pixels | None:
        """Like `draw`, leaving out what cannot cover a goal. None if no goal is in the frustum."""
        boxes = self._project(world_from_moving, clip_from_world)
        goals = boxes[self._goal[boxes.index]]
        return self._start(boxes[boxes.overlapping(goals)], clip_from_world)() if len(goals) else None

    def close(self) -> None:
        with current():
            self._canvas.release()

    def _project(self, world_from_moving: Floats, clip_from_world: Floats) -> Footprints:
        moving = slice(self._world.first_moving, None)
        self._world_from_local[moving], self._local_from_world[moving] = world_from_moving, inverse(world_from_moving)
        self._corners[..., moving] = (world_from_moving @ self._world.local_corners[moving]).transpose(1, 2, 0)
        return project(clip_from_world, self._corners, cull=self._culling != "none")

    def _start(self, boxes: Footprints, clip_from_world: Floats) -> Callable[[], Pixels]:
        self._world.next_view()
        planes = self._world.local_planes[boxes.index] @ self._local_from_world[boxes.index]
        world_from_clip = np.linalg.inv(clip_from_world)
        # A box beside the camera may reach behind it, and yet show only at a distance.
        gaps = np.minimum(planes @ (world_from_clip[:, 2] / world_from_clip[3, 2]), 0)
        least_m = np.sqrt((gaps * gaps).sum(axis=1)) * self._lens.corner_cosine
        boxes = replace(boxes, distance_m=np.maximum(boxes.distance_m, least_m))
        with current() as context:
            self._canvas.begin()
            likely = self._likely[boxes.index] | (self._culling != "occlusion")
            drawn = self._draw_solids(context, boxes, likely, clip_from_world)
        clip_planes = planes.reshape(-1, 4) @ world_from_clip
        return functools.partial(self._finish, boxes, likely, drawn, clip_planes, clip_from_world)

    def _finish(
        self, boxes: Footprints, likely: Bools, drawn: list[Item], clip_planes: Floats, clip_from_world: Floats
    ) -> Pixels:
        visible = likely
        with current() as context:
            if self._culling == "occlusion":
                from clawback.render.occlusion import unoccluded

                visible = unoccluded(self._canvas.depths(), boxes, clip_planes)
                drawn += self._draw_solids(context, boxes, visible & ~likely, clip_from_world)
            self._canvas.draw_blended(drawn)
            image = self._canvas.pixels()
        self._likely[:] = False
        self._likely[boxes.index] = visible
        return image

    def _draw_solids(
        self, context: moderngl.Context, boxes: Footprints, chosen: Bools, clip_from_world: Floats
    ) -> list[Item]:
        """Near things first, so that little is shaded twice."""
        if not chosen.any():
            return []
        world = self._world
        units, distance = boxes.index[chosen], boxes.distance_m[chosen]
        order = np.argsort(distance, kind="stable")
        units, distance = units[order], distance[order]

        world_from_local = self._world_from_local[units]
        placements = np.zeros((len(units), 2, 4, 4), np.float32)  # Column-major.
        placements[:, 0] = (clip_from_world @ world_from_local @ world.local_from_model[units]).transpose(0, 2, 1)
        placements[:, 1, :3, :3] = (world_from_local[:, :3, :3] @ world.local_from_normal[units]).transpose(0, 2, 1)
        placements[:, 1, 3] = self._extras[units]
        errors = distance * self._error_per_m[units]
        pieces = world.pieces(context, units.tolist())
        details = [piece.within(error) for piece, error in zip(pieces, errors.tolist(), strict=True)]
        items = list(map(Item, details, placements, world.mirrored[units].tolist(), distance.tolist()))
        self._canvas.draw_solid(items)
        return items
