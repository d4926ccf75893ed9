"""Whole episodes on MuJoCo, judged by the contacts and the poses rather than by what the agent says."""

import dataclasses
import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from clawback.core import actions, quaternion
from clawback.core.agent.scripted import ScriptedAgent
from clawback.core.agent.scripted.relief import Grid, rasterise
from clawback.core.decisions import Decision
from clawback.core.motion.procedural import ProceduralMotion
from clawback.core.physics.engines import open_simulator
from clawback.core.protocols import Observation
from clawback.core.scene.assets import Assets
from clawback.core.scene.body import load_body
from clawback.core.scene.dataset import load_scene
from clawback.core.scene.episodes import Episode, load_episodes
from clawback.core.scene.generated import write_body, write_home
from clawback.core.scene.generated.glb import encode_glb
from clawback.core.scene.generated.shapes import box
from clawback.core.scene.world import resolve_goals
from clawback.core.settings import Settings
from clawback.core.state import Frames

IMAGE = np.zeros((100, 100, 3), np.uint8)


@pytest.fixture(scope="module")
def body(once):
    return load_body(next(once("generated-body", write_body).glob("*.urdf")))


@pytest.fixture(scope="module")
def home(tmp_path_factory, body):
    written = write_home(tmp_path_factory.mktemp("home"))
    assets = Assets(load_scene(written.dataset_config, written.scene_id), body)
    return assets, load_episodes(written.episodes_dir, written.scene_id)


@pytest.fixture(scope="module")
def demo(home):
    return play(home[0], home[1][0])


def observe(history, pose, pixels=500):
    return Observation(len(history), "", IMAGE, history, None, pose, pixels)


def play(assets, episode, mapped=None):
    """The agent takes the scene to be `mapped`, if that is given."""
    agent, motion = ScriptedAgent(mapped or assets, episode), ProceduralMotion(assets.body)
    simulator = open_simulator(assets, Settings())
    chunks, history = [simulator.reset(motion.reset(*episode.start, 0))], []
    while len(history) < 100 and not (history and history[-1].action.is_stop):
        history.append(agent.decide(observe(history, chunks[-1].poses[-1:])))
        if not history[-1].action.is_stop:
            chunks.append(simulator.step(motion.generate(history[-1].action, len(history) - 1)))
    frames, goals = Frames.join(chunks), resolve_goals(assets.scene, episode)
    last = frames.contacts[frames.contacts.frame == len(frames.poses) - 2]
    joints = assets.body.skeleton.link_poses(frames.poses[-1:])[0][0]
    gap = min(gap_to(joints, assets.scene, goal, frames.poses) for goal in goals)
    reached = np.isin(last.other[last.link == 0], goals).any() if episode.is_interact else gap <= 0.2
    skills = [decision.action.skill for decision in history]
    return SimpleNamespace(**locals(), succeeded=bool(reached) and history[-1].action.is_stop)


def gap_to(points, scene, index, poses):
    instance = scene.instances[index]
    position, rotation = instance.position, instance.rotation_xyzw
    if index in scene.dynamic:
        column = scene.dynamic.index(index)
        position, rotation = poses.object_position[-1, column], poses.object_rotation[-1, column]
    half = np.abs(quaternion.to_matrix(rotation)) @ instance.half_extents_m
    return np.linalg.norm(np.maximum(np.abs(points - position) - half, 0), axis=1).min()


def block(x0, x1, y0, y1, z0, z1):
    return box((x1 - x0, y1 - y0, z1 - z0), ((x0 + x1) / 2, (y0 + y1) / 2, (z0 + z1) / 2))


def shell(height=2.6):
    """A room of 8 by 5 m."""
    walls = [(-0.1, 0, 0, 5), (8, 8.1, 0, 5), (0, 8, -0.1, 0), (0, 8, 5, 5.1)]
    return [block(0, 8, -0.1, 0, 0, 5), *(block(x0, x1, 0, height, z0, z1) for x0, x1, z0, z1 in walls)]


def partition(gap_m):
    return [block(3.95, 4.05, 0, 2.6, 0, 3.5 - gap_m / 2), block(3.95, 4.05, 0, 2.6, 3.5 + gap_m / 2, 5)]


