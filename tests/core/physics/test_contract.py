"""The half-physics contract, on every engine."""

import importlib.util

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from small_scenes import FLOOR, box, small_scene

from clawback.core.physics.engines import open_simulator
from clawback.core.scene.assets import Assets
from clawback.core.scene.skeleton import LINK_INDEX, LINK_NAMES
from clawback.core.settings import PhysicsSettings, Settings
from clawback.core.state import Frames

needs_habitat = pytest.mark.skipif(not importlib.util.find_spec("habitat_sim"), reason="Habitat-Sim is not installed")
CRATE = [box((-0.15, 0, -0.15), (0.15, 0.5, 0.15))]


@pytest.fixture(params=["mujoco", pytest.param("habitat", marks=needs_habitat)])
def simulate(request, tmp_path, own_body):
    """Runs chunks of commands from their first row, and returns the reset frame followed by every frame."""

    def run(*chunks, start=None, physics=None, **scene):
        assets = Assets(small_scene(tmp_path / "scene", **scene), own_body)
        simulator = open_simulator(assets, Settings(engine=request.param, physics=PhysicsSettings(**physics or {})))
        reset = simulator.reset(chunks[0][0] if start is None else start)
        return Frames.join([reset, *(simulator.step(chunk) for chunk in chunks)])

    return run


def standing(frames=15, height=1.0):
    commands = np.zeros((frames, 75), np.float32)
    commands[:, 1] = height
    return commands


def sliding(chunks, speed=1.0, height=1.0):
    """Forward, which is the world's -Z."""
    commands = standing(15 * chunks, height)
    commands[:, 2] = np.arange(len(commands)) * speed / 30
    return np.split(commands, chunks)


def turned(rotations):
    rotations = Rotation.from_quat(rotations)
    return np.degrees((rotations[0].inv() * rotations).magnitude())


def test_free_fall_follows_the_parabola(simulate):
    heights = simulate(standing(height=10), standing(height=10)).poses.root_position[:, 1]
    np.testing.assert_allclose(heights[0] - heights, 9.8 * (np.arange(31) / 30) ** 2 / 2, atol=2e-4)


def test_without_inherited_velocity_each_frame_falls_from_rest(simulate):
    heights = simulate(standing(height=10), physics={"inherit_downward_velocity": False}).poses.root_position[:, 1]
    np.testing.assert_allclose(np.diff(heights), -9.8 / 30**2 / 2, atol=1e-5)


def test_the_first_frame_of_each_chunk_has_no_step_and_the_error_stays(simulate):
    z = simulate(*sliding(2, height=10)).poses.root_position[:, 2]
    np.testing.assert_allclose(-np.diff(z), np.tile([0] + [1 / 30] * 14, 2), atol=1e-5)


def test_horizontal_velocity_is_written_before_substeps_0_and_2_and_friction_acts_between(simulate):
    def slid(**physics):
        """In the first moving frame, after settling on the floor."""
        z = simulate(standing(), sliding(1)[0][:2], physics=physics).poses.root_position[:, 2]
        return z[-2] - z[-1]

    once, twice, always = (slid(horizontal_command_substeps=steps) for steps in [(0,), (0, 2), (0, 1, 2, 3)])
    assert 0.02 < once < twice < always < 1.02 / 30
    assert slid() == twice != slid(horizontal_command_substeps=(0, 1))


def test_the_root_turns_at_most_thirty_degrees_a_frame(simulate):
    commands = standing(5, height=10)
    commands[:, 4] = np.radians(100)
    poses = simulate(commands, start=standing(height=10)[0]).poses
    np.testing.assert_allclose(turned(poses.root_rotation), [0, 30, 60, 90, 100, 100], atol=0.1)


def test_a_joint_without_its_motor_turns_at_most_thirty_degrees_a_frame(simulate):
    commands, knee = standing(4, height=10), LINK_INDEX["left_knee"] - 1
    commands[:, 6 + 3 * knee] = np.radians(80)
    poses = simulate(commands, start=standing(height=10)[0], physics={"motor_gain": 0.0}).poses
    np.testing.assert_allclose(turned(poses.joint_rotations[:, knee]), [0, 30, 60, 80, 80], atol=0.1)


