"""Habitat scene datasets, read without Habitat."""

import functools
import glob
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Array, Floats
from clawback.core.cache import cached_arrays
from clawback.core.errors import ClawbackError, MissingError
from clawback.core.files import absolute, digest, is_file, read_model, sha256_file
from clawback.core.scene.configs import AssetConfig, DatasetConfig, Placement, SceneConfig, Section
from clawback.core.scene.episodes import scene_label
from clawback.core.scene.mesh_files import load_meshes, referenced_files

CONFIG_PIN = "scene_dataset_config"
INSTANCE_PIN = "scene_instance"


@dataclass(frozen=True)
class Instance:
    """The stage or one object. An object's own frame is at the centre of its render mesh's box; the stage's is not."""

    handle: str
    motion: Literal["STATIC", "DYNAMIC", "KINEMATIC"]
    render_asset: Path
    collision_asset: Path
    config: AssetConfig
    local_from_asset: Floats  # 4x4: the asset turned upright, scaled (perhaps mirrored) and centred.
    half_extents_m: Floats
    position: Floats
    rotation_xyzw: Floats

    @property
    def world_from_asset(self) -> Floats:
        return quaternion.to_transform(self.position, self.rotation_xyzw) @ self.local_from_asset


@dataclass(frozen=True)
class Scene:
    scene_id: str
    dataset_config: Path
    instance_file: Path
    instances: tuple[Instance, ...]  # The stage, then the objects in file order: the order of World.names.
    pins: dict[str, str]  # SHA-256 of every file that the scene is made of.

    @property
    def stage(self) -> Instance:
        return self.instances[0]

    @property
    def files(self) -> dict[str, Path]:
        """Where each of `pins` is."""
        named = {CONFIG_PIN: self.dataset_config, INSTANCE_PIN: self.instance_file}
        return {name: absolute(named.get(name, self.dataset_config.parent / name)) for name in self.pins}

    @functools.cached_property
    def dynamic(self) -> tuple[int, ...]:
        return tuple(index for index, instance in enumerate(self.instances) if instance.motion == "DYNAMIC")

    @functools.cached_property
    def digest(self) -> str:
        """The key for anything cached about this scene."""
        return digest(self.pins)


def load_scene(dataset_config: Path, scene_id: str) -> Scene:
    if not dataset_config.is_file():
        raise MissingError(
            f"There is no scene dataset config at {dataset_config}. "
            "Give the *.scene_dataset_config.json file with --scene-dataset-config."
        )
    dataset = _Dataset(dataset_config)
    instance_file = dataset.find(dataset.config.scene_instances, scene_label(scene_id), "scene_instance")
    layout = read_model(SceneConfig, instance_file)
    templates = [dataset.template(dataset.config.stages, layout.stage_instance, "stage_config")]
    templates += [dataset.template(dataset.config.objects, item, "object_config") for item in layout.object_instances]
    pins = {CONFIG_PIN: sha256_file(dataset_config), INSTANCE_PIN: sha256_file(instance_file), **dataset.pins}
    bounds = cached_arrays("bounds", digest(1, pins), lambda: _measure(templates))["bounds"]

    repeats: Counter[str] = Counter()
    instances = [_place("stage", templates[0], layout.stage_instance, bounds[0], by_origin=True)]
    for template, placement, box in zip(templates[1:], layout.object_instances, bounds[1:], strict=True):
        name = Path(placement.template_name).name.removesuffix(".object_config.json")
        by_origin = (placement.translation_origin or layout.translation_origin).lower() == "asset_local"
        instances.append(_place(f"{name}_:{repeats[name]:04d}", template, placement, box, by_origin=by_origin))
        repeats[name] += 1
    return Scene(scene_label(scene_id), dataset_config, instance_file, tuple(instances), pins)


@dataclass(frozen=True)
class _Template:
    config: AssetConfig
    render_asset: Path
    collision_asset: Path


class _Dataset:
    """Finds a dataset's files, and pins each one that it hands out."""

    def __init__(self, path: Path) -> None:
        self.path, self.config = path, read_model(DatasetConfig, path)
        self.pins: dict[str, str] = {}
        self._places = functools.cache(self._expand)
        self._mesh = functools.cache(self._pin_mesh)

    def _expand(self, pattern: str) -> list[Path]:
        return [self.path.parent / match for match in sorted(glob.glob(pattern, root_dir=self.path.parent))]  # noqa: PTH207

    def find(self, section: Section, name: str, kind: str) -> Path:
        filename = f"{Path(name).name.removesuffix(f'.{kind}.json')}.{kind}.json"
        for pattern in section.paths.get(".json", ()):
            for place in self._places(pattern):
                if is_file(path := place if place.name == filename else place / filename):
                    return path
        raise MissingError(
            f"{self.path} lists no folder that holds {filename}. "
            "Restore the file, or give the right dataset with --scene-dataset-config."
        )

    def template(self, section: Section, placement: Placement, kind: str) -> _Template:
        path = self.find(section, placement.template_name, kind)
        config = read_model(AssetConfig, path)
        self._pin(path)
        render_asset = self._mesh(path.parent, config.render_asset)
        return _Template(config, render_asset, self._mesh(path.parent, config.collision_asset or config.render_asset))

    def _pin_mesh(self, folder: Path, name: str) -> Path:
        path = folder / name
        if not is_file(path):
            raise MissingError(f"The mesh {path} is missing. Restore it, or for HSSD run `clawback prepare-hssd`.")
        for file in (path, *referenced_files(path)):
            self._pin(file)
        return path

    def _pin(self, path: Path) -> None:
        self.pins[os.path.relpath(path, self.path.parent)] = sha256_file(path)


def _measure(templates: list[_Template]) -> dict[str, Array]:
    @functools.cache
    def box(path: Path) -> Floats:
        vertices = [mesh.vertices for mesh in load_meshes(path)]
        if not sum(map(len, vertices)):
            raise ClawbackError(f"{path} holds no triangles. Restore it, or remove its instances from the scene.")
        points = np.concatenate(vertices)
        return np.stack([points.min(axis=0), points.max(axis=0)]).astype(np.float64)

    return {"bounds": np.stack([box(template.render_asset) for template in templates])}


def _place(handle: str, template: _Template, placement: Placement, bounds: Floats, *, by_origin: bool) -> Instance:
    is_stage = handle == "stage"
    linear = (template.config.scaling * placement.scaling)[:, None] * template.config.upright_from_asset
    centre = np.zeros(3) if is_stage else linear @ bounds.mean(axis=0)
    local_from_asset = np.eye(4)
    local_from_asset[:3, :3], local_from_asset[:3, 3] = linear, -centre
    rotation = placement.rotation_xyzw
    return Instance(
        handle=handle,
        motion="STATIC" if is_stage else placement.motion_type,
        render_asset=template.render_asset,
        collision_asset=template.collision_asset,
        config=template.config,
        local_from_asset=local_from_asset,
        half_extents_m=np.abs(linear) @ (bounds[1] - bounds[0]) / 2,
        position=np.add(placement.translation, quaternion.rotate(rotation, centre) if by_origin else 0.0),
        rotation_xyzw=rotation,
    )
