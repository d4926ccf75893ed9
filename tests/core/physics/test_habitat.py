"""What the Habitat engine does beyond the contract that both engines keep."""

import itertools
import os
import re
from pathlib import Path

import numpy as np
import pytest
from habitat_builds import needs_habitat, without_habitat
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from small_scenes import box, small_scene, write_scene

from clawback.core.errors import MissingError, PhysicsError
from clawback.core.frames import BENCHMARK_SHIFT, commanded_pose, world_from_trajectory
from clawback.core.physics.habitat import drives, open_habitat, require_habitat, rounding
from clawback.core.scene.dataset import load_scene
from clawback.core.settings import PhysicsSettings

PATCH = Path(__file__).parents[3] / "patches" / "habitat-sim-half-physics.patch"
SLAB = [box((0.1, 0, 0.2), (0.4, 0.5, 0.3))]
LOOSE = {"translation": [2, 0.5, 1], "rotation": [0.8, 0, 0.6, 0], "motion_type": "DYNAMIC"}
STANDING = np.eye(75, dtype=np.float32)[[1] * 5]
seeds = st.integers(0, 2**32 - 1)


def angle_between(first_xyzw, second_xyzw):
    return (Rotation.from_quat(first_xyzw).inv() * Rotation.from_quat(second_xyzw)).magnitude().max()


def test_the_patch_only_inserts_lines_and_quotes_none():
    lines = PATCH.read_text().splitlines()
    assert all(line.startswith(("diff --git ", "--- a/", "+", "@@ ")) for line in lines)
    hunks = [line for line in lines if line.startswith("@@")]
    assert len(hunks) == 3 and all(re.fullmatch(r"@@ -\d+,0 \+\d+,\d+ @@", hunk) for hunk in hunks)


@given(seeds)
def test_joint_velocities_take_the_shortest_arc_whatever_the_quaternions_signs(seed):
    random = np.random.default_rng(seed)
    current, target = (Rotation.from_quat(random.normal(size=(20, 4))) for _ in range(2))
    velocities = drives.joint_velocities(current.as_quat(), target.as_quat(), 1 / 30)
    np.testing.assert_allclose(velocities, (current.inv() * target).as_rotvec() * 30, atol=1e-6)
    at_rest = drives.joint_velocities(current.as_quat(), -current.as_quat(), 1 / 30)
    assert np.abs(at_rest).max() < 1e-5


@given(seeds, st.sampled_from([0.0, 1e-5, 10.0]))
def test_expected_poses_turn_at_the_given_velocity(seed, speed):
    random = np.random.default_rng(seed)
    start, velocity = Rotation.from_quat(random.normal(size=(20, 4))), random.normal(size=(20, 3)) * speed
    for substep, pose in enumerate(itertools.islice(drives.expected_poses(start.as_quat(), velocity, 1 / 120), 5)):
        assert angle_between(pose, (start * Rotation.from_rotvec(velocity * substep / 120)).as_quat()) < 1e-12


@given(seeds)
def test_rounded_commands_are_the_commanded_pose(seed):
    row = np.random.default_rng(seed).normal(size=(1, 75)).astype(np.float32)
    position, rotation, joints = commanded_pose(row, world_from_trajectory(BENCHMARK_SHIFT))
    start = rounding.targets(row)
    found_position, found_rotation = rounding.start_pose(start, BENCHMARK_SHIFT)
    np.testing.assert_allclose(found_position, position[0], atol=1e-6)
    assert angle_between(found_rotation, rotation[0]) < 1e-6
    assert angle_between(start.joints_xyzw[0, :21], joints[0]) < 1e-6
    assert not start.joints_xyzw[0, 21:, :3].any()


@without_habitat
def test_asking_for_an_absent_habitat_says_how_to_get_it():
    with pytest.raises(MissingError, match=r"not installed\. Build Habitat-Sim 0\.3\.3 .* docs/engines\.md"):
        require_habitat()


@needs_habitat
def test_an_unpatched_build_is_refused(humanclaw, asset_flags, cli):
    if not (build := os.environ.get("CLAWBACK_UNPATCHED_HABITAT")):
        pytest.skip("set CLAWBACK_UNPATCHED_HABITAT to a folder that holds a stock habitat_sim package")
    result = cli("verify", humanclaw / "rollouts" / "flat_ep3_toilet", *asset_flags, env={"PYTHONPATH": build})
    assert result.returncode == 3
    assert all(fault in result.stdout for fault in ("unverifiable", "accelerate", "brake", "margins"))


@needs_habitat
def test_objects_are_where_our_own_reading_of_the_scene_has_them(tmp_path, own_body):
    objects = [
        ("shelf_top", SLAB, LOOSE, {"COM": [0, 0, 0]}),
        ("shelf", [box((0, 0, 0), (1, 1, 1))], LOOSE | {"non_uniform_scale": [-1, 2, 1]}, {}),
        ("top", SLAB, LOOSE | {"motion_type": "KINEMATIC"}, {}),
        ("a b.c", SLAB, LOOSE | {"uniform_scale": 2}, {"up": [0, 0, 1], "front": [0, 1, 0], "scale": [1, 2, 3]}),
    ]
    scene = small_scene(tmp_path, objects=objects)
    poses = open_habitat(scene, own_body, PhysicsSettings()).reset(STANDING[0]).poses
    dynamic = [scene.instances[index] for index in (1, 2, 4)]
    np.testing.assert_allclose(poses.object_position[0], [each.position for each in dynamic], atol=1e-5)
    assert angle_between(poses.object_rotation[0], [each.rotation_xyzw for each in dynamic]) < 1e-5


@needs_habitat
def test_byte_order_marks_and_odd_or_relative_paths_change_nothing(tmp_path, own_body, monkeypatch):
    def final_positions(config):
        simulator = open_habitat(load_scene(config, "room"), own_body, PhysicsSettings())
        simulator.reset(STANDING[0])
        return simulator.step(STANDING).poses.object_position.tobytes()

    monkeypatch.chdir(tmp_path)
    clean, odd = (
        write_scene(folder, objects=[("slab", SLAB, LOOSE, {})]) for folder in (tmp_path / "a", Path("家 [1]"))
    )
    for path in odd.parent.rglob("*.json"):
        path.write_text(path.read_text(), encoding="utf-8-sig")
    assert final_positions(odd) == final_positions(clean)


@needs_habitat
def test_a_second_reset_forgets_the_first_episode(tmp_path, own_body):
    simulator = open_habitat(small_scene(tmp_path, objects=[("slab", SLAB, LOOSE, {})]), own_body, PhysicsSettings())
    first, second = ((simulator.reset(STANDING[0]), simulator.step(STANDING))[1] for _ in range(2))
    assert first.poses.object_position.tobytes() == second.poses.object_position.tobytes()
    assert first.contacts.frame.tolist() == second.contacts.frame.tolist()


@needs_habitat
def test_a_state_that_is_not_finite_names_its_frame(tmp_path, own_body):
    simulator, commands = open_habitat(small_scene(tmp_path), own_body, PhysicsSettings()), STANDING.copy()
    commands[3, 0] = 3e38
    simulator.reset(STANDING[0])
    with pytest.raises(PhysicsError, match="frame 3"):
        simulator.step(commands)