def test_a_motor_pulls_a_capped_joint_towards_its_uncapped_path(simulate):
    commands, knee = standing(1, height=10), LINK_INDEX["left_knee"] - 1
    commands[:, 6 + 3 * knee] = np.radians(80)
    assert 31 < turned(simulate(commands, start=standing(height=10)[0]).poses.joint_rotations[:, knee])[1] < 80


def test_the_neck_and_head_are_not_driven(simulate):
    commands, joints = standing(height=10), [LINK_INDEX["neck"] - 1, LINK_INDEX["head"] - 1]
    commands[1:, [6 + 3 * joint for joint in joints]] = 0.5
    assert np.abs(simulate(commands).poses.joint_rotations[:, joints, :3]).max() < 1e-4


def test_the_body_stands_on_the_stage_at_the_height_of_its_margin(simulate):
    contacts = simulate(standing(height=1.1), standing(height=1.1), margin=0.03).contacts
    last = contacts[contacts.frame == 29]
    assert len(last) and set(last.other) == {0}
    assert all(LINK_NAMES[link].endswith(("foot", "ankle")) for link in last.link)
    np.testing.assert_allclose(last.point[:, 1], 0.03, atol=5e-4)


def test_a_wall_of_a_non_convex_stage_stops_the_body(simulate):
    frames = simulate(*sliding(6), stage=(FLOOR, box((-3, 0, -1.7), (3, 3, -1.5)), box((-3, 0, 2), (3, 3, 2.2))))
    assert -1.5 < frames.poses.root_position[-1, 2] < -1.1
    assert frames.contacts.point[:, 1].max() > 0.5


def test_a_dynamic_object_is_pushed_into_another_and_a_static_one_is_not(simulate):
    def scene(motion):
        spots = [[0.1, 0.03, -1.0], [0.1, 0.03, -1.4]]
        return [("crate", CRATE, {"translation": spot, "motion_type": motion}, {"mass": 2.0}) for spot in spots]

    pushed = simulate(*sliding(3), objects=scene("DYNAMIC"))
    np.testing.assert_allclose(pushed.poses.object_position[0], [[0.1, 0.28, -1.0], [0.1, 0.28, -1.4]], atol=1e-5)
    assert (pushed.poses.object_position[-1, :, 2] < [-1.3, -1.5]).all()
    assert 1 in pushed.contacts.other and (1, 2) in zip(pushed.pairs.first, pushed.pairs.second, strict=True)
    fixed = simulate(*sliding(2), objects=scene("STATIC"))
    assert fixed.poses.object_position.shape[1] == 0 and 1 in fixed.contacts.other


def test_a_mirrored_and_stretched_object_collides_where_it_is_drawn(simulate):
    arm = [box((1.0, 0, -0.1), (2.0, 2, 0.1))]
    placement = {"translation": [2.25, 0, -1.0], "non_uniform_scale": [-1.5, 1, 1]}  # It now spans x = -0.75 to 0.75.
    frames = simulate(*sliding(3), objects=[("screen", arm, placement, {})])
    assert frames.poses.root_position[-1, 2] > -0.9
    np.testing.assert_allclose(frames.contacts.point[frames.contacts.other == 1, 2], -0.9, atol=0.02)


def test_starting_inside_an_object_is_a_contact_of_the_reset_frame(simulate):
    contacts = simulate(standing(1), objects=[("crate", CRATE, {"translation": [0.1, 0, -0.35]}, {})]).contacts
    assert contacts.depth[(contacts.frame == -1) & (contacts.other == 1)].max() > 0.03


def test_two_runs_are_bit_identical(simulate):
    objects = [("crate", CRATE, {"translation": [0.1, 0.03, -1.0], "motion_type": "DYNAMIC"}, {})]
    first, second = (simulate(*sliding(3), objects=objects) for _ in range(2))
    for part in ("poses", "contacts", "pairs"):
        for name, column in getattr(first, part).columns().items():
            assert column.tobytes() == getattr(getattr(second, part), name).tobytes(), name
