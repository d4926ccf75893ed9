import io
import itertools
import json
from random import Random

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial import ConvexHull

from clawback.core import actions, quaternion
from clawback.core.errors import ClawbackError, UsageError
from clawback.core.frames import BENCHMARK_SHIFT
from clawback.core.motion.procedural import ProceduralMotion
from clawback.core.physics.engines import open_simulator
from clawback.core.scene.assets import Assets
from clawback.core.scene.body import load_body
from clawback.core.scene.collision import world_triangles
from clawback.core.scene.dataset import load_scene
from clawback.core.scene.episodes import CATEGORIES, load_episodes
from clawback.core.scene.generated import write_body, write_home
from clawback.core.scene.generated.layout import lay_out
from clawback.core.scene.mesh_files import load_meshes
from clawback.core.scene.skeleton import LINK_INDEX, LINK_NAMES, PARENTS
from clawback.core.scene.world import resolve_goals
from clawback.core.settings import Settings


@pytest.fixture(scope="module")
def body(once):
    return load_body(next(once("generated-body", write_body).glob("*.urdf")))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def opened(home):
    return load_scene(home.dataset_config, home.scene_id), load_episodes(home.episodes_dir, home.scene_id)


def test_the_body_is_a_symmetric_adult_in_a_t_pose(body):
    joints = np.array(body.skeleton.offsets_m)
    for link, parent in enumerate(PARENTS[1:], 1):
        joints[link] += joints[parent]
    mirrored = [LINK_INDEX[name.replace("left", "right")] for name in LINK_NAMES if "left" in name]
    assert joints[["left" in name for name in LINK_NAMES]] * (-1, 1, 1) == pytest.approx(joints[mirrored])
    shapes = [(joint, shape) for joint, link in zip(joints, body.links, strict=True) for shape in link.visuals]
    span, height, _ = np.ptp(np.concatenate([joint + shape.meshes()[0].vertices for joint, shape in shapes]), axis=0)
    assert 1.65 < height < 1.8
    assert span == pytest.approx(height, rel=0.05)
    assert joints[LINK_INDEX["left_wrist"], 0] > 0.6
    assert joints[LINK_INDEX["left_foot"], 2] > 0.1
    assert 60 < sum(link.mass_kg for link in body.links) < 85
    assert body.shift == BENCHMARK_SHIFT


def test_every_mesh_of_the_body_is_convex_and_faces_outward(body):
    meshes = [trimesh.load_mesh(path) for path in body.urdf.parent.glob("meshes/*")]
    assert 1000 < sum(len(mesh.faces) for mesh in meshes) < 5000
    for mesh in meshes:
        assert mesh.volume == pytest.approx(ConvexHull(mesh.vertices).volume, rel=0.005)


def test_the_same_arguments_give_the_same_bytes_and_leave_the_files_alone(tmp_path):
    for name in "ab":
        write_home(tmp_path / name), write_body(tmp_path / name)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    stage = tmp_path / "a" / "stages" / "home.glb"
    before = stage.stat().st_ino
    (tmp_path / "a" / "objects" / "toilet.glb").write_bytes(b"cut")
    write_home(tmp_path / "a")
    assert stage.stat().st_ino == before
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_another_home_in_the_same_folder_changes_nothing_of_the_first(tmp_path):
    first = write_home(tmp_path)
    before = contents(tmp_path)
    second = write_home(tmp_path, seed=1)
    assert before.items() <= contents(tmp_path).items()
    assert opened(first)[0].digest != opened(second)[0].digest


def test_the_home_has_what_real_scenes_have(tmp_path):
    scene, _ = opened(write_home(tmp_path))
    scales = np.array(
        [row["non_uniform_scale"] for row in json.loads(scene.instance_file.read_text())["object_instances"]]
    )
    assert (scales < 0).any()
    assert (np.ptp(np.abs(scales), axis=1) > 0).any()
    assert scene.stage.config.margin == 0.02
    assert all(each.collision_asset != each.render_asset for each in scene.instances if each.config.is_collidable)
    for path in {instance.render_asset for instance in scene.instances}:
        ours = load_meshes(path)
        assert sum(len(mesh.faces) for mesh in ours) == len(trimesh.load_mesh(path).faces)
        for texture in filter(None, (mesh.material.texture for mesh in ours)):
            assert np.asarray(Image.open(io.BytesIO(texture.data))).std() > 1


@pytest.mark.parametrize(("seed", "rooms", "clutter"), [(0, 6, 1), (1, 7, 0), (2, 6, 10), (3, 19, 3)])
def test_every_home_has_its_goals_and_starts_at_rest(tmp_path, body, seed, rooms, clutter):
    scene, episodes = opened(write_home(tmp_path, seed, rooms, clutter))
    assert {episode.object_category for episode in episodes} == set(CATEGORIES)
    assert all(len(resolve_goals(scene, episode)) == len(episode.goals) for episode in episodes)
    simulator, motion = open_simulator(Assets(scene, body), Settings()), ProceduralMotion(body)
    for episode in episodes:
        start = simulator.reset(motion.reset(*episode.start, 0))
        assert not (start.contacts.depth > 0).any()
    end = [simulator.step(motion.generate(actions.STOP, step)) for step in range(3)][-1]
    assert np.abs(end.poses.object_position[-1] - start.poses.object_position[0]).max() < 0.025


def test_the_doorway_at_the_top_of_the_stairs_has_a_whole_floor(tmp_path):
    scene, _ = opened(write_home(tmp_path))
    door = next(door for room in lay_out(6, Random(0)) for door in room.doors if door.sill_m)
    line = [door.spot.moved(ahead=ahead) for ahead in np.arange(-0.3, 0.3, 0.011)]
    for collision in (True, False):
        triangles = world_triangles(scene.stage, collision=collision)
        level = triangles[np.abs(triangles[..., 1] - door.sill_m).max(axis=1) < 0.001][..., ::2]
        for spot in line:
            assert ((level.min(axis=1) <= (spot.x, spot.z)) & (level.max(axis=1) >= (spot.x, spot.z))).all(axis=1).any()


@pytest.mark.parametrize("seed", range(4))
def test_fixed_furniture_does_not_overlap(tmp_path, seed):
    scene, _ = opened(write_home(tmp_path, seed, clutter=3))
    solid = [each for each in scene.instances[1:] if each.config.is_collidable and each.motion == "STATIC"]
    solid = [each for each in solid if each.half_extents_m.max() > 0.15]  # A small round thing's box overstates it.
    boxes = [(each, np.abs(quaternion.to_matrix(each.rotation_xyzw)) @ each.half_extents_m) for each in solid]
    for (first, first_half), (second, second_half) in itertools.combinations(boxes, 2):
        overlap = first_half + second_half - np.abs(first.position - second.position)
        assert overlap.min() < 0.01, (first.handle, second.handle)


@pytest.mark.parametrize("size", [{"rooms": 5}, {"rooms": 10**6}, {"clutter": float("nan")}, {"seed": -1}])
def test_an_impossible_size_is_refused(tmp_path, size):
    with pytest.raises(UsageError, match="Cannot generate"):
        write_home(tmp_path, **size)


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ClawbackError, match="Cannot write to"):
        write_body(tmp_path / "file")
