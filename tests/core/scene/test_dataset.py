import json
import shutil

import numpy as np
import pytest
from small_scenes import FLOOR, box, small_scene, write_scene

from clawback.core import quaternion
from clawback.core.errors import ClawbackError, MissingError
from clawback.core.privacy import anonymous
from clawback.core.scene.assets import AssetOptions, Assets, ChangedError, find_assets
from clawback.core.scene.collision import world_triangles
from clawback.core.scene.configs import AssetConfig, SceneConfig
from clawback.core.scene.dataset import load_scene
from clawback.core.scene.episodes import load_episodes, shard_scenes
from clawback.core.scene.floorplan import floor_plan
from clawback.core.scene.world import describe_goals, find_floor
from clawback.core.state import Poses

BLOCK = [box((0, 0, 0), (1, 2, 3))]
QUARTER_TURN_WXYZ = [np.sqrt(0.5), 0, np.sqrt(0.5), 0]


def bounds(instance):
    points = world_triangles(instance, collision=False).reshape(-1, 3)
    return np.stack([points.min(axis=0), points.max(axis=0)])


def test_scale_then_rotation_then_translation_place_the_assets_origin(tmp_path):
    keys = {"translation": [10, 0, 0], "rotation": QUARTER_TURN_WXYZ, "non_uniform_scale": [-2, 1, 1]}
    scene = small_scene(tmp_path, objects=[("block", BLOCK, keys, {"scale": [1, 0.5, 1]})] * 2)
    assert [instance.handle for instance in scene.instances] == ["stage", "block_:0000", "block_:0001"]
    np.testing.assert_allclose(bounds(scene.instances[1]), [[10, 0, 0], [13, 1, 2]], atol=1e-6)
    np.testing.assert_allclose(scene.instances[1].position, [11.5, 0.5, 1], atol=1e-6)


def test_without_asset_local_the_translation_places_the_centre(tmp_path):
    scene = small_scene(tmp_path, objects=[("block", BLOCK, {"translation": [5, 5, 5]}, {})], origin="COM")
    np.testing.assert_allclose(bounds(scene.instances[1]).mean(axis=0), [5, 5, 5], atol=1e-6)


def test_a_z_up_asset_is_turned_upright(tmp_path):
    scene = small_scene(tmp_path, objects=[("block", BLOCK, {}, {"up": [0, 0, 1], "front": [0, 1, 0]})])
    np.testing.assert_allclose(bounds(scene.instances[1]), [[0, 0, -2], [1, 3, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("placement", "config", "message"),
    [
        ({"translaton": [1, 2, 3]}, {}, "room.scene_instance.json.*did you mean 'translation'"),
        ({"translation": [1, 2]}, {}, "room.scene_instance.json.*translation"),
        ({"translation": [float("nan"), 0, 0]}, {}, "translation.0 is nan"),
        ({"non_uniform_scale": [0, 1, 1]}, {}, "scale of zero"),
        ({}, {"render_asset": "gone.glb"}, "gone.glb is missing"),
        ({}, {"mass": "heavy"}, "block.object_config.json: mass is 'heavy'"),
    ],
)
def test_a_bad_config_is_named(tmp_path, placement, config, message):
    with pytest.raises(ClawbackError, match=message):
        small_scene(tmp_path, objects=[("block", BLOCK, placement, config)])


def test_configs_load_with_a_bom_and_crlf(tmp_path):
    config = write_scene(tmp_path, objects=[("block", BLOCK, {"motion_type": "dynamic"}, {})])
    for path in tmp_path.rglob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()), indent=1), encoding="utf-8-sig", newline="\r\n")
    assert load_scene(config, "room").dynamic == (1,)


def test_the_real_benchmarks_configs_and_shards_load(fixtures):
    hssd, episodes = fixtures / "benchmark" / "hssd", fixtures / "benchmark" / "episodes"
    scene = SceneConfig.model_validate_json(next(hssd.glob("scenes/*.json")).read_bytes())
    configs = [AssetConfig.model_validate_json(path.read_bytes()) for path in hssd.glob("objects/*/*.json")]
    assert len(scene.object_instances) == len(configs) > 100
    loaded = {
        (e.scene_id, e.episode_id, e.object_category)
        for s in shard_scenes(episodes)
        for e in load_episodes(episodes, s)
    }
    listed = json.loads((fixtures / "benchmark" / "val100.json").read_text())["episodes"]
    assert {(row["scene_id"], str(row["episode_id"]), row["object_category"]) for row in listed} <= loaded


