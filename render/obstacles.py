"""Lines of sight through the part of a world that is near a path."""

import functools

import numpy as np

from clawback.core.arrays import Floats, Ints
from clawback.render.model import Model
from clawback.render.soup import unit
from clawback.render.world import BODY, Motion, World

_TOLERANCE_M = 0.03
_LEAST_SIZE_M = 0.5  # A smaller object cannot hide a body.
_STAYS_PUT_M = 0.2


class Obstacles:
    def __init__(self, world: World, ends: Motion, path: Floats, reach_m: float) -> None:
        import igl

        first, last = (
            np.concatenate([world.world_from_local[: world.first_moving], end]) for end in ends.world_from_moving
        )
        corners = (first @ world.local_corners)[:, :3]
        low, high = corners.min(axis=2), corners.max(axis=2)
        still = np.linalg.norm((last - first)[:, :3, 3], axis=1) < _STAYS_PUT_M
        large = (world.owner == 0) | ((high - low).max(axis=1) > _LEAST_SIZE_M)
        place = {asset: index for index, (asset, _) in enumerate(world.sources)}
        load = functools.lru_cache(maxsize=1)(lambda asset: asset.model())
        vertices, faces, count = [np.zeros((0, 3))], [np.zeros((0, 3), np.int64)], 0
        for index in sorted(
            np.flatnonzero(still & large & (world.owner != BODY)), key=lambda n: place[world.sources[n][0]]
        ):
            if ((path > low[index] - reach_m) & (path < high[index] + reach_m)).all(axis=1).any():
                asset, piece = world.sources[index]
                points, triangles = _coarse(load(asset), piece, _TOLERANCE_M / world.scale[index])
                transform = first[index] @ world.local_from_model[index]
                vertices.append(points @ transform[:3, :3].T + transform[:3, 3])
                faces.append(triangles.astype(np.int64) + count)
                count += len(points)
        self._vertices, self._faces = np.concatenate(vertices), np.concatenate(faces)
        self._tree = igl.AABB()
        if count:
            self._tree.init(self._vertices, self._faces)
        self._reach_m = 2 * reach_m

    def free_m(self, origins: Floats, directions: Floats) -> Floats:
        """How far each ray goes before it hits something; infinite if that is out of reach."""
        if not len(self._faces):
            return np.full(directions.shape[:-1], np.inf)
        # Copied, because libigl ignores strides.
        rays = (np.broadcast_to(each, directions.shape).reshape(-1, 3).copy() for each in (origins, unit(directions)))
        face, distance, _ = self._tree.intersect_ray_first(self._vertices, self._faces, *rays, self._reach_m)
        return np.where(face >= 0, distance, np.inf).reshape(directions.shape[:-1])


def _coarse(model: Model, piece: int, tolerance: float) -> tuple[Floats, Ints]:
    level = np.flatnonzero((model.levels[:, 0] == piece) & (model.levels[:, 1] <= tolerance))[-1]
    draws = model.draws[model.draws[:, 0] == level]
    indices = model.indices[draws[0, 2] : draws[-1, 2] + draws[-1, 3]]
    return model.vertices["position"][indices.min() : indices.max() + 1], (indices - indices.min()).reshape(-1, 3)
