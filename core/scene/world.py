"""The facts about a scene that a recording keeps: names, goal boxes and the floor."""

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError
from clawback.core.header import Floor, Goal, World
from clawback.core.scene.assets import Assets
from clawback.core.scene.body import Body
from clawback.core.scene.collision import object_hulls, world_triangles
from clawback.core.scene.dataset import Instance, Scene
from clawback.core.scene.episodes import Episode
from clawback.core.state import Poses

_FLOOR_REACH_M = 0.05


def describe_world(assets: Assets, episode: Episode, reset: Poses) -> World:
    scene = assets.scene
    return World(
        names=tuple(instance.handle for instance in scene.instances),
        dynamic=scene.dynamic,
        goals=describe_goals(scene, episode),
        floor=find_floor(assets, reset),
    )


def describe_goals(scene: Scene, episode: Episode) -> tuple[Goal, ...] | None:
    if episode.goals is None:
        return None
    return tuple(_goal(index, scene.instances[index]) for index in resolve_goals(scene, episode))


def _goal(index: int, instance: Instance) -> Goal:
    return Goal(
        other=index,
        position=instance.position.tolist(),
        rotation_xyzw=instance.rotation_xyzw.tolist(),
        half_extents_m=instance.half_extents_m.tolist(),
    )


def resolve_goals(scene: Scene, episode: Episode) -> tuple[int, ...]:
    """The goals' indices in `scene.instances`: those whose handle holds the goal's name, the nearest if several do."""
    found = set()
    for goal in episode.goals or ():
        name = goal.object_name.partition(":")[0].rstrip("_")
        distances = {
            index: float(np.linalg.norm((instance.world_from_asset[:3, 3] - goal.position)[::2]))
            for index, instance in enumerate(scene.instances)
            if index and name in instance.handle
        }
        if distances:
            found.add(min(distances, key=distances.__getitem__))
    if not found:
        raise ClawbackError(
            f"No {episode.target} goal of episode {episode.episode_id} is an object in {scene.instance_file}. "
            "Check that --episodes-dir and --scene-dataset-config belong together."
        )
    return tuple(sorted(found))


def find_floor(assets: Assets, reset: Poses) -> Floor:
    """The highest surface under the pelvis that is not above the feet."""
    stage, spot = assets.scene.stage, reset.root_position[0, ::2].astype(np.float64)
    lowest = _lowest_point(assets.body, reset)
    heights = list(_heights_at(world_triangles(stage, collision=True), spot))
    for instance in assets.scene.instances[1:]:
        if np.linalg.norm(instance.position[::2] - spot) <= np.linalg.norm(instance.half_extents_m):
            heights += _hull_tops(instance, spot)
    floor = max((height for height in heights if height <= lowest + _FLOOR_REACH_M), default=None)
    if floor is None:
        return Floor(height_m=lowest, source="agent_min_y_fallback", stage_margin_m=stage.config.margin)
    return Floor(height_m=floor, source="spawn_raycast", stage_margin_m=stage.config.margin)


def _lowest_point(body: Body, pose: Poses) -> float:
    positions, rotations = body.skeleton.link_poses(pose)
    heights = [
        position[1] + quaternion.rotate(rotation, mesh.vertices)[:, 1].min()
        for link, position, rotation in zip(body.links, positions[0], rotations[0], strict=True)
        for shape in link.collisions
        for mesh in shape.meshes()
    ]
    return float(min([*heights, positions[0, :, 1].min()]))


def _hull_tops(instance: Instance, spot: Floats) -> list[float]:
    from scipy.spatial import ConvexHull

    hulls = [quaternion.rotate(instance.rotation_xyzw, hull) + instance.position for hull in object_hulls(instance)]
    crossings = [_heights_at(hull[ConvexHull(hull).simplices], spot) for hull in hulls]
    return [float(heights.max()) for heights in crossings if len(heights)]


def _heights_at(triangles: Floats, spot: Floats) -> Floats:
    """Where the vertical line through (x, z) crosses triangles."""
    x, z = np.moveaxis(triangles[..., ::2] - spot, -1, 0)
    weights = np.roll(x, -1, 1) * np.roll(z, -2, 1) - np.roll(z, -1, 1) * np.roll(x, -2, 1)
    total = weights.sum(axis=1, keepdims=True)
    flat = np.abs(total[:, 0]) > 1e-12
    weights = weights[flat] / total[flat]
    heights: Floats = (weights * triangles[flat, :, 1]).sum(axis=1)[(weights >= -1e-9).all(axis=1)]
    return heights
