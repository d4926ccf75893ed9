"""A scene and a body as things to draw: where each one is, and its model, which is loaded when first seen."""

from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

import moderngl
import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError
from clawback.core.scene.assets import Assets
from clawback.core.scene.dataset import Instance
from clawback.core.state import Poses
from clawback.render.context import current
from clawback.render.culling import box_corners, box_planes
from clawback.render.gpu import GpuModel, Piece
from clawback.render.model import Asset, body_asset, object_asset, stage_asset

BODY = -1  # In place of an instance's index.
MAX_RESIDENT_BYTES = 320 << 20
_SPARE_VIEWS = 4


@dataclass(frozen=True)
class Motion:
    """Where the links and the dynamic objects are in T frames."""

    link_positions: Floats
    link_rotations: Floats
    world_from_moving: Floats  # (T, M, 4, 4), for the last M units. NaN where an object is absent.


class World:
    """A unit is what is culled as one: a cell of the stage, an object or a link. Those that move come last."""

    def __init__(self, assets: Assets, simplified: bool) -> None:
        self.scene, self.body = scene, body = assets.scene, assets.body
        self._simplified = simplified
        self._resident: OrderedDict[Asset, tuple[GpuModel, int]] = OrderedDict()
        self._view_count = 0
        self._links = [index for index, link in enumerate(body.links) if link.visuals] or [0]
        stage, figure = stage_asset(scene.stage, simplified), body_asset(body, self._links, simplified)
        cells = stage.model().boxes
        objects = [index for index in range(1, len(scene.instances)) if scene.instances[index].motion != "DYNAMIC"]
        self.first_moving = len(cells) + len(objects)
        objects += scene.dynamic
        placed = [scene.instances[index] for index in objects]

        self.owner = np.array([0] * len(cells) + objects + [BODY] * len(self._links))
        self.sources = [
            *((stage, piece) for piece in range(len(cells))),
            *((asset, 0) for asset in _object_assets(placed, simplified)),
            *((figure, piece) for piece in range(len(self._links))),
        ]
        object_boxes = np.reshape([(-each.half_extents_m, each.half_extents_m) for each in placed], (-1, 2, 3))
        boxes = np.concatenate([cells, object_boxes, figure.model().boxes])
        self.local_corners, self.local_planes = box_corners(boxes), box_planes(boxes)
        self.local_from_model = np.tile(np.eye(4), (len(self.owner), 1, 1))
        self.local_from_model[self.owner > 0] = np.reshape([each.local_from_asset for each in placed], (-1, 4, 4))
        positions, rotations = zip(*((each.position, each.rotation_xyzw) for each in scene.instances), strict=True)
        # As the scene file has them; meaningless for the body.
        self.world_from_local = quaternion.to_transform(positions, rotations)[self.owner]

        linear = self.local_from_model[:, :3, :3]
        self.scale = np.linalg.norm(linear, 2, axis=(1, 2))
        self.mirrored = np.linalg.det(linear) < 0
        self.local_from_normal = np.linalg.pinv(linear / self.scale[:, None, None]).transpose(0, 2, 1)

    def motion(self, poses: Poses) -> Motion:
        if poses.object_position.shape[1] != len(self.scene.dynamic):
            raise ClawbackError(
                f"The poses have {poses.object_position.shape[1]} dynamic objects, but the scene "
                f"{self.scene.scene_id!r} has {len(self.scene.dynamic)}. Correct --scene-dataset-config."
            )
        with np.errstate(invalid="ignore"):
            positions, rotations = self.body.skeleton.link_poses(poses)
            transforms = quaternion.to_transform(
                np.concatenate([poses.object_position, positions[:, self._links]], axis=1),
                quaternion.normalize(np.concatenate([poses.object_rotation, rotations[:, self._links]], axis=1)),
            )
        if not np.isfinite(transforms[:, -len(self._links) :]).all():
            raise ClawbackError("A pose of the body is not finite, so it cannot be drawn. Check the trajectory.")
        transforms[~np.isfinite(transforms).all(axis=(2, 3))] = np.nan
        return Motion(positions, rotations, transforms)

    def pieces(self, context: moderngl.Context, units: list[int]) -> list[Piece]:
        found = []
        for unit in units:
            asset, piece = self.sources[unit]
            uploaded = self._resident.pop(asset)[0] if asset in self._resident else self._upload(context, asset)
            self._resident[asset] = uploaded, self._view_count
            found.append(uploaded.pieces[piece])
        return found

    def next_view(self) -> None:
        self._view_count += 1

    @property
    def resident_bytes(self) -> int:
        return sum(uploaded.bytes for uploaded, _ in self._resident.values())

    def release(self) -> None:
        with current():
            while self._resident:
                self._resident.popitem()[1][0].release()

    def _upload(self, context: moderngl.Context, asset: Asset) -> GpuModel:
        """Models unseen for longest make room, so that memory does not grow with the length of a walk."""
        excess = self.resident_bytes - MAX_RESIDENT_BYTES
        while (
            excess > 0 and self._resident and next(iter(self._resident.values()))[1] < self._view_count - _SPARE_VIEWS
        ):
            oldest = self._resident.popitem(last=False)[1][0]
            excess -= oldest.bytes
            oldest.release()
        model = asset.model()
        return GpuModel(context, model, asset.images() if (model.surfaces[:, 0] >= 0).any() else [], self._simplified)


def _object_assets(instances: list[Instance], simplified: bool) -> list[Asset]:
    longest_m: dict[Path, float] = {}
    for each in instances:
        longest_m[each.render_asset] = max(2 * each.half_extents_m.max(), longest_m.get(each.render_asset, 0.0))
    assets = {path: object_asset(path, length, simplified) for path, length in longest_m.items()}
    return [assets[each.render_asset] for each in instances]


_open: dict[bool, World] = {}


def open_world(assets: Assets, simplified: bool) -> World:
    """The last world of each kind is kept, so that a worker loads a scene once for all its episodes."""
    last = _open.get(simplified)
    if last is None or _identity(last) != _identity(assets):
        with current():  # Without EGL, fail before any mesh is prepared.
            pass
        if last:
            last.release()
        _open[simplified] = World(assets, simplified)
    return _open[simplified]


def _identity(of: World | Assets) -> tuple[object, ...]:
    return of.scene.digest, of.scene.instance_file.absolute(), of.body.digest, of.body.urdf.absolute()
