import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from small_scenes import box, small_scene

from clawback.core.errors import PhysicsError
from clawback.core.physics.mujoco.simulator import MujocoSimulator
from clawback.core.physics.mujoco.slabs import convex_slabs
from clawback.core.scene.assets import Assets
from clawback.core.settings import PhysicsSettings

STANDING = np.zeros((15, 75), np.float32) + np.eye(75, dtype=np.float32)[1]


def tiles(mask):
    """Two triangles for each true cell, in the plane z = 0."""
    corners = np.array([[[0, 0], [1, 0], [1, 1]], [[0, 0], [1, 1], [0, 1]]])
    flat = (np.argwhere(mask)[:, None, None] + corners).reshape(-1, 3, 2)
    return np.dstack([flat, np.zeros(flat.shape[:2])])


@given(st.integers(0, 10_000), st.floats(0.3, 1.0))
def test_slabs_cover_a_surface_with_holes_exactly_and_never_bridge_one(seed, filled):
    random = np.random.default_rng(seed)
    mask, turn = random.random((6, 7)) < filled, Rotation.random(random_state=seed)
    mask[0, 0] = True
    triangles = turn.apply(random.permutation(tiles(mask)).reshape(-1, 3)).reshape(-1, 3, 3)
    hulls = [ConvexHull(turn.inv().apply(slab)[:, :2]) for slab in convex_slabs(triangles)]
    assert sum(hull.volume for hull in hulls) == pytest.approx(mask.sum())
    for cell in np.ndindex(mask.shape):
        covering = sum((hull.equations @ [cell[0] + 0.31, cell[1] + 0.57, 1] < 0).all() for hull in hulls)
        assert covering == mask[cell]


def test_a_tessellated_box_becomes_six_slabs_behind_its_faces():
    slabs = convex_slabs(box((0, 0, 0), (3, 1, 2)).subdivide().subdivide().triangles)
    assert [len(slab) for slab in slabs] == [8] * 6
    np.testing.assert_allclose(
        [np.min(slabs, axis=(0, 1)), np.max(slabs, axis=(0, 1))], [[0, 0, 0], [3, 1, 2]], atol=1e-9
    )


def test_degenerate_and_doubled_triangles_are_harmless():
    square = tiles([[True]])
    line = np.array([[[0, 0, 0], [1, 0, 0], [2, 0, 0.0]]])
    assert convex_slabs(line) == []
    assert 2 <= len(convex_slabs(np.concatenate([square, line, square[:, ::-1], square]))) <= 6


def test_a_single_sided_floor_and_flat_objects_collide(tmp_path, own_body):
    floor = trimesh.Trimesh([[-5, 0, -5], [-5, 0, 5], [5, 0, 5], [5, 0, -5]], [[0, 1, 2], [0, 2, 3]])
    mat = ("mat", [floor.copy().apply_scale(0.05)], {"translation": [2, 0.3, 0], "motion_type": "DYNAMIC"}, {})
    simulator = MujocoSimulator(
        Assets(small_scene(tmp_path, stage=(floor,), objects=[mat]), own_body), PhysicsSettings()
    )
    simulator.reset(STANDING[0])
    poses = [simulator.step(STANDING) for _ in range(3)][-1].poses
    assert poses.root_position[-1, 1] > 0.85
    assert poses.object_position[-1, 0, 1] == pytest.approx(0.02, abs=0.005)


def test_a_runaway_state_is_an_error_that_names_the_frame_and_leaves_no_log_file(tmp_path, own_body, monkeypatch):
    simulator = MujocoSimulator(Assets(small_scene(tmp_path / "scene"), own_body), PhysicsSettings())
    monkeypatch.chdir(tmp_path)
    simulator.reset(STANDING[0])
    commands = STANDING.copy()
    commands[7:, 0] = 1e30
    with pytest.raises(PhysicsError, match="frame 7"):
        simulator.step(commands)
    assert [path.name for path in tmp_path.iterdir()] == ["scene"]


def test_fine_detail_shares_hulls_that_still_hold_every_vertex():
    knob = trimesh.creation.icosphere(4, 0.05)
    slabs = convex_slabs(knob.triangles)
    assert len(slabs) < len(knob.faces) / 50
    assert {tuple(vertex) for vertex in knob.vertices} <= {tuple(corner) for slab in slabs for corner in slab}


def test_a_fast_spinning_object_loses_energy_instead_of_blowing_up(tmp_path, own_body):
    placement = {"translation": [5, 50, 0], "motion_type": "DYNAMIC"}
    scene = small_scene(tmp_path, objects=[("bottle", [box((0, 0, 0), (0.06, 0.3, 0.08))], placement, {"mass": 0.5})])
    simulator = MujocoSimulator(Assets(scene, own_body), PhysicsSettings())
    simulator.reset(STANDING[0])
    spin = simulator._data.qvel[-3:]
    spin[:] = 60, 250, 40
    for _ in range(4):
        simulator.step(STANDING)
    assert np.linalg.norm(spin) < 260