def build(folder, body, stage, category, goal, others=(), degrees=0, start=(1, 0, 1)):
    """A scene with Habitat's default margin, all turned about Y, and its one episode."""
    folder.mkdir(exist_ok=True)
    turn = quaternion.about_y(math.radians(degrees))
    for name, kind, meshes in [("room", "stage", stage), ("goal", "object", goal), ("other", "object", others)]:
        if meshes:
            (folder / f"{name}.glb").write_bytes(encode_glb(meshes))
            (folder / f"{name}.{kind}_config.json").write_text(json.dumps({"render_asset": f"{name}.glb"}))
    placed = {"rotation": np.roll(turn, 1).tolist(), "motion_type": "STATIC"}
    objects = [{"template_name": name, **placed} for name in ("goal", "other")[: 1 + bool(others)]]
    layout = {"stage_instance": {"template_name": "room", **placed}, "object_instances": objects}
    (folder / "room.scene_instance.json").write_text(json.dumps({**layout, "translation_origin": "asset_local"}))
    sections = {key: {"paths": {".json": ["."]}} for key in ("stages", "objects", "scene_instances")}
    (folder / "dataset.json").write_text(json.dumps(sections))
    x, y, z = quaternion.rotate(turn, start) - np.multiply(body.pelvis_offset_m, (1, 0, 1))
    goals = [{"position": (0, 0, 0), "object_name": "goal"}]
    episode = Episode(
        scene_id="room", episode_id="0", object_category=category, init_offset=(-x, z, y), init_yaw=0, goals=goals
    )
    return Assets(load_scene(folder / "dataset.json", "room"), body), episode


PLANT = [block(7, 7.4, 0, 1, 0.6, 1)]


def test_the_demo_crosses_a_room_disturbs_something_sits_and_stops(demo):
    poses = demo.frames.poses
    assert demo.succeeded
    assert 18 <= len(demo.history) <= 27
    assert np.linalg.norm(poses.root_position[-1] - poses.root_position[0]) > 5
    moved = np.array(demo.assets.scene.dynamic)[
        np.linalg.norm(poses.object_position[-1] - poses.object_position[0], axis=1) > 0.3
    ]
    assert np.isin(moved, demo.frames.contacts.other).any()
    assert any("push through" in decision.plan.low_level_action_reasoning for decision in demo.history)


@pytest.mark.parametrize("index", range(1, 9))
def test_every_episode_of_the_home_succeeds(home, index):
    played = play(home[0], home[1][index])
    assert played.succeeded
    assert ("step_climb_up" in played.skills, "step_climb_down" in played.skills) == (index == 7, index == 8)


@pytest.mark.parametrize("folder", ["body", "body-fingers"])
def test_the_fixture_flat_with_the_benchmarks_bodies(humanclaw, fixture_assets, folder):
    scene = load_scene(fixture_assets.scene_dataset_config, "flat")
    assets = Assets(scene, load_body(next((humanclaw / folder).glob("*.urdf"))))
    episodes = load_episodes(fixture_assets.episodes_dir, "flat")
    assert [episode.key for episode in episodes if not play(assets, episode).succeeded] == []


def test_a_new_agent_given_the_saved_history_decides_the_same(demo):
    saved = [Decision.model_validate_json(decision.model_dump_json()) for decision in demo.history]
    agent = ScriptedAgent(demo.assets, demo.episode)
    for step in reversed(range(len(saved))):
        assert agent.decide(observe(saved[:step], demo.chunks[step].poses[-1:])) == saved[step]


def test_it_carries_on_after_another_agents_step(demo):
    decision = demo.agent.decide(observe([Decision(action=actions.turn(30))], demo.chunks[0].poses))
    assert decision.action == demo.history[0].action


def test_each_step_is_explained_and_claims_a_sighting_only_with_enough_pixels(demo):
    for decision in demo.history:
        plan = decision.plan
        assert plan.action_name == decision.action.text
        sentences = plan.visible_state, plan.mid_level_progress_analysis, plan.mid_level_goal
        assert all(text.endswith(".") for text in (*sentences, plan.low_level_action_reasoning))
    said = [demo.agent.decide(observe([], demo.chunks[0].poses, n)).plan.visible_state for n in (0, 99, 100, 2500)]
    assert [text.startswith("I can see the couch") for text in said] == [False, False, True, True]
    assert "25%" in said[-1]


@pytest.mark.parametrize("degrees", [0, 31])
def test_a_narrow_door_at_any_angle(tmp_path, body, degrees):
    assert play(*build(tmp_path, body, shell() + partition(0.72), "potted_plant", PLANT, degrees=degrees)).succeeded


def test_it_gives_up_at_once_when_no_gap_is_wide_enough(tmp_path, body):
    played = play(*build(tmp_path, body, shell() + partition(0.3), "potted_plant", PLANT))
    assert played.skills == ["stand"]
    assert "no route" in played.history[0].plan.mid_level_progress_analysis


def test_it_does_not_settle_for_the_wrong_side_of_a_wall(tmp_path, body):
    played = play(*build(tmp_path, body, shell() + partition(1), "tv", [block(4.05, 4.1, 0.9, 1.5, 0.5, 1.5)]))
    assert played.succeeded
    assert played.frames.poses.root_position[-1, 0] > 4.1


