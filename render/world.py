"""A scene and a body as things to draw: where each one is, and its model, which is loaded when first seen."""

from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

import moderngl
import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats, Pixels
from clawback.core.errors import ClawbackError
from clawback.core.scene.assets import Assets
from clawback.core.state import Poses
from clawback.render import model
from clawback.render.context import current
from clawback.render.culling import box_corners, box_planes
from clawback.render.gpu import GpuModel, Piece

BODY = -1  # In place of an instance's index.
MAX_RESIDENT_BYTES = 512 << 20

_STAGE_TEXTURE_SIDE, _OBJECT_TEXTURE_SIDES, _TEXELS_PER_M = 2048, (256, 1024), 1024
_SPARE_VIEWS = 4

_Key = tuple[str, Path]


@dataclass(frozen=True)
class Motion:
    """Where the links and the dynamic objects are in T frames."""

    link_positions: Floats
    link_rotations: Floats
    world_from_moving: Floats  # (T, M, 4, 4), for the last M units.


class World:
    """A unit is what is culled as one: a cell of the stage, an object or a link. Those that move come last."""

    def __init__(self, assets: Assets, simplified: bool) -> None:
        self.scene, self.body = scene, body = assets.scene, assets.body
        self.simplified = simplified
        self._resident: OrderedDict[_Key, tuple[GpuModel, int]] = OrderedDict()
        self._view_count = 0
        stage = self.model(("stage", scene.stage.render_asset))
        figure, self._links = model.load_body(body, self.simplified)
        self._dynamic = list(scene.dynamic)
        objects = [index for index in range(1, len(scene.instances)) if scene.instances[index].motion != "DYNAMIC"]
        self.first_moving = len(stage.boxes) + len(objects)
        objects += self._dynamic
        placed = [scene.instances[index] for index in objects]

        self.owner = np.array([0] * len(stage.boxes) + objects + [BODY] * len(self._links))
        self.sources: list[tuple[_Key, int]] = [
            *((("stage", scene.stage.render_asset), piece) for piece in range(len(stage.boxes))),
            *((("object", instance.render_asset), 0) for instance in placed),
            *((("body", body.urdf), piece) for piece in range(len(self._links))),
        ]
        object_boxes = np.reshape([(-each.half_extents_m, each.half_extents_m) for each in placed], (-1, 2, 3))
        boxes = np.concatenate([stage.boxes, object_boxes, figure.boxes[: len(self._links)]])
        self.local_corners, self.local_planes = box_corners(boxes), box_planes(boxes)
        self.local_from_model = np.tile(np.eye(4), (len(self.owner), 1, 1))
        self.local_from_model[self.owner > 0] = np.reshape([each.local_from_asset for each in placed], (-1, 4, 4))
        placements = quaternion.to_transform(
            [instance.position for instance in scene.instances],
            [instance.rotation_xyzw for instance in scene.instances],
        )
        self.world_from_local = placements[self.owner]  # As the scene file has them; meaningless for the body.

        linear = self.local_from_model[:, :3, :3]
        self.scale = np.linalg.norm(linear, 2, axis=(1, 2))
        self.mirrored: list[bool] = (np.linalg.det(linear) < 0).tolist()
        self.local_from_normal = np.linalg.pinv(linear / self.scale[:, None, None]).transpose(0, 2, 1)
        self._longest_m: dict[Path, float] = {}
        for each in placed:
            self._longest_m[each.render_asset] = max(
                2 * each.half_extents_m.max(), self._longest_m.get(each.render_asset, 0.0)
            )

    def motion(self, poses: Poses) -> Motion:
        if poses.object_position.shape[1] != len(self._dynamic):
            raise ClawbackError(
                f"The poses have {poses.object_position.shape[1]} dynamic objects, but the scene "
                f"{self.scene.scene_id!r} has {len(self._dynamic)}. Name the right one with --scene-dataset-config."
            )
        positions, rotations = self.body.skeleton.link_poses(poses)
        with np.errstate(invalid="ignore"):
            transforms = quaternion.to_transform(
                np.concatenate([poses.object_position, positions[:, self._links]], axis=1),
                quaternion.normalize(np.concatenate([poses.object_rotation, rotations[:, self._links]], axis=1)),
            )
        return Motion(positions, rotations, transforms)

    def model(self, key: _Key) -> model.Model:
        match key:
            case "stage", path:
                return model.load_stage(path, self.scene.stage.local_from_asset, self.simplified)
            case "object", path:
                return model.load_object(path, self.simplified)
        return model.load_body(self.body, self.simplified)[0]

    def pieces(self, context: moderngl.Context, units: list[int]) -> list[Piece]:
        found = []
        for unit in units:
            key, piece = self.sources[unit]
            uploaded = self._resident.pop(key)[0] if key in self._resident else self._upload(context, key)
            self._resident[key] = uploaded, self._view_count
            found.append(uploaded.pieces[piece])
        return found

    def next_view(self) -> None:
        self._view_count += 1

    def release(self) -> None:
        while self._resident:
            self._resident.popitem()[1][0].release()

    def _upload(self, context: moderngl.Context, key: _Key) -> GpuModel:
        """Models unseen for longest make room, so that memory does not grow with the length of a walk."""
        excess = sum(uploaded.bytes for uploaded, _ in self._resident.values()) - MAX_RESIDENT_BYTES
        while excess > 0 and next(iter(self._resident.values()))[1] < self._view_count - _SPARE_VIEWS:
            oldest = self._resident.popitem(last=False)[1][0]
            excess -= oldest.bytes
            oldest.release()
        loaded = self.model(key)
        return GpuModel(
            context, loaded, self._images(key) if (loaded.surfaces[:, 0] >= 0).any() else [], self.simplified
        )

    def _images(self, key: _Key) -> list[Pixels]:
        kind, path = key
        if kind == "stage":
            return model.load_images(path, _STAGE_TEXTURE_SIDE)
        side = int(np.clip(self._longest_m[path] * _TEXELS_PER_M, *_OBJECT_TEXTURE_SIDES))
        return model.load_images(path, 1 << (side - 1).bit_length())


_open: dict[bool, World] = {}


def open_world(assets: Assets, simplified: bool) -> World:
    """The last world of each kind is kept, so that a worker loads a scene once for all its episodes."""
    last = _open.get(simplified)
    if last is None or _identity(last) != _identity(assets):
        if last:
            with current():
                last.release()
        _open[simplified] = World(assets, simplified)
    return _open[simplified]


def _identity(of: World | Assets) -> tuple[object, ...]:
    return of.scene.digest, of.scene.instance_file.absolute(), of.body.digest, of.body.urdf.absolute()
