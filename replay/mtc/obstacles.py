"""Scenes as obstacles: always the render meshes, never a collision proxy."""

import functools
from pathlib import Path

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError, MissingError
from clawback.core.files import digest, sha256_file
from clawback.core.header import World
from clawback.core.scene.dataset import Instance, Scene
from clawback.core.scene.mesh import Mesh, area_vectors, triangles_of
from clawback.core.scene.mesh_files import load_meshes, referenced_files
from clawback.core.state import Poses
from clawback.replay.mtc.depth import Obstacle
from clawback.replay.mtc.surfaces import Solid, Stage


def scene_obstacles(scene: Scene, world: World, poses: Poses) -> list[Obstacle]:
    """Dynamic objects are where the recording has them. They are matched by name, as an import may lack the rest."""
    columns = {world.names[index]: column for column, index in enumerate(world.dynamic)}
    stage = _stage(*_identity(scene, scene.stage))
    obstacles = [Obstacle("stage", stage.bounds_m, scene.stage.position, scene.stage.rotation_xyzw, lambda: stage)]
    for instance in scene.instances[1:]:
        position, rotation = instance.position, instance.rotation_xyzw
        if (column := columns.get(instance.handle)) is not None:
            position, rotation = poses.object_position[:, column], poses.object_rotation[:, column]
        bounds_m = np.stack([-instance.half_extents_m, instance.half_extents_m])
        surface = functools.partial(_solid, *_identity(scene, instance))
        obstacles.append(Obstacle(instance.handle, bounds_m, position, rotation, surface))
    return obstacles


def mesh_obstacle(path: Path, rotation_xyzw: Floats = quaternion.IDENTITY) -> Obstacle:
    """A mesh file as a whole scene."""
    if not path.is_file():
        raise MissingError(f"There is no scene mesh at {path}. Give a GLB, glTF, OBJ, PLY or STL file with --scene.")
    stage = _stage(digest(*map(sha256_file, (path, *referenced_files(path)))), path, np.eye(4).tobytes())
    return Obstacle(path.name, stage.bounds_m, np.zeros(3), rotation_xyzw, lambda: stage)


def _identity(scene: Scene, instance: Instance) -> tuple[str, Path, bytes]:
    """What a surface depends on. Repeated furniture, and later recordings in the same scene, share its trees."""
    return scene.digest, instance.render_asset, instance.local_from_asset.tobytes()


def _meshes(path: Path, local_from_asset: bytes) -> list[Mesh]:
    transform = np.frombuffer(local_from_asset).reshape(4, 4)
    return [Mesh(mesh.vertices, mesh.faces).transformed(transform) for mesh in load_meshes(path)]


@functools.lru_cache(maxsize=1)
def _stage(_digest: str, path: Path, local_from_asset: bytes) -> Stage:
    meshes = _meshes(path, local_from_asset)
    if not area_vectors(triangles_of(meshes)).any():
        raise ClawbackError(f"{path} holds no triangles, so nothing can be inside it. Give a triangle mesh.")
    return Stage(meshes)


@functools.lru_cache(maxsize=16)
def _solid(_digest: str, path: Path, local_from_asset: bytes) -> Solid:
    return Solid(_meshes(path, local_from_asset))