@pytest.mark.parametrize(("rise", "run"), [(0.19, 0.25), (0.15, 0.36)])
@pytest.mark.parametrize("upward", [True, False])
def test_a_goal_on_the_storey_above_or_below(tmp_path, body, rise, run, upward):
    top = 14 * rise
    stairs = [block(1.5 + step * run, 8, step * rise, (step + 1) * rise, 4, 5) for step in range(14)]
    stage = [*shell(6), *stairs, block(0, 8, top - 0.2, top, 0, 4)]
    goal_y, start_y = (top, 0) if upward else (0, top)
    goal = [block(2.8, 3.2, goal_y, goal_y + 1, 0.3, 0.7)]
    played = play(*build(tmp_path, body, stage, "potted_plant", goal, degrees=20, start=(3, start_y, 1.5)))
    assert played.succeeded
    assert abs(played.frames.poses.root_position[-1, 1] - goal_y - 1) < 0.1


@pytest.mark.parametrize("height", [0.25, 0.45, 0.6, 0.72])
def test_it_sits_on_the_free_side_of_a_bed_of_any_height(tmp_path, body, height):
    bed = [block(3, 5, 0, height, 0.1, 1.6), block(2.9, 3, 0, 1.1, 0.1, 1.6), block(5, 5.1, 0, 0.95, 0.1, 1.6)]
    played = play(*build(tmp_path, body, shell(), "bed", bed, degrees=50))
    assert played.succeeded
    x, _, z = quaternion.rotate(quaternion.about_y(math.radians(-50)), played.frames.poses.root_position[-1])
    assert 3.2 < x < 4.8
    assert 1.2 < z < 1.7


def test_it_says_so_when_a_goal_has_nowhere_to_sit(tmp_path, body):
    played = play(*build(tmp_path, body, shell(), "bed", [block(3, 5, 0, 1.3, 0.1, 1.6)]))
    assert played.gap < 0.2
    assert "sit" not in played.skills
    assert played.history[-1].plan.mid_level_goal == "Give up."


def test_it_walks_around_what_is_not_on_its_map(tmp_path, body):
    mapped, _ = build(tmp_path / "map", body, shell(), "potted_plant", PLANT)
    real = build(tmp_path / "real", body, shell(), "potted_plant", PLANT, [block(3, 3.3, 0, 1.5, 0, 1.6)])
    played = play(*real, mapped)
    assert played.succeeded
    assert "step_back" in played.skills


def test_it_gives_up_when_every_try_is_blocked(tmp_path, body):
    mapped, _ = build(tmp_path / "map", body, shell() + partition(1), "potted_plant", PLANT)
    real = build(tmp_path / "real", body, shell() + partition(0), "potted_plant", PLANT)
    played = play(*real, mapped)
    assert played.history[-1].plan.mid_level_goal == "Give up."


def test_it_never_claims_to_sit_on_a_seat_that_is_not_there(tmp_path, body):
    mapped, episode = build(tmp_path / "map", body, shell(), "couch", [block(3, 5, 0, 0.2, 0.1, 1)])
    real, _ = build(tmp_path / "real", body, shell(), "couch", [block(3, 5, 0, 0.5, 0.1, 1)])
    played = play(real, episode, dataclasses.replace(real, scene=mapped.scene))
    assert played.skills.count("sit") > 5
    assert played.history[-1].plan.mid_level_goal == "Give up."


@given(arrays(float, (3, 3), elements=st.floats(0, 2)), st.integers(0, 99))
def test_a_relief_is_as_high_as_any_triangle_in_it(triangle, seed):
    assume(np.linalg.norm(np.cross(*(triangle[1:] - triangle[0]))) > 1e-6)
    relief = rasterise(Grid.around(np.array([[0.0] * 3, [2.0] * 3])), [(3, triangle[None])])
    points = np.random.default_rng(seed).dirichlet(np.ones(3), 50) @ triangle
    around = 0.05 * np.stack(np.meshgrid(*[[-1, 0, 1]] * 2), axis=-1).reshape(-1, 2)
    heights = relief.heights(points[:, None, ::2] + around, 2.0).max(axis=1)
    assert (heights >= points[:, 1] - 0.001).all()
    assert heights.max() <= triangle[:, 1].max() + 0.001
    assert set(relief.owner[:-1]) == {3}


def test_a_doorway_stays_open_under_a_triangle_that_slants_over_it():
    wall = np.array([[[0, 0, 1], [1, 2.1, 1], [2, 2.1, 1]], [[0, 0, 1], [2, 2.1, 1], [2, 3, 1]]], float)
    relief = rasterise(Grid.around(wall.reshape(-1, 3)), [(0, wall)])
    assert np.isfinite(relief.heights(np.array([[0.3, 1], [1.8, 1]]), 0.0)).tolist() == [True, False]