@pytest.mark.parametrize("name", ["flat_ep1_tv", "flat_ep5_chair", "house_ep0_tv"])
def test_goals_resolve_to_habitats_instances_and_boxes(name, humanclaw, fixture_assets):
    scene = load_scene(fixture_assets.scene_dataset_config, name.split("_")[0])
    episode = next(e for e in load_episodes(fixture_assets.episodes_dir, scene.scene_id) if e.key == name)
    truth = np.load(humanclaw / "truth" / name / "truth.npz")
    boxes = dict(zip(truth["target_handles"], truth["target_aabbs"], strict=True))
    goals = {scene.instances[goal.other].handle: goal for goal in describe_goals(scene, episode)}
    assert set(goals) == set(boxes)
    for handle, goal in goals.items():
        if goal.other not in scene.dynamic:
            np.testing.assert_allclose(goal.world_aabb(), boxes[handle], atol=1e-4)


@pytest.mark.parametrize(
    ("x", "height", "source"),
    [(0, 0.0, "spawn_raycast"), (5, 0.04, "spawn_raycast"), (50, None, "agent_min_y_fallback")],
)
def test_the_floor_is_what_is_underfoot_and_not_a_ceiling(tmp_path, own_body, x, height, source):
    rug = ("rug", [box((4, 0, -1), (6, 0.04, 1))], {}, {})
    scene = small_scene(tmp_path, stage=(FLOOR, box((-20, 2.5, -20), (20, 2.6, 20))), objects=[rug])
    upright = np.tile(quaternion.IDENTITY, (1, 55, 1))
    pose = Poses(np.array([[x, 1.1, 0.0]]), upright[:, 0], upright[:, 1:], np.zeros((1, 0, 3)), np.zeros((1, 0, 4)))
    floor = find_floor(Assets(scene, own_body), pose)
    assert floor.source == source
    assert 0.05 < floor.height_m < 0.25 if height is None else floor.height_m == pytest.approx(height, abs=1e-6)


def test_the_floor_plan_has_the_walls_and_the_furniture_that_stands_on_the_storey(tmp_path):
    objects = [("block", BLOCK, {}, {}), ("block", BLOCK, {"translation": [0, 3, 0]}, {})]
    plan = floor_plan(small_scene(tmp_path, stage=(FLOOR, box((5, 0, 0), (6, 3, 4))), objects=objects), 0.0)
    assert np.linalg.norm(plan.walls[:, 0] - plan.walls[:, 1], axis=1).sum() == pytest.approx(10, abs=0.01)
    assert sorted(map(tuple, plan.footprints.reshape(-1, 2))) == [(0, 0), (0, 3), (1, 0), (1, 3)]


def test_assets_are_found_by_hint_or_option_and_checked_by_hash(tmp_path, own_body):
    scene = small_scene(tmp_path / "old" / "scene", objects=[("block", BLOCK, {}, {})])
    pins = Assets(scene, own_body).pins(tmp_path / "old" / "run")
    (tmp_path / "old").rename(tmp_path / "new")
    assert find_assets(pins, "room", tmp_path / "new" / "run", AssetOptions()).scene.pins == scene.pins
    shutil.move(tmp_path / "new" / "scene", tmp_path / "far")
    with pytest.raises(MissingError, match="--scene-dataset-config"):
        find_assets(pins, "room", tmp_path / "new" / "run", AssetOptions())
    named = AssetOptions(scene_dataset_config=tmp_path / "far")
    assert find_assets(pins, "room", tmp_path / "new" / "run", named).scene.pins == scene.pins
    write_scene(tmp_path / "far", objects=[("block", [box((0, 0, 0), (1, 2, 3.001))], {}, {})])
    with pytest.raises(ChangedError, match=r"block\.glb"):
        find_assets(pins, "room", tmp_path / "new" / "run", named)


def test_paths_lose_the_users_name(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.setenv("LOGNAME", "ada")
    assert anonymous("/home/ada/x and /scratch/run-ada/canada/y") == "~/x and /scratch/run-$USER/canada/y"
